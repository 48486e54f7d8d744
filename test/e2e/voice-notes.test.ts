import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { killAndRestart } from '../support/crash.js';
import { call, gate, hasResults, never, Scene } from '../support/scene.js';

/** Three seconds at Discord's bit rate. */
const AUDIO = Buffer.alloc(12_000, 'OggS\0');

async function listening(options = {}, provider = 'openai', more = {}) {
  const api = provider === 'google' ? 'google-generative-ai' : 'openai-responses';
  const config = ({ model }: Scene) => ({
    models: { providers: { [provider]: { ...model.provider(api), models: [{ id: 'chat' }] } } },
    ...more,
  });
  const scene = await Scene.open({ config, ...options });
  const dm = scene.discord.dm(scene.alice);
  const speak = () => scene.discord.speak(scene.alice, dm, AUDIO, 3);
  const transcribing = (count = 1) => expect.poll(() => scene.model.recordings.length).toBe(count);
  return { scene, dm, speak, transcribing };
}

test.each([
  ['openai', 'gpt-transcribe', 96],
  ['google', 'gemini-flash-latest', 96 + 7],
])("with %s's key, a voice note is quoted back, charged and answered", async (provider, model, tokens) => {
  const { scene, dm, speak } = await listening({ script: never }, provider);
  scene.model.hear = () => 'Book a *table*, @everyone.';
  speak();

  expect((await scene.model.waitFor()).latest).toMatch(/^\[alice, .*] \[voice note] Book a \*table\*, @everyone.$/);
  expect(textOf(await scene.sees('🎙️', dm))).toBe('🎙️ **alice** said:\n> Book a \\*table\\*, @\u200beveryone.');
  expect(scene.model.recordings).toMatchObject([{ model, data: AUDIO }]);
  const { budgets, store } = scene.app.core;
  const spent = await budgets.today(store, `person:${scene.alice.id}`);
  expect(spent.tokens).toBe(tokens);
  if (provider === 'openai') expect(spent.usd).toBeCloseTo((3 / 3600) * 0.27, 6);
});

test('/stop is not held up, and drops the note', async () => {
  const { scene, dm, speak, transcribing } = await listening();
  scene.model.hear = never;
  speak();
  await transcribing();
  scene.discord.say(scene.alice, dm, '/stop');

  await scene.sees('Stopped 1 message', dm);
  await expect.poll(() => scene.model.recordings[0].signal.aborted).toBe(true);
  scene.discord.say(scene.alice, dm, 'never mind');
  expect((await scene.model.waitFor()).latest).toMatch(/^\[alice, [^\]]*] never mind$/);
});

test('a note outlasts a crash, and what its speaker writes next is read after it', async () => {
  const { scene, dm, speak, transcribing } = await listening();
  scene.model.hear = never;
  speak();
  await transcribing();
  const heard = gate();
  await scene.restart(() => (scene.model.hear = () => heard.opened));
  await transcribing(2);
  const typed = scene.discord.say(scene.alice, dm, 'second');
  await expect.poll(() => scene.app.core.store.receipts.get(typed.id)).toBeDefined();
  heard.open('first');

  const { messages } = await scene.model.waitFor(({ latest }) => latest.includes('second'));
  expect(JSON.stringify(messages).match(/first|second/g)).toEqual(['first', 'second']);
  await scene.sees('🎙️', dm);
  await scene.settled();
  expect(scene.posts('🎙️', dm)).toHaveLength(1);
});

test('what waits behind a note can be edited or deleted, and that outlasts a crash', async () => {
  const { scene, transcribing } = await listening({ sqlite: true });
  const { discord, alice, general, model } = scene;
  model.hear = never;
  const note = discord.speak(scene.bob, general, AUDIO, 3);
  const overheard = discord.say(scene.stranger, general, 'a password');
  const [reply, edited, deleted, returning] = ['draft', 'draft', 'regretted', 'draft'].map((text, i) =>
    discord.say(alice, general, `<@${discord.botId}> ${text}`, { replyTo: i === 0 ? note : undefined }),
  );
  await transcribing();
  await expect.poll(() => scene.app.core.store.receipts.get(returning.id)).toBeDefined();
  discord.purge([overheard, deleted]);
  discord.editMessage(returning, 'never mind');
  discord.editMessage(reply, `<@${discord.botId}> first`);
  discord.editMessage(edited, `<@${discord.botId}> second`);
  discord.editMessage(returning, `<@${discord.botId}> third`);
  scene.mention(scene.owner, '/usage');
  await scene.sees('tokens');
  await killAndRestart(scene, () => (model.hear = () => 'spoken'));

  const { messages } = await model.waitFor(({ latest }) => latest.includes('third'));
  const words = JSON.stringify(messages).match(/first|spoken|second|third|draft|regretted|password/g);
  expect(words).toEqual(['first', 'spoken', 'second', 'third']);
});

test('a spoken answer reaches the question that waits for it', async () => {
  const script = (request) =>
    hasResults(request) ? `Got: ${request.latest}` : call('ask_user', { question: 'Colour?' });
  const { scene, dm, speak } = await listening({ script });
  scene.model.hear = () => 'teal';
  scene.discord.say(scene.alice, dm, 'paint it');
  await scene.sees('Colour?', dm);
  speak();
  await scene.sees(/^Got: .*teal/s, dm);
});

test("somebody else's note that is replied to is quoted, and an edit of the reply keeps that", async () => {
  const slow = gate();
  const { scene } = await listening({ script: () => slow.opened });
  const { discord, alice, bob, general } = scene;
  scene.model.hear = () => 'Lunch is at one.';
  const note = discord.speak(bob, general, AUDIO, 3);
  scene.mention(bob, 'me first');
  await scene.model.waitFor();
  const reply = discord.say(alice, general, `<@${discord.botId}> what is thsi?`, { replyTo: note });
  const waiting = async () => (await scene.app.core.store.inbox.get(`message:${reply.id}`))?.text;
  await expect.poll(waiting).toContain('thsi');
  discord.editMessage(reply, `<@${discord.botId}> what is this?`);
  await expect.poll(waiting).toContain('this?');
  slow.open('Done.');
  expect((await scene.model.waitFor(({ latest }) => latest.includes('this?'))).latest).toContain(
    '(voice note voice-message.ogg)\n[the voice note in it says]\n> Lunch is at one.',
  );
  expect(scene.model.recordings).toHaveLength(1);
});

test('silence, a failure and a spent budget are each named, and start no turn', async () => {
  const { scene, dm, speak } = await listening({}, 'openai', { budget: { userDailyTokens: 50 } });
  scene.model.hear = () => ({ status: 404, message: 'No such model' });
  speak();
  await scene.sees(/No such model.*models.transcription/, dm);
  scene.model.hear = () => ' ';
  speak();
  await scene.sees('I heard no words', dm);
  speak();
  await scene.sees('userDailyTokens', dm);
  expect(scene.model.recordings).toHaveLength(2);
  expect(scene.model.requests).toEqual([]);
});

test('with no model for it the bot says what to set, and then uses the one that is set', async () => {
  const { scene, dm, speak } = await listening({ config: {} });
  speak();
  await scene.sees(/OPENAI_API_KEY.*models.transcription/, dm);
  await scene.restart(() => (scene.options.config = { models: { transcription: 'mock/whisper-large' } }));
  speak();
  await scene.sees('🎙️', dm);
  expect(scene.model.recordings).toMatchObject([{ model: 'whisper-large' }]);
});
