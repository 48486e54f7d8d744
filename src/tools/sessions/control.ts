import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { plural } from '../../base/text/shorten.js';
import type { Access } from '../../core/policy/access.js';
import { runOf } from '../../core/sessions/create.js';
import type { Control } from '../../core/subagents/control.js';
import { defineTool, PARKED, type Tool } from '../../core/turns/tool.js';
import type { Run } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { descendantsOf, factsOf, ownTarget } from './tree.js';

export function subagentsTool({ store, control, access }: { store: Store; control: Control; access: Access }): Tool {
  return defineTool({
    name: 'subagents',
    description: 'List, steer or kill your own sub-agents. target is a #number, label or key, or "all" to kill.',
    schema: z.object({
      action: z.enum(['list', 'steer', 'kill']).optional(),
      target: z.string().optional(),
      message: z.string().optional(),
    }),
    effect: 'store',
    async run({ action = 'list', target, message }, { session, turn }) {
      if (action === 'list') {
        const children = await descendantsOf(store, session, 1);
        return JSON.stringify(await Promise.all(children.map((child) => factsOf(store, child))));
      }
      if (!target) throw new Refusal(`${action} needs a target. Call this with action "list" to see them.`);
      // People share a top-level session, but not their runs.
      const isTheirs = ({ requester }: Run): boolean =>
        requester.id === turn.requester.id || access.isOperator(turn.requester);
      const kill = async (runs: Run[]): Promise<string> => {
        const ids = runs.map(({ id }) => id);
        return `Stopped ${plural(await control.kill(ids, undefined), 'run')}.`;
      };
      if (action === 'kill' && target.toLowerCase() === 'all') {
        return kill((await store.runs.liveUnder(session.key)).filter(isTheirs));
      }
      const child = await ownTarget(store, session, target, 1);
      const run = await runOf(store, child);
      if (!run) throw new Refusal('Too late: it has already ended.');
      if (!isTheirs(run)) throw new Refusal(`That run is ${run.requester.name}'s, and this turn is for somebody else.`);
      if (action === 'kill') return kill([run]);
      if (!message) throw new Refusal('steer needs a message.');
      await control.steer(child, { ...turn.requester, name: 'your parent' }, message);
      return 'Steered.';
    },
  });
}

export function sendTool({ store, control }: { store: Store; control: Control }): Tool {
  return defineTool({
    name: 'sessions_send',
    description: 'Send a follow-up to a session below you, and wait for its answer.',
    schema: z.object({ target: z.string(), message: z.string().min(1) }),
    effect: 'store',
    async run({ target, message }, { session, turn, callRef }) {
      const run = await runOf(store, session);
      const caller = { key: session.key, id: session.id, callRef, lineage: run ? [run.id, ...run.lineage] : [] };
      const item = {
        text: `[from your parent] ${message}`,
        person: turn.requester,
        place: turn.audience ?? turn.place,
        caller,
      };
      await control.send(await ownTarget(store, session, target), item);
      return PARKED;
    },
  });
}
