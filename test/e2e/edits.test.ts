import { expect, test } from 'vitest';
import { HISTORY } from '../support/crash.js';
import { allText, play, spawn } from '../support/play.js';
import { gate, Scene } from '../support/scene.js';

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
  const aside = discord.say(scene.stranger, general, 'a secret');
  const overheard = discord.say(scene.stranger, general, 'a password');
  const [deleted, purged, unaddressed, edited] = ['deleted', 'purged', 'unaddressed', 'draft'].map((text) =>
    scene.mention(bob, text),
  );
  await expect.poll(() => scene.core().store.inbox.get(`message:${edited.id}`)).toBeDefined();
  discord.deleteMessage(deleted);
  discord.purge([purged, overheard]);
  discord.editMessage(aside, 'an aside');
  discord.editMessage(unaddressed, 'never mind');
  discord.editMessage(edited, to(scene, 'final'));
  await expect.poll(async () => (await scene.core().store.inbox.get(`message:${edited.id}`))?.text).toContain('final');
  slow.open('First.');
  await scene.sees('Second.');
  const text = allText(scene.requestsOf('main')[1]);
  expect(text).toMatch(/an aside[^]*\[bob, .*\] final/);
  expect(text).not.toMatch(/deleted|purged|password|a secret|unaddressed|draft/);
});

test('a line that is deleted while the mention after it is still queued is not overheard', async () => {
  const scene = await play({ main: ['First.', 'Second.'] });
  const { discord, stranger, general } = scene;
  scene.ask();
  await scene.sees('First.');
  await scene.settled();
  const slow = discord.inject(HISTORY, { hold: 'after' });
  let line;
  await scene.restart(() => {
    line = discord.say(stranger, general, 'a password');
    discord.say(stranger, general, 'an aside');
    scene.ask();
  });
  await slow.reached();
  discord.deleteMessage(line);
  await scene.command(scene.owner, 'usage');
  slow.release();
  await scene.sees('Second.');
  expect(allText(scene.requestsOf('main')[1]).match(/password|aside/g)).toEqual(['aside']);
});

test.each([
  ['deleted', undefined, []],
  ['edited', 'a riddle', [expect.stringMatching(/it opened this thread.*: a riddle/)]],
])('the message that opened a thread is not overheard there as it was, once it is %s', async (_, words, lines) => {
  const slow = gate();
  const scene = await play({ main: [slow.opened, 'Later.'] }, { agents: { defaults: { maxConcurrent: 1 } } });
  const { discord, general, bob } = scene;
  scene.ask();
  await scene.request('main');
  const opener = discord.say(bob, general, 'a password');
  const thread = discord.addThread(general, 'Aside', { from: opener, by: bob });
  scene.mention(bob, 'hi', thread);
  await handled(scene, thread);
  if (words) discord.editMessage(opener, words);
  else discord.deleteMessage(opener);
  await handled(scene);
  slow.open('First.');
  await scene.sees('Later.', thread);
  expect(allText(scene.requestsOf('main')[1]).match(/^> bob .*/gm) ?? []).toEqual(lines);
});

test('with autoThread, a task that waits for its thread or for a slot can be edited or deleted', async () => {
  const slow = gate();
  const scene = await Scene.open({
    script: () => slow.opened,
    config: { channels: { discord: { autoThread: true } }, agents: { defaults: { subagents: { maxConcurrent: 1 } } } },
  });
  const { discord, alice, general, model } = scene;
  scene.mention(alice, 'hog');
  await model.waitFor();
  const overheard = discord.say(scene.stranger, general, 'a password');
  const [edited, deleted] = ['draft', 'regretted'].map((text) => scene.mention(alice, text));
  await scene.sees('Task', await scene.thread(2));
  const opening = discord.inject('POST /channels/:id/messages/:id/threads', { hold: true });
  const threadless = scene.mention(alice, 'regretted too');
  await opening.reached();
  discord.purge([overheard, deleted, threadless]);
  discord.editMessage(edited, to(scene, 'final'));
  await expect
    .poll(async () => (await scene.app.core.store.inbox.get(`message:${edited.id}`))?.text)
    .toContain('final');
  opening.release();
  slow.open('Done.');

  await scene.sees('Done.', await scene.thread(1));
  await scene.settled();
  expect(model.requests).toHaveLength(2);
  expect(model.requests[1].latest).toMatch(/\] final\n\n\(Files/);
  expect(allText(model.requests[1])).not.toMatch(/draft|password/);
  await expect.poll(() => scene.posts('**Stopped**')).toHaveLength(2);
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
