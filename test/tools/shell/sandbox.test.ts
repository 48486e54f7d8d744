import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hostView } from '../../../src/infra/workspace/sandbox.js';
import { markedSleep } from '../../infra/workspace/support.js';
import { startProxy } from '../../support/proxy.js';
import { noSandbox, setUp } from './support.js';

describe.skipIf(noSandbox)('the sandbox', () => {
  test('shows neither the config, the state nor the environment of the bot', async () => {
    const { config, exec, root } = await setUp();
    execFileSync('git', ['init', '-q'], { cwd: root });
    for (const file of [config.file, join(config.stateDir, 'store')]) fs.writeFileSync(file, 'hush-hush');
    const seen = await exec(`cat ${config.file} ${config.stateDir}/store ../../store /proc/[0-9]*/environ`);
    expect(seen).toContain('HOME=/home/heddle');
    expect(seen).not.toContain('hush-hush');
    // An open folder of the host would lead back out.
    expect(await exec('for fd in /proc/[0-9]*/fd/*; do [ -d $fd ] && echo $fd; done; :')).toBe('[Exit code 0.]');
  });

  test('covers private files that lie among the programs', () => {
    const script = 'ls -A /usr/share; cat /usr/bin/env; echo end';
    const { args } = hostView(process.env, ['/usr/share', '/usr/share/doc', '/usr/bin/env', '/usr/missing']);
    const seen = execFileSync('bwrap', [...args, 'sh', '-c', script]);
    expect(String(seen)).toBe('end\n');
  });

  test('only the workspace, home and /tmp are writable, and the last two belong to the run', async () => {
    const { config, exec, tools } = await setUp();
    const writable = 'for at in / /usr /etc /dev . ~ /tmp; do [ -w $at ] && echo $at >/dev/stderr; done';
    expect(await exec(writable)).toBe('.\n/home/heddle\n/tmp\n[Exit code 0.]');
    await exec('touch ~/a /tmp/b');
    expect(await exec('ls ~/a /tmp/b')).toContain('Exit code 0');
    expect(await exec('ls ~/a || ls /tmp/b', {}, { scope: 'run-2' })).toContain('Exit code 2');
    for (const scope of ['run-1', 'run-2']) await tools.release?.(scope);
    expect(fs.readdirSync(join(config.stateDir, 'sandbox'))).toEqual([]);
  });

  test('has no network, unless an operator or the config allows it', async () => {
    const server = createServer((socket) => socket.end('reached')).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const connect = `cat </dev/tcp/127.0.0.1/${(server.address() as AddressInfo).port}`;
    const closed = await setUp();
    expect(await closed.exec(connect)).toContain('refused');
    expect(await closed.needs('exec', { network: true })).toMatchObject({ from: 'operator', grant: 'network' });
    expect(await closed.exec(connect, { network: true })).toContain('reached');
    const open = await setUp({ network: true });
    expect(await open.needs('exec', { network: true })).toBeUndefined();
    expect(await open.exec(connect)).toContain('reached');
  });

  test('with a list of hosts, reaches those alone, and none that leads to this machine', async () => {
    const server = createHttpServer((asked, answer) => asked.pipe(answer)).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const { port } = server.address() as AddressInfo;
    const { exec, needs, config } = await setUp({ network: [`127.0.0.1:${port}`, 'localhost', '*.example.test'] });
    const curl = (host: string, flags = '') =>
      exec(`curl -sS --noproxy '' ${flags} -d reached http://${host}:${port}/`);
    expect(await needs('exec', { network: true })).toBeUndefined();
    for (const flags of ['', '--proxytunnel']) {
      config.tools.web.allowHosts = [];
      expect(await curl('127.0.0.1', flags)).toContain('[Network: 127.0.0.1 is not a public address.');
      config.tools.web.allowHosts = ['127.0.0.1', 'example.test'];
      expect(await curl('127.0.0.1', flags)).toBe('reached\n[Exit code 0.]');
      expect(await curl('localhost', flags)).toContain('[Network: localhost is not a public address.');
      expect(await curl('example.test', flags)).toContain('is out of reach. An operator can add it to sandbox.network');
    }
    expect(await exec(`cat </dev/tcp/127.0.0.1/${port}`, { network: true })).toContain('refused');
  });

  test('a listed host is reached through the proxy that the bot is behind, whose login stays outside', async () => {
    const server = createHttpServer((_asked, answer) => answer.end('reached')).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const { url } = await startProxy({ 'registry.test:80': (server.address() as AddressInfo).port });
    const env = { http_proxy: url, https_proxy: url, no_proxy: 'other.test' };
    const { exec, config } = await setUp({ network: ['registry.test'] }, env);
    config.tools.web.allowHosts = ['registry.test'];
    for (const flags of ['', '--proxytunnel']) {
      expect(await exec(`curl -sS ${flags} http://registry.test/; env | grep bot: ; :`)).toBe(
        'reached\n[Exit code 0.]',
      );
    }
  });

  test("a command can't change a checkout's hooks or settings", async () => {
    const { exec, root } = await setUp();
    const prepare = 'git init -q --template=; git config core.hooksPath tools/hooks; mkdir -p tools/hooks';
    execFileSync('sh', ['-c', prepare], { cwd: root });
    for (const change of ['touch .git/hooks/x', 'touch tools/hooks/x', 'git config a.b c', 'mv .git x', 'mv tools x']) {
      expect(await exec(change)).toMatch(/Read-only file system|resource busy/);
    }
    expect(await exec('touch tools/fine; echo ../other > .git/commondir')).toBe('[Exit code 0.]');
    expect(fs.existsSync(join(root, '.git/commondir'))).toBe(false);
  });

  test('too many processes stop the command', async () => {
    const { exec } = await setUp();
    const sleep = markedSleep();
    expect(await exec(`for _ in {1..300}; do ${sleep.command} & done; wait`)).toContain('more than 256 processes');
    await expect.poll(sleep.count).toBe(0);
  });

  test('memory past the limit is not given', async () => {
    const { exec } = await setUp();
    expect(await exec('dd if=/dev/null of=/dev/null bs=5G count=1')).toMatch(/memory exhausted|Cannot allocate/);
  });

  test('one file or many that pass the size limit stop the command, and deleting makes room', async () => {
    const { exec } = await setUp({}, {}, { workspaceBytes: 10_000 });
    expect(await exec('head -c 20000 /dev/zero > /tmp/big')).toContain('size limit');
    expect(await exec('rm /tmp/big')).toBe('[Exit code 0.]');
    const fresh = await setUp({}, {}, { workspaceBytes: 10_000 });
    expect(await fresh.exec('for n in 1 2 3; do head -c 6000 /dev/zero > $n; done; sleep 60')).toContain('size limit');
    expect(await fresh.exec('echo more > 4')).toContain('size limit');
    expect(await fresh.exec('rm 1 2 3')).toBe('[Exit code 0.]');
    expect(await fresh.exec('echo more > 4')).toBe('[Exit code 0.]');
  });
});
