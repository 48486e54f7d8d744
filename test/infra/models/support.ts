import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import { resolveConfig } from '../../../src/infra/config/load.js';
import type { ModelApi } from '../../../src/infra/config/schema.js';
import { Models } from '../../../src/infra/models/models.js';
import type { CallOptions, ModelRequest } from '../../../src/infra/models/types.js';
import { ModelServer, type Script, type ScriptedReply } from '../../../src/stand-ins/model/server.js';
import { FakeClock } from '../../support/fake-clock.js';
import { scratchFolder } from '../workspace/support.js';

export const KEY = 'sk-0123456789-secret';
export const MODEL_IDS: Record<ModelApi, string> = {
  'openai-completions': 'qwen3',
  'openai-responses': 'gpt-6-sol',
  'anthropic-messages': 'claude-sonnet-5-6',
  'google-generative-ai': 'gemini-3-flash-preview',
};
export const READ = {
  name: 'read',
  description: 'Read a file',
  parameters: { type: 'object', properties: { path: { type: 'string' } } },
};

/** Records each wait, and skips those shorter than the limit on silence. */
export class HastyClock extends FakeClock {
  waits: number[] = [];
  override after(delayMs: number, callback: () => void) {
    const cancel = super.after(delayMs, callback);
    if (delayMs <= 120_000) {
      this.waits.push(delayMs);
      this.advance(delayMs);
    }
    return cancel;
  }
}

export async function serve(script: Script, apiKey = KEY) {
  const server = await ModelServer.start({ script, apiKey });
  onTestFinished(() => server.close());
  return server;
}

/** Gives the replies in turn, and the last one from then on. */
export function inTurn(...replies: ScriptedReply[]): Script {
  return () => (replies.length > 1 ? replies.shift() : replies[0]) as ScriptedReply;
}

export function open(raw: object, { env = {}, profiles = {}, clock = new HastyClock() as FakeClock } = {}) {
  const config = resolveConfig(raw, join(scratchFolder(), 'config.json5'), env);
  for (const [id, text] of Object.entries<string>(profiles)) {
    const { agentDir } = config.agentsById.get(id)!;
    mkdirSync(agentDir, { recursive: true });
    writeFileSync(join(agentDir, 'auth-profiles.json'), text);
  }
  const models = new Models(config, clock, pino({ level: 'silent' }));
  onTestFinished(() => models.close());
  return models;
}

export function ask(models: Models, request: Partial<ModelRequest>, options: Partial<CallOptions> = {}) {
  return models.call(
    {
      agentId: 'main',
      models: [],
      system: 'Be brief.',
      messages: [{ role: 'user', text: 'hi' }],
      tools: [READ],
      cacheKey: `agent:main:subagent:${'1'.repeat(80)}`,
      ...request,
    },
    { signal: new AbortController().signal, ...options },
  );
}

/** One server, behind a provider named after each API. */
export async function setUp(api: ModelApi, script: Script, { clock = new HastyClock() as FakeClock, ...rest } = {}) {
  const server = await serve(script);
  const cost = { input: 2, output: 10, cacheRead: 0.5 };
  const providers = Object.fromEntries(
    Object.entries(MODEL_IDS).map(([each, id]) => [
      each,
      { ...server.provider(each as ModelApi), models: [{ id, cost }, { id: 'spare' }] },
    ]),
  );
  const models = open({ models: { providers }, ...rest }, { clock });
  const name = `${api}/${MODEL_IDS[api]}`;
  onTestFinished(() => expect(server.violations).toEqual([]));
  const call = (request: Partial<ModelRequest> = {}, options: Partial<CallOptions> = {}) =>
    ask(models, { models: [name], ...request }, options);
  return { server, models, name, call, clock: clock as HastyClock };
}

export async function* heldAfter(text: string) {
  yield text;
  await new Promise(() => {});
}
