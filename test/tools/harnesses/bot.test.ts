import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buttonsOf, textOf } from '../../../src/stand-ins/discord/stand-in.js';
import { scratchFolder } from '../../infra/workspace/support.js';
import { hurry } from '../../support/crash.js';
import { Scene } from '../../support/scene.js';
import { obedient, press, use } from '../bot.js';
import { isRunning } from '../web/support.js';

const AGENT = join(import.meta.dirname, '../../support/acp-agent.js');

async function open({ env = {}, allowAlice = false } = {}) {
  const cwd = scratchFolder();
  const runtime = { type: 'acp', command: process.execPath, args: [AGENT], cwd, env };
  const main = { id: 'main', sandbox: { mode: 'off' }, subagents: { allowAgents: ['*'] } };
  const config = ({ alice }: Scene) => ({
    agents: {
      list: [main, { id: 'coder', runtime }].map((agent) => ({
        ...agent,
        ...(allowAlice && { allowFrom: [alice.id] }),
      })),
    },
  });
  const scene = await Scene.open({ script: obedient, config });
  const saved = join(cwd, '.acp-sessions');
  const ids = () => (existsSync(saved) ? readdirSync(saved) : []);
  const spawn = (task: string, thread = true) =>
    scene.command(scene.owner, 'subagents spawn', { agent: 'coder', task, thread, label: 'job' });
  return {
    scene,
    spawn,
    ids,
    prompts: () => ids().flatMap((id): string[] => JSON.parse(readFileSync(join(saved, id), 'utf8') || '[]')),
  };
}

test('a harness has a card, a thread and approvals, and serves no member', async () => {
  const { scene, spawn } = await open();
  const { owner, alice, discord } = scene;
  expect(textOf(await scene.command(alice, 'subagents spawn', { agent: 'coder', task: 'x' }))).toContain(
    'only operators',
  );
  await spawn('ASK');
  const thread = await scene.thread();
  const ask = await scene.sees('needs approval', thread);
  expect(textOf(await discord.click(alice, ask, 'Allow').reply())).toContain('Only');
  expect(await press(scene, owner, 'Allow', thread)).toContain('npm test');
  await scene.sees('allow_once', thread);
  await scene.sees(/#1 job[^]*Done/);

  discord.say(alice, thread, 'ENV');
  await scene.sees('only operators', thread);
  discord.say(owner, thread, 'ASK again');
  await press(scene, owner, 'Deny', thread);
  await scene.sees('reject_once', thread);
  expect(textOf(await scene.command(owner, 'subagents log', { target: '1', tools: true }))).toContain('reject_once');
  expect(scene.model.requests).toEqual([]);
});

test('steering goes on in the same run, and a killed task is not sent again', async () => {
  const { scene, spawn, prompts } = await open();
  await spawn('first HOLD');
  const thread = await scene.thread();
  await expect.poll(prompts).toHaveLength(1);
  await scene.command(scene.owner, 'subagents steer', { target: '1', message: 'ASK' });
  const ask = await scene.sees('needs approval', thread);
  await scene.command(scene.owner, 'subagents kill', { target: '1' });
  await expect.poll(() => buttonsOf(ask)).toEqual([]);
  scene.discord.say(scene.owner, thread, 'something else');
  await scene.sees(/echo:[^]*something else/, thread);
  expect(prompts()).toHaveLength(3);
  expect(prompts()[2]).not.toContain('first');
  expect(scene.posts('late words', thread)).toEqual([]);
});

test.each(['success', 'timeout', 'kill', 'new'])(
  "a harness's processes end when it is stopped or has been idle: %s",
  async (end) => {
    const { scene } = await open();
    const task = end === 'success' ? 'PIDS' : 'LINGER';
    await use(scene, scene.owner, 'sessions_spawn', {
      agentId: 'coder',
      task,
      streamTo: 'parent',
      deliver: 'direct',
      runTimeoutSeconds: 600,
    });
    const pids = /pids (\d+) (\d+)/
      .exec(textOf(await scene.sees(/pids \d+ \d+/)))!
      .slice(1)
      .map(Number);
    if (end === 'success') await scene.sees('**Done**');
    expect(pids.filter(isRunning)).toEqual(pids);
    if (end === 'success') scene.clock.advance(30 * 60_000);
    if (end === 'timeout') scene.clock.advance(600_000);
    if (end === 'kill') await scene.command(scene.owner, 'subagents kill', { target: '1' });
    if (end === 'new') await scene.command(scene.owner, 'new');
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
    await hurry(scene, 200, () => scene.posts(/pids \d/).length === (end === 'success' ? 1 : 0));
  },
);

test('a saved session that the harness has lost costs one notice, and the message is answered', async () => {
  const { scene, spawn } = await open({ env: { ACP_AGENT: 'forgetful' } });
  await spawn('one');
  const thread = await scene.thread();
  await scene.sees('echo: one', thread);
  await scene.restart();
  scene.discord.say(scene.owner, thread, 'two');
  await scene.sees(/echo: .*two/, thread);
  await scene.settled();
  expect(scene.posts('', thread).map(textOf)).toEqual(
    ['Task', 'one', 'started afresh', 'two'].map((text) => expect.stringContaining(text)),
  );
});

test('after a restart the harness resumes its session, and asks again', async () => {
  const { scene, spawn, ids, prompts } = await open();
  await spawn('ASK');
  const thread = await scene.thread();
  const old = await scene.sees('needs approval', thread);
  await scene.restart();
  await expect.poll(() => buttonsOf(old)).toEqual([]);
  await press(scene, scene.owner, 'Allow', thread);
  await scene.sees('allow_once', thread);
  expect(ids()).toHaveLength(1);
  expect(prompts()[1]).toContain('[recovery]');
});

test("resumeSessionId loads this conversation's sessions, and no other's", async () => {
  const { scene, spawn, ids } = await open({ allowAlice: true });
  await spawn('plant beans', false);
  await scene.sees('echo: plant beans');
  const args = { agentId: 'coder', task: 'HISTORY', resumeSessionId: ids()[0], deliver: 'direct' };
  const channel = scene.discord.addChannel(scene.guild, 'other');
  expect(await use(scene, scene.alice, 'sessions_spawn', args, { channel })).toContain('did not start that session');
  await use(scene, scene.alice, 'sessions_spawn', args);
  await scene.sees('earlier: plant beans');
});

test('a harness does not start in a read-only mode, and in ask mode only with approval', async () => {
  const { scene, spawn, prompts } = await open();
  await scene.command(scene.owner, 'mode', { work: 'plan' });
  await spawn('one', false);
  await scene.sees("can't be kept from changing things");
  await scene.command(scene.owner, 'mode', { work: 'build', permission: 'ask' });
  await spawn('two', false);
  await press(scene, scene.owner, 'Deny');
  await scene.sees('was not allowed to start');
  expect(prompts()).toEqual([]);
  await spawn('three', false);
  await press(scene, scene.owner, 'Allow');
  await scene.sees('echo: three');
});
