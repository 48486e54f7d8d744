import { join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { resolveConfig } from '../../../src/infra/config/load.js';
import { Harnesses, type HarnessTurn } from '../../../src/tools/harnesses/harnesses.js';
import { scratchFolder } from '../../infra/workspace/support.js';
import { FakeClock } from '../../support/fake-clock.js';

export const BOT_SECRET = 'bot-secret-0123456789';

/** One session with a harness, which saves the session's id as the bot does. */
export function converseWith(runtime: object, { id = 'coder', env = {}, ...rest } = {}) {
  const cwd = scratchFolder();
  const raw = { agents: { list: [{ id, runtime: { type: 'acp', ...runtime } }] }, ...rest };
  const botEnv = { PATH: process.env.PATH, DISCORD_TOKEN: BOT_SECRET, ANTHROPIC_API_KEY: BOT_SECRET, ...env };
  const config = resolveConfig(raw, join(scratchFolder(), 'config.json5'), botEnv);
  const clock = new FakeClock();
  const harnesses = new Harnesses(config, pino({ level: 'silent' }), clock);
  onTestFinished(() => harnesses.close());
  const seen = { ids: [] as string[], texts: [] as string[], activity: [] as string[] };
  const say = (text: string, turn: Partial<HarnessTurn> = {}) =>
    harnesses.prompt({
      sessionKey: 'child',
      agent: config.agentsById.get(id)!,
      cwd,
      resumeId: seen.ids.at(-1),
      text,
      signal: new AbortController().signal,
      onSession: async (sessionId) => void seen.ids.push(sessionId),
      onText: (soFar) => seen.texts.push(soFar),
      onActivity: (line) => seen.activity.push(line),
      approve: async () => false,
      ...turn,
    });
  return { harnesses, say, seen, clock, cwd, release: () => harnesses.release('child') };
}
