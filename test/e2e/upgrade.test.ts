// Each test/fixtures/release-*.json.gz is what a released program left behind when it was killed at work: its config,
// its stateDir, and on Postgres a dump. To write one, set RELEASE to the version and RELEASE_BIN to its program, and run
// this file under both vitest configs.
import { execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { DatabaseSync } from '@photostructure/sqlite';
import { pino } from 'pino';
import sharp from 'sharp';
import { expect, inject, test } from 'vitest';
import { startApp } from '../../src/app/app.js';
import { checkStore } from '../../src/cli/maintenance/check.js';
import { loadConfig } from '../../src/infra/config/load.js';
import type { Script, ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { DAY_MS, obedient, use } from '../cli/maintenance/support.js';
import { ask } from '../support/postgres.js';
import { Scene } from '../support/scene.js';

const FOLDER = join(import.meta.dirname, '../fixtures');
const ENDING = `-${inject('postgres') ? 'postgres' : 'sqlite'}.json.gz`;
const [GUILD, MAIN, ASKING, CAROL] = [1, 2, 3, 4].map((n) => `90000000000000000${n}`);
const CONFIG = `{
  stateDir: "state",${inject('postgres') ? '\n  database: "${DATABASE}",' : ''}
  operators: ["${CAROL}"],
  channels: { discord: { apiUrl: "\${API_URL}", requestsPerSecond: 1000, guilds: { "${GUILD}": {} } } },
  models: { providers: { mock: { api: "openai-completions", baseUrl: "\${MODEL_URL}", apiKey: "\${MODEL_KEY}" } } },
  session: { threadBindings: { enabled: true, idleHours: 48, maxAgeHours: 0 } },
  agents: { defaults: { model: "mock/a", sandbox: { mode: "auto", network: false }, subagents: { maxSpawnDepth: 1 } } },
  tools: { profile: "coding", members: { deny: ["group:runtime", "group:mcp", "cron", "browser"] } },
  budget: { maxSteps: 200, runTokens: 2000000 },
}`;

/** The same server each time, since the store has its ids. */
async function openScene(script: Script) {
  const scene = await Scene.open({ start: false, script });
  const { discord, model } = scene;
  const guild = discord.addGuild('Fixture', { id: GUILD });
  const { baseUrl, apiKey } = model.provider();
  const env = { DISCORD_TOKEN: discord.token, API_URL: discord.apiUrl, MODEL_URL: baseUrl, MODEL_KEY: apiKey };
  return {
    scene,
    env: { ...env, PATH: process.env.PATH, DATABASE: scene.database },
    main: discord.addChannel(guild, 'main', { id: MAIN }),
    asking: discord.addChannel(guild, 'asking', { id: ASKING }),
    carol: discord.addMember(guild, discord.addUser('carol', { id: CAROL })),
  };
}

async function writeFixture() {
  const hung: ScriptedRequest[] = [];
  const { scene, env, main, asking, carol } = await openScene(obedient(hung));
  const { discord, folder, stateDir } = scene;
  writeFileSync(join(folder, 'config.json5'), CONFIG);
  const bot = spawn(process.execPath, [process.env.RELEASE_BIN!, 'start'], { cwd: folder, env });
  scene.child = bot;
  await new Promise((resolve) => bot.stdout.on('data', (line) => line.includes('logged in') && resolve(undefined)));

  const create = { width: 8, height: 8, channels: 3, background: 'teal' } as const;
  const image = await sharp({ create }).png().toBuffer();
  discord.say(carol, main, `<@${discord.botId}> my photo`, { attachments: [{ name: 'teal.png', data: image }] });
  await scene.sees('Bot heard', main);
  await use(scene, carol, 'memory_write', { name: 'pet', text: 'a tortoise' }, main);
  scene.mention(carol, 'do cron {"action":"add","every":"1d","task":"the daily task"}', main);
  discord.click(carol, await scene.sees('adds a schedule', main), 'Allow');
  await discord.waitFor(() => scene.posts('Done that.', main)[1]);
  const inThread = { task: 'the thread task', label: 'bound', thread: true };
  await scene.command(carol, 'subagents spawn', inThread, main);
  const thread = await scene.thread(0, main);
  await scene.sees('Child heard', thread);
  await scene.command(carol, 'mode', { permission: 'ask' }, asking);
  scene.mention(carol, 'do write {"path":"a.txt","content":"approved"}', asking);
  const { content, components } = await scene.sees('a.txt', asking);
  await scene.command(carol, 'subagents spawn', { task: 'hang', label: 'live' }, main);
  await scene.sees(/live[^]*Running/, main);
  await expect.poll(() => hung).toHaveLength(1);
  // Long enough for the last posts and cursors to be recorded.
  await new Promise((resolve) => setTimeout(resolve, 3000));
  await scene.crash();

  if (!scene.database) {
    const db = new DatabaseSync(join(stateDir, 'heddle.db'));
    db.prepare(`update transcript set data = replace(data, ?, 'state')`).run(stateDir);
    db.exec('pragma journal_mode = delete; vacuum');
    db.close();
  }
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(
    (path) => statSync(join(folder, path)).isFile() && !/(-wal|-shm|lock)$/.test(path),
  );
  const read = (path: string) => {
    const bytes = readFileSync(join(folder, path), 'latin1');
    return path.endsWith('.jsonl') ? bytes.replaceAll(stateDir, 'state'.padStart(stateDir.length)) : bytes;
  };
  const dump = scene.database && execFileSync('pg_dump', ['--inserts', '--no-owner', scene.database]).toString();
  const fixture = JSON.stringify({
    at: Date.now(),
    thread: thread.id,
    approval: { content, components },
    image: image.toString('base64'),
    files: Object.fromEntries(paths.map((path) => [path, read(path)])),
    dump: dump?.replace(/^(\\|--).*\n/gm, '').replaceAll(stateDir, 'state'),
  });
  expect(fixture).not.toContain(folder);
  writeFileSync(join(FOLDER, `release-${process.env.RELEASE}${ENDING}`), gzipSync(fixture, { level: 9 }));
}

if (process.env.RELEASE_BIN) test('writes the fixture', writeFixture);

const fixtures = readdirSync(FOLDER).filter((name) => name.startsWith('release-') && name.endsWith(ENDING));

test.for(fixtures)('the config and the work in %s go on', async (name) => {
  const fixture = JSON.parse(gunzipSync(readFileSync(join(FOLDER, name))).toString());
  const script = obedient();
  const { scene, env, main, asking, carol } = await openScene((request) =>
    request.latest.startsWith('hang') ? 'the live result' : script(request),
  );
  const { discord, clock, folder, model } = scene;
  const thread = discord.addThread(main, 'bound', { id: fixture.thread });
  for (const [path, bytes] of Object.entries<string>(fixture.files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes, 'latin1');
  }
  if (scene.database) await ask(scene.database, fixture.dump);
  clock.advance(fixture.at + 60_000 - clock.now());
  const approval = discord.say(discord.bot, asking, fixture.approval.content);
  approval.components = fixture.approval.components;

  const log = pino({ level: 'info' }, { write: (line) => scene.logs.push(JSON.parse(line)) });
  scene.app = await startApp({ config: loadConfig({ env, cwd: folder }), clock, log, strictTransactions: true });

  await scene.sees('the live result', main);
  discord.say(carol, thread, 'more in the thread');
  await scene.sees('more in the thread', thread);
  expect(JSON.stringify(model.requests.at(-1)?.body)).toContain('the thread task');
  await use(scene, carol, 'memory_read', {}, main);
  const { latest, messages } = model.requests.at(-1)!;
  expect(latest).toContain('a tortoise');
  expect(messages.flatMap(({ images = [] }) => images)).toEqual([`data:image/png;base64,${fixture.image}`]);
  const written = join(scene.stateDir, 'workspaces', ASKING, 'a.txt');
  expect(existsSync(written)).toBe(false);
  discord.click(carol, approval, 'Allow');
  await scene.sees('Done that.', asking);
  expect(readFileSync(written, 'utf8')).toBe('approved');
  await scene.settled();
  expect(await checkStore(scene.app.core, { fix: false })).toMatchObject([{ ok: true }]);
  clock.advance(DAY_MS);
  await scene.sees(/Child heard[^]*the daily task/, main);
});
