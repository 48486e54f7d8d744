import { expect, test } from 'vitest';
import { allText, play, relay, resultsOf, spawn, subagents, together, wait } from '../support/play.js';
import { call, gate, never, type Scene } from '../support/scene.js';

const withModels =
  (config: object = {}) =>
  (scene: Scene) => ({
    models: {
      providers: {
        mock: { ...scene.model.provider(), models: [{ id: 'a' }, { id: 'b' }, { id: 'small', contextWindow: 8000 }] },
      },
    },
    ...config,
  });

test('a spawn is accepted at once, takes empty options as absent, and starts isolated', async () => {
  const scene = await play({
    main: [spawn('count the sheep', { label: null, model: '', thread: null, streamTo: 'parent' })],
    count: [never],
  });
  scene.ask('OLD-TASK');
  const receipt = JSON.parse(resultsOf(await scene.request('main', 2))[0] ?? '');

  const { id: runId, sessionKey: childSessionKey } = await scene.run('count the sheep');
  expect(receipt).toMatchObject({ status: 'accepted', runId, childSessionKey, model: 'mock/a', context: 'isolated' });
  expect(receipt.warnings).toEqual([expect.stringContaining('streamTo is ignored')]);
  expect(allText(await scene.request('count'))).not.toContain('OLD-TASK');
  expect(JSON.stringify((await scene.request('main')).body.tools)).not.toContain('resumeSessionId');
});

test('a refused spawn says what would work, and the turn goes on', async () => {
  const refusals: [object, string][] = [
    [{ task: ' ' }, 'The task is empty'],
    [{ agentId: 'nobody' }, 'You can use: main'],
    [{ agentId: 'ops' }, 'not in subagents.allowAgents'],
    [{ mode: 'session' }, 'needs thread: true'],
    [{ runtime: 'acp' }, 'agentId of an ACP agent'],
    [{ thinking: 'hard' }, 'xhigh'],
    [{ runTimeoutSeconds: -1 }, 'runTimeoutSeconds'],
    [{ agent: 'ops' }, 'agentId'],
  ];
  const scene = await play(
    { main: [together(...refusals.map(([options]) => spawn('task', options))), 'None started.'] },
    { agents: { list: [{ id: 'ops' }] } },
  );
  scene.ask();
  await scene.sees('None started.');
  expect(resultsOf(await scene.request('main', 2))).toEqual(refusals.map(([, why]) => expect.stringContaining(why)));
  expect(await scene.runs()).toEqual([]);
});

test("an agent's own allowAgents and requireAgentId override the defaults, and no spawn leaves the sandbox", async () => {
  const tries = [{}, { agentId: 'main' }, { agentId: 'host' }, { agentId: 'OPS' }].map((to) => spawn('task', to));
  const scene = await play(
    { main: [together(...tries, call('agents_list'))], task: [never] },
    {
      agents: {
        defaults: { subagents: { allowAgents: ['*'] } },
        list: [
          { id: 'main', subagents: { allowAgents: ['ops', 'host'], requireAgentId: true } },
          { id: 'ops', model: 'mock/b' },
          { id: 'host', sandbox: { mode: 'off' } },
        ],
      },
    },
  );
  scene.mention(scene.owner, 'go');
  const [none, self, host, ops, listed = ''] = resultsOf(await scene.request('main', 2));
  expect(none).toContain('agentId is required');
  expect(self).toContain('not in subagents.allowAgents');
  expect(host).toContain('outside the sandbox');
  expect(ops).toContain('agent:ops:subagent:');
  expect(JSON.parse(listed).agents).toEqual([{ id: 'ops', model: 'mock/b', runtime: 'subagent' }]);
});

test('sandbox "require" refuses a target that runs on the host', async () => {
  const scene = await play(
    { main: [spawn('a', { sandbox: 'require' })] },
    { agents: { defaults: { sandbox: { mode: 'off' } } } },
  );
  scene.mention(scene.owner, 'go');
  expect((await scene.request('main', 2)).latest).toContain('sandbox is "require", but');
  expect(await scene.runs()).toEqual([]);
});

test.each([
  ["the caller's", {}, {}, {}, ['a', 'minimal']],
  ['the default', { model: 'mock/c', thinking: 'low' }, {}, {}, ['c', 'low']],
  ["the agent's", { model: 'mock/c', thinking: 'low' }, { model: 'mock/d', thinking: 'medium' }, {}, ['d', 'medium']],
  ['the explicit', {}, { model: 'mock/d', thinking: 'medium' }, { model: 'mock/e', thinking: 'high' }, ['e', 'high']],
])('a child gets %s model and thinking', async (_, shared, own, asked, expected) => {
  const agents = { defaults: { thinking: 'minimal', subagents: shared }, list: [{ id: 'main', subagents: own }] };
  const scene = await play({ main: [spawn('child', asked)] }, { agents });
  scene.mention(scene.owner, 'go');
  const { model, thinking } = await scene.request('child');
  expect([model, thinking]).toEqual(expected);
});

test('a chosen model holds for follow-ups and restarts, and an unknown one is never confirmed', async () => {
  const scene = await play(
    { main: [together(spawn('kept', { model: 'mock/b', thread: true }), spawn('other', { model: 'mock/nope' }))] },
    withModels(),
  );
  scene.ask();
  const thread = await scene.thread();
  await scene.sees('kept done', thread);
  await scene.settled();
  await scene.restart();
  scene.discord.say(scene.alice, thread, 'more');
  await scene.request('kept', 2);

  expect(scene.requestsOf('kept').map(({ model }) => model)).toEqual(['b', 'b']);
  const receipt = JSON.parse(resultsOf(await scene.request('main', 2))[1] ?? '');
  expect(receipt).toMatchObject({ model: 'mock/a', warnings: [expect.stringContaining('"mock/nope" is unknown')] });
});

test('a member gets only models that the config names', async () => {
  const scene = await play({ main: [spawn('child', { model: 'mock/dear' })] });
  scene.ask();
  expect((await scene.request('child')).model).toBe('a');
  expect((await scene.request('main', 2)).latest).toContain('not one that the config names');
});

test("a thread forks by default, fitted to the child's window and ending with its own task", async () => {
  const forks = together(
    spawn('forked', { thread: true, model: 'mock/small' }),
    spawn('alone', { thread: true, context: 'isolated' }),
  );
  const scene = await play({ main: ['one', 'two', 'three', forks] }, withModels());
  for (const answer of ['one', 'two', 'three']) {
    scene.ask(`before ${answer} ${'word '.repeat(750)}`);
    await scene.sees(answer);
  }
  scene.ask('OLD-TASK');

  const forked = await scene.request('forked');
  expect(allText(forked)).toMatch(/^\[background\][^]*OLD-TASK[^]*Your own task follows\.\]\s+forked/);
  expect(allText(forked)).not.toMatch(/before one|sessions_spawn/);
  expect(forked.bytes / 4).toBeLessThan(8000);
  expect(allText(await scene.request('alone'))).not.toContain('OLD-TASK');
  expect(resultsOf(await scene.request('main', 5))[0]).toMatch(/"context":"fork".*trimmed/);
});

test('mode "run" lets go of its thread at the end', async () => {
  const scene = await play({ main: [spawn('once', { thread: true, mode: 'run' })] });
  scene.ask();
  const thread = await scene.thread();
  await scene.sees('once done', thread);
  expect(await scene.core().bindings.find(thread.id)).toBeUndefined();
});

test('tools narrows a child and all below it, and adds nothing', async () => {
  const tools = ['read', 'exec', 'sessions_spawn', 'teleport'];
  const scene = await play(
    { main: [spawn('boss', { tools })], boss: [spawn('worker', { tools: ['group:fs'] })] },
    subagents({ maxSpawnDepth: 2 }),
  );
  scene.ask();
  expect((await scene.request('boss')).tools.sort()).toEqual(['read', 'sessions_spawn', 'submit_result']);
  expect((await scene.request('worker')).tools).toEqual(['read', 'submit_result']);
  expect((await scene.request('main', 2)).latest).toContain('teleport');
});

test('caps count per session and requester, and per person across a server', async () => {
  const three = together(spawn('job'), spawn('job'), spawn('job'));
  const scene = await play(
    { main: [three, 'first', three, 'second', three, 'third'], job: Array(9).fill(never) },
    subagents({ maxChildrenPerAgent: 2, maxRunsPerUser: 3 }),
  );
  const other = scene.discord.addChannel(scene.guild, 'other');
  const outcomes = async (number: number) =>
    resultsOf(await scene.request('main', number)).map((text) => /accepted|max\w+/.exec(text)?.[0]);

  scene.ask();
  expect(await outcomes(2)).toEqual(['accepted', 'accepted', 'maxChildrenPerAgent']);
  await scene.sees('first');
  scene.mention(scene.bob, 'go');
  expect(await outcomes(4)).toEqual(['accepted', 'accepted', 'maxChildrenPerAgent']);
  await scene.sees('second');
  scene.mention(scene.alice, 'go', other);
  expect(await outcomes(6)).toEqual(['accepted', 'maxRunsPerUser', 'maxRunsPerUser']);
});

test("the lane serves people in turn, and a full lane doesn't hold up the chat", async () => {
  const first = gate();
  const scene = await play({ a1: [first.opened], main: ['Here.'] }, subagents({ maxConcurrent: 1 }));
  for (const task of ['a1', 'a2', 'a3', 'a4']) await scene.slash(scene.alice, 'subagents spawn', { task });
  await scene.slash(scene.bob, 'subagents spawn', { task: 'b1' });
  scene.ask();
  await scene.sees('Here.');
  first.open('done');
  await scene.sees('a4 done');
  const order = scene.model.requests.flatMap(({ latest }) => /^[ab]\d/.exec(latest) ?? []);
  expect(order).toEqual(['a1', 'a2', 'b1', 'a3', 'a4']);
});

test('time in the queue does not count towards a timeout', async () => {
  const first = gate();
  const scene = await play(
    { main: [together(spawn('slow'), spawn('quick', { runTimeoutSeconds: 60 }))], slow: [first.opened] },
    subagents({ maxConcurrent: 1 }),
  );
  scene.ask();
  await scene.request('slow');
  await scene.request('main', 2);
  scene.clock.advance(240_000);
  expect(await scene.slash(scene.alice, 'subagents list')).toMatch(/quick.*queued/i);
  first.open('done');
  await scene.reaches('quick', 'success');
});

test('a timeout wakes the parent with the progress, frees the slot and tries no fallback; 0 is no limit', async () => {
  const glob = call('glob', { pattern: '*.md' });
  const scene = await play(
    {
      main: [together(spawn('slow'), spawn('free', { runTimeoutSeconds: 0 }), wait()), relay],
      slow: [glob, glob, never],
      free: [never],
    },
    {
      agents: {
        defaults: {
          model: { primary: 'mock/a', fallbacks: ['mock/b'] },
          subagents: { runTimeoutSeconds: 50, maxConcurrent: 1 },
        },
      },
    },
  );
  scene.ask();
  await scene.request('slow', 3);
  scene.clock.advance(50_000);

  await scene.sees(/Relayed: .*limit of 50s after 2 tool calls.*glob/);
  expect((await scene.request('main', 2)).latest).toContain('status: timeout');
  await scene.request('free');
  expect(await scene.core().store.deadlines.get(`timeout:${(await scene.run('free')).id}`)).toBeUndefined();
  expect(scene.model.requests.filter(({ model }) => model === 'b')).toEqual([]);
});
