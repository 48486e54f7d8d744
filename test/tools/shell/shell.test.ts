import { execFileSync, spawn } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { findProgram } from '../../../src/infra/workspace/processes.js';
import { fileTools } from '../../../src/tools/files/toolset.js';
import { markedSleep, scratchFolder } from '../../infra/workspace/support.js';
import { noSandbox, setUp } from './support.js';

for (const mode of ['auto', 'off'] as const) {
  describe.skipIf(mode === 'auto' && noSandbox)(`sandbox mode ${mode}`, () => {
    test('a command gives its output in order and its exit code, and sees no secret', async () => {
      const { exec, needs } = await setUp({ mode });
      expect(await needs('exec', {})).toBeUndefined();
      expect(await exec('cat; echo é; echo two >&2; echo "3$DISCORD_TOKEN"; exit 4')).toBe('é\ntwo\n3\n[Exit code 4.]');
      await expect(exec('a\0')).rejects.toThrow('no NUL');
    });

    test('long output keeps its start and end, and endless output is stopped', async () => {
      const { exec } = await setUp({ mode });
      expect(await exec('seq 100000')).toMatch(/^1\n2\n.*bytes cut.*\n100000\n\[Exit code 0.]$/s);
      const endless = await exec('yes');
      expect(endless).toMatch(/bytes cut.*Stopped because it printed more than/s);
      expect(endless.length).toBeLessThan(40_000);
    });

    test('a timeout, a stopped turn and an ordinary end leave no process', async () => {
      const { exec } = await setUp({ mode });
      const sleep = markedSleep();
      const two = `set -m; ${sleep.command} & ${sleep.command}`;
      expect(await exec(two, { timeoutSeconds: 0.2 })).toContain('ran for more than 0.2 s');
      expect(await exec(`${sleep.command} &`)).toBe('[Exit code 0.]');
      await expect.poll(sleep.count).toBe(0);
      const turn = new AbortController();
      const stopped = exec(two, {}, { signal: turn.signal });
      await expect.poll(sleep.count).toBe(2);
      turn.abort(new Error('stop'));
      await expect(stopped).rejects.toThrow('stop');
      await expect.poll(sleep.count).toBe(0);
    });

    test('a background command belongs to its run, until it is killed or the run ends', async () => {
      const { background, call, exec, tools } = await setUp({ mode });
      const sleep = markedSleep();
      const id = await background(`echo hello; ${sleep.command}`);
      const other = await background(sleep.command);
      await expect.poll(() => call('process', { id, action: 'output' })).toBe('hello\n[Still running.]');
      await expect(call('process', { id, action: 'kill' }, { scope: 'run-2' })).rejects.toThrow('is gone');
      expect(await call('process', { id, action: 'kill' })).toBe('[Stopped because you killed it.]');
      const quick = await background('echo done');
      expect(await call('process', { id: quick, action: 'output', waitSeconds: 20 })).toBe('done\n[Exit code 0.]');
      await expect.poll(sleep.count).toBe(1);
      await tools.release?.('run-1');
      await expect.poll(sleep.count).toBe(0);
      await expect(call('process', { id: other, action: 'output' })).rejects.toThrow('is gone');
      await expect(exec('true', { background: true }, { delegated: true })).rejects.toThrow('delegated');
    });

    test('kill -9 of the bot leaves no process', async () => {
      const { config, context, root } = await setUp({ mode });
      const sleep = markedSleep();
      const dist = new URL('../../../dist/src/', import.meta.url);
      const script = `
        import { shellTools } from '${dist}tools/shell/toolset.js';
        import { Workspace } from '${dist}infra/workspace/workspace.js';
        const { config, agent, root, command } = JSON.parse(process.argv[1]);
        const [exec] = shellTools({ ...config, env: process.env, agentsById: new Map() }, console).tools();
        await exec.run({ command }, { agent, scope: 'a', workspace: new Workspace(root), signal: new AbortController().signal });`;
      const command = `set -m; ${sleep.command} & ${sleep.command}`;
      const input = JSON.stringify({ config: { ...config, env: {} }, agent: context.agent, root, command });
      const bot = spawn(process.execPath, ['--input-type=module', '-e', script, input]);
      await expect.poll(sleep.count).toBe(2);
      bot.kill('SIGKILL');
      await expect.poll(sleep.count).toBe(0);
    });

    test('a checkout can be changed, tested with npm and committed', async () => {
      const { call, exec, root, workspace } = await setUp({ mode });
      expect(await call('git_commit', { message: 'x' })).toContain('Run git init first');
      const git = (...args: string[]) => execFileSync('git', args, { cwd: root, encoding: 'utf8' });
      git('init', '-q');
      await workspace.write('package.json', JSON.stringify({ scripts: { test: 'node sum.js' } }));
      expect(await exec('echo "console.log(40 + 2)" > sum.js; npm test')).toMatch(/42\n\[Exit code 0/);
      const message = '--amend $(touch planted) "quoted"';
      await call('git_commit', { message, paths: ['sum.js'] });
      expect(git('log', '--format=%an: %s', '--name-only')).toBe(`Heddle: ${message}\n\nsum.js\n`);
      await call('git_commit', { message: 'The rest' });
      expect(await exec('git checkout -qb next && git rm -q sum.js && git commit -qm Last')).toBe('[Exit code 0.]');
      expect(git('ls-tree', '--name-only', 'next')).toBe('package.json\n');
    });
  });
}

describe('without bubblewrap', () => {
  function bareHost() {
    const PATH = scratchFolder();
    for (const name of ['bash', 'grep', 'cut']) symlinkSync(findProgram(name, process.env) ?? '', join(PATH, name));
    return { PATH };
  }

  test("every command needs an operator's approval, and then runs on the host", async () => {
    const { exec, needs, root } = await setUp({}, bareHost());
    for (const name of ['exec', 'git_commit']) {
      expect(await needs(name, {})).toMatchObject({ from: 'operator', grant: 'host' });
    }
    expect(await exec('pwd')).toBe(`${root}\n[Exit code 0.]`);
  });

  test('mode require refuses, and asks nobody', async () => {
    const { exec, needs } = await setUp({ mode: 'require' }, bareHost());
    expect(await needs('exec', {})).toBeUndefined();
    await expect(exec('pwd')).rejects.toThrow(/need the sandbox, but bubblewrap/);
  });
});

test('only so many commands run in the background, even when started at once', async () => {
  const { background } = await setUp({ mode: 'off' });
  const results = await Promise.allSettled(Array.from({ length: 9 }, () => background('sleep 60')));
  expect(results.filter((result) => result.status === 'rejected')).toHaveLength(1);
});

test('the file and shell tools take little of each model request', async () => {
  const { config, tools } = await setUp();
  const specs = [...fileTools(config).tools(), ...tools.tools()].map(({ name, description, schema }) => {
    const { $schema: _, ...parameters } = z.toJSONSchema(schema, { io: 'input' });
    return { name, description, parameters };
  });
  expect(specs).toHaveLength(8);
  expect(JSON.stringify(specs).length).toBeLessThan(3600);
});
