import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { expect } from 'vitest';
import type { App } from '../../../src/app/app.js';
import type { Script, ScriptedRequest } from '../../../src/stand-ins/model/server.js';
import { BIN, call, hasResults, isChild, never, type Scene } from '../../support/scene.js';

export const DAY_MS = 86_400_000;
export const coreOf = (scene: Scene) => (scene.app as App).core;

/** Runs the built program on the scene's config. `through` is a command that runs it, such as prlimit. */
export function heddle(scene: Scene, words: string[], through: string[] = []) {
  const [program, ...args] = [...through, process.execPath, BIN, ...words, '--config', scene.writeConfig()];
  return new Promise<{ code: unknown; out: string; err: string }>((resolve) => {
    execFile(program, args, { cwd: scene.folder, env: { PATH: process.env.PATH } }, (error, out, err) =>
      resolve({ code: error?.code ?? 0, out, err }),
    );
  });
}

/** A port on loopback, which is in use until `free` is called. */
export async function takePort() {
  const holder = createServer().listen(0, '127.0.0.1');
  await once(holder, 'listening');
  return { port: (holder.address() as AddressInfo).port, free: () => once(holder.close(), 'close') };
}

/** What it printed, if it went well. */
export async function output(scene: Scene, ...words: string[]) {
  const { code, out, err } = await heddle(scene, words);
  expect({ code, err }).toEqual({ code: 0, err: '' });
  return out;
}

/** The files under a folder that have this text in their name or anywhere in their bytes. */
export function filesHolding(folder: string, text: string) {
  // In another process, because closing a file here would let go of the bot's locks on it.
  const { stdout } = spawnSync('grep', ['-rlaF', '--', text, '.'], { cwd: folder, encoding: 'utf8' });
  const named = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((file) => file.includes(text));
  return [
    ...stdout
      .split('\n')
      .filter(Boolean)
      .map((file) => file.slice('./'.length)),
    ...named,
  ];
}

/** The files, and on Postgres the tables, that have this text. */
export async function placesHolding(scene: Scene, text: string) {
  const found = filesHolding(scene.stateDir, text);
  if (!scene.database) return found;
  const { query } = coreOf(scene).store;
  for (const { name } of await query(
    `select tablename as name from pg_tables where schemaname = current_schema()`,
    [],
  )) {
    const rows = await query(`select 1 from "${String(name)}" as r where strpos(r::text, $1) > 0`, [text]);
    if (rows.length > 0) found.push(String(name));
  }
  return found;
}

/**
 * A model that does as it is told. "do TOOL {json}" calls a tool, and "hang" never answers. It repeats anything else,
 * as a real one spreads people's words.
 */
export const obedient =
  (hung: ScriptedRequest[] = []): Script =>
  (request) => {
    const { latest } = request;
    if (hasResults(request)) return 'Done that.';
    const said = latest
      .replace(/^\[all notes.*(\n- .*)*/m, '')
      .replace(/\n\n\(Files that.*/, '')
      .trim();
    const [, name, args] = /do (\w+) (\{.*\})$/.exec(said) ?? [];
    if (name && args) return call(name, JSON.parse(args));
    if (!/hang[^\n]*$/.test(said) || latest.includes('[announce]'))
      return `${isChild(request) ? 'Child' : 'Bot'} heard: ${said.slice(-150)}`;
    hung.push(request);
    return never();
  };

/** Has the model call a tool, and waits for the end of that turn. */
export async function use(scene: Scene, user: Scene['alice'], tool: string, args: object, channel = scene.general) {
  const before = scene.posts('Done that.', channel).length;
  scene.mention(user, `do ${tool} ${JSON.stringify(args)}`, channel);
  await scene.discord.waitFor(() => scene.posts('Done that.', channel)[before]);
}

/** Has the next post with this text refused for good. */
export const refusePost = (scene: Scene, text: string) =>
  scene.discord.inject('POST /channels/:id/messages', {
    when: ({ body }) => JSON.stringify(body).includes(text),
    status: 403,
    code: 50013,
    message: 'Missing Permissions',
    times: 1,
  });
