import { expect, test } from 'vitest';
import { commands } from '../../commands/index.js';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { Scene } from '../support/scene.js';
import { converse, echo, lastWords, slash, spawnInThread } from '../support/talk.js';

const OUT = /haven't been let in/;
const all = (answer: RegExp) => [answer, answer, answer, OUT];
const members = (answer: RegExp) => [answer, answer, OUT, OUT];

/**
 * What the requester, another member, a moderator who is no member and a stranger are told, in the thread of a run
 * that is at work. `ENDS` marks commands that need the run afresh each time.
 */
const TABLE: [string, Record<string, string>, RegExp[], 'ENDS'?][] = [
  ['help', {}, all(/Sub-agents[^]*\/subagents list/)],
  ['subagents list', {}, all(/#1 hold.*running/)],
  ['subagents spawn', { task: 'hold too' }, members(/^Started \*\*#\d hold too/)],
  ['subagents kill', { target: '1' }, [/Stopped 1 run/, /not yours/, /Stopped 1 run/, OUT], 'ENDS'],
  ['subagents kill', { target: 'all' }, [/Stopped 1 run/, /1 run was not yours/, /Stopped 1 run/, OUT], 'ENDS'],
  ['subagents log', { target: 'HOLD' }, members(/user: hold/)],
  ['subagents info', { target: '#1' }, members(/Status: running[^]*Session key[^]*Transcript[^]*Cleanup: keep/)],
  ['subagents send', { target: '1', message: 'and then' }, members(/^Sent to/)],
  ['subagents steer', { target: '1', message: 'hold left' }, [/^Steered/, /^Only/, OUT, OUT]],
  ['focus', { target: '1' }, [/now go to/, /^Only/, OUT, OUT]],
  ['unfocus', {}, [/^Unbound/, /^Only/, /^Unbound/, OUT], 'ENDS'],
  ['agents', {}, all(/#1 hold.*thread:<#\d+>[^]*`main`/)],
  ['session idle', { duration: '2 hours' }, [/^Idle limit: 2h/, /^Only/, OUT, OUT]],
  ['session max-age', {}, members(/^Max age: off/)],
  ['stop', {}, [/Stopped 1 run/, /not yours/, /Stopped 1 run/, OUT], 'ENDS'],
  ['steer', { message: 'hold right' }, [/^Steered/, /get your own/, OUT, OUT]],
  ['new', {}, [/Started afresh/, /only a moderator/, /Started afresh/, OUT], 'ENDS'],
  ['mode', { work: 'plan' }, [/Work mode: \*\*plan/, /^Only/, /Work mode: \*\*plan/, OUT]],
  ['tools', {}, members(/I can:[^🚫]*`read`[^]*Only for operators[^🚫]*`exec`/u)],
  ['model', { name: 'mock/a' }, [/now uses/, /^Only/, /now uses/, OUT]],
  ['reload', {}, [/Only an operator/, /Only an operator/, OUT, OUT]],
  ['usage', {}, all(/tokens[^]*left/)],
  ['schedules', {}, all(/No schedules/)],
  ['memory', {}, all(/No notes/)],
  ['skill', { name: 'paint' }, members(/There is no skill "paint"/)],
  ['diff', {}, members(/has no copy of a repository/)],
  ['undo', {}, all(/has no copy of a repository/)],
  ['land', {}, members(/has no copy of a repository/)],
  ['discard', {}, all(/has no copy of a repository/)],
  ['access allow', {}, [/Only an operator/, /Only an operator/, /Only an operator/, OUT]],
  ['access deny', { user: '' }, [/Only a moderator/, /Only a moderator/, /is blocked/, OUT]],
  ['access pause', {}, all(/Manage Server/)],
  ['access resume', {}, all(/Manage Server/)],
  ['access list', {}, [/Only a moderator/, /Only a moderator/, /Operators, always/, OUT]],
];

test('the table below has every command', () => {
  const names = commands.filter(({ hidden }) => !hidden).map(({ name }) => name);
  expect(new Set(TABLE.map(([name]) => name))).toEqual(new Set(names));
});

test('each command, slash and typed, as requester, other member, moderator and stranger', {
  timeout: 120_000,
}, async () => {
  const subagents = { maxConcurrent: 500, maxRunsPerUser: 500 };
  const config = { agents: { defaults: { subagents } }, limits: { messagesPerMinute: 1000 } };
  const scene = await Scene.open({ process: true, script: echo, config });
  const { discord, guild, alice, bob, mod } = scene;
  const pest = discord.addMember(guild, 'pest');
  const stage = async () => {
    const asked = scene.model.requests.length;
    const thread = await spawnInThread(scene, 'hold', {}, discord.addChannel(guild, 'stage'));
    await expect.poll(() => scene.model.requests.slice(asked).map(lastWords), { interval: 2 }).toContain('hold');
    return thread;
  };

  for (const [name, values, answers, ends] of TABLE) {
    const isSecret = commands.find((command) => command.name === name)?.answer === 'secret';
    const isTurnedAway = (i: number) => answers[i] === OUT || answers[i]?.source.startsWith('Only a');
    const words = `/${name} ${'user' in values ? `<@${pest.id}>` : Object.values(values).join(' ')}`;
    let thread = await stage();
    for (const form of ['slash', 'typed']) {
      // An outsider who types gets one hint an hour, so each case has new ones.
      const people = [
        alice,
        bob,
        discord.addMember(guild, 'mod', guild.members.get(mod)),
        discord.addMember(guild, 'stranger'),
      ];
      for (const [i, person] of people.entries()) {
        const wanted =
          form === 'typed' && isSecret && !isTurnedAway(i) ? /from the slash menu/ : (answers[i] as RegExp);
        let answer: string;
        if (form === 'slash')
          answer = await slash(scene, person, name, 'user' in values ? { user: pest } : values, thread);
        else {
          const before = scene.posts('', thread);
          discord.say(person, thread, words);
          const isAnswer = (post: (typeof before)[0]) =>
            !before.includes(post) && post.embeds.length === 0 && !/was stopped by/.test(post.content);
          answer = textOf(await discord.waitFor(() => scene.posts('', thread).find(isAnswer)));
        }
        expect.soft(answer, `${person.name}, ${form}: ${words}`).toMatch(wanted);
        if (ends && i % 2 === 0) thread = await stage();
      }
    }
  }
});

test('idle and max-age limits run out across a crash, each with one notice', async () => {
  const scene = await Scene.open({ process: true, script: echo });
  const { discord, alice } = scene;
  const [idle, aged, kept] = [
    await spawnInThread(scene, 'a'),
    await spawnInThread(scene, 'b'),
    await spawnInThread(scene, 'c'),
  ];
  await Promise.all([idle, aged, kept].map((thread) => scene.sees('echo', thread)));
  await Promise.all([
    slash(scene, alice, 'session idle', { duration: '1s' }, idle),
    slash(scene, alice, 'session max-age', { duration: '2s' }, aged),
  ]);
  await scene.restart();

  await scene.sees('idle here for 1s', idle);
  await scene.sees('max age of 2s', aged);
  for (const thread of [idle, aged]) discord.say(alice, thread, 'unheard');
  await converse(scene, alice, kept, 'heard');
  expect(scene.model.requests.map(lastWords)).not.toContain('unheard');
  expect([idle, aged, kept].map((thread) => scene.posts('💤', thread).length)).toEqual([1, 1, 0]);
});
