import { Refusal } from '../src/base/errors.js';
import { plural } from '../src/base/text/shorten.js';
import { defineCommand } from '../src/core/commands/command.js';

import { turnsOf } from '../src/core/sessions/open-calls.js';

export const fresh = defineCommand({
  name: 'new',
  description: 'Stop, then start this conversation afresh',
  options: {},
  answer: 'public',
  forModerators: true,
  async run(_, context) {
    const { store, bindings, control } = context.core;
    const { binding, bound, person, place } = context;
    const session = await context.session();
    const moderates = await context.moderates();
    const stopped = await store.transaction({ tree: context.tree }, async (tx) => {
      if (binding && !bound) await bindings.unbind(tx, place.id);
      await bindings.forgetLapsed(tx, place.id);
      const current = session && (await tx.sessions.get(session.key));
      if (!current) return 0;
      const runs = (await tx.runs.liveIn(context.tree)).filter(({ sessionKey }) => !bound || sessionKey === bound.key);
      const waiting = (await tx.inbox.of(current.key)).filter(({ wakes }) => wakes).map((item) => item.person);
      const people = [
        ...turnsOf(current).map(({ requester }) => requester),
        current.child?.owner,
        ...waiting,
        ...runs.map(({ requester }) => requester),
      ];
      if (!moderates && people.some((other) => other && other.id !== person.id)) {
        throw new Refusal('Other people have work here, so only a moderator can start afresh. `/stop` stops your own.');
      }
      return control.reset(tx, current, runs, person.id);
    });
    return `🆕 Started afresh.${stopped > 0 ? ` Stopped ${plural(stopped, 'run')}.` : ''}`;
  },
});
