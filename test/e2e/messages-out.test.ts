import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { call, gate, hasResults, isChild, never, Scene } from '../support/scene.js';
import { echo, lastWords, MINUTE, slash, spawnInThread, typed } from '../support/talk.js';

const typings = (scene: Scene) => scene.discord.requests.filter(({ route }) => route.endsWith('/typing')).length;

test('a slow answer streams into one message, with its open fence closed meanwhile', async () => {
  const rest = gate();
  async function* chunks() {
    yield 'Here:\n```js\nlet a = 1;\n';
    yield await rest.opened;
  }
  const scene = await Scene.open({ script: () => ({ chunks: chunks() }) });
  scene.mention(scene.alice, 'write');
  const preview = await scene.sees('let a');
  expect(preview.content.match(/```/g)).toHaveLength(2);
  rest.open('let b;\n```\nDone.');

  await scene.sees('Done.');
  expect(scene.posts()).toEqual([preview]);
  expect(preview.content).toBe('Here:\n```js\nlet a = 1;\nlet b;\n```\nDone.');
});

test('long answers come in parts with whole fences, very long ones as a file, and tables readably', async () => {
  const scene = await Scene.open();
  const { alice, discord, guild } = scene;
  const answer = async (text: string) => {
    const channel = discord.addChannel(guild, 'c');
    scene.model.script = () => text;
    await typed(scene, alice, 'go', channel);
    await scene.settled();
    return scene.posts('', channel);
  };

  for (const length of [1990, 2000, 2001, 2010, 6000]) {
    const code = `x${'😀'.repeat(length / 2 - 5)}`;
    const parts = (await answer(`\`\`\`\n${code}\n\`\`\``)).map(({ content }) => content);
    for (const part of parts) expect(part).toMatch(/^```\n[^`]*\n```$/);
    expect(parts.join('').replace(/[`\n]/g, '')).toBe(code);
  }

  const long = `${'A line of the result.\n'.repeat(1900)}END-MARK`;
  const [excerpt, ...others] = await answer(long);
  expect(others).toEqual([]);
  expect(excerpt?.attachments.map(({ name, data }) => [name, String(data)])).toEqual([['answer.md', long]]);
  await slash(scene, alice, 'subagents spawn', { task: 'write a lot' });
  expect(String((await scene.sees('whole text is in the file')).attachments[0]?.data)).toContain(long);

  const [table] = await answer('| Name | Age |\n|---|---|\n| Ann | 7 |');
  expect(table?.content).not.toContain('|---|');
  expect(table?.content).toMatch(/Ann.*7/);
});

test('files of the output folder and of attach are posted', async () => {
  const scene = await Scene.open({
    script(request) {
      if (hasResults(request)) return 'Here it is.';
      const folder = /put in (\S+)\/ are/.exec(request.latest)?.[1];
      return isChild(request)
        ? call('write', { path: `${folder}/report.csv`, content: 'a,b' })
        : call('attach', { path });
    },
  });
  await slash(scene, scene.alice, 'subagents spawn', { task: 'report' });
  const result = await scene.sees('Here it is.');
  expect(result.attachments.map(({ name, data }) => [name, String(data)])).toEqual([['report.csv', 'a,b']]);

  const path = `${/put in (\S+)\/ are/.exec(scene.model.requests[0]?.latest ?? '')?.[1]}/report.csv`;
  scene.mention(scene.alice, 'again');
  await expect.poll(() => scene.posts().filter(({ attachments }) => attachments.length > 0)).toHaveLength(2);
});

test('no text pings or unfurls; the requester alone is pinged, once, when a long run ends', async () => {
  const work = gate();
  const scene = await Scene.open({ script: (request) => (isChild(request) ? work.opened : echo(request)) });
  const { discord, guild, alice, bob, general } = scene;
  const loud = `@everyone <@&${discord.addRole(guild, 'All').id}> <@${bob.id}> https://example.com`;
  const thread = await spawnInThread(scene, 'work', { label: loud });
  await typed(scene, alice, `/subagents list`);
  await slash(scene, alice, 'subagents kill', { target: loud.repeat(2) });
  await typed(scene, alice, loud);
  await scene.model.waitFor(isChild);
  scene.clock.advance(2 * MINUTE);
  work.open(loud);

  const result = await scene.sees('example.com', thread);
  await scene.sees('Done');
  expect([general, thread].flatMap((channel) => discord.botMessages(channel)).flatMap(({ pinged }) => pinged)).toEqual([
    alice.id,
  ]);
  expect(result.flags & 4).toBe(4);
});

test('typing shows for a slow answer, and ends with the turn however that ends', async () => {
  const scene = await Scene.open({ script: echo });
  const { alice, clock } = scene;
  const endings = {
    answer: 'Fine.',
    silence: 'NO_REPLY',
    fault: { status: 400, message: 'bad request' },
    yield: { calls: [{ name: 'sessions_spawn', args: { task: 'hold' } }, { name: 'sessions_yield' }] },
    stop: undefined,
  };
  for (const [name, reply] of Object.entries(endings)) {
    const held = gate<any>();
    scene.model.script = (request) =>
      isChild(request) ? never() : hasResults(request) && name === 'yield' ? call('sessions_yield') : held.opened;
    const before = typings(scene);
    scene.mention(alice, name);
    await scene.model.waitFor((request) => lastWords(request) === name);
    clock.advance(1000);
    await expect.poll(() => typings(scene)).toBeGreaterThan(before);
    if (reply) held.open(reply);
    else await slash(scene, alice, 'stop');
    await expect.poll(() => slash(scene, scene.bob, 'steer', { message: 'x' })).toContain('No turn is running');

    const after = typings(scene);
    clock.advance(MINUTE);
    await typed(scene, alice, '/usage');
    expect(typings(scene), name).toBe(after);
  }
});

test('a model fault is one plain notice, a Discord outage delays the answer, and the session goes on', async () => {
  const scene = await Scene.open({ script: () => ({ status: 400, message: 'no such thing' }) });
  const { alice, discord } = scene;
  expect(await typed(scene, alice, 'one')).toMatch(/^⚠️.*no such thing/);

  scene.model.script = echo;
  const outage = discord.inject('POST /channels/:id/messages', { status: 503 });
  scene.mention(alice, 'two');
  for (let tries = 1; tries <= 5; tries++) {
    await expect.poll(() => (scene.clock.advance(MINUTE), outage.hits.length)).toBeGreaterThanOrEqual(tries);
  }
  outage.clear();
  await expect.poll(() => (scene.clock.advance(MINUTE), scene.posts('echo: two').length)).toBe(1);
  await scene.settled();
  expect(scene.posts().map(textOf).slice(1)).toEqual(['echo: two']);
});

test('a message that waits for a slot is told its place in line', async () => {
  const scene = await Scene.open({ script: echo, config: { agents: { defaults: { maxConcurrent: 1 } } } });
  const other = scene.discord.addChannel(scene.guild, 'other');
  scene.mention(scene.alice, 'hold');
  await scene.model.waitFor();
  scene.mention(scene.bob, 'me too', other);
  await typed(scene, scene.bob, '/usage', other);
  scene.clock.advance(2000);

  await scene.sees('number 1 in line', other);
  await slash(scene, scene.alice, 'stop');
  expect(await scene.sees('echo: me too', other)).toBeDefined();
});
