// The demo's script and the page's commands, with the real bot and no browser.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { resolveConfig } from '../../src/infra/config/load.js';
import { SCENARIOS, scenarioFor } from '../../src/playground/demo/scenarios.js';
import { startPlayground } from '../../src/playground/playground.js';

const ASKING = { agents: { defaults: { permissionMode: 'ask' } } };

async function demo(raw = {}, { as = 'operator', stepMs = 0 } = {}) {
  const config = resolveConfig(raw, join(tmpdir(), 'no-such-folder', 'config.json5'), { PATH: process.env.PATH });
  const playground = await startPlayground({ config, pace: { stepMs, wordMs: 0 } });
  onTestFinished(() => playground.close());
  const { url } = playground;
  async function channels() {
    let event = '';
    const { body } = await fetch(`${url}/events?as=${as}`);
    for await (const text of body!.pipeThrough(new TextDecoderStream())) if ((event += text).endsWith('\n\n')) break;
    return JSON.parse(event.slice('data: '.length)).channels;
  }
  async function act(action): Promise<any> {
    const request = { method: 'POST', headers: { origin: url }, body: JSON.stringify(action) };
    return (await fetch(`${url}/actions?as=${as}`, request)).json();
  }
  async function say(where, text) {
    const { id } = (await channels()).findLast(({ name, kind }) => where === name || where === kind);
    await act({ kind: 'say', channelId: id, text: `@Heddle ${text}`, files: [] });
  }
  async function buttons(label) {
    return (await channels()).flatMap(({ id: channelId, messages }) =>
      messages.flatMap(({ id: messageId, rows }) =>
        rows.flat().flatMap((each) => (each.label === label ? { channelId, messageId, customId: each.customId } : [])),
      ),
    );
  }
  async function press(label) {
    await expect.poll(() => buttons(label)).toHaveLength(1);
    await act({ kind: 'click', ...(await buttons(label))[0] });
  }
  const everything = async () => JSON.stringify((await channels()).map(({ messages }) => messages));
  const sees = (text) => expect.poll(everything, { interval: 50 }).toContain(text);
  return { channels, act, say, buttons, press, everything, sees };
}

test('each example leads to its own scenario', () => {
  for (const scenario of SCENARIOS) if (scenario.example) expect(scenarioFor(scenario.example)).toBe(scenario);
});

test('a denied spawn is reported, and not asked for again', async () => {
  const { say, press, sees, buttons } = await demo(ASKING);
  await say('general', 'tidy the notes');
  await press('Deny');
  await sees('Olive denied this call');
  await expect.poll(() => buttons('Deny')).toEqual([]);
});

test('a denied write is reported, and a follow-up neither repeats it nor claims it', async () => {
  const { say, press, sees, buttons, everything } = await demo(ASKING);
  await say('tasks', 'tidy the notes');
  await press('Deny');
  await sees('Olive denied this call');
  await say('thread', 'and now?');
  await sees('for real answers');
  expect(await buttons('Deny')).toEqual([]);
  expect(await everything()).not.toContain('saved your task');
});

test('in plan mode it does not claim to have written', async () => {
  const { say, sees, everything } = await demo();
  await say('tasks', '/mode plan');
  await sees('plan');
  await say('tasks', 'tidy the notes');
  await sees("couldn't finish");
  expect(await everything()).not.toContain('saved your task');
});

test('in a DM, which has no threads, the result comes back directly', async () => {
  const { say, sees } = await demo({}, { as: 'member' });
  await say('dm', 'Compare SQLite and Postgres');
  await sees('comparison.md');
  await say('dm', 'Remind us in 1 second');
  await sees('only an operator');
});

test('guidance is answered', async () => {
  const { say, sees } = await demo({}, { stepMs: 200 });
  await say('general', 'a long job');
  await sees('is on it');
  await say('general', '/subagents steer 1 Mind the backups');
  await sees('VACUUM INTO');
});

test('a schedule that is allowed fires', async () => {
  const { say, press, sees } = await demo();
  await say('general', 'Remind us in 1 second');
  await press('Allow');
  await sees('A schedule posted this');
});

test("a typed line is read by the bot's parser, and its options are checked as Discord would", async () => {
  const { act, channels } = await demo();
  const parse = (line) => act({ kind: 'parse', line });
  expect((await parse('/access deny milo 1h')).values).toEqual({ user: 'milo', duration: '1h' });
  expect((await parse('/access allow @Moderators 2 hours')).values).toEqual({
    role: '@Moderators',
    duration: '2 hours',
  });
  expect((await parse('/subagents send 1 ask @Rosa and Milo')).values).toEqual({
    target: '1',
    message: 'ask @Rosa and Milo',
  });
  expect((await parse('/stop @Milo')).error).toMatch(/"@Milo".* \/stop/);

  const [{ id: channelId }] = await channels();
  const run = (words, values) => act({ kind: 'command', channelId, words, values, draft: { text: '', edits: {} } });
  expect(await run('access deny', { user: '@name' })).toEqual({
    field: 'user',
    error: 'The user can\'t be "@name". Pick one of: Olive, Milo, Rosa.',
  });
  expect((await run('subagents send', { target: '1' })).field).toBe('message');
  expect((await run('subagents log', { target: '1', limit: 'x'.repeat(999) })).error).toMatch(
    /^.{0,60}Give a whole number\.$/,
  );
  expect(await run('subagents log', { target: '1', limit: '3', tools: 'Yes' })).toEqual({ posted: true });
  expect(await run('access deny', { user: '@milo', duration: '1h' })).toEqual({ posted: true });
});

test("the cart's fix can be read and landed, with its test", async () => {
  const { say, act, buttons, sees } = await demo();
  const pressLast = async (label) => act({ kind: 'click', ...(await buttons(label)).at(-1) });
  await say('general', "Fix the cart total in the shop's repository");
  await sees('takes it back');
  await pressLast('Diff');
  await sees('item.quantity');
  await pressLast('Land');
  await sees('has landed on');
  await say('general', 'Fix the cart again');
  await sees('that fix has landed');
});

test('it reads the channel, with what was not said to it', async () => {
  const { channels, act, say, sees } = await demo();
  const { id } = (await channels()).find(({ name }) => name === 'general');
  await act({ kind: 'say', channelId: id, text: 'Lunch is at one', files: [] });
  await say('general', 'Catch me up on this channel');
  await sees('would sum them up');
  await expect.poll(async () => JSON.stringify(await channels()).split('Lunch is at one').length).toBeGreaterThan(2);
});
