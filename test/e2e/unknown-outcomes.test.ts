import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { HISTORY, HOUR, hurry, killAfter, MINUTE, requestsTo, SEND } from '../support/crash.js';
import { call, gate, hasResults, isChild, Scene } from '../support/scene.js';

const relaying = (relay: () => string | Promise<string>) => (request: any) => {
  if (isChild(request)) return '42';
  if (request.latest.includes('[announce]')) return relay();
  return hasResults(request) ? 'NO_REPLY' : call('sessions_spawn', { task: 'count' });
};
const says = (text: string) => (request: any) => request.body?.content?.includes(text);

test.each([
  { name: 'a cut connection', fault: { cut: 'after' as const } },
  { name: 'a 502', fault: { status: 502, applied: true } },
  { name: 'a 500 that posted nothing', fault: { status: 500 } },
])('a relay that takes 90 s and is sent into $name shows once, though its nonce expires', async ({ fault }) => {
  const relay = gate();
  const scene = await Scene.open({ script: relaying(() => relay.opened) });
  const failure = scene.discord.inject(SEND, { ...fault, times: 1, when: says('It is 42') });
  scene.mention(scene.alice, 'count');
  await scene.model.waitFor(({ latest }) => latest.includes('[announce]'));
  scene.clock.advance(90_000);
  relay.open('It is 42');
  await failure.reached();

  await hurry(scene, 3 * MINUTE, () => requestsTo(scene, HISTORY).length);

  await scene.settled();
  expect(scene.posts('It is 42')).toHaveLength(1);
  expect(scene.model.requests.filter(({ latest }) => latest.includes('[announce]'))).toHaveLength(1);
});

test.each(['channel', 'DM'])(
  'an answer of three parts in a %s survives a kill after each, a day apart',
  async (where) => {
    const parts = ['one', 'two', 'three'].map((word) => `${word} `.repeat(1400 / (word.length + 1)).trim());
    const scene = await Scene.open({ sqlite: true, script: () => parts.join('\n\n') });
    const channel = where === 'DM' ? scene.discord.dm(scene.alice) : scene.general;
    let killed = killAfter(scene, SEND);
    scene.mention(scene.alice, 'go on', channel);
    for (const more of [true, true, false]) {
      await killed;
      scene.clock.advance(24 * HOUR);
      if (more) killed = killAfter(scene, SEND);
      await scene.start();
    }

    await scene.settled();
    expect(scene.posts('', channel).map(textOf)).toEqual(parts);
  },
);

test('without Read Message History the nonce still keeps a prompt retry from posting twice', async () => {
  const scene = await Scene.open();
  scene.discord.overwrite(scene.general, scene.discord.bot, { deny: ['ReadMessageHistory'] });
  scene.discord.inject(SEND, { cut: 'after', times: 1 });
  scene.mention(scene.alice, 'hello');

  await expect.poll(() => requestsTo(scene, SEND).map(({ status }) => status)).toEqual([0, 200]);
  expect(scene.posts()).toHaveLength(1);
});

test.each(['text', 'forum'] as const)(
  'a thread made in a %s channel just before a kill is found an hour later',
  async (type) => {
    const scene = await Scene.open({
      sqlite: true,
      script(request) {
        if (isChild(request)) return request.latest.includes('meanwhile') ? 'Heard.' : 'Begun.';
        return hasResults(request)
          ? 'NO_REPLY'
          : call('sessions_spawn', { task: 'work', thread: true, context: 'isolated' });
      },
    });
    const parent = scene.discord.addChannel(scene.guild, 'place', { type });
    const origin = scene.discord.addThread(parent, 'origin');
    const killed = killAfter(scene, 'POST /channels/:id/threads');
    scene.mention(scene.alice, 'work in a thread', origin);
    await killed;
    const thread = await scene.thread(1, parent);
    scene.discord.say(scene.alice, thread, 'meanwhile');
    scene.clock.advance(HOUR);

    await scene.start();

    await scene.sees('Heard.', thread);
    expect(scene.discord.threads(parent)).toEqual([origin, thread]);
  },
);

test('answers wait out five minutes of 503s, in order and with few requests, and hold up no other channel', async () => {
  const scene = await Scene.open({ script: ({ latest }) => /n\d/.exec(latest)?.[0] ?? '' });
  const other = scene.discord.addChannel(scene.guild, 'other');
  const outage = scene.discord.inject('*', { status: 503, channel: scene.general });
  const endsAt = scene.clock.now() + 5 * MINUTE;
  scene.mention(scene.alice, 'n1');
  await outage.reached();
  scene.mention(scene.bob, 'n2');
  scene.mention(scene.alice, 'n3', other);
  await scene.sees('n3', other);
  await hurry(scene, 5000, () => scene.clock.now() > endsAt);
  outage.clear();

  await hurry(scene, 5000, () => scene.posts('n2').length);
  expect(scene.posts(/^n\d/).map(textOf)).toEqual(['n1', 'n2']);
  expect(outage.hits.filter(({ route }) => !route.endsWith('typing')).length).toBeLessThan(30);
});

test.each([
  { name: 'sending', route: SEND },
  { name: 'editing', route: 'PATCH /channels/:id/messages/:id' },
])('a refusal of $name a preview neither loses its answer nor leaves the preview', async ({ route }) => {
  const [second, end] = [gate(), gate()];
  async function* chunks() {
    yield 'Draft one ';
    yield await second.opened;
    yield await end.opened;
  }
  const scene = await Scene.open({ script: () => ({ chunks: chunks() }) });
  const blocked = scene.discord.inject(route, { status: 400, code: 200_000, times: 1, hold: route === SEND });
  scene.mention(scene.alice, 'write');
  await hurry(scene, 200, () => requestsTo(scene, SEND).length);
  second.open('two ');
  await hurry(scene, 200, () => blocked.hits.length);
  end.open('done.');
  await expect.poll(async () => (await scene.app?.core.store.sessions.awake())?.length).toBe(0);
  blocked.release();

  await expect.poll(() => scene.posts().map(textOf)).toEqual(['Draft one two done.']);
});

const CALLBACK = 'POST /interactions/:id/:token/callback';

test.each([
  { name: 'a cut connection', fault: { cut: 'after' as const } },
  { name: 'a 502', fault: { status: 502, applied: true } },
  { name: 'a 500 that posted nothing', fault: { status: 500 } },
])('the answer to a command that meets $name shows once', async ({ fault }) => {
  const scene = await Scene.open();
  scene.discord.inject(CALLBACK, { ...fault, times: 1 });
  const asked = scene.discord.command(scene.alice, scene.general, 'stop');

  expect(textOf(await asked.reply())).toBe('Nothing was running.');
  await expect.poll(() => requestsTo(scene, CALLBACK).filter(({ status }) => status !== undefined)).toHaveLength(2);
  expect(asked.messages).toHaveLength(1);
});

test('a command whose check of rights meets a 500 says to try again, and logs no error', async () => {
  const scene = await Scene.open({ script: () => 'Done.' });
  const { discord, alice, general } = scene;
  const secret = discord.addThread(general, 'secret', { private: true, members: [alice, discord.bot] });
  await discord.command(alice, secret, 'subagents spawn', { task: 'count' }).reply();
  const about = textOf(await discord.command(alice, secret, 'subagents info', { target: '1' }).reply());
  const target = /Session id: `(.*)`/.exec(about)?.[1] ?? '';
  const outage = discord.inject('GET /channels/:id/thread-members/:id', { status: 500 });

  const answer = await discord.command(alice, general, 'subagents info', { target }).reply();

  expect(outage.hits).not.toEqual([]);
  expect(textOf(answer)).toBe('⚠️ Discord did not answer me. Try again.');
});
