// The ways from a mention to what it is about, and the ways by which what was read could get further than it may.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { erasureScopeOf } from '../../src/app/upkeep/erasure-scope.js';
import { erase } from '../../src/cli/maintenance/forget.js';
import { placesHolding } from '../cli/maintenance/support.js';
import { longPdf } from '../infra/documents/support.js';
import { allText, play, spawn } from '../support/play.js';
import { call } from '../support/scene.js';

const idIn = (text: string) => /id (\d+)/.exec(text)?.[1];

test.each(['managed', 'configured'])('a PDF from an earlier message is opened, in a %s workspace', async (kind) => {
  const scene = await play(
    {
      main: [
        ({ latest }) => call('read_messages', { open: idIn(latest) }),
        ({ latest }) => call('read', { path: /saved as (\S+)]/.exec(latest)?.[1], find: 'termination fee' }),
        ({ latest }) => latest,
      ],
    },
    ({ folder }) => (kind === 'managed' ? {} : { agents: { list: [{ id: 'main', workspace: join(folder, 'own') }] } }),
    ({ folder }) => mkdirSync(join(folder, 'own')),
  );
  scene.discord.say(scene.bob, scene.general, '', { attachments: [{ name: 'contract.pdf', data: longPdf() }] });
  scene.mention(scene.owner, 'what does it cost to leave early?');
  await scene.sees(/page 173.*4,250 euros/);
});

test('an archived thread that is mentioned can be read', async () => {
  const scene = await play({ main: [({ latest }) => call('read_messages', { channel: idIn(latest) })] });
  const { discord, bob } = scene;
  const thread = discord.addThread(discord.addChannel(scene.guild, 'dev'), 'Which database', { by: bob });
  discord.say(bob, thread, 'Postgres it is.');
  discord.archiveThread(thread);
  scene.ask(`what did we decide in <#${thread.id}>?`);
  expect((await scene.request('main', 2)).latest).toContain('Postgres it is.');
});

test('where each mention gets a thread, each sub-agent is given the surroundings', async () => {
  const scene = await play({}, { channels: { discord: { autoThread: true } } });
  scene.discord.say(scene.bob, scene.general, 'the build is red');
  scene.ask('fix that');
  await scene.model.waitFor();
  scene.mention(scene.bob, 'who broke it?');
  const second = await scene.model.waitFor((request) => allText(request).includes('who broke it?'));
  expect(allText(second)).toMatch(/the build is red[^]*fix that/);
});

test('a sub-agent that was brought to a DM, and may go back, reads nothing that its channel may not', async () => {
  let staff;
  const scene = await play({
    main: [spawn('scout')],
    scout: ['Found.', () => call('read_messages', { channel: staff.id })],
  });
  const { discord, guild, owner } = scene;
  staff = discord.addChannel(guild, 'staff');
  discord.overwrite(staff, scene.bob, { deny: ['ViewChannel'] });
  discord.say(owner, staff, 'walrus');
  scene.ask();
  await scene.reaches('scout', 'success');
  const dm = discord.dm(owner);
  const target = (await scene.run('scout')).sessionKey;
  expect(await scene.slash(owner, 'focus', { target }, dm)).toContain('now go to');
  discord.say(owner, dm, 'read the staff channel');
  const request = await scene.request('scout', 3);
  expect(allText(request)).not.toContain('walrus');
  expect(request.latest).toContain('Use /unfocus');
});

test('forgetting a person reaches the threads that were shown a note of their overheard words', async () => {
  const scene = await play({
    main: [call('memory_write', { name: 'password', text: 'zebra-lantern' }), 'Saved.', 'Hello.'],
  });
  const { discord, general, alice, stranger } = scene;
  discord.say(stranger, general, 'zebra-lantern');
  scene.ask('remember that');
  await scene.sees('Saved.');
  const thread = discord.addThread(general, 'Aside');
  scene.mention(alice, 'hi', thread);
  await scene.sees('Hello.', thread);
  await scene.settled();
  const subject = { kind: 'person', id: stranger.id } as const;
  await erase(scene.core(), subject, await erasureScopeOf(scene.core().store, subject), 0);
  expect(await placesHolding(scene, 'zebra-lantern')).toEqual([]);
});

test.each([
  ['read', 'general', 'results'],
  ['read', 'staff', 'staff'],
  ['overheard', 'general', 'results'],
  ['overheard', 'staff', 'staff'],
])('with a hook for #results, what a run has %s in #%s is posted in #%s', async (way, from, to) => {
  const channels = {};
  const scene = await play(
    {
      main: [spawn('teller', { deliver: 'direct' }), 'NO_REPLY'],
      teller: ['The walrus.'],
      scout: [call('read_messages'), ({ latest }) => latest],
    },
    { hooks: 'hooks.mjs' },
    ({ discord, guild, general, bob, folder }) => {
      const [staff, results] = [discord.addChannel(guild, 'staff'), discord.addChannel(guild, 'results')];
      discord.overwrite(staff, bob, { deny: ['ViewChannel'] });
      Object.assign(channels, { general, staff, results });
      writeFileSync(join(folder, 'hooks.mjs'), `export const announceRoute = () => '${results.id}';`);
    },
  );
  scene.discord.say(scene.alice, channels[from], 'walrus');
  if (way === 'overheard') scene.mention(scene.alice, 'pass that on', channels[from]);
  else await scene.slash(scene.alice, 'subagents spawn', { task: 'scout' }, channels[from]);
  await scene.sees('walrus', channels[to]);
  await scene.settled();
  expect(Object.keys(channels).filter((name) => scene.posts('walrus', channels[name]).length > 0)).toEqual([to]);
});
