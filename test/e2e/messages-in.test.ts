import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { call, gate, Scene } from '../support/scene.js';
import { converse, echo, guildConfig, lastWords, MINUTE, slash, spawnInThread, typed } from '../support/talk.js';

const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
);
const heard = (scene: Scene) => scene.model.requests.map(lastWords);

test('it answers a mention, its role, a reply and a DM, and nothing else', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, guild, general, alice, bob } = scene;
  const toBot = `<@${discord.botId}> ignored`;
  discord.say(alice, general, 'ignored');
  discord.say(alice, general, '@everyone ignored');
  discord.say(discord.addMember(guild, discord.addUser('other', { bot: true })), general, toBot);
  discord.say(alice, general, toBot, { webhookId: discord.nextId() });
  discord.say(alice, general, toBot, { type: 6 });

  scene.mention(alice, `ask <@${bob.id}>`);
  const answer = await scene.sees('echo: ask @bob');
  discord.say(alice, general, `<@&${discord.botRole(guild).id}> by role`);
  await scene.sees('echo: by role');
  discord.say(bob, general, 'by reply', { replyTo: answer, pingReply: false });
  await scene.sees('echo: by reply');
  await converse(scene, alice, discord.dm(alice), 'directly');

  expect(heard(scene)).toEqual(['ask @bob', 'by role', 'by reply', 'directly']);
  expect(scene.model.requests[2]?.latest).toMatch(/^\[bob, .*\n\[in reply to Heddle\]\n> echo: ask @bob/);
  expect(scene.model.requests[3]?.messages).toHaveLength(1);
});

test('in a bound thread it stays out of asides, but takes a command that names somebody', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, alice, bob, mod, stranger } = scene;
  const thread = await spawnInThread(scene, 'start');
  await scene.sees('echo: start', thread);

  const aside = discord.say(alice, thread, `<@${bob.id}> lunch?`);
  discord.say(bob, thread, 'yes', { replyTo: aside, pingReply: false });
  discord.say(discord.addMember(scene.guild, discord.addUser('other', { bot: true })), thread, 'beep');
  discord.say(alice, thread, 'hook', { webhookId: discord.nextId() });
  discord.say(mod, thread, `/access deny <@${stranger.id}> 1h`);
  await scene.sees('is blocked', thread);
  await converse(scene, bob, thread, 'for the bot');
  await scene.settled();

  expect(heard(scene)).toEqual(['start', 'for the bot']);
});

test('the model gets forwards, images, small text and the files of a quoted message; the rest is named', async () => {
  const scene = await Scene.open({ config: { limits: { attachmentBytes: 30_000 } } });
  const { discord, general, alice, bob } = scene;
  const files = {
    'shot.jpg': PNG,
    'fake.png': Buffer.from([1, 0, 255]),
    '../notes.txt': 'buy milk\n```sh\nls\n```',
    'long.log': 'LONG'.repeat(6000),
    'huge.zip': Buffer.alloc(40_000),
  };
  const attachments = Object.entries(files).map(([name, data]) => ({ name, data }));
  discord.say(alice, general, `<@${discord.botId}> see these`, { attachments });
  await scene.sees('Hello.');

  const { latest, messages } = await scene.model.waitFor();
  expect(messages.flatMap(({ images = [] }) => images)).toEqual([`data:image/png;base64,${PNG.toString('base64')}`]);
  expect(latest).toMatch(/see these[^]*buy milk[^]*long\.log/);
  expect(latest).toContain('````\nbuy milk\n```sh\nls\n```\n````');
  expect(latest).not.toContain('LONG');
  expect(textOf(await scene.sees('📎'))).toMatch(/^📎 fake\.png: I can't read.*\n📎 huge\.zip: .*the limit is[^\n]*$/);

  scene.model.script = (request) =>
    request.latest.includes('read it')
      ? call('read', { path: /\S*long\.log/.exec(latest)?.[0] })
      : request.latest.slice(0, 200);
  expect(await typed(scene, alice, 'read it')).toContain('LONGLONG');

  const original = discord.say(bob, general, 'the plan', { attachments: [{ name: 'plan.txt', data: 'step one' }] });
  discord.say(alice, discord.dm(alice), '', { forward: original });
  await scene.sees(/\[forwarded\]\n> the plan[^]*step one/, discord.dm(alice));
  discord.say(alice, general, `<@${discord.botId}> is it good?`, { replyTo: original });
  await scene.sees(/in reply to bob[^]*step one/);

  const dm = discord.dm(alice);
  discord.say(alice, dm, '', { forward: discord.say(bob, general, '', { sticker: 'wave' }) });
  await scene.sees(/forwarded[^]*sticker wave/, dm);
  discord.say(alice, dm, '', { poll: 'Lunch?' });
  await scene.sees(/poll\) Lunch\?/, dm);
  discord.say(alice, dm, '/subagents spawn sum this up', { attachments });
  await scene.sees(/Started.*\n.*A command takes no files/, dm);
});

test('requireMention, autoThread and the agent are set for each channel', async () => {
  const scene = await Scene.open({ script: echo, start: false });
  const { discord, guild, general, alice, stranger } = scene;
  const [open, desk] = [discord.addChannel(guild, 'open'), discord.addChannel(guild, 'desk')];
  scene.options.config = {
    ...guildConfig(scene, {
      channels: { [general.id]: {}, [open.id]: { requireMention: false }, [desk.id]: { autoThread: true } },
    }),
    agents: { list: [{ id: 'main' }, { id: 'ops', model: 'mock/b' }] },
    bindings: [{ agentId: 'ops', match: { channelId: desk.id } }],
  };
  await scene.start();

  discord.say(stranger, open, 'just chatting');
  await converse(scene, alice, open, 'no mention');
  expect(scene.posts('', open)).toHaveLength(1);

  scene.mention(alice, `printer broken for <@${stranger.id}>`, desk);
  const thread = await scene.thread(0, desk);
  await scene.sees('echo: printer broken', thread);
  await converse(scene, alice, thread, 'still');
  expect(thread.name).toBe('#1 printer broken for @stranger');
  expect(scene.model.requests.map(({ model }) => model)).toEqual(['a', 'b', 'b']);
  expect(await slash(scene, alice, 'subagents spawn', { task: 'too' }, desk)).toContain(' in <#');
});

test("the requester's message joins the turn, and another person's waits for its own and is told why", async () => {
  const first = gate<object>();
  const scene = await Scene.open({
    script: (request) => (lastWords(request) === 'one' ? first.opened : echo(request)),
  });
  const { alice, bob } = scene;
  scene.mention(alice, 'one');
  await scene.model.waitFor();
  scene.mention(alice, 'two');
  scene.mention(bob, 'three');
  await typed(scene, bob, '/usage');
  scene.clock.advance(2000);
  await scene.sees(`I am answering <@${alice.id}> first`);
  first.open(call('session_status'));

  await scene.sees('echo: three');
  expect(heard(scene)).toEqual(['one', 'two', 'three']);
  expect(scene.model.requests[1]?.messages.map(({ role }) => role)).toContain('result');
  expect(scene.posts('echo').map(textOf)).toEqual(['echo: two', 'echo: three']);
});

test('follow-ups sent as a turn ends are each taken once, in order', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, alice } = scene;
  const thread = await spawnInThread(scene, 'start');
  await scene.sees('echo: start', thread);
  let sent = 0;
  const next = () => sent < 12 && discord.say(alice, thread, `m${++sent}`);
  scene.model.script = (request) => {
    setTimeout(next, sent % 4);
    return echo(request);
  };
  discord.inject('POST /channels/:id/messages', { afterApply: next });
  next();

  await scene.sees('echo: m12', thread);
  const told = scene.model.requests
    .at(-1)
    ?.messages.flatMap(({ role, text }) => (role === 'user' && text.match(/(?<=UTC\] )m\d+/g)) || []);
  expect(told).toEqual(Array.from({ length: 12 }, (_, i) => `m${i + 1}`));
});

test('past a limit a message is refused with the key to change, and the session goes on', async () => {
  const limits = { messageChars: 50, inboxDepth: 2, messagesPerMinute: 4 };
  const scene = await Scene.open({ script: echo, config: { limits } });
  const { alice, bob } = scene;
  expect(await typed(scene, bob, 'x'.repeat(51))).toContain('limits.messageChars');
  expect(await slash(scene, bob, 'subagents spawn', { task: 'x'.repeat(51) })).toContain('limits.messageChars');

  scene.mention(alice, 'hold');
  await scene.model.waitFor();
  for (const text of ['a', 'b', 'c', 'd', 'e']) scene.mention(alice, text);
  await scene.sees('limits.inboxDepth');
  await scene.sees('limits.messagesPerMinute');
  scene.mention(alice, '/stop');
  await scene.sees('Stopped the current turn');
  expect(scene.posts('limits.messagesPerMinute')).toHaveLength(1);

  for (let i = 0; i < 9; i++) scene.mention(bob, '/usage');
  await scene.sees('over 4 commands');
  // A channel's messages are handled in order, so this is answered after the last of those.
  await typed(scene, scene.owner, '/agents');
  expect(scene.posts('You have used')).toHaveLength(4);

  scene.clock.advance(MINUTE);
  expect(await typed(scene, alice, 'again')).toBe('echo: again');
});

test('attachments with like names are both kept, and one that is damaged or has expired is named', async () => {
  const scene = await Scene.open();
  const { discord, alice } = scene;
  const attachments = [
    { name: 'a b.txt', data: 'one' },
    { name: 'a_b.txt', data: 'two' },
    { name: 'poster.png', data: Buffer.concat([PNG.subarray(0, 12), Buffer.alloc(4_000_000)]) },
    { name: 'old.txt', data: 'gone' },
    ...Array.from({ length: 6 }, () => ({ name: 'image.png', data: PNG })),
  ];
  const message = discord.say(alice, discord.dm(alice), '', { attachments });
  discord.attachments.delete(message.attachments[3]?.id ?? '');

  const { latest, messages } = await scene.model.waitFor();
  expect(new Set(latest.match(/\S+a_b\.txt/g)).size).toBe(2);
  expect(messages.flatMap(({ images = [] }) => images)).toHaveLength(5);
  const notice = await scene.sees('📎', discord.dm(alice));
  expect(notice.content).toMatch(/poster\.png: .*damaged.*\n.*old\.txt: .*404.*\n.*more images than the first 5/);
});
