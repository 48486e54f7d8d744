import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buttonsOf, type Channel, textOf } from '../../src/stand-ins/discord/stand-in.js';
import { hurry, MINUTE } from '../support/crash.js';
import { allText, play, relay, resultsOf, spawn, subagents, together, wait } from '../support/play.js';
import { call, gate, never, Scene } from '../support/scene.js';
import { converse, echo, lastWords, press, slash, spawnInThread } from '../support/talk.js';

const costing = (text: string, input: number) => ({ text, usage: { input, output: 0 } });
const cardIn = (scene: Scene, channel: Channel = scene.general) =>
  scene.discord.waitFor(() => scene.posts('', channel).find(({ embeds }) => embeds.length > 0));
const shows = (scene: Scene, message, text: string | RegExp) =>
  expect.poll(() => (scene.clock.advance(300), textOf(message))).toMatch(text);

test('a follow-up turns the same card back to running, and adds to its totals', async () => {
  const slow = gate<object>();
  const scene = await play({ job: [costing('Done it.', 90_000), slow.opened] });
  const thread = await spawnInThread(scene, 'job');
  const card = await cardIn(scene);
  await shows(scene, card, /Done[^]*90k tokens/);
  scene.discord.say(scene.bob, thread, 'thanks');
  await shows(scene, card, `for <@${scene.alice.id}>`);
  await shows(scene, card, 'Running');
  expect(buttonsOf(card)).toContain('Stop');
  slow.open(costing('Welcome.', 1000));
  await shows(scene, card, /Done[^]*91k tokens/);
  for (const words of ['subagents list', 'subagents info']) {
    const answer = await scene.slash(scene.bob, words, words.endsWith('info') ? { target: '#1 job' } : {});
    expect(answer).toContain('91k tokens');
    expect(answer).toContain(scene.alice.id);
  }
  expect(scene.posts('#1 job')).toEqual([card]);
});

test('a thread opens with its task, has its requester, and shows slow work until the answer', async () => {
  const work = gate();
  const todos = call('todo_write', { items: ['[x] look', '[ ] mend'] });
  const scene = await play({ job: [todos, work.opened] });
  const thread = await spawnInThread(scene, 'job for @everyone');
  expect(textOf(await scene.sees('Task', thread))).toContain('> job for');
  expect(scene.discord.requests.some(({ method, route }) => method === 'PUT' && route.includes('thread-members'))).toBe(
    true,
  );
  await scene.request('job', 2);
  scene.clock.advance(3000);
  const status = await cardIn(scene, thread);
  await shows(scene, status, /Running[^]*☑️ look\n⬜ mend/);
  expect(buttonsOf(status)).toEqual(['Stop', 'Steer']);
  work.open('Mended.');
  await expect
    .poll(() => scene.posts('', thread).map(textOf))
    .toEqual([expect.stringContaining('Task'), expect.stringContaining('Mended.')]);
});

test('three children of one step share a card, which stops one or all', async () => {
  const scene = await play({ main: [together(spawn('a'), spawn('b'), spawn('c'))], b: [never], c: [never] });
  scene.ask();
  const card = await cardIn(scene);
  await shows(scene, card, '3 sub-agents: 1 done, 2 at work');
  expect(await press(scene, scene.alice, card, 'Stop #2')).toContain('#2 b');
  expect(await press(scene, scene.bob, card, 'Stop all')).toContain('not yours');
  expect(await press(scene, scene.alice, card, 'Stop all')).toContain('Stopped 1 run');
  await expect.poll(() => buttonsOf(card)).toEqual(['Log #1', 'Resume #2', 'Log #2', 'Resume #3', 'Log #3']);
  expect(scene.posts().filter(({ embeds }) => embeds.length > 0)).toEqual([card]);
});

test('the result of a resumed child reaches its parent, and an old Resume starts nothing', async () => {
  const failure = { status: 400, message: 'Out of cheese' };
  const scene = await play({ main: [spawn('child'), 'On it.', 'NO_REPLY', relay], child: [failure, 'R1'] });
  scene.ask();
  const notice = await scene.sees(/\*\* failed/);
  expect(await press(scene, scene.alice, notice, 'Resume')).toContain('Resumed');
  await scene.sees('Relayed: R1');
  expect(await press(scene, scene.alice, notice, 'Resume')).toContain('nothing was started');
  expect(scene.requestsOf('child')).toHaveLength(2);
});

test('a question to a stopped run is answered as one, and leaves its task to be resumed', async () => {
  const scene = await play({ job: [never, 'Half of it.', 'All of it.'] });
  const thread = await spawnInThread(scene, 'job');
  await scene.request('job');
  await scene.slash(scene.alice, 'stop', {}, thread);
  scene.discord.say(scene.alice, thread, 'how far did you get?');
  expect((await scene.request('job', 2)).latest).toContain('do not go on with that task');
  const card = await cardIn(scene);
  await shows(scene, card, 'its task was cut short');
  await press(scene, scene.alice, card, 'Resume');
  await scene.sees('All of it.', thread);
  await shows(scene, card, '**Done**');
});

test('what a moderator stopped answers questions without tools, and only a moderator resumes it', async () => {
  const scene = await play({
    job: [never, call('write', { path: 'a', content: 'x' }), 'I may not.', 'It was stopped.', 'Finished.'],
  });
  const thread = await spawnInThread(scene, 'job');
  await scene.request('job');
  await scene.slash(scene.mod, 'subagents kill', { target: '1' });
  const card = await cardIn(scene);
  await shows(scene, card, 'Stopped');
  expect(await press(scene, scene.alice, card, 'Resume')).toContain('only a moderator');
  scene.discord.say(scene.alice, thread, 'go on anyway');
  expect(resultsOf(await scene.request('job', 3))[0]).toContain('no tool "write"');
  await scene.sees('I may not.', thread);
  scene.discord.say(scene.owner, thread, 'what happened?');
  await scene.sees('It was stopped.', thread);
  await shows(scene, card, 'cut short');
  await scene.restart(() => scene.clock.advance(5000));
  await expect.poll(async () => JSON.stringify(card.components).includes((await scene.run('job')).id)).toBe(true);
  expect(await press(scene, scene.alice, card, 'Resume')).toContain('only a moderator');
  expect(await press(scene, scene.mod, card, 'Resume')).toContain('Resumed');
  expect((await scene.request('job', 5)).tools).toContain('write');
  expect((await scene.run('job')).requester.id).toBe(scene.alice.id);
});

test('a parent hears of later answers in the thread, with no turn', async () => {
  const scene = await play({ main: [spawn('job', { thread: true }), 'NO_REPLY'], job: ['First.', 'Now it is blue.'] });
  scene.ask();
  const thread = await scene.thread();
  await scene.sees('First.', thread);
  scene.discord.say(scene.alice, thread, 'make it blue');
  await scene.sees('Now it is blue.', thread);
  await scene.settled();
  expect(scene.requestsOf('main')).toHaveLength(2);
  scene.ask('land it');
  expect((await scene.request('main', 3)).latest).toMatch(/make it blue[^]*Now it is blue[^]*land it/);
});

test('a yield waits for the children of its own request alone', async () => {
  const scene = await play({
    main: [together(spawn('slow'), wait('all')), together(spawn('a'), spawn('b'), wait('all')), relay],
    slow: [never],
  });
  scene.ask();
  await scene.request('slow');
  scene.ask('and these');
  await scene.sees(/Relayed: [ab] done \+ [ab] done/);
});

test('an answer to a steer is shown where the card is', async () => {
  const scene = await play({ job: [never, { text: 'Turning left.', ...call('glob', { pattern: '*' }) }, never] });
  await scene.slash(scene.alice, 'subagents spawn', { task: 'job' });
  await scene.request('job');
  await scene.slash(scene.alice, 'subagents steer', { target: '**#1 job**', message: 'left' });
  await scene.sees(/#1 job\*\*\nTurning left/);
});

test('a thread remembers its sub-agent after /unfocus', async () => {
  const scene = await Scene.open({ script: echo });
  const thread = await spawnInThread(scene, 'hold');
  expect(await slash(scene, scene.alice, 'focus', { target: '1' })).toContain(`has a thread already: <#${thread.id}>`);
  await slash(scene, scene.alice, 'unfocus', {}, thread);
  expect(await slash(scene, scene.alice, 'subagents list', {}, thread)).toContain('#1 hold');
  expect(await slash(scene, scene.alice, 'subagents info', { target: '1' }, thread)).toContain('running');
  expect(await slash(scene, scene.alice, 'stop', {}, thread)).toContain('Stopped 1 run');
  await slash(scene, scene.alice, 'focus', { target: '1' }, thread);
  await converse(scene, scene.alice, thread, 'back');
  expect(await slash(scene, scene.alice, 'agents')).toMatch(/Active runs\*\*\nNone[^]*Idle[^]*#1 hold/);
});

test('a workbench lasts between messages, and the model is told when it has ended', async () => {
  const scene = await Scene.open({
    config: { agents: { defaults: { sandbox: { mode: 'off' } } } },
    script(request) {
      const id = /Started process (\w+)/.exec(allText(request))?.[1];
      if (request.messages.at(-1)?.role === 'result') return `Saw: ${request.latest}`;
      if (lastWords(request) === 'serve') return call('exec', { command: 'echo up; sleep 600', background: true });
      return call('process', { id, action: 'output' });
    },
  });
  const thread = await spawnInThread(scene, 'serve', {}, scene.general, scene.owner);
  await scene.sees('Saw: Started', thread);
  const folder = /\.heddle\/outputs\/[\w-]+/.exec(scene.model.requests[0]?.latest ?? '')?.[0] ?? 'none';
  expect(existsSync(join(scene.stateDir, 'workspaces', scene.general.id, folder))).toBe(true);
  scene.clock.advance(29 * MINUTE);
  scene.discord.say(scene.owner, thread, 'look');
  await scene.sees(/Saw: [^]*[Ss]till running/, thread);
  await scene.settled();

  const { store } = scene.app!.core;
  let isReleased = false;
  store.listen(({ kind }) => void (isReleased ||= kind === 'release'));
  await hurry(scene, 10 * MINUTE, () => isReleased);
  scene.discord.say(scene.owner, thread, 'again');
  await scene.sees('That process is gone', thread);
  expect(scene.model.requests.at(-2)?.latest).toContain('background commands and browser pages were closed');
});

test("a guest's open question neither holds up a run's result nor becomes it", async () => {
  const ask = (question: string) => call('ask_user', { question });
  const scene = await play({ job: [ask('Alice?'), ask('Bob?'), 'THE RESULT'] });
  const thread = await spawnInThread(scene, 'job');
  const first = await scene.sees('Alice?', thread);
  scene.discord.say(scene.bob, thread, 'hello');
  const second = await scene.sees('Bob?', thread);
  scene.discord.say(scene.alice, thread, 'yes', { replyTo: first });
  await scene.reaches('job', 'success');
  expect((await scene.run('job')).result).toBe('THE RESULT');
  await expect.poll(() => buttonsOf(second)).toEqual([]);
});

test("a result that the parent keeps to itself is posted, though its person's other work goes on", async () => {
  const scene = await play({ main: [spawn('slow'), 'On it.', spawn('quick'), 'That too.', 'NO_REPLY'], slow: [never] });
  scene.ask();
  await scene.sees('On it.');
  scene.ask('and this');
  await scene.sees('quick done');
});

test('chat between two results of one request counts as no relay', async () => {
  const scene = await play({ main: [together(spawn('a'), spawn('slow'), wait('all')), 'Hello.'], slow: [never] });
  scene.ask();
  await scene.reaches('a', 'success');
  scene.ask('hi');
  await scene.sees('Hello.');
  await scene.slash(scene.alice, 'stop');
  await scene.sees('a done');
});

test("a guest can't end the owner's workbench, and a restart that does is told to the model", async () => {
  const serve = call('exec', { command: 'sleep 600', background: true });
  const scene = await play({ job: [serve, 'Up.', 'Hi.', 'Gone.'] }, ({ bob }) => ({
    agents: { defaults: { sandbox: { mode: 'off' } }, list: [{ id: 'main', allowFrom: [bob.id] }] },
  }));
  const thread = await spawnInThread(scene, 'job', {}, scene.general, scene.owner);
  await scene.sees('Up.', thread);
  scene.discord.say(scene.bob, thread, 'hi');
  await scene.sees('Hi.', thread);
  expect(await scene.slash(scene.bob, 'stop', {}, thread)).toBe('Nothing was running.');
  await scene.restart();
  scene.discord.say(scene.owner, thread, 'still up?');
  expect((await scene.request('job', 4)).latest).toContain('ended your background commands');
});

test('a resumed orchestrator is told that its children were stopped, and /new leaves nothing to resume', async () => {
  const scene = await play(
    { lead: [together(spawn('worker'), wait()), never], worker: [never] },
    subagents({ maxSpawnDepth: 2 }),
  );
  const thread = await spawnInThread(scene, 'lead');
  await scene.request('worker');
  await scene.slash(scene.alice, 'stop', {}, thread);
  const card = await cardIn(scene);
  await shows(scene, card, 'Stopped');
  await press(scene, scene.alice, card, 'Resume');
  expect((await scene.request('lead', 2)).latest).toContain('#2 were stopped with you');
  await scene.slash(scene.alice, 'new', {}, thread);
  await expect.poll(() => buttonsOf(card)).toEqual(['Log', 'Open thread']);
});

test('a relay that is set aside for somebody else is posted once', async () => {
  const scene = await play({
    main: [spawn('child'), 'On it.', call('ask_user', { question: 'Short?' }), 'Hello Bob.', 'In short: child done'],
  });
  scene.ask();
  const asked = await scene.sees('Short?');
  scene.mention(scene.bob, 'hello');
  await scene.sees('Hello Bob.');
  scene.discord.say(scene.alice, scene.general, 'yes', { replyTo: asked });
  await scene.sees('In short');
  await scene.settled();
  expect(scene.posts('child done')).toHaveLength(1);
});

test('the notice of a stop shows the spend, with that of the call which it cut off', async () => {
  const scene = await play({
    job: [{ ...call('glob', { pattern: '*' }), usage: { input: 90_000, output: 0 } }, never],
  });
  const thread = await spawnInThread(scene, 'job');
  await scene.request('job', 2);
  await scene.slash(scene.mod, 'stop', {}, thread);
  await shows(scene, await scene.sees('was stopped', thread), /-# .* · 9[1-9](\.\d)?k tokens$/);
  expect(scene.posts('was stopped', thread)).toHaveLength(1);
});
