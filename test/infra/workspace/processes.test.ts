import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { hostEnvironment, startProcess } from '../../../src/infra/workspace/processes.js';
import { markedSleep } from './support.js';

const env = hostEnvironment({ ...process.env, DISCORD_TOKEN: 'hush' });
const shell = (script: string) => startProcess({ command: 'sh', args: ['-c', script], env });
/** Starts `command` in a session of its own, as a daemon would. */
const detached = (command: string) =>
  `"${process.execPath}" -e "child_process.spawn('sh', ['-c', 'exec ${command}'], { detached: true, stdio: 'ignore' }).unref()"`;

test('a program gets its input, its arguments as they are, and no secret', async () => {
  const args = ['-c', 'cat; echo "$1$DISCORD_TOKEN"; exit 3', 'sh', '$(id) *'];
  const group = startProcess({ command: 'sh', args, env });
  group.stdin.end('in ');
  expect(await text(group.stdout)).toBe('in $(id) *\n');
  expect(await group.exited).toEqual({ code: 3, signal: null });
  expect(await group.end()).toEqual({ code: 3, signal: null });
});

test('a missing program or folder is refused by name', () => {
  expect(() => startProcess({ command: 'no-such-program', env })).toThrow('"no-such-program" was not found');
  expect(() => startProcess({ command: 'sh', cwd: '/no/such/folder', env })).toThrow('/no/such/folder');
});

test('ending it ends descendants that left the group or ignore SIGTERM', async () => {
  const sleep = markedSleep();
  const group = shell(`trap '' TERM; ${detached(sleep.command)}; env -i ${sleep.command} & ${sleep.command}`);
  await expect.poll(sleep.count).toBe(3);
  expect(await group.end(20)).toEqual({ code: null, signal: 'SIGKILL' });
  await expect.poll(sleep.count).toBe(0);
});

test('a grace period lets a program finish', async () => {
  const group = shell(`trap 'exit 7' TERM; echo ready; sleep 60 & wait`);
  await once(group.stdout, 'data');
  expect((await group.end(20_000)).code).toBe(7);
});

test('what a program leaves running ends with it', async () => {
  const sleep = markedSleep();
  const group = shell(`${sleep.command} & read -r _`);
  await expect.poll(sleep.count).toBe(1);
  group.stdin.end();
  await group.exited;
  await expect.poll(sleep.count).toBe(0);
});

test('kill -9 of the bot leaves nothing behind', async () => {
  const sleep = markedSleep();
  const options = { command: 'sh', args: ['-c', `${detached(sleep.command)}; ${sleep.command}`], env };
  const module = new URL('../../../dist/src/infra/workspace/processes.js', import.meta.url);
  const bot = spawn(process.execPath, [
    '-e',
    `import('${module}').then((m) => m.startProcess(${JSON.stringify(options)}))`,
  ]);
  await expect.poll(sleep.count).toBe(2);
  bot.kill('SIGKILL');
  await expect.poll(sleep.count).toBe(0);
});
