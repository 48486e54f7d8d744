import { expect, test } from 'vitest';
import { topLevelSession } from '../../src/core/sessions/create.js';
import { buttonsOf, textOf } from '../../src/stand-ins/discord/stand-in.js';
import { play, resultsOf, spawn, together } from '../support/play.js';
import { call } from '../support/scene.js';

const write = (path: string) => call('write', { path, content: 'text' });
const asking = { agents: { defaults: { permissionMode: 'ask' } } };

test('/tools names the rule that removed each tool, and the model is offered the rest', async () => {
  const scene = await play({}, ({ guild, general }) => ({
    tools: { deny: ['glob', 'gateway'], byProvider: { mock: { deny: ['grep'] }, other: { deny: ['read'] } } },
    agents: { list: [{ id: 'main', tools: { deny: ['edit'], allow: ['*'] } }] },
    channels: { discord: { guilds: { [guild.id]: { channels: { [general.id]: { tools: { deny: ['attach'] } } } } } } },
  }));
  const answer = await scene.slash(scene.alice, 'tools');
  const [allowed = '', ...refused] = answer.split('🚫');
  const ruleOf = (tool: string) => refused.find((part) => part.includes(`\`${tool}\``))?.split('\n')[0];
  expect(answer).toContain('- Read and search files: `read`');
  expect(answer).not.toMatch(/Other things|submit_result|denied by/);
  expect(ruleOf('browser')).toContain('coding profile');
  expect(ruleOf('glob')).toContain('Turned off in the config (tools)');
  expect(ruleOf('grep')).toContain('tools.byProvider.mock');
  expect(ruleOf('edit')).toContain('agent main');
  expect(ruleOf('attach')).toContain('channel');
  expect(ruleOf('exec')).toContain('tools.members');

  scene.ask();
  const available = allowed.match(/(?<=`)\w+(?=`)/g) ?? [];
  expect((await scene.request('main')).tools.toSorted()).toEqual(available.toSorted());
  expect(scene.logs.map(({ msg }) => msg)).toContainEqual(expect.stringContaining('"gateway"'));
});

test("a denied tool is neither offered to an agent's child nor run: at first, after /focus and after a restart", async () => {
  const attempt = [write('a'), 'tried'];
  const scene = await play(
    { child: [...attempt, ...attempt, ...attempt] },
    { agents: { list: [{ id: 'ops', tools: { deny: ['write'] } }] } },
  );
  await scene.slash(scene.owner, 'subagents spawn', { task: 'child', agent: 'ops' });
  await scene.sees('tried');
  await scene.slash(scene.owner, 'focus', { target: '1' });
  const thread = await scene.thread();
  scene.discord.say(scene.owner, thread, 'again');
  await scene.sees('tried', thread);
  await scene.restart();
  scene.discord.say(scene.owner, thread, 'again');

  for (const number of [2, 4, 6]) {
    const { tools, latest } = await scene.request('child', number);
    expect(tools).not.toContain('write');
    expect(latest).toContain('denied by the tools of agent ops');
  }
});

test("a member who follows up in an operator's thread has a member's tools", async () => {
  const scene = await play({});
  await scene.slash(scene.owner, 'subagents spawn', { task: 'child', thread: true });
  const thread = await scene.thread();
  await scene.sees('child done', thread);
  scene.discord.say(scene.alice, thread, 'run something');
  expect((await scene.request('child', 1)).tools).toContain('exec');
  expect((await scene.request('child', 2)).tools).not.toContain('exec');
});

test('a longer deny list gives members nothing', async () => {
  const members = { deny: ['group:web'], alsoAllow: ['cron'] };
  const scene = await play({ main: [call('exec', { command: 'true' })] }, { tools: { members } });
  scene.ask();
  const { tools, latest } = await scene.request('main', 2);
  expect(tools.filter((name) => /exec|web|cron/.test(name))).toEqual(['cron']);
  expect(latest).toContain('denied by tools.members');
});

test('a work mode is a ceiling that children inherit, and that members cannot lift for others', async () => {
  const scene = await play({ main: [spawn('child')] });
  expect(await scene.slash(scene.alice, 'mode', { work: 'discuss' })).toContain('discuss');
  expect(await scene.slash(scene.bob, 'mode', { work: 'build' })).toContain('only they, a moderator or an operator');
  scene.ask();
  for (const part of ['main', 'child']) {
    const { tools } = await scene.request(part);
    expect(tools).toContain('read');
    expect(tools.filter((name) => /write|edit|send/.test(name))).toEqual([]);
  }
  expect(await scene.slash(scene.alice, 'mode', { work: 'build' })).toContain('**build**');
});

test('permissionMode "readonly" is ask with a ceiling, which only an operator can lift', async () => {
  const scene = await play({}, { agents: { defaults: { permissionMode: 'readonly' } } });
  expect(await scene.slash(scene.alice, 'mode')).toMatch(/discuss.*ask/);
  expect(await scene.slash(scene.alice, 'mode', { permission: 'auto' })).toContain('The config allows ask at most');
  expect(await scene.slash(scene.owner, 'mode', { work: 'build', permission: 'auto' })).toMatch(/build.*auto/);
});

test('in ask, each change shows its exact call and needs its own approval', async () => {
  const scene = await play({ main: [together(write('one'), write('two')), call('glob', { pattern: '*' })] }, asking);
  scene.ask();
  const [one, two] = [await scene.sees('"one"'), await scene.sees('"two"')];
  expect(textOf(one)).toMatch(/```diff\nwrite "one".*\n\+text\n```/);
  expect((await scene.discord.click(scene.bob, one, 'Allow').reply()).content).toContain('Only');
  scene.discord.click(scene.alice, one, 'Allow');
  await expect.poll(() => buttonsOf(one)).toEqual([]);
  scene.discord.click(scene.owner, two, 'Deny');

  expect(resultsOf(await scene.request('main', 2))[1]).toContain('denied this call');
  expect((await scene.request('main', 3)).latest.trim()).toBe('one');
  expect(scene.logs.filter(({ action }) => action === 'approval').map(({ by }) => by)).toEqual([
    scene.alice.id,
    scene.owner.id,
  ]);
});

test('a spawn needs approval, the child asks in its own name, and a typed reply refuses', async () => {
  const scene = await play({ main: [spawn('child')], child: [write('one')] });
  await scene.slash(scene.alice, 'mode', { permission: 'ask' });
  scene.ask();
  const first = await scene.sees('sessions_spawn');
  expect(await scene.runs()).toEqual([]);
  scene.discord.click(scene.alice, first, 'Allow');
  const second = await scene.sees(/#1 child.*needs approval/);
  await scene.settled();
  scene.discord.say(scene.alice, scene.general, 'wrong file', { replyTo: second });
  expect((await scene.request('child', 2)).latest).toContain('denied this call: wrong file');
});

test('after 15 minutes the answer is no, and /stop takes the buttons away', async () => {
  const scene = await play({ main: [write('one'), write('two')] }, asking);
  scene.ask();
  await scene.sees('"one"');
  scene.clock.advance(15 * 60_000);
  expect((await scene.request('main', 2)).latest).toContain('the answer is no');
  const two = await scene.sees('"two"');
  await scene.slash(scene.alice, 'stop');
  await expect.poll(() => buttonsOf(two)).toEqual([]);
});

test('blocking a person ends their turn that waits for approval, so that others are served', async () => {
  const scene = await play({ main: [write('one'), 'Hello Bob.'] }, asking);
  scene.ask();
  await scene.sees('"one"');
  scene.mention(scene.bob, 'hello');
  await scene
    .core()
    .store.transaction('everything', (tx) =>
      scene.core().control.stopPerson(tx, scene.guild.id, scene.alice.id, scene.mod.id),
    );
  await scene.sees('Hello Bob.');
});

test('with nobody to ask, the answer is no at once', async () => {
  const tries = together(write('one'), call('ask_user', { question: 'Well?' }));
  const scene = await play({ nightly: [tries, ({ latest }) => latest] }, asking);
  const { store, spawner } = scene.core();
  const person = { id: scene.alice.id, name: 'alice', roles: [], absent: true };
  const place = { id: scene.general.id, kind: 'channel', guildId: scene.guild.id } as const;
  await store.transaction('everything', async (tx) => {
    await spawner.spawn(tx, { task: 'nightly', person, place, parent: await topLevelSession(tx, 0, 'main', place) });
  });
  await scene.sees(/needs approval, but nobody is there[^]*Nobody is there to ask/);
});
