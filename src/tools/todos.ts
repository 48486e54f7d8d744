import { z } from 'zod';
import { setTodos, todosOf } from '../core/sessions/todos.js';
import { defineTool, type Tool } from '../core/turns/tool.js';

export function todoTools(): Tool[] {
  return [
    defineTool({
      name: 'todo_read',
      description: 'Your todo list.',
      schema: z.object({}),
      group: 'memory',
      effect: 'store',
      safety: 'read-only',
      async run(_, { tx, session }) {
        return (await todosOf(tx, session)).map((item) => `- ${item}`).join('\n') || 'The todo list is empty.';
      },
    }),
    defineTool({
      name: 'todo_write',
      description: 'Replace your todo list. Keep one for work of many steps, so that people can follow it.',
      schema: z.object({ items: z.array(z.string().max(300)).max(50) }),
      shown: z.object({ items: z.array(z.string()).describe('All of them. Start a done one with [x]') }),
      group: 'memory',
      effect: 'store',
      safety: 'planning',
      async run({ items }, { tx, session }) {
        setTodos(tx, session, items);
        return 'Saved.';
      },
    }),
  ];
}
