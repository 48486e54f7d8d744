import { expect, test } from 'vitest';
import { call, hasResults, isChild, never, Scene } from '../support/scene.js';
import { GATEWAY, launchWorker } from './support.js';

/** A sub-agent in a thread leaves a server running at worker one, whose only slot is then taken. */
async function serverAtBusyWorker() {
  let id = '';
  const scene = await Scene.open({
    app: GATEWAY,
    config: { agents: { defaults: { sandbox: { mode: 'off' } } } },
    script(request) {
      const { latest, apiKey } = request;
      if (!isChild(request) || latest.startsWith('hold')) return never();
      if (latest.includes('start a server')) return call('exec', { command: 'sleep 60', background: true });
      if (!hasResults(request)) return call('process', { action: 'output', id });
      if (id) return `${apiKey} says: ${latest}`;
      id = /\b[0-9a-f]{8}\b/.exec(latest)?.[0] ?? '';
      return 'started';
    },
  });
  const one = await launchWorker(scene, 'one', '--slots', '1');
  await scene.command(scene.owner, 'subagents spawn', { task: 'start a server', thread: true });
  const thread = await scene.thread();
  await scene.sees('started', thread);
  await scene.command(scene.owner, 'subagents spawn', { task: 'hold' });
  await scene.model.waitFor(({ latest }) => latest.startsWith('hold'));
  await launchWorker(scene, 'two');
  const check = async () => {
    const before = scene.posts('says:', thread).length;
    scene.discord.say(scene.owner, thread, 'how is it doing?');
    return (await scene.discord.waitFor(() => scene.posts('says:', thread)[before], 40_000)).content;
  };
  return { one, check };
}

test.for(['SIGTERM', 'SIGKILL'] as const)(
  'a sub-agent stays with the worker that has its processes, until that gets %s',
  async (signal) => {
    const { one, check } = await serverAtBusyWorker();

    for (let i = 0; i < 3; i++) expect(await check()).toMatch(/^one says: [^]*running/i);
    one.kill(signal);
    if (signal === 'SIGKILL') await one.exited;
    else await expect.poll(async () => (await check()).slice(0, 3)).toBe('two');

    expect(await check()).toMatch(/^two says: That process is gone/);
  },
);
