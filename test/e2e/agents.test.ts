import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MODEL_APIS } from '../../src/infra/config/schema.js';
import type { Channel } from '../../src/stand-ins/discord/stand-in.js';
import { play, relay, resultsOf, spawn, together, wait } from '../support/play.js';
import { call, type Scene } from '../support/scene.js';

function put({ folder }: Scene, agentId: string, name: string, text: string) {
  mkdirSync(join(folder, 'agents', agentId), { recursive: true });
  writeFileSync(join(folder, 'agents', agentId, name), text);
}

test("a channel's agent has its own model and prompt files, and its children get only two of them", async () => {
  let desk!: Channel;
  const scene = await play(
    { main: [spawn('child')] },
    () => ({
      agents: { list: [{ id: 'ops', model: 'mock/b', instructions: 'Be calm.' }] },
      bindings: [{ agentId: 'ops', match: { channelId: desk.id } }],
    }),
    (early) => {
      desk = early.discord.addChannel(early.guild, 'desk');
      for (const name of ['AGENTS', 'TOOLS', 'SOUL', 'IDENTITY', 'USER', 'HEARTBEAT'])
        put(early, 'ops', `${name}.md`, `ops-${name}`);
      put(early, 'main', 'AGENTS.md', 'ops-WRONG');
    },
  );
  scene.mention(scene.alice, 'go', desk);
  const [top, child] = [await scene.request('main'), await scene.request('child')];
  expect([top.model, child.model]).toEqual(['b', 'b']);
  expect(top.system).toContain('Be calm.');
  expect(top.system.match(/(?<=ops-)\w+/g)).toEqual(['AGENTS', 'TOOLS', 'SOUL', 'IDENTITY', 'USER']);
  expect(child.system.match(/(?<=ops-)\w+/g)).toEqual(['AGENTS', 'TOOLS']);
});

test('a prompt file that cannot be read is named', async () => {
  const scene = await play({}, {}, ({ folder }) => mkdirSync(join(folder, 'agents/main/SOUL.md'), { recursive: true }));
  scene.ask();
  await scene.sees("SOUL.md can't be read");
});

test("a child uses its agent's key, else the main agent's, else the config's", async () => {
  const profile = (key: string) => JSON.stringify({ profiles: { one: { provider: 'mock', key } } });
  const list = [{ id: 'own' }, { id: 'heir' }, { id: 'apart', inheritAuth: false }];
  const scene = await play({}, { agents: { list } }, (early) => {
    put(early, 'main', 'auth-profiles.json', profile('the-key-of-main'));
    put(early, 'own', 'auth-profiles.json', profile('the-key-of-own'));
  });
  const keys = [];
  for (const { id } of list) {
    await scene.slash(scene.owner, 'subagents spawn', { task: id, agent: id });
    keys.push((await scene.request(id)).apiKey);
  }
  expect(keys).toEqual(['the-key-of-own', 'the-key-of-main', 'scripted-model-key']);
});

test('a child inherits the fallbacks, and uses one when its model is down', async () => {
  const onlyB = ({ model }: { model: string }) => (model === 'b' ? 'From b.' : { status: 503, retryAfter: 0 });
  const scene = await play(
    { child: Array(10).fill(onlyB) },
    { agents: { defaults: { model: { primary: 'mock/a', fallbacks: ['mock/b'] } } } },
  );
  await scene.slash(scene.alice, 'subagents spawn', { task: 'child' });
  await scene.sees('From b.');
});

test.each(MODEL_APIS)('a delegation works over %s, with reasoning, bad calls and a broken stream', async (api) => {
  const mistakes = [
    { name: 'teleport', args: {} },
    { name: 'read', args: { path: { deep: 5 } } },
    ...(api === 'google-generative-ai' ? [] : [{ name: 'read', args: '{"path": ' }]),
  ];
  const scene = await play(
    {
      main: [{ reasoning: 'Hmm.', ...together(spawn('child'), wait()) }, relay],
      child: [
        { reasoning: 'Well.', calls: mistakes },
        { ...call('write', { path: 'half', content: 'x' }), cut: 'arguments' },
        call('glob', { pattern: 'half' }),
        'R1',
      ],
    },
    ({ model }) => ({ models: { providers: { mock: model.provider(api) } } }),
  );
  scene.ask();
  const [unknown, ...invalid] = resultsOf(await scene.request('child', 2));
  await expect.poll(() => (scene.clock.advance(100), scene.posts('Relayed: R1').length)).toBe(1);

  expect(unknown).toMatch(/no tool \W*teleport.*Your tools are: .*read/);
  for (const text of invalid) expect(text).toMatch(/Invalid arguments for read[^]*It takes/);
  expect((await scene.request('child', 4)).latest).toBe('Nothing matches.');
  expect(new Set(scene.model.requests.map((request) => request.api))).toEqual(new Set([api]));
});

test('the changes of one step happen in order', async () => {
  const edit = (from: string, to: string) => call('edit', { path: 'a', oldText: from, newText: to });
  const steps = [call('write', { path: 'a', content: 'one two' }), edit('one', 'ONE'), edit('two', 'TWO')];
  const scene = await play({ main: [together(...steps, call('read', { path: 'a' }))] });
  scene.ask();
  expect(resultsOf(await scene.request('main', 2)).at(-1)).toContain('ONE TWO');
});

test('an empty answer to a message is reported', async () => {
  const scene = await play({ main: [{ text: '' }, { text: '' }] });
  scene.ask();
  await scene.sees('empty answer');
});

test('one delegation sends the model under 55 KB, with all of an operator’s tools', async () => {
  const scene = await play({
    main: [spawn('child'), 'On it.', relay],
    child: [() => scene.sees('On it.').then(() => 'R1')],
  });
  scene.mention(scene.owner, 'go');
  await scene.sees('Relayed: R1');
  expect(scene.model.requests.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThan(55_000);
});
