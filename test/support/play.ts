import { expect } from 'vitest';
import type { App } from '../../src/app/app.js';
import type { Run } from '../../src/infra/store/records.js';
import { type Channel, textOf, type User } from '../../src/stand-ins/discord/stand-in.js';
import type { ScriptedReply, ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { call, isChild, Scene } from './scene.js';

type Reply = ScriptedReply | Promise<ScriptedReply>;
export type Line = Reply | ((request: ScriptedRequest) => Reply);
type Config = object | ((scene: Scene) => object);

export const spawn = (task: string, options: object = {}) => call('sessions_spawn', { task, ...options });
export const wait = (until?: 'any' | 'all') => call('sessions_yield', { until });
/** Several calls in one step. */
export const together = (...steps: ReturnType<typeof call>[]) => ({ calls: steps.flatMap(({ calls }) => calls) });
export const subagents = (settings: object, more: object = {}) => ({
  ...more,
  agents: { defaults: { subagents: settings } },
});
export const allText = ({ messages }: ScriptedRequest) => messages.map(({ text }) => text).join('\n');
/** What the calls of the model's last step returned. */
export const resultsOf = ({ messages }: ScriptedRequest) =>
  messages
    .slice(messages.findLastIndex(({ role }) => role === 'assistant'))
    .flatMap(({ role, text }) => (role === 'result' ? [text] : []));
export const announced = (text: string) => [...text.matchAll(/<result>\n([^]*?)\n<\/result>/g)].map((m) => m[1]);
/** Passes on what has just been announced. */
export const relay = ({ latest }: ScriptedRequest) => `Relayed: ${announced(latest).join(' + ')}`;

/** `main` is any top-level session. A child's part is the first word of its task. */
function partOf(request: ScriptedRequest) {
  if (request.system.startsWith('Summarise') || request.latest.includes('[system] Summarise')) return 'summariser';
  if (!isChild(request)) return 'main';
  return (
    /\w+/.exec(
      allText(request)
        .split(/Your own task follows.]|earlier conversation]/)
        .at(-1) ?? '',
    )?.[0] ?? ''
  );
}

/**
 * A scene in which each part says its lines in order, one for each model call. After its last line, `main` is silent
 * and a child answers "<part> done".
 */
export async function play(lines: Record<string, Line[]>, config?: Config, prepare?: (scene: Scene) => void) {
  const heard: Record<string, ScriptedRequest[]> = {};
  const scene = await Scene.open({
    config,
    start: false,
    script(request) {
      const part = partOf(request);
      const line = lines[part]?.[(heard[part] ??= []).length] ?? (part === 'main' ? 'NO_REPLY' : `${part} done`);
      (heard[part] ??= []).push(request);
      return typeof line === 'function' ? line(request) : line;
    },
  });
  prepare?.(scene);
  await scene.start();
  const core = () => (scene.app as App).core;

  /** Every run so far, oldest first, with its session's label. */
  async function runs() {
    const found: (Run & { label?: string })[] = [];
    for await (const run of core().store.runs.all()) {
      found.push({ ...run, label: (await core().store.sessions.get(run.sessionKey))?.child?.label });
    }
    return found.sort((a, b) => a.createdAt - b.createdAt);
  }
  const run = async (label: string) => (await runs()).findLast((each) => each.label === label) as Run;

  return Object.assign(scene, {
    core,
    runs,
    run,
    requestsOf: (part: string) => heard[part] ?? [],
    /** A part's request of this number, counted from 1, now or soon. */
    async request(part: string, number = 1) {
      await expect.poll(() => heard[part]?.length ?? 0, { message: `calls by ${part}` }).toBeGreaterThanOrEqual(number);
      return heard[part]?.[number - 1] as ScriptedRequest;
    },
    reaches: (label: string, status: Run['status']) =>
      expect.poll(async () => (await run(label))?.status, { message: label }).toBe(status),
    ask: (text = 'go') => scene.mention(scene.alice, text),
    /** The text of a slash command's answer. */
    slash: async (user: User, words: string, values?: object, channel?: Channel) =>
      textOf(await scene.command(user, words, values, channel)),
  });
}
