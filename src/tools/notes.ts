import { z } from 'zod';
import { Refusal } from '../base/errors.js';
import { defineTool, type Tool } from '../core/turns/tool.js';
import type { Session, SessionId } from '../infra/store/records.js';
import type { Store } from '../infra/store/store.js';
import { Table } from '../infra/store/table.js';

/** A conversation's memory or a session's todos. Its key starts with the conversation's id, for `heddle forget`. */
type Note = { key: string } & ({ entries: [name: string, text: string][] } | { sessionId: SessionId; items: string[] });

const MEMORY_CHARS = 16_000;

const memoryKey = ({ conversationId }: Session): string => `${conversationId}:memory`;
const todoKey = ({ conversationId, key }: Session): string => `${conversationId}:todo:${key}`;
const render = (entries: [string, string][]): string => entries.map(([name, text]) => `## ${name}\n${text}`).join('\n');

/** Memory is written an entry at a time, so that children who work at once don't undo each other. */
export function noteTools({ store }: { store: Store }): Tool[] {
  const notes = new Table<Note>(store, 'notes', ({ key }) => ({ key }));
  const memoryOf = async (session: Session): Promise<[string, string][]> => {
    const note = await notes.get(memoryKey(session));
    return note && 'entries' in note ? note.entries : [];
  };
  return [
    defineTool({
      name: 'memory_read',
      description: "This conversation's lasting notes.",
      schema: z.object({}),
      effect: 'store',
      run: async (_, { session }) => render(await memoryOf(session)) || 'Memory is empty.',
    }),
    defineTool({
      name: 'memory_write',
      description: 'Set a lasting note. No text deletes it.',
      schema: z.object({ name: z.string().trim().min(1).max(100), text: z.string().optional() }),
      shown: z.object({ name: z.string(), text: z.string().optional() }),
      effect: 'store',
      async run({ name, text }, { session }) {
        const memory = new Map(await memoryOf(session));
        if (text) memory.set(name, text);
        else if (!memory.delete(name)) throw new Refusal('There is no note of that name. Give a text to save one.');
        const entries = [...memory];
        const excess = render(entries).length - MEMORY_CHARS;
        if (excess > 0) {
          throw new Refusal(
            `Not saved: memory holds ${MEMORY_CHARS} characters, and this is ${excess} over. Shorten or delete notes.`,
          );
        }
        notes.put({ key: memoryKey(session), entries });
        return text ? 'Saved.' : 'Deleted.';
      },
    }),
    defineTool({
      name: 'todo_read',
      description: 'Your todo list.',
      schema: z.object({}),
      effect: 'store',
      async run(_, { session }) {
        const note = await notes.get(todoKey(session));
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
      effect: 'store',
      async run({ items }, { session }) {
        notes.put({ key: todoKey(session), sessionId: session.id, items });
        return 'Saved.';
      },
    }),
  ];
}
