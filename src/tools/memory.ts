import { z } from 'zod';
import { Refusal } from '../base/errors.js';
import { homeOf, type Memory } from '../core/memory/memory.js';
import type { NotesInView } from '../core/memory/notes-in-view.js';
import { isOpenTo } from '../core/policy/access.js';
import type { MemberWords } from '../core/policy/member-words.js';
import { defineTool, type Tool } from '../core/turns/tool.js';

interface Parts {
  memory: Memory;
  notesInView: NotesInView;
  memberWords: MemberWords;
}

/** Memory is written a note at a time, so that children who work at once don't undo each other. */
export function memoryTools({ memory, notesInView, memberWords }: Parts): Tool[] {
  return [
    defineTool({
      name: 'memory_read',
      description: 'List the lasting notes again.',
      schema: z.object({}),
      group: 'memory',
      effect: 'store',
      safety: 'read-only',
      run: (_, { tx, session }) => notesInView.read(tx, session),
    }),
    defineTool({
      name: 'memory_write',
      description:
        'Save a note that later conversations here will see: a lasting fact or preference, not passing state.',
      schema: z.object({ name: z.string().trim().min(1).max(100), text: z.string().optional() }),
      shown: z.object({
        name: z.string().describe('A short title. Using it again replaces the note'),
        text: z.string().optional().describe('Leave it out to delete the note'),
      }),
      group: 'memory',
      effect: 'store',
      async run({ name, text }, { tx, session, turn }) {
        const home = await homeOf(tx, session);
        if (![session.origin, turn.place].every((place) => isOpenTo(place, home))) {
          throw new Refusal("Not saved: this run's memory is read by people who may not see where this was said.");
        }
        if (!text) {
          await memory.deleteOwn(tx, home, turn.requester, name);
          return 'Deleted.';
        }
        const hasMemberWords = await memberWords.inViewOf(tx, session);
        await memory.write(tx, home, { ...turn.requester, hasMemberWords }, name, text);
        return 'Saved.';
      },
    }),
  ];
}
