import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { plural } from '../../base/text/shorten.js';
import type { Access } from '../../core/policy/access.js';
import type { MemberWords } from '../../core/policy/member-words.js';
import { mayRead, WITHHELD } from '../../core/policy/privacy.js';
import { PARENT } from '../../core/policy/relatives.js';
import { lineageBelow, runOf } from '../../core/sessions/create.js';
import { marked } from '../../core/sessions/markers.js';
import type { Control } from '../../core/subagents/control.js';
import { defineTool, PARKED, type Tool } from '../../core/turns/tool.js';
import type { Run, Session } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { factsOf, listedBelow, ownTarget } from './tree.js';

interface Parts {
  control: Control;
  access: Access;
  memberWords: MemberWords;
}

/** What a parent's model says carries all that the parent has read. */
async function passWords(tx: Transaction, { memberWords }: Parts, parent: Session, child: Session): Promise<void> {
  if (!mayRead(parent, child)) throw new Refusal(WITHHELD);
  child.privateTo ??= parent.privateTo;
  child.hasMemberWords ||= await memberWords.inViewOf(tx, parent);
}

export function subagentsTool(parts: Parts): Tool {
  const { control, access } = parts;
  return defineTool({
    name: 'subagents',
    description: 'List your sub-agents, redirect one that is at work, or stop it.',
    schema: z.object({
      action: z.enum(['list', 'steer', 'kill']).optional().describe('Default list'),
      target: z.string().optional().describe('#number or label. kill also takes "all"'),
      message: z.string().optional().describe('The guidance, for steer'),
    }),
    group: 'sessions',
    effect: 'store',
    safety: 'harmless',
    async run({ action = 'list', target, message }, { tx, session, turn }) {
      if (action === 'list') {
        const children = await listedBelow(tx, session, 1);
        return JSON.stringify(await Promise.all(children.map((child) => factsOf(tx, child))));
      }
      if (!target) throw new Refusal(`${action} needs a target. Call this with action "list" to see them.`);
      // People share a top-level session, but not their runs.
      const isTheirs = ({ requester }: Run): boolean =>
        requester.id === turn.requester.id || access.isOperator(turn.requester);
      const kill = async (runs: Run[]): Promise<string> => {
        const ids = runs.map(({ id }) => id);
        return `Stopped ${plural(await control.kill(tx, ids, undefined), 'run')}.`;
      };
      if (action === 'kill' && target.toLowerCase() === 'all') {
        return kill((await tx.runs.liveUnder(session.key)).filter(isTheirs));
      }
      const child = await ownTarget(tx, session, target, 1);
      const run = await runOf(tx, child);
      if (!run) throw new Refusal('Too late: it has already ended.');
      if (!isTheirs(run)) throw new Refusal(`That run is ${run.requester.name}'s, and this turn is for somebody else.`);
      if (action === 'kill') return kill([run]);
      if (!message) throw new Refusal('steer needs a message.');
      await passWords(tx, parts, session, child);
      await control.steer(tx, child, { ...turn.requester, name: PARENT }, message);
      return 'Steered.';
    },
  });
}

export function sendTool(parts: Parts): Tool {
  const { control } = parts;
  return defineTool({
    name: 'sessions_send',
    description: 'Ask a sub-agent for more, and wait for its answer. It remembers its work. A busy one finishes first.',
    schema: z.object({
      target: z.string().describe('#number or label'),
      message: z.string().min(1).describe('The follow-up'),
      retry: z.boolean().optional().describe('true if it is to try its failed task again'),
    }),
    group: 'sessions',
    effect: 'store',
    async run({ target, message, retry }, { tx, session, turn, callRef }) {
      const caller = { key: session.key, id: session.id, callRef, lineage: await lineageBelow(tx, session) };
      const item = {
        text: marked(`from ${PARENT}`, message),
        person: turn.requester,
        place: turn.audience ?? turn.place,
        caller,
      };
      const child = await ownTarget(tx, session, target);
      await passWords(tx, parts, session, child);
      await control.send(tx, child, item);
      // An answer to a mere question leaves the task unfinished, and its Resume button in place.
      if (retry) child.unfinished = undefined;
      return PARKED;
    },
  });
}
