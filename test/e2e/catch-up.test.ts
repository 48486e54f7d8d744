import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import type { ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { HISTORY, HOUR, hurry, killAndRestart, MINUTE, requestsTo } from '../support/crash.js';
import { call, hasResults, isChild, Scene } from '../support/scene.js';

/** Answers with the numbers that it has just been told, and not with those that it has overheard. */
const echo = ({ latest }: ScriptedRequest) =>
  latest
    .replace(/^>.*/gm, '')
    .match(/\bn\d+\b/g)
    ?.join(' ') ?? 'NO_REPLY';
const answers = (scene: Scene, channel = scene.general) =>
  scene.posts(/^n\d/, channel).flatMap((post) =>
    textOf(post)
      .replace(/\n-#.*/s, '')
      .split(' '),
  );

async function acquainted(options = {}) {
  const scene = await Scene.open({ script: echo, ...options });
  scene.mention(scene.alice, 'n0');
  await scene.sees('n0');
  await scene.settled();
  return scene;
}

/** Ends the gateway session for good. The next one begins half a second later. */
function endSession(scene: Scene) {
  scene.clock.advance(MINUTE);
  scene.discord.gateway.closeWith(4007);
}

test('what was missed is read page by page, and answered in order before anything newer', async () => {
  const scene = await acquainted();
  const slow = scene.discord.inject(HISTORY, { hold: true });
  await scene.restart(() => {
    for (let i = 1; i <= 250; i++) {
      if (i % 50 === 0) scene.mention(i % 100 ? scene.alice : scene.bob, `n${i / 50}`);
      else scene.discord.say(scene.bob, scene.general, 'chatter');
    }
  });
  await slow.reached();
  scene.mention(scene.alice, 'n6');
  slow.release();

  await expect.poll(() => answers(scene)).toEqual(['n0', 'n1', 'n2', 'n3', 'n4', 'n5', 'n6']);
  expect(requestsTo(scene, HISTORY)).toHaveLength(3);
});

test('after a failed resume, what was missed in a channel and in a DM is answered', async () => {
  const scene = await acquainted();
  const { discord, alice } = scene;
  discord.say(alice, discord.dm(alice), 'n1');
  await scene.sees('n1', discord.dm(alice));
  scene.clock.advance(MINUTE);
  discord.gateway.refuseResume = true;
  discord.gateway.drop();
  scene.mention(alice, 'n2');
  discord.say(alice, discord.dm(alice), 'n3');

  await expect.poll(() => [...answers(scene), ...answers(scene, discord.dm(alice))]).toEqual(['n0', 'n2', 'n1', 'n3']);
  expect(discord.gateway).toMatchObject({ identifies: 2, resumes: 0 });
});

test('a live message that waits through a second gap does not hide what was missed in it', async () => {
  const scene = await acquainted();
  const outage = scene.discord.inject(HISTORY, { status: 503 });
  await scene.restart(() => scene.mention(scene.alice, 'n1'));
  await outage.reached();
  scene.mention(scene.alice, 'n2');
  endSession(scene);
  scene.mention(scene.alice, 'n3');
  await scene.discord.waitFor(() => scene.discord.gateway.identifies === 3);
  scene.mention(scene.alice, 'n4');
  await hurry(scene, MINUTE, () => outage.hits.length > 25);
  outage.clear();

  await hurry(scene, 1000, () => answers(scene).includes('n4'));
  expect(answers(scene)).toEqual(['n0', 'n1', 'n2', 'n3', 'n4']);
});

test('messages over 24 hours old get one notice, and typed commands are reported and not run', async () => {
  const scene = await acquainted();
  await scene.restart(() => {
    scene.mention(scene.alice, 'n1');
    scene.mention(scene.alice, 'n2');
    scene.clock.advance(23 * HOUR);
    scene.mention(scene.alice, '/subagents spawn n3');
    scene.mention(scene.alice, 'n4');
    scene.clock.advance(2 * HOUR);
  });

  await scene.sees('n4');
  expect(scene.posts().map(textOf)).toEqual([
    'n0',
    expect.stringContaining('over 24 hours old'),
    expect.stringMatching(/subagents spawn.*did not run/),
    'n4',
  ]);
});

test('without Read Message History nothing is caught up, and new messages are answered', async () => {
  const scene = await acquainted();
  scene.discord.overwrite(scene.general, scene.discord.bot, { deny: ['ReadMessageHistory'] });
  await scene.restart(() => scene.mention(scene.alice, 'n1'));
  scene.mention(scene.alice, 'n2');

  await expect.poll(() => answers(scene)).toEqual(['n0', 'n2']);
});

test('a channel with nothing new, or one that the bot has never talked in, costs no request', async () => {
  const scene = await acquainted();
  const other = scene.discord.addChannel(scene.guild, 'other');
  scene.mention(scene.alice, 'NO_REPLY');
  await expect.poll(() => scene.model.requests.length).toBe(2);
  await scene.restart(() => scene.mention(scene.alice, 'n1', other));

  scene.mention(scene.alice, 'n2');
  scene.mention(scene.alice, 'n3', other);

  await expect.poll(() => [...answers(scene), ...answers(scene, other)]).toEqual(['n0', 'n2', 'n3']);
  // The one request is for what surrounds the first mention in the other channel.
  expect(requestsTo(scene, HISTORY)).toMatchObject([{ channelId: other.id, query: { before: expect.any(String) } }]);
});

test.each([
  ['answers', false],
  ['is silent', true],
])('in a long backlog, roles decide who is answered, if the gateway %s', async (_, isSilent) => {
  const scene = await Scene.open({ script: echo, start: false });
  const { discord, guild, owner } = scene;
  const role = discord.addRole(guild, 'Users');
  const limitedTo = (requestsPerSecond: number) => ({
    channels: { discord: { requestsPerSecond, guilds: { [guild.id]: { roles: [role.id] } } } },
  });
  scene.options.config = limitedTo(100_000);
  await scene.start();
  const channels = Array.from({ length: 14 }, (_, i) => discord.addChannel(guild, `c${i}`));
  for (const channel of channels) scene.mention(owner, 'n0', channel);
  for (const channel of channels) await scene.sees('n0', channel);
  await scene.settled();
  scene.options.config = limitedTo(20);
  // The latest are read first, so these two are asked about when requests have become scarce.
  const [outsider, leaver, ...members] = channels.map((_, i) => discord.addMember(guild, `p${i}`, i ? [role] : []));
  await scene.restart(() => {
    for (const [i, person] of [outsider, leaver, ...members].entries()) scene.mention(person, 'n1', channels[i]);
    discord.removeMember(guild, leaver);
    discord.gateway.loseEvents = isSilent;
  });

  for (const [i, channel] of channels.entries()) await scene.sees(i < 2 ? "haven't been let in" : 'n1', channel);
  const askedAbout = requestsTo(scene, 'GET /guilds/:id/members/:id').map(({ path }) => path.split('/').at(-1));
  expect(askedAbout.includes(outsider.id)).toBe(isSilent);
});

test('a message gets one turn however often it arrives, and the same words in a new one get another', async () => {
  const scene = await Scene.open({ sqlite: true, script: () => 'NO_REPLY' });
  const { discord, alice, general } = scene;
  const heard = () => scene.model.requests.at(-1)?.messages.filter(({ text }) => text.includes('same')).length;
  scene.mention(alice, 'first');
  await scene.model.waitFor();
  discord.gateway.duplicateEvents = true;
  const message = scene.mention(alice, 'same');
  await expect.poll(heard).toBe(1);
  discord.addThread(general, 'from it', { from: message, by: alice });
  discord.gateway.drop();
  discord.gateway.replay(2);
  await discord.waitFor(() => discord.gateway.resumes === 1);
  await scene.settled();
  await killAndRestart(scene);

  scene.mention(alice, 'same');

  await expect.poll(heard).toBe(2);
  await scene.settled();
  expect(scene.model.requests).toHaveLength(3);
});

test('what people write in a thread before the bot has learnt that it exists reaches its run, in order', async () => {
  const scene = await Scene.open({
    script(request) {
      if (isChild(request)) return echo(request);
      return hasResults(request) ? 'NO_REPLY' : call('sessions_spawn', { task: 'listen', thread: true });
    },
  });
  const slow = scene.discord.inject('POST /channels/:id/messages/:id/threads', {
    hold: 'after',
    status: 502,
    applied: true,
  });
  scene.mention(scene.alice, 'open a thread');
  const thread = await scene.thread();
  scene.discord.say(scene.alice, thread, 'n1');
  scene.mention(scene.alice, 'n2', thread);
  await scene.command(scene.alice, 'agents');
  slow.release();

  await expect.poll(() => answers(scene, thread)).toEqual(['n1', 'n2']);
  expect(scene.model.requests.filter((request) => request.latest.includes('n2')).map(isChild)).toEqual([true]);
});
