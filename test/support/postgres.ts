import { execFile, execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';

const DEBIAN = '/usr/lib/postgresql';

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Debian keeps the server's programs off the PATH. */
function program(name: string) {
  const newest = existsSync(DEBIAN) && readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a))[0];
  return newest ? join(DEBIAN, newest, 'bin', name) : name;
}

/** Postgres refuses to run as root. */
function account() {
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody']));
  return process.getuid?.() === 0 ? { uid: id('-u'), gid: id('-g') } : undefined;
}

/** A private Postgres server in a temporary folder. */
export class Postgres {
  private readonly folder = mkdtempSync(join(tmpdir(), 'heddle-pg-'));
  private readonly account = account();
  readonly url;

  private constructor(
    private readonly port: number,
    private readonly password: string,
    private readonly fsync: boolean,
  ) {
    this.url = `postgres://heddle:${password}@127.0.0.1:${port}/postgres`;
  }

  static async open({ fsync = false } = {}) {
    const server = new Postgres(await freePort(), randomUUID(), fsync);
    const { folder, account, password } = server;
    if (account) chownSync(folder, account.uid, account.gid);
    writeFileSync(join(folder, 'password'), password, { mode: 0o644 });
    await server.run('initdb', '-U', 'heddle', '--pwfile=password', '-A', 'scram-sha-256', '-E', 'UTF8', '--no-sync');
    await server.start();
    return server;
  }

  start() {
    const settings = `-p ${this.port} -h 127.0.0.1 -k '' -c fsync=${this.fsync} -c max_connections=200`;
    return this.run('pg_ctl', 'start', '-w', '-l', 'log', '-o', settings);
  }

  /** `immediate` is a crash. */
  stop(mode: 'fast' | 'immediate' = 'immediate') {
    return this.run('pg_ctl', 'stop', '-w', '-m', mode);
  }

  async close() {
    await this.stop().catch(() => {});
    rmSync(this.folder, { recursive: true, force: true });
  }

  private async run(name: string, ...args: string[]) {
    const env = { PATH: process.env.PATH, PGDATA: join(this.folder, 'data'), LC_ALL: 'C.UTF-8' };
    await promisify(execFile)(program(name), args, { ...this.account, cwd: this.folder, env }).catch((error) => {
      throw error.code === 'ENOENT' ? new Error(`There is no ${name}. Install Postgres, or set DATABASE_URL.`) : error;
    });
  }
}

export async function ask(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

/** Makes an empty database on a server, and returns its address and how to drop it. */
export async function createDatabase(server: string) {
  const name = `heddle_test_${randomUUID().slice(0, 8)}`;
  await ask(server, `create database ${name}`);
  const url = Object.assign(new URL(server), { pathname: name }).href;
  return { url, drop: () => ask(server, `drop database ${name} with (force)`).then(() => {}) };
}

/** An empty database for the length of the current test. */
export async function freshDatabase(server: string) {
  const [{ onTestFinished }, { url, drop }] = await Promise.all([import('vitest'), createDatabase(server)]);
  onTestFinished(drop);
  return url;
}
