import { expect, test } from 'vitest';
import { buttonsOf, type Role } from '../../src/stand-ins/discord/stand-in.js';
import { allText, type Line, play } from '../support/play.js';
import { call, gate, never } from '../support/scene.js';
import { guildConfig, spawnInThread } from '../support/talk.js';

const ROUND_MS = 30_000;

/** Carol is let in by a role, and has a run at work beside one of Bob's. */
async function open(main: Line[] = [never, never]) {
  let crew!: Role;
  const scene = await play(
    { main, hers: [never, never], his: [never, never] },
    (now) => guildConfig(now, { roles: [crew.id] }),
    ({ discord, guild }) => (crew = discord.addRole(guild, 'Crew')),
  );
  const carol = scene.discord.addMember(scene.guild, 'carol', [crew]);
  await scene.slash(carol, 'subagents spawn', { task: 'hers' });
  await scene.slash(scene.bob, 'subagents spawn', { task: 'his' });
  await Promise.all([scene.request('hers'), scene.request('his')]);
  return Object.assign(scene, { carol, crew });
}
type Open = Awaited<ReturnType<typeof open>>;

const losses: [string, string, (scene: Open) => void][] = [
  ['a role', 'may no longer use me', ({ discord, carol, crew }) => discord.removeRole(carol, crew)],
  ['the server', 'has left', ({ discord, guild, carol }) => discord.removeMember(guild, carol)],
  [
    'sight',
    'can no longer view',
    ({ discord, general, carol }) => discord.overwrite(general, carol, { deny: ['ViewChannel'] }),
  ],
];

test.for(losses)("losing %s stops a person's runs and turn, and nobody else's", async ([, words, lose]) => {
  const scene = await open([never, 'Hello Bob.']);
  scene.mention(scene.carol, 'go');
  await scene.request('main');
  lose(scene);
  scene.clock.advance(ROUND_MS);
  await scene.reaches('hers', 'killed');
  await scene.sees(`<@${scene.carol.id}>, who ${words}`);
  scene.mention(scene.bob, 'hello');
  await scene.sees('Hello Bob.');
  expect((await scene.run('his')).status).toBe('running');
  expect(scene.posts('Stopped the work')).toHaveLength(1);
});

test('a loss while the bot was down stops the work at start-up, a question that waits included', async () => {
  const scene = await open([call('ask_user', { question: 'Which one?' }), 'Hello Bob.']);
  scene.mention(scene.carol, 'go');
  const question = await scene.sees('Which one?');
  scene.mention(scene.bob, 'hello');
  await scene.sees('Hello Bob.');
  await scene.restart(() => scene.discord.removeRole(scene.carol, scene.crew));
  await scene.reaches('hers', 'killed');
  await expect.poll(() => buttonsOf(question)).toEqual([]);
});

test('a fault of Discord stops nobody, and live runs get the roles that their person has now', async () => {
  const scene = await open();
  const { discord, guild, carol, crew } = scene;
  const outage = discord.inject('GET /guilds/:id/members/:id', { status: 503 });
  scene.clock.advance(ROUND_MS);
  await outage.reached();
  await expect.poll(() => scene.core().store.deadlines.get(`access:${guild.id}`)).toBeUndefined();
  outage.clear();
  const added = discord.addRole(guild, 'New');
  discord.addMember(guild, carol, [crew, added]);
  scene.clock.advance(ROUND_MS);
  await expect.poll(async () => (await scene.run('hers')).requester.roles).toContain(added.id);
  expect((await scene.runs()).map(({ status }) => status)).toEqual(['running', 'running']);
});

test('Discord is asked nothing about work that has ended', async () => {
  const scene = await play({});
  await scene.slash(scene.alice, 'subagents spawn', { task: 'quick' });
  await scene.sees('quick done');
  await scene.settled();
  const due = async () => (await scene.core().store.deadlines.get('access:round'))?.dueAt ?? 0;
  const [before, asked] = [await due(), scene.discord.requests.length];
  scene.clock.advance(ROUND_MS);
  await expect.poll(due).toBeGreaterThan(before);
  expect(await scene.core().store.deadlines.get(`access:${scene.guild.id}`)).toBeUndefined();
  expect(scene.discord.requests.slice(asked).filter(({ method }) => method === 'GET')).toEqual([]);
});

test.for(losses)('losing %s drops a message that waits behind somebody else', async ([, words, lose]) => {
  const work = gate();
  const scene = await open([work.opened, 'Next.']);
  scene.mention(scene.bob, 'work');
  await scene.request('main');
  scene.mention(scene.carol, 'HERS');
  await scene.sees('will get to this afterwards');
  lose(scene);
  scene.clock.advance(ROUND_MS);
  await scene.sees(`<@${scene.carol.id}>, who ${words}`);
  work.open('Done.');
  await scene.sees('Done.');
  scene.mention(scene.bob, 'next');
  await scene.sees('Next.');
  expect((await scene.request('main', 2)).latest).toMatch(/^\[bob[^\]]*\] next$/m);
  expect(allText(await scene.request('main', 2))).not.toMatch(/^\[carol.*HERS/m);
});

test("a guest's turn that is set aside ends with her access, and the run goes on", async () => {
  const ask = (question: string) => call('ask_user', { question, choices: ['red'] });
  let crew!: Role;
  const scene = await play(
    { his: [ask('For Bob?'), ask('For Carol?'), never] },
    (now) => guildConfig(now, { roles: [crew.id] }),
    ({ discord, guild }) => (crew = discord.addRole(guild, 'Crew')),
  );
  const carol = scene.discord.addMember(scene.guild, 'carol', [crew]);
  const thread = await spawnInThread(scene, 'his', {}, scene.general, scene.bob);
  const his = await scene.sees('For Bob?', thread);
  scene.discord.say(carol, thread, 'hello');
  await scene.sees('For Carol?', thread);
  await scene.discord.click(scene.bob, his, 'red').reply();
  await scene.request('his', 3);
  scene.discord.removeRole(carol, crew);
  scene.clock.advance(ROUND_MS);
  await scene.sees(/For Carol\?[^]*No longer needed/, thread);
  expect((await scene.run('his')).status).toBe('running');
});
