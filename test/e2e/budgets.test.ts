import { expect, test } from 'vitest';
import { play, resultsOf, spawn, subagents, together, wait } from '../support/play.js';
import { call, isChild, never } from '../support/scene.js';

const costing = (input: number, reply: object = call('read', { path: 'none' })) => ({
  ...reply,
  usage: { input, output: 0, cached: 5000 },
});
const loop = (tokens: number) => Array(50).fill(costing(tokens));

test('a model that loops is stopped at maxSteps, and the next message gets a new turn', async () => {
  const scene = await play({ main: [...loop(1).slice(0, 4), 'Back.'] }, { budget: { maxSteps: 4 } });
  scene.ask();
  await scene.sees(/limit of 4 steps.*budget\.maxSteps/);
  scene.ask();
  await scene.sees('Back.');
});

test('a model that spawns without end is stopped, for an operator too', async () => {
  const again = together(spawn('child'), wait());
  const scene = await play({ main: Array(50).fill(again) }, { budget: { maxSteps: 3 } });
  scene.mention(scene.owner, 'go');
  await scene.sees('budget.maxSteps');
  expect(scene.requestsOf('child')).toHaveLength(3);
  expect(resultsOf(await scene.request('main', 5))[0]).toContain('3 rounds of sub-agents');
});

test('a run that uses up its budget names it, and Resume continues it', async () => {
  const scene = await play({ child: [...loop(400).slice(0, 3), 'Finished.'] }, { budget: { runTokens: 1000 } });
  await scene.slash(scene.alice, 'subagents spawn', { task: 'child' });
  const notice = await scene.sees(/failed.*budget\.runTokens/);
  expect(scene.requestsOf('child')).toHaveLength(3);
  scene.discord.click(scene.alice, notice, 'Resume');
  await scene.sees('Finished.');
});

test('a fan-out overshoots maxTokens by no more than the calls in flight', async () => {
  const workers = together(...Array.from({ length: 5 }, () => spawn('worker')), wait('all'));
  const scene = await play(
    { main: [spawn('boss', { maxTokens: 1000 })], boss: [costing(100, workers)], worker: loop(100) },
    subagents({ maxSpawnDepth: 2, maxConcurrent: 3 }),
  );
  scene.ask();
  await scene.sees(/boss.*failed.*maxTokens/);
  const calls = scene.model.requests.filter(isChild).length;
  expect(calls).toBeGreaterThanOrEqual(10);
  expect(calls).toBeLessThanOrEqual(12);
  expect((await scene.run('boss')).treeUsage.input).toBe(calls * 100);
});

test("a person's day has a budget, which /usage shows and the next day renews", async () => {
  const say = (text: string) => costing(600, { text });
  const scene = await play(
    { main: ['one', 'two', 'for Bob', 'next day'].map(say) },
    { budget: { userDailyTokens: 1000 } },
  );
  scene.ask();
  await scene.sees('one');
  expect(await scene.slash(scene.alice, 'usage')).toMatch(/600 tokens used of 1k tokens, \*\*400 tokens left/i);
  scene.ask();
  await scene.sees('two');
  scene.ask();
  await scene.sees('budget.userDailyTokens');
  scene.mention(scene.bob, 'go');
  await scene.sees('for Bob');
  await scene.settled();
  scene.clock.advance(86_400_000);
  scene.ask();
  await scene.sees('next day');
});

test("operators are told at 80% and 100% of a server's budget, and are exempt from it", async () => {
  const scene = await play(
    { main: [...loop(450).slice(0, 3), 'For the operator.'] },
    { budget: { guildDailyTokens: 1000 } },
  );
  scene.ask();
  await scene.sees('budget.guildDailyTokens');
  const dm = scene.discord.dm(scene.owner);
  await scene.sees('100%', dm);
  expect(scene.posts('80%', dm)).toHaveLength(1);
  scene.mention(scene.owner, 'go');
  await scene.sees('For the operator.');
});

test('a budget in dollars is refused for a model that neither the config nor the catalogue has a price for', async () => {
  const start = (id: string) =>
    play({}, ({ model }) => ({
      budget: { runUsd: 1 },
      models: { providers: { anthropic: model.provider('anthropic-messages') } },
      agents: { defaults: { model: { primary: 'anthropic/claude-sonnet-5-5', fallbacks: [`anthropic/${id}`] } } },
    }));
  await start('claude-opus-5-5');
  await expect(start('unheard-of')).rejects.toThrow(/runUsd: anthropic\/unheard-of has no price.*anthropic\.models/);
});

test('dollars that leave out a model without a price say so', async () => {
  const models = [{ id: 'a', cost: { input: 1000, output: 0, cacheRead: 0 } }, { id: 'b' }];
  const scene = await play({ child: [costing(1000, { text: 'one' }), { status: 404 }, 'two'] }, ({ model }) => ({
    models: { providers: { mock: { ...model.provider(), models } } },
    agents: { defaults: { model: { primary: 'mock/a', fallbacks: ['mock/b'] } } },
  }));
  const { alice } = scene;
  await scene.slash(alice, 'subagents spawn', { task: 'child' });
  await scene.sees('tokens · $1.00');
  expect(await scene.slash(alice, 'usage')).toContain('tokens ($1.00)');
  await scene.slash(alice, 'subagents send', { target: '1', message: 'again' });
  await scene.sees('tokens · at least $1.00');
  expect(await scene.slash(alice, 'usage')).toContain('tokens (at least $1.00)');
});

test('a budget in dollars counts by the prices of the model', async () => {
  const scene = await play({ child: loop(1000), slow: [never] }, ({ model }) => ({
    budget: { runUsd: 2.5 },
    models: {
      providers: {
        mock: { ...model.provider(), models: [{ id: 'a', cost: { input: 1000, output: 0, cacheRead: 0 } }] },
      },
    },
  }));
  await scene.slash(scene.alice, 'subagents spawn', { task: 'child' });
  await scene.sees(/\$2\.50.*budget\.runUsd/);
  expect(scene.requestsOf('child')).toHaveLength(3);

  await scene.slash(scene.alice, 'subagents spawn', { task: 'slow' });
  await scene.request('slow');
  await scene.slash(scene.alice, 'subagents kill', { target: 'slow' });
  await expect.poll(async () => (await scene.run('slow')).usage.usd).toBeGreaterThan(0);
});

test('calls that are cut off by steering or a stop are charged, so neither dodges a budget', async () => {
  const scene = await play({ main: [never], child: [never] }, { budget: { userDailyTokens: 100 } });
  await scene.slash(scene.alice, 'subagents spawn', { task: 'child' });
  await scene.request('child');
  await scene.slash(scene.alice, 'subagents steer', { target: 'child', message: 'left' });
  await scene.sees(/failed.*budget\.userDailyTokens/);

  scene.mention(scene.bob, 'go');
  await scene.request('main');
  await scene.slash(scene.bob, 'stop');
  scene.mention(scene.bob, 'again');
  await scene.sees(/could not answer.*budget\.userDailyTokens/);
  expect(scene.model.requests).toHaveLength(2);
});
