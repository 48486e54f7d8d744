import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

const ROOT = resolve(import.meta.dirname, '../..');

/** Ways to break a copy of the built bot, each with the kind of fault that the checker must then report. */
export const SABOTAGES = {
  'blind-resend': { finds: 'doubled', file: 'channels/discord/outbound.js', from: /ids\.push\(message\.id\)/, to: ';' },
  'blind-thread': {
    finds: 'doubled',
    file: 'channels/discord/outbound.js',
    from: /threadsSince\(.*\{/,
    to: '$& return [];',
  },
  'no-catch-up': {
    finds: 'lost',
    file: 'channels/discord/catch-up.js',
    from: /this\.parts\.receive\(message, known\.place\)/,
    to: 'Promise.resolve()',
  },
  'no-receipts': {
    finds: 'doubled',
    file: 'core/intake/notices.js',
    from: /tx\.receipts\.put\(\{ key: id,.*/,
    to: ';',
  },
  'repeat-tools': { finds: 'repeated', file: 'core/turns/turns.js', from: /state === 'started'/, to: 'false' },
  'keep-previews': {
    finds: 'left',
    file: 'core/turns/turn-output.js',
    from: /answer:\$\{turn\.id\}/,
    to: '$&${process.pid}',
  },
  'keep-access': {
    finds: 'access',
    file: 'core/policy/access-watch.js',
    from: /adapter\.rolesOf\(guildId, person\.id\)/,
    to: 'Promise.resolve(person.roles)',
  },
  'no-waiting': { finds: 'stray', file: 'core/turns/turns.js', from: /error\.kind === 'outage'/, to: 'false' },
  'newest-first': { finds: 'order', file: 'channels/discord/history.js', from: /\? 1 : -1/, to: '? -1 : 1' },
  'stale-resume': { finds: 'doubled', file: 'core/subagents/resumer.js', from: /run\.id !== runId/, to: 'false' },
  'orphan-resume': {
    finds: 'lost',
    file: 'core/subagents/resumer.js',
    from: /await announcer\.parentOf\(tx, task\)/,
    to: 'undefined',
  },
  'keep-status': { finds: 'left', file: 'core/subagents/endings.js', from: /await outbox\.hideStatus.*/, to: ';' },
  'stale-card': {
    finds: 'untrue',
    file: 'core/delivery/outbox.js',
    from: /if \(quietUntil > .*\{/,
    to: 'if (quietUntil > 0) return; $&',
  },
};

/** Copies the build into `folder`, so that neither a sabotage nor a later build touches the other. Returns its path. */
export function copyBuild(folder, sabotage) {
  const dist = join(folder, 'dist');
  cpSync(join(ROOT, 'dist'), dist, { recursive: true });
  for (const name of ['node_modules', 'package.json']) symlinkSync(join(ROOT, name), join(folder, name));
  if (sabotage) {
    const { file, from, to } = SABOTAGES[sabotage];
    const code = readFileSync(join(dist, 'src', file), 'utf8');
    if (!from.test(code))
      throw new Error(`${file} no longer has ${from}. Update "${sabotage}" in test/chaos/sabotage.js.`);
    writeFileSync(join(dist, 'src', file), code.replace(from, to));
  }
  return dist;
}
