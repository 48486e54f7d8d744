import { expect, test } from 'vitest';
import { resultsOf } from '../support/play.js';
import { call, hasResults, isChild, Scene } from '../support/scene.js';
import { GATEWAY, startWorker } from './support.js';

test('a sub-agent on a worker, which has no token, reads a channel and knows where it is', async () => {
  const scene = await Scene.open({
    app: GATEWAY,
    script: (request) =>
      hasResults(request) ? `Read ${resultsOf(request).join()}` : call('read_messages', { channel: 'dev' }),
  });
  await startWorker(scene, 'worker');
  scene.discord.say(scene.bob, scene.discord.addChannel(scene.guild, 'dev'), 'v2 shipped');
  await scene.command(scene.alice, 'subagents spawn', { task: 'digest' });
  await scene.sees('v2 shipped');
  const [request] = scene.model.requests.filter(isChild);
  expect(request.apiKey).toBe('worker');
  expect(request.system).toContain('#general of the server "Workshop"');
});
