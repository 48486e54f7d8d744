import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { allText, announced, play, relay, spawn, together, wait } from '../support/play.js';
import { call, gate, never, type Scene } from '../support/scene.js';

const smallWindow = ({ model }: Scene) => ({
  models: { providers: { mock: { ...model.provider(), models: [{ id: 'a', contextWindow: 16_000 }] } } },
});
const filler = 'word '.repeat(2000);
const folderOf = (scene: Scene) => join(scene.stateDir, 'transcripts', scene.general.id);

test('a compacted parent still knows its children, and hears of one that ended during the compaction', async () => {
  const [summary, work] = [gate(), gate()];
  const scene = await play(
    {
      main: [
        together(spawn('a'), spawn('b'), spawn('c')),
        ...[1, 2, 3].map((n) => ({ text: `${filler}${filler}`.slice(0, 11_000) + n })),
        'After.',
        relay,
      ],
      summariser: [summary.opened],
      a: [never],
      b: [never],
      c: [work.opened],
    },
    smallWindow,
  );
  for (const number of [2, 3, 4]) {
    scene.ask(`OLD-${number}`);
    await scene.request('main', number);
  }
  scene.ask('the latest');
  expect(allText(await scene.request('summariser'))).toContain('OLD-2');
  work.open('R1');
  await scene.reaches('c', 'success');
  summary.open('SUMMARY');

  await scene.sees('Relayed: R1');
  const text = allText(await scene.request('main', 5));
  expect(text).toMatch(/SUMMARY[^]*the latest[^]*#1 "a"\n#2 "b"$/);
  expect(text).not.toContain('OLD-2');
});

test('a child is compacted in the middle of its work with its calls paired, and announces once', async () => {
  const read = call('read', { path: 'big' });
  const steps = [
    call('write', { path: 'big', content: 'a line of text\n'.repeat(600) }),
    together(read, read),
    together(...Array(8).fill(read)),
  ];
  const scene = await play(
    { main: [together(spawn('child THE-TASK'), wait()), relay], child: steps, summariser: ['child', 'child'] },
    smallWindow,
  );
  // After a summary, the task is no longer the first word.
  const scripted = scene.model.script;
  scene.model.script = (request) =>
    allText(request).includes('[summary') ? (request.bytes > 64_000 ? { overflow: true } : 'R1') : scripted(request);
  scene.ask();
  await scene.sees('Relayed: R1');
  expect(allText(await scene.request('summariser'))).toContain('THE-TASK');
  expect(announced(allText(await scene.request('main', 2)))).toEqual(['R1']);
});

test('an overflow that the provider reports is compacted, and tried again', async () => {
  const scene = await play({ main: [filler, { overflow: true }, 'Fits now.'] });
  scene.ask();
  await scene.sees('word');
  scene.ask();
  await scene.sees('Fits now.');
  expect(allText(await scene.request('main', 3))).toContain('summariser done');
});

test('each request starts with the bytes of the one before, across turns, children and a restart', async () => {
  const work = gate();
  const scene = await play({ main: ['One.', spawn('child'), 'Two.', relay, 'Three.'], child: [work.opened] });
  for (const answer of ['One.', 'Two.']) {
    scene.ask();
    await scene.sees(answer);
  }
  work.open('R1');
  await scene.sees('Relayed');
  await scene.restart(() => scene.clock.advance(3_600_000));
  scene.ask();
  await scene.sees('Three.');

  const prefixOf = ({ body }: ScriptedRequest) => {
    const messages = (body.messages as object[]).map((message) => JSON.stringify(message));
    return JSON.stringify(body.tools) + messages.filter((text) => !text.includes('yet to report')).join();
  };
  const prefixes = scene.requestsOf('main').map(prefixOf);
  expect(prefixes.slice(1).map((text, i) => text.slice(0, prefixes[i]?.length))).toEqual(prefixes.slice(0, -1));
});

test('a session goes on after a stop in the middle of a stream, and after a crash among its calls', async () => {
  async function* held() {
    yield 'Half a';
    await never();
  }
  const scene = await play({
    main: [
      { chunks: held() },
      together(call('glob', { pattern: '*' }), call('ask_user', { question: 'Well?' })),
      'Fine.',
    ],
  });
  scene.ask();
  await scene.request('main');
  await scene.slash(scene.alice, 'stop');
  scene.ask();
  await scene.sees('Well?');
  await scene.restart();
  await scene.slash(scene.alice, 'stop');
  scene.ask();
  await scene.sees('Fine.');
  expect(allText(await scene.request('main', 3))).toContain('Interrupted');
});

test('cleanup "delete" renames the transcript once the result is out, and a follow-up brings it back', async () => {
  const scene = await play({
    main: [together(spawn('child', { cleanup: 'delete' }), wait()), relay],
    child: ['R1', never],
  });
  scene.ask();
  await scene.sees('Relayed: R1');
  const path = /transcript (\S+)/.exec((await scene.request('main', 2)).latest)?.[1] ?? '';
  const names = () => (
    scene.clock.advance(250), readdirSync(folderOf(scene)).map((name) => join(folderOf(scene), name))
  );
  await expect.poll(names).toContainEqual(expect.stringContaining(`${path}.deleted.`));
  expect(await scene.slash(scene.alice, 'subagents list')).toContain('No runs');

  await scene.slash(scene.alice, 'subagents send', { target: '1', message: 'more' });
  await expect.poll(names).toContain(path);
  const entries = readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(entries.slice(0, 2)).toMatchObject([{ from: 'task' }, { type: 'assistant', parts: [{ text: 'R1' }] }]);
});

test('only a child that is done with is archived, also after a restart and a failed attempt', async () => {
  const [ask, late] = [call('ask_user', { question: 'Well?' }), gate()];
  const scene = await play(
    { running: [ask], undelivered: [late.opened] },
    { agents: { defaults: { subagents: { archiveAfterMinutes: 2 } } } },
  );
  scene.expectErrors = true;
  await scene.slash(scene.alice, 'subagents spawn', { task: 'bound', thread: true });
  for (const task of ['finished', 'running', 'undelivered'])
    await scene.slash(scene.alice, 'subagents spawn', { task });
  await Promise.all([scene.sees('finished done'), scene.sees('Well?'), scene.sees('#4')]);
  scene.discord.inject('POST /channels/:id/messages', { status: 503 });
  late.open('late');
  await scene.reaches('undelivered', 'success');
  await expect.poll(() => (scene.clock.advance(250), readdirSync(folderOf(scene)).length)).toBeGreaterThan(2);

  const folder = folderOf(scene);
  await scene.restart(() => {
    renameSync(folder, `${folder}.away`);
    writeFileSync(folder, 'in the way');
    scene.clock.advance(121_000);
  });
  await expect.poll(() => (scene.clock.advance(250), scene.logs.some(({ level }) => level >= 50))).toBe(true);
  rmSync(folder);
  renameSync(`${folder}.away`, folder);
  const archived = () => (scene.clock.advance(1000), readdirSync(folder).filter((name) => name.includes('.deleted.')));
  await expect.poll(archived).toHaveLength(1);

  const listed = await scene.core().store.sessions.listed(scene.general.id, 10);
  expect(listed.map(({ child }) => child?.label)).toEqual(['undelivered', 'running', 'bound']);
  expect((await scene.run('finished')).usage.input).toBeGreaterThan(0);
});
