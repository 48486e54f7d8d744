import { once } from 'node:events';
import { ChannelType, Client, GatewayIntentBits, Partials } from 'discord.js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { buttonsOf, StandIn } from '../../src/stand-ins/discord/stand-in.js';
import { FakeClock } from '../support/fake-clock.js';

const { Guilds, GuildMessages, DirectMessages, MessageContent } = GatewayIntentBits;
const SEND = 'POST /channels/:id/messages';
const button = (label, custom_id = label) => ({ type: 2, style: 1, label, custom_id });
const row = (...components) => ({ type: 1, components });
const option = (type, name, more = {}) => ({ type, name, description: name, ...more });
const modal = {
  custom_id: 'form',
  title: 'Steer',
  components: [{ type: 18, label: 'Guidance', component: { type: 4, custom_id: 'text', style: 2 } }],
};
const COMMANDS = [
  option(1, 'runs', {
    options: [
      option(1, 'kill', { options: [option(3, 'target', { required: true, autocomplete: true }), option(6, 'user')] }),
    ],
  }),
  option(1, 'admin', { default_member_permissions: '32' }),
  { type: 3, name: 'Stop this run' },
];

async function world(options = {}) {
  const clock = new FakeClock();
  const discord = await StandIn.start({ clock, ...options });
  const guild = discord.addGuild();
  const general = discord.addChannel(guild);
  const alice = discord.addMember(guild, 'alice');
  const clients: Client[] = [];
  onTestFinished(async () => {
    for (const client of clients) await client.destroy();
    await discord.close();
  });

  async function login(more = {}, token = discord.token): Promise<any> {
    const client = new Client({
      intents: [Guilds, GuildMessages, DirectMessages, MessageContent],
      partials: [Partials.Channel],
      allowedMentions: { parse: [] },
      rest: { api: discord.apiUrl, retries: 0 },
      ...more,
    });
    clients.push(client);
    const ready = new Promise((resolve) => client.once('clientReady', resolve));
    await client.login(token);
    return ready;
  }

  /** A request with no client in between, which would mend or hold back some of these. */
  async function call(method, path, body?) {
    const headers = { authorization: `Bot ${discord.token}`, 'content-type': 'application/json' };
    const response = await fetch(`${discord.apiUrl}/v10${path}`, { method, headers, body: JSON.stringify(body) });
    const json: any = response.status === 204 ? {} : await response.json();
    return { status: response.status, headers: response.headers, json, code: json.code };
  }
  const send = (channel, body = {}) =>
    call('POST', `/channels/${channel.id}/messages`, { content: 'hi', allowed_mentions: { parse: [] }, ...body });
  return { discord, clock, guild, general, alice, login, call, send };
}

const next = async (client, event) => (await once(client, event))[0];

describe('logging in', () => {
  test('shows the server, its active threads, the last messages and the application', async () => {
    const { discord, guild, general, alice, login } = await world();
    const last = discord.say(alice, general, 'before');
    const active = discord.addThread(general, 'active');
    discord.archiveThread(discord.addThread(general, 'archived'));
    discord.addThread(general, 'secret', { private: true });
    const client = await login();
    expect([...client.channels.cache.keys()]).toEqual([general.id, active.id]);
    expect(client.channels.cache.get(general.id).lastMessageId).toBe(last.id);
    expect(client.guilds.cache.get(guild.id).members.me.roles.botRole.permissions.bitfield).toBe(309237763072n);
    expect((await client.application.fetch()).owner.id).toBe(discord.owner.id);
    discord.team.push(alice);
    expect([...(await client.application.fetch()).owner.members.keys()]).toEqual([discord.owner.id, alice.id]);
  });

  test('fails with a bad token or an intent that was not granted', async () => {
    const { discord, login } = await world();
    await expect(login({}, 'wrong')).rejects.toMatchObject({ code: 'TokenInvalid' });
    discord.messageContent = false;
    await expect(login()).rejects.toThrow(/disallowed intents/);
  });

  test('without the content intent, only mentions have text', async () => {
    const { discord, general, alice, login } = await world();
    const client = await login({ intents: [Guilds, GuildMessages] });
    discord.say(alice, general, 'private talk');
    expect((await next(client, 'messageCreate')).content).toBe('');
    discord.say(alice, general, `<@${discord.botId}> hi`);
    expect((await next(client, 'messageCreate')).content).toContain('hi');
  });

  test('sends each server to its own shard, and DMs to the first', async () => {
    const { discord, alice, login } = await world();
    const odd = discord.addGuild('odd', { id: String((2n ** 38n + 1n) << 22n) });
    discord.gateway.shards = 2;
    const client = await login({ shards: 'auto' });
    const shards: number[] = [];
    client.ws.on('MESSAGE_CREATE', (_, shard) => shards.push(shard));
    discord.say(discord.owner, discord.addChannel(odd), 'one');
    await next(client, 'messageCreate');
    discord.say(alice, discord.dm(alice), 'two');
    await next(client, 'messageCreate');
    expect(shards).toEqual([1, 0]);
  });
});

describe('messages', () => {
  test('carry replies, forwards and files in both directions', async () => {
    const { discord, clock, general, alice, login } = await world();
    const client = await login();
    const first = discord.say(alice, general, 'look', { attachments: [{ name: 'a b.txt', data: 'inside' }] });
    const heard = await next(client, 'messageCreate');
    expect(await (await fetch(heard.attachments.first().url)).text()).toBe('inside');

    const echo = next(client, 'messageCreate');
    const sent = await heard.reply({ content: 'here', files: [{ name: 'out.md', attachment: Buffer.from('résumé') }] });
    expect((await echo).id).toBe(sent.id);
    const answer = await discord.waitForMessage(general, 'here');
    expect(answer.replyTo).toBe(first);
    await sent.edit('edited');
    expect([answer.content, String(answer.attachments[0].data)]).toEqual(['edited', 'résumé']);
    await sent.edit({ attachments: [] });
    expect(answer.attachments).toEqual([]);

    discord.say(alice, discord.dm(alice), '', { forward: first });
    expect((await next(client, 'messageCreate')).messageSnapshots.first().content).toBe('look');
    await sent.delete();
    expect(discord.messages(general)).toEqual([first]);
    clock.advance(25 * 3_600_000);
    expect((await fetch(heard.attachments.first().url)).status).toBe(404);
    expect(discord.violations).toEqual([]);
  });

  test.each([
    ['long content', { content: 'x'.repeat(2001) }, 50035],
    ['blank content', { content: ' \n' }, 50006],
    ['a long nonce', { nonce: 'n'.repeat(26) }, 50035],
    ['embeds over 6000', { embeds: [{ description: 'x'.repeat(4000) }, { description: 'x'.repeat(2001) }] }, 50035],
    ['six buttons in a row', { components: [row(...'abcdef'.split('').map((label) => button(label)))] }, 50035],
    ['six rows', { components: 'abcdef'.split('').map((label) => row(button(label))) }, 50035],
    ['a repeated custom id', { components: [row(button('a', 'same'), button('b', 'same'))] }, 50035],
    ['V2 with content', { flags: 32768, components: [{ type: 10, content: 'x' }] }, 50035],
    ['a list beside parse', { allowed_mentions: { parse: ['users'], users: ['1'] } }, 50035],
  ])('refuses %s, as a violation', async (_, body, code) => {
    const { discord, general, send } = await world();
    expect(await send(general, body)).toMatchObject({ status: 400, code });
    expect([discord.violations.length, discord.messages(general)]).toEqual([1, []]);
  });

  test('records who was pinged, and a send that leaves it to the text', async () => {
    const { discord, general, alice, send } = await world();
    const content = `@everyone <@${alice.id}> <@${discord.owner.id}>`;
    await send(general, { content, allowed_mentions: { parse: [], users: [alice.id] } });
    await send(general, { content, allowed_mentions: undefined });
    const pinged = discord.messages(general).map((message) => message.pinged);
    expect(pinged).toEqual([[alice.id], [alice.id, discord.owner.id, 'everyone']]);
    expect(discord.violations).toEqual([`${SEND}: allowed_mentions is missing`]);
  });

  test('an enforced nonce holds for minutes, and is not in history', async () => {
    const { discord, clock, general, send, call } = await world();
    const body = { nonce: 'n1', enforce_nonce: true };
    const { json } = await send(general, body);
    expect((await send(general, body)).json).toMatchObject({ id: json.id, nonce: 'n1' });
    expect((await call('GET', `/channels/${general.id}/messages`)).json[0]).not.toHaveProperty('nonce');
    clock.advance(10 * 60_000);
    await send(general, body);
    expect(discord.messages(general)).toHaveLength(2);
    discord.deleteMessage(discord.messages(general)[1]);
    expect((await send(general, body)).code).toBe(10008);
  });

  test('history is paged newest first, and is empty without the permission', async () => {
    const { discord, general, alice, call } = await world();
    const ids = Array.from({ length: 9 }, (_, i) => discord.say(alice, general, String(i)).id);
    const page = async (query) =>
      (await call('GET', `/channels/${general.id}/messages?${query}`)).json.map((each) => each.content).join('');
    expect(await page('limit=3')).toBe('876');
    expect(await page(`limit=3&after=${ids[1]}`)).toBe('432');
    expect(await page(`limit=3&after=${ids[7]}`)).toBe('8');
    expect(await page(`limit=3&before=${ids[2]}`)).toBe('10');
    expect(await page(`limit=3&around=${ids[4]}`)).toBe('543');
    discord.overwrite(general, discord.bot, { deny: ['ReadMessageHistory'] });
    expect(await page('')).toBe('');
  });

  test('permissions follow roles and overwrites as discord.js reckons them', async () => {
    const { discord, guild, general, alice, login, send } = await world();
    const client = await login();
    discord.overwrite(general, discord.everyone(guild), { deny: ['ViewChannel'] });
    expect((await send(general)).code).toBe(50001);
    expect(() => discord.say(alice, general, 'hi')).toThrow('Missing Access');
    discord.overwrite(general, discord.botRole(guild), { allow: ['ViewChannel'], deny: ['SendMessages'] });
    expect((await send(general)).code).toBe(50013);
    discord.overwrite(general, discord.bot, { allow: ['SendMessages'] });
    expect((await send(general)).status).toBe(200);
    const permissions = () => client.channels.cache.get(general.id).permissionsFor(client.user);
    await expect.poll(() => permissions().has(['ViewChannel', 'SendMessages'])).toBe(true);
    alice.acceptsDms = false;
    await expect(client.users.send(alice.id, 'hi')).rejects.toMatchObject({ code: 50007 });
    expect(discord.violations).toEqual([]);
  });
});

describe('threads', () => {
  test('one from a message shares its id, and obeys archiving, locking and deletion', async () => {
    const { discord, general, login, call } = await world();
    const client = await login();
    const card = await client.channels.cache.get(general.id).send('card');
    const made = await card.startThread({ name: 'work' });
    const [thread] = discord.threads(general);
    expect(thread.id).toBe(card.id);
    expect((await call('POST', `/channels/${general.id}/messages/${card.id}/threads`, { name: 'x' })).code).toBe(
      160004,
    );
    expect((await call('POST', `/channels/${thread.id}/threads`, { name: 'x' })).code).toBe(50024);

    const inside = await made.send('first');
    discord.archiveThread(thread);
    await expect(inside.edit('no')).rejects.toMatchObject({ code: 50083 });
    expect([...(await made.parent.threads.fetchArchived()).threads.keys()]).toEqual([thread.id]);
    await made.send('reopens');
    expect([...(await made.parent.threads.fetchActive()).threads.keys()]).toEqual([thread.id]);
    discord.lockThread(thread);
    await expect(made.send('no')).rejects.toMatchObject({ code: 160005 });
    await expect(made.delete()).rejects.toMatchObject({ code: 50013 });
    discord.deleteChannel(general);
    expect((await call('GET', `/channels/${thread.id}`)).code).toBe(10003);
  });

  test('a private one is hidden until one is added or mentioned', async () => {
    const { discord, general, alice, login, send } = await world();
    const client = await login();
    const theirs = discord.addThread(general, 'theirs', { private: true, by: alice });
    discord.say(alice, theirs, 'unheard');
    expect((await send(theirs)).code).toBe(50001);
    discord.say(alice, theirs, `<@${discord.botId}>`);
    const { channel, content } = await next(client, 'messageCreate');
    expect([channel.parentId, content]).toEqual([general.id, `<@${discord.botId}>`]);

    const ours = await channel.parent.threads.create({ name: 'ours', type: ChannelType.PrivateThread });
    await expect(ours.members.fetch({ member: alice.id })).rejects.toMatchObject({ code: 10007 });
    await ours.members.add(alice.id);
    expect(discord.say(alice, discord.threads(general)[1], 'in').content).toBe('in');
  });

  test('a forum takes posts alone, with a tag when it asks for one', async () => {
    const { discord, guild, login, send } = await world();
    const forum = discord.addChannel(guild, 'help', { type: 'forum', tags: ['bug'], requireTag: true });
    const { threads } = (await login()).channels.cache.get(forum.id);
    const post = { name: 'post', message: { content: 'first' } };
    expect((await send(forum)).code).toBe(40058);
    await expect(threads.create(post)).rejects.toMatchObject({ code: 40067 });
    const made = await threads.create({ ...post, appliedTags: [forum.tags[0].id] });
    expect(discord.messages(discord.threads(forum)[0])).toMatchObject([{ id: made.id, content: 'first' }]);
  });
});

describe('interactions', () => {
  async function withCommands() {
    const parts = await world();
    const client = await parts.login();
    await client.application.commands.set(COMMANDS);
    return { ...parts, client, heard: () => next(client, 'interactionCreate') };
  }

  test('a command is deferred, edited and followed up, and its token dies after 15 minutes', async () => {
    const { discord, clock, general, alice, heard } = await withCommands();
    const kill = discord.command(alice, general, 'runs kill', { target: '1', user: discord.owner });
    const got = await heard();
    expect([got.options.getSubcommand(), got.options.getString('target')]).toEqual(['kill', '1']);
    expect(got.options.getMember('user').id).toBe(discord.owner.id);
    expect(got.memberPermissions.has('ManageThreads')).toBe(false);
    await got.deferReply({ flags: 64, withResponse: true });
    await got.editReply('Stopped');
    expect(await kill.reply()).toMatchObject({ content: 'Stopped', ephemeral: true });
    await got.followUp('For all');
    expect(discord.messages(general).map((message) => message.content)).toEqual(['For all']);
    expect(discord.violations).toEqual([]);
    clock.advance(16 * 60_000);
    await expect(got.editReply('late')).rejects.toMatchObject({ code: 50027 });
  });

  test('an answer after three seconds is refused, as a violation', async () => {
    const { discord, clock, alice, heard } = await withCommands();
    const kill = discord.command(alice, discord.dm(alice), 'runs kill', { target: '1' });
    const got = await heard();
    clock.advance(3001);
    await expect(kill.reply()).rejects.toThrow('did not respond');
    await expect(got.reply('late')).rejects.toMatchObject({ code: 10062 });
    expect(discord.violations).toEqual(['command "runs kill": not acknowledged within 3 s']);
  });

  test('autocomplete, a button, its modal and the message menu', async () => {
    const { discord, general, alice, client, heard } = await withCommands();
    const typing = discord.autocomplete(alice, general, 'runs kill', { target: 're' });
    const asked = await heard();
    await asked.respond([{ name: `${asked.options.getFocused()}search`, value: '1' }]);
    expect(await typing.choices()).toEqual([{ name: 'research', value: '1' }]);

    await client.channels.cache.get(general.id).send({ content: 'card', components: [row(button('Steer', 's:1'))] });
    const card = await discord.waitForMessage(general);
    expect(buttonsOf(card)).toEqual(['Steer']);
    const steer = discord.click(alice, card, 'Steer');
    await (await heard()).showModal(modal);
    expect((await steer.modal()).title).toBe('Steer');
    expect(() => discord.submit(steer, '')).toThrow('1 to 4000');
    const submitted = discord.submit(steer, { Guidance: 'left' });
    const form = await heard();
    await form.update({ content: form.fields.getTextInputValue('text'), components: [] });
    expect(await submitted.reply()).toBe(card);
    expect(() => discord.click(alice, card, 'Steer')).toThrow('no enabled button');

    discord.messageCommand(alice, card, 'Stop this run');
    expect((await heard()).targetMessage.content).toBe('left');
  });

  test('people can send only what was registered and is offered to them', async () => {
    const { discord, general, alice } = await withCommands();
    expect(() => discord.command(alice, general, 'admin')).toThrow('There are: runs.');
    expect(() => discord.command(alice, general, 'runs')).toThrow('There are: kill.');
    expect(() => discord.command(alice, general, 'runs kill')).toThrow('"target" is required');
    expect(() => discord.command(alice, general, 'runs kill', { target: 1 })).toThrow('does not take 1');
  });

  test.each([
    ['an uppercase name', option(1, 'Runs')],
    ['a long description', option(1, 'a', { description: 'x'.repeat(101) })],
    ['a required option last', option(1, 'a', { options: [option(3, 'b'), option(3, 'c', { required: true })] })],
    ['nested subcommands', option(1, 'a', { options: [option(1, 'b', { options: [option(1, 'c')] })] })],
  ])('a command with %s is refused', async (_, command) => {
    const { discord, call } = await world();
    expect((await call('PUT', `/applications/${discord.botId}/commands`, [command])).code).toBe(50035);
  });
});

describe('rate limits', () => {
  test('a channel takes five sends in five seconds, and the bot fifty requests in one', async () => {
    const frozen = { at: Date.now(), now: () => frozen.at, after: () => () => {} };
    const { discord, general, send, call } = await world({ rateLimits: true, clock: frozen });
    for (const left of '43210') expect((await send(general)).headers.get('x-ratelimit-remaining')).toBe(left);
    expect(await send(general)).toMatchObject({ status: 429, json: { retry_after: 5, global: false } });
    frozen.at += 5000;
    expect((await send(general)).status).toBe(200);
    for (let i = 0; i < 49; i++) await call('GET', '/users/@me');
    expect(await call('GET', '/users/@me')).toMatchObject({ status: 429, json: { global: true } });
    expect(discord.violations).toEqual([`${SEND}: caused a 429 (user)`, 'GET /users/@me: caused a 429 (global)']);
  });
});

describe('faults', () => {
  test('a status, a cut before or after, and a hold', async () => {
    const { discord, general, send } = await world();
    const stored = () => discord.messages(general).length;
    discord.inject(SEND, { status: 503, times: 1 });
    discord.inject(SEND, { cut: 'before', times: 1 });
    let storedAtCallback;
    discord.inject(SEND, { cut: 'after', times: 1, afterApply: () => (storedAtCallback = stored()) });
    expect((await send(general)).status).toBe(503);
    await expect(send(general)).rejects.toThrow('fetch failed');
    await expect(send(general)).rejects.toThrow('fetch failed');
    expect([storedAtCallback, stored()]).toEqual([1, 1]);

    const hold = discord.inject(SEND, { hold: true, channel: general });
    const held = send(general);
    await hold.reached();
    expect((await send(discord.dm(discord.owner))).status).toBe(200);
    expect(stored()).toBe(1);
    hold.release();
    await held;
    expect(discord.requests.map((request) => request.status)).toEqual([503, 0, 0, 200, 200]);
    expect(() => discord.inject('POST /typo', {})).toThrow('no route');
  });

  test('a resume replays what was missed, and events can be repeated', async () => {
    const { discord, general, alice, login } = await world();
    const client = await login();
    const heard: string[] = [];
    client.ws.on('MESSAGE_CREATE', ({ content }) => heard.push(content));
    discord.gateway.drop();
    discord.say(alice, general, 'a');
    discord.say(alice, general, 'b');
    await discord.waitFor(() => discord.gateway.resumes === 1);
    discord.gateway.replay();
    await expect.poll(() => heard).toEqual(['a', 'b', 'b']);
    expect(discord.gateway.identifies).toBe(1);
  });

  test('unanswered heartbeats make the client come back', async () => {
    const { discord, login } = await world();
    discord.gateway.heartbeatMs = 50;
    await login();
    discord.gateway.ackHeartbeats = false;
    discord.gateway.heartbeatMs = 40_000;
    await discord.waitFor(() => discord.gateway.resumes);
    expect(discord.online).toBe(true);
  });

  test('a refused resume ends the session', async () => {
    const { discord, login } = await world();
    const client = await login();
    discord.gateway.refuseResume = true;
    const invalidated = new Promise((resolve) =>
      client.on('debug', (line) => line.includes('Invalid session') && resolve(line)),
    );
    discord.gateway.closeWith(4000);
    expect(await invalidated).toContain('will attempt to resume: false');
    expect(discord.gateway.resumes).toBe(0);
  });
});
