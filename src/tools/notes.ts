import { z } from 'zod';
import { defineTool, type Tool } from '../core/turns/tool.js';
import type { Session } from '../infra/store/records.js';

const todoKey = ({ treeId, key }: Session): string => `${treeId}:todo:${key}`;

export function noteTools(): Tool[] {
  return [
    defineTool({
      name: 'todo_read',
      description: 'Your todo list.',
      schema: z.object({}),
      group: 'memory',
      effect: 'store',
      safety: 'read-only',
      async run(_, { tx, session }) {
        const note = await tx.notes.get(todoKey(session));
        // `/new` gives the session another id.
        const items = note && 'items' in note && note.sessionId === session.id ? note.items : [];
        return items.map((item) => `- ${item}`).join('\n') || 'The todo list is empty.';
      },
    }),
    defineTool({
      name: 'todo_write',
      description: 'Replace your todo list. Mark done items [x].',
      schema: z.object({ items: z.array(z.string().max(300)).max(50) }),
      shown: z.object({ items: z.array(z.string()) }),
      group: 'memory',
      effect: 'store',
      async run({ items }, { tx, session }) {
        tx.notes.put({ key: todoKey(session), sessionId: session.id, items });
        return 'Saved.';
      },
    }),
  ];
}
