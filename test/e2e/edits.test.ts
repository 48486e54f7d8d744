import { expect, test } from 'vitest';
import { allText, play, spawn } from '../support/play.js';
import { gate } from '../support/scene.js';

type Play = Awaited<ReturnType<typeof play>>;
const to = ({ discord }: Play, text: string) => `<@${discord.botId}> ${text}`;

/** A channel's events are handled in order, so all before this command have been once it is answered. */
async function handled(scene: Play, channel = scene.general) {
  const before = scene.posts('', channel).length;
  scene.mention(scene.owner, '/usage', channel);
  await scene.discord.waitFor(() => scene.posts('', channel).length > before);
}

test('a mention that is edited in gets one answer, and a mended typo, a pin or a preview gets none', async () => {
  const scene = await play({ main: ['Answered.'] });
  const { discord, alice, general } = scene;
  const message = discord.say(alice, general, 'what is teh time');
  discord.editMessage(message, to(scene, 'what is teh time'));
  await scene.sees('Answered.');
  discord.editMessage(message, to(scene, 'what is the time'));
  discord.pin(message);
  discord.unfurl(message, { title: 'A page' });
  await handled(scene);
  await scene.settled();
  expect(scene.requestsOf('main')).toHaveLength(1);
});

test('pinning a mention that was edited long ago, and never answered, wakes nothing', async () => {
  let old;
  const scene = await play({}, {}, (scene) => {
    old = scene.mention(scene.alice, 'ancient');
    scene.discord.editMessage(old, `${old.content}!`);
    scene.clock.advance(3_600_000);
  });
  scene.discord.pin(old);
  await handled(scene);
  await scene.settled();
  expect(scene.requestsOf('main')).toEqual([]);
});

test('messages that wait behind a turn are replaced or dropped, and their surroundings are not lost', async () => {
  const slow = gate();
  const scene = await play({ main: [slow.opened, 'Second.'] });
  const { discord, bob, general } = scene;
  scene.ask();
  await scene.request('main');
  discord.say(scene.stranger, general, 'an aside');
  const [deleted, purged, unaddressed, edited] = ['deleted', 'purged', 'unaddressed', 'draft'].map((text) =>
    scene.mention(bob, text),
  );
  await expect.poll(() => scene.core().store.inbox.get(`message:${edited.id}`)).toBeDefined();
  discord.deleteMessage(deleted);
  discord.purge([purged]);
  discord.editMessage(unaddressed, 'never mind');
  discord.editMessage(edited, to(scene, 'final'));
  await expect.poll(async () => (await scene.core().store.inbox.get(`message:${edited.id}`))?.text).toContain('final');
  slow.open('First.');
  await scene.sees('Second.');
  const text = allText(scene.requestsOf('main')[1]);
  expect(text).toMatch(/an aside[^]*\[bob, .*\] final/);
  expect(text).not.toMatch(/deleted|purged|unaddressed|draft/);
});

test('a message that is deleted while it waits for a slot costs no model call', async () => {
  const slow = gate();
  const scene = await play({ main: [slow.opened, 'Later.'] }, { agents: { defaults: { maxConcurrent: 1 } } });
  const other = scene.discord.addChannel(scene.guild, 'other');
  scene.ask();
  await scene.request('main');
  const message = scene.mention(scene.bob, 'regretted', other);
  await handled(scene, other);
  scene.discord.deleteMessage(message);
  await handled(scene, other);
  slow.open('First.');
  await scene.sees('First.');
  await scene.settled();
  expect(scene.requestsOf('main')).toHaveLength(1);
  scene.mention(scene.bob, 'again', other);
  await scene.sees('Later.', other);
  expect(allText(scene.requestsOf('main')[1])).not.toContain('regretted');
});

test("a follow-up that waits for a sub-agent's slot can be deleted or edited too", async () => {
  const slow = gate();
  const scene = await play(
    {
      main: [spawn('scout', { thread: true }), 'Begun.', spawn('hog')],
      scout: ['Found.', 'Again.'],
      hog: [slow.opened],
    },
    { agents: { defaults: { subagents: { maxConcurrent: 1 } } } },
  );
  const { discord, alice } = scene;
  scene.ask();
  const thread = await scene.thread();
  await scene.sees('Found.', thread);
  await scene.sees('Begun.');
  scene.ask();
  await scene.request('hog');
  const regretted = discord.say(alice, thread, 'regretted');
  await handled(scene, thread);
  discord.deleteMessage(regretted);
  const draft = discord.say(alice, thread, 'draft');
  discord.editMessage(draft, 'final');
  await handled(scene, thread);
  slow.open('Done.');
  await scene.sees('Again.', thread);
  const [, request, ...more] = scene.requestsOf('scout');
  expect(request.latest).toMatch(/\] final\n\n\(Files/);
  expect(allText(request)).not.toMatch(/regretted|draft/);
  expect(more).toEqual([]);
});
