// What a provider refuses, a loop or a long wait must cost nobody else their answer.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { allText, play, relay, spawn } from '../support/play.js';
import { call, gate, hasResults, isChild, Scene } from '../support/scene.js';

test.each([
  { status: 400, message: 'content_filter' },
  { text: '', finish: 'filter' },
] as const)("a result that its parent's provider refuses with %j is posted as it is", async (refusal) => {
  const work = gate();
  const scene = await Scene.open({
    script(request) {
      if (isChild(request)) return work.opened;
      if (allText(request).includes('TABOO')) return refusal;
      if (request.latest.includes('Left out')) return 'Something is missing.';
      return hasResults(request) ? 'Started.' : spawn('child');
    },
  });
  scene.mention(scene.alice, 'go');
  await scene.sees('Started.');
  work.open('The report on TABOO');
  await scene.sees('Something is missing.');
  await scene.settled();
  expect(scene.posts('The report')).toHaveLength(1);
});

test('a loop on a slow page ends early', async () => {
  const server = createServer((_request, response) => {
    scene.clock.advance(1100);
    response.setHeader('content-type', 'text/plain').end('Please enable JavaScript.');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/watch`;
  const scene = await Scene.open({
    config: { tools: { web: { allowHosts: ['127.0.0.1'] } } },
    script: () => call('web_fetch', { url }),
  });
  scene.mention(scene.alice, 'go');
  await scene.sees(/kept repeating the same web.?_fetch call/);
  expect(scene.model.requests).toHaveLength(6);
});

test.each([
  ['a list of tools', { tools: ['read'] }, {}],
  ['a narrow profile', {}, { tools: { profile: 'minimal', alsoAllow: ['sessions_spawn'] } }],
])('a child with %s can say that it failed', async (_, options, config) => {
  const giveUp = call('submit_result', { result: 'No such file.', failed: true });
  const scene = await play({ main: [spawn('child', options), 'Started.', relay], child: [giveUp] }, config);
  scene.ask();
  await scene.reaches('child', 'error');
  expect((await scene.run('child')).reason).toContain('No such file.');
});

test("a follow-up that waits behind a child's question holds up no channel, and gets its answer later", async () => {
  const scene = await play({
    main: [call('sessions_send', { target: '#1', message: 'more' }), 'Hello.', ({ latest }) => `It says ${latest}`],
    child: [call('ask_user', { question: 'Which?', choices: ['red'] }), 'First.', 'Second.'],
  });
  await scene.slash(scene.alice, 'subagents spawn', { task: 'child' });
  const question = await scene.sees('Which?');
  scene.mention(scene.bob, 'ask #1 for more');
  await scene.request('main');
  await scene.settled();
  scene.mention(scene.owner, 'hello');
  await scene.sees('Hello.');
  await scene.discord.click(scene.alice, question, 'red').reply();
  await scene.sees(/It says[^]*Second/);
});
