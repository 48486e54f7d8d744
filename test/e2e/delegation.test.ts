import { expect, test } from 'vitest';
import { allText, play, resultsOf, together } from '../support/play.js';
import { call, gate, never } from '../support/scene.js';

const delegate = (prompt: string, options: object = {}) => call('delegate_task', { prompt, ...options });
const glob = call('glob', { pattern: '*' });

test('explore only reads, and its answer is the result of the call', async () => {
  const scene = await play({
    main: [call('write', { path: 'a.txt', content: 'NEEDLE' }), delegate('look')],
    look: [together(call('read', { path: 'a.txt' }), call('write', { path: 'a.txt', content: '' })), 'FOUND'],
  });
  scene.mention(scene.owner, 'go');
  expect((await scene.request('main', 3)).latest).toBe('FOUND');
  const look = await scene.request('look', 2);
  expect(resultsOf(look)).toEqual([expect.stringContaining('NEEDLE'), expect.stringContaining('explore delegation')]);
  expect(look.tools.filter((name) => !/read|glob|grep|web_/.test(name))).toEqual([]);
  await scene.settled();
  expect(scene.posts('FOUND')).toEqual([]);
});

test('plan can change files but leaves nothing running, and its parent is told to review it', async () => {
  const scene = await play(
    { main: [delegate('fix', { mode: 'plan' })], fix: [call('exec', { command: 'true', background: true })] },
    { agents: { defaults: { sandbox: { mode: 'off' }, subagents: { maxSpawnDepth: 3 } } } },
  );
  scene.mention(scene.owner, 'go');
  expect((await scene.request('main', 2)).latest).toMatch(/fix done[^]*Review what it did/);
  const { tools, latest } = await scene.request('fix', 2);
  expect(tools).toEqual(expect.arrayContaining(['write', 'edit', 'exec']));
  expect(tools.filter((name) => /delegate|session|git_|_write|submit|process|cron|mcp/.test(name))).toEqual([]);
  expect(latest).toMatch(/background/);
});

test.each([{ work: 'discuss' }, { work: 'plan' }, { permission: 'ask' }])(
  'a parent in %o gets explore',
  async (mode) => {
    const scene = await play({ main: [delegate('fix', { mode: 'plan' })] });
    await scene.slash(scene.alice, 'mode', mode);
    scene.ask();
    if ('permission' in mode) scene.discord.click(scene.alice, await scene.sees('needs approval'), 'Allow');
    expect((await scene.request('fix')).tools).not.toContain('write');
  },
);

test('a delegation stops at 15 steps, at 40 in plan, or at maxSteps', async () => {
  const loop = Array.from({ length: 50 }, (_, i) => call('read', { path: `none-${i}` }));
  const scene = await play({
    main: [together(delegate('a'), delegate('b', { mode: 'plan' }), delegate('c', { maxSteps: 2 }))],
    a: loop,
    b: loop,
    c: loop,
  });
  scene.ask();
  const limits = resultsOf(await scene.request('main', 2)).map((text) => /error.* (\d+) steps/.exec(text)?.[1]);
  expect(limits).toEqual(['15', '40', '2']);
  expect(['a', 'b', 'c'].map((part) => scene.requestsOf(part).length)).toEqual([15, 40, 2]);
});

test('three run at once, the rest wait, and /stop aborts them all', async () => {
  const first = gate();
  const scene = await play({
    main: [together(...['a', 'b', 'c', 'd', 'e'].map((prompt) => delegate(prompt)))],
    a: [first.opened],
    b: [never],
    c: [never],
    d: [never],
  });
  scene.ask();
  const streams = [await scene.request('b'), await scene.request('c')];
  await scene.reaches('d', 'queued');
  first.open('done');
  streams.push(await scene.request('d'));

  await scene.slash(scene.alice, 'stop');
  await expect.poll(() => streams.every(({ aborted }) => aborted)).toBe(true);
  await scene.settled();
  expect(scene.requestsOf('e')).toEqual([]);
  expect(scene.requestsOf('main')).toHaveLength(1);
});

test("steering the parent aborts its delegation, and each of the parent's calls has one result", async () => {
  const scene = await play({ main: [together(glob, delegate('slow'), delegate('quick'))], slow: [never] });
  scene.ask();
  await scene.request('slow');
  await scene.reaches('quick', 'success');
  await scene.slash(scene.alice, 'steer', { message: 'never mind' });
  expect(resultsOf(await scene.request('main', 2)).slice(1)).toEqual([
    expect.stringContaining('Interrupted'),
    'quick done',
  ]);
  expect((await scene.run('slow')).status).toBe('killed');
});

test('a turn that fails after its delegation leaves a recovery note', async () => {
  const scene = await play({ main: [delegate('fix', { mode: 'plan' }), { status: 400 }] });
  scene.ask();
  await scene.sees('I could not answer');
  scene.ask('try again');
  expect(allText(await scene.request('main', 3))).toMatch(/fix done[^]*\[recovery\][^]*delegate_task[^]*verify/);
});
