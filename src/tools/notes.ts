import { z } from 'zod';
import { Refusal } from '../base/errors.js';
import { defineTool, type Tool } from '../core/turns/tool.js';
import type { Session } from '../infra/store/records.js';
import type { Transaction } from '../infra/store/store.js';

const MEMORY_CHARS = 16_000;

const memoryKey = ({ treeId }: Session): string => `${treeId}:memory`;
const todoKey = ({ treeId, key }: Session): string => `${treeId}:todo:${key}`;
const render = (entries: [string, string][]): string => entries.map(([name, text]) => `## ${name}\n${text}`).join('\n');

/** Memory is written an entry at a time, so that children who work at once don't undo each other. */
export function noteTools(): Tool[] {
  const memoryOf = async (tx: Transaction, session: Session): Promise<[string, string][]> => {
    const note = await tx.notes.get(memoryKey(session));
    return note && 'entries' in note ? note.entries : [];
  };
  return [
    defineTool({
      name: 'memory_read',
      description: "This conversation's lasting notes.",
      schema: z.object({}),
      group: 'memory',
      effect: 'store',
      safety: 'read-only',
      run: async (_, { tx, session }) => render(await memoryOf(tx, session)) || 'Memory is empty.',
    }),
    defineTool({
      name: 'memory_write',
      description: 'Set a lasting note. No text deletes it.',
      schema: z.object({ name: z.string().trim().min(1).max(100), text: z.string().optional() }),
      shown: z.object({ name: z.string(), text: z.string().optional() }),
      group: 'memory',
      effect: 'store',
      async run({ name, text }, { tx, session }) {
        const memory = new Map(await memoryOf(tx, session));
        if (text) memory.set(name, text);
        else if (!memory.delete(name)) throw new Refusal('There is no note of that name. Give a text to save one.');
        const entries = [...memory];
        const excess = render(entries).length - MEMORY_CHARS;
        if (excess > 0) {
          throw new Refusal(
            `Not saved: memory holds ${MEMORY_CHARS} characters, and this is ${excess} over. Shorten or delete notes.`,
          );
        }
        tx.notes.put({ key: memoryKey(session), entries });
        return text ? 'Saved.' : 'Deleted.';
      },
    }),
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
