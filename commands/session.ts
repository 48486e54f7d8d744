import { Refusal } from '../src/base/errors.js';
import { formatDuration, parseDuration } from '../src/base/text/duration.js';
import { ageEnd, idleEnd, lastActive } from '../src/core/bindings/bindings.js';
import { requireBindings } from '../src/core/bindings/settings.js';
import { among, type Command, defineCommand, name } from '../src/core/commands/command.js';
import { timestamp } from '../src/core/delivery/markup.js';

const EXAMPLES = ['30m', '2h', '24h', '7d', 'off'];

function limitCommand(word: string, title: string, field: 'idleMs' | 'maxAgeMs', endOf: typeof idleEnd): Command {
  return defineCommand({
    name: `session ${word}`,
    description: `How long this thread ${field === 'idleMs' ? 'may be quiet and keep' : 'keeps'} its sub-agent`,
    options: {
      duration: name('Such as 30m, 2h, 7d or off', (typed) =>
        among([...new Set([typed, ...EXAMPLES])].filter(Boolean), typed),
      ),
    },
    example: '2h',
    answer: 'public',
    async run({ duration }, context) {
      const { store, bindings, config, clock } = context.core;
      requireBindings(config);
      const notBound = new Refusal('Nothing is bound here. Use this in a thread that `/focus` or a spawn has bound.');
      let { binding } = context;
      if (!binding) throw notBound;
      if (duration !== undefined) {
        const limitMs = parseDuration(duration);
        await context.requireBindingRights(binding, 'change that');
        binding = await store.transaction('shared', async (tx) => {
          const fresh = await tx.bindings.get(context.place.id);
          if (!fresh) throw notBound;
          await bindings.save(tx, Object.assign(fresh, { [field]: limitMs, activeAt: clock.now() }));
          return fresh;
        });
      }
      binding = { ...binding, activeAt: lastActive(binding, context.bound, clock.now()) };
      if (binding[field] === 0) return `${title}: off.`;
      if (endOf(binding) <= clock.now()) {
        return `${title}: ${formatDuration(binding[field])}. It has been bound for longer than that, so it ends now.`;
      }
      const when = `${timestamp(endOf(binding), 'f')} (${timestamp(endOf(binding))})`;
      return `${title}: ${formatDuration(binding[field])}. It ends ${when}${field === 'idleMs' ? ' unless somebody writes' : ''}.`;
    },
  });
}

export const session = [
  limitCommand('idle', 'Idle limit', 'idleMs', idleEnd),
  limitCommand('max-age', 'Max age', 'maxAgeMs', ageEnd),
];
