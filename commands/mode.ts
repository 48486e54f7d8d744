import { Refusal } from '../src/base/errors.js';
import { agentNamed } from '../src/core/bindings/routing.js';
import { choice, defineCommand } from '../src/core/commands/command.js';
import { mention } from '../src/core/delivery/markup.js';
import { isLooser, modesOf } from '../src/core/policy/modes.js';
import { WORK_MODES } from '../src/infra/config/schema.js';

export const mode = defineCommand({
  name: 'mode',
  description: 'Show or set what may be changed here, and whether it takes approval',
  options: {
    work: choice('discuss and plan change nothing', WORK_MODES),
    permission: choice('ask needs approval for each change', ['ask', 'auto']),
  },
  answer: 'public',
  async run(wanted, here) {
    const { store, config, log } = here.core;
    const { person, isOperator } = here;
    await here.requireView();
    const { work, permission } = await store.transaction(async () => {
      const session = (here.bound && (await store.sessions.get(here.bound.key))) ?? (await here.topLevel());
      const agent = agentNamed(config, session.agentId);
      for (const kind of ['work', 'permission'] as const) {
        const value = wanted[kind];
        if (!value) continue;
        const all = session.chosenModes ?? [];
        const kept = all.filter((other) => other.kind !== kind || (!isOperator && other.by !== person.id));
        const chosenModes = [...kept, { kind, value, by: person.id, byOperator: isOperator }];
        const allowed = modesOf({ child: session.child, chosenModes }, agent)[kind];
        if (isLooser(value, allowed)) {
          const by = kept.find((other) => other.kind === kind && other.value === allowed)?.by;
          const who = by
            ? `${mention(by)} set ${allowed}, so only they or`
            : `The config allows ${allowed} at most here, so only`;
          throw new Refusal(`${who} an operator can loosen it.`);
        }
        store.sessions.put(Object.assign(session, { chosenModes }));
        log.info({ action: 'mode', by: person.id, sessionKey: session.key, value }, 'audit');
      }
      return modesOf(session, agent);
    });
    return `Work mode: **${work}**. Permission mode: **${permission}**.`;
  },
});
