// The subcommands. Those that can work beside the running bot do.
import { readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { linesOf, range, testHelper } from '../inputs.js';
import { check } from '../stage.js';

const { Postgres, createDatabase } = await testHelper('support/postgres');

/** Writes a config that differs from the bot's, and returns the arguments that name it. */
const configWith = (stage, changes) => [
  '--config',
  stage.write('other.json5', JSON.stringify({ ...stage.rig.config, ...changes })),
];

const erase = (stage, path) => rmSync(join(stage.rig.folder, path), { recursive: true, force: true });

async function liveRunId(stage) {
  const { number } = await stage.working();
  const { message } = await stage.slash('subagents info', { target: number }, /Run/);
  return /Run\W+(?:id\W+)?([\da-f-]{36})/i.exec(message.content)[1];
}

function backUp(stage) {
  erase(stage, 'backup.tar.gz');
  return stage.heddle(['backup', 'backup.tar.gz'], /Wrote/);
}

/** The time until a program that goes on running shows this. */
async function untilReady(stage, args, expected) {
  const started = performance.now();
  const program = stage.start(args);
  await program.shows(expected);
  const ms = performance.now() - started;
  program.child.kill();
  await program.ended;
  return { ms, covers: `heddle ${args[0]}` };
}

/** Moves the store to a new database, and then puts the SQLite file back. */
async function migrate(stage) {
  const { stateDir } = stage.rig;
  const server = await stage.once('postgres', async () => {
    const opened = await Postgres.open();
    stage.cleanUps.push(() => opened.close());
    return opened;
  });
  await stage.rig.stop();
  stage.database = (await createDatabase(server.url)).url;
  const figure = await stage.heddle(['migrate', '--to', stage.database], /read back the same/);
  const kept = readdirSync(stateDir).find((name) => name.includes('.migrated-'));
  renameSync(join(stateDir, kept), join(stateDir, 'heddle.db'));
  return figure;
}

const inCluster = (role, expected) => ({
  name: `heddle ${role}, until it is ready`,
  async run(stage) {
    if (!stage.database) await migrate(stage);
    await stage.rig.stop();
    return untilReady(stage, [role, ...configWith(stage, { database: stage.database, logLevel: 'info' })], expected);
  },
});

export const cases = [
  {
    name: 'heddle start, until its first reply',
    async run({ rig }) {
      await rig.stop();
      return { ms: await rig.launch(), covers: 'heddle start' };
    },
  },
  { name: 'heddle playground, until it is ready', run: (stage) => untilReady(stage, ['playground'], /Open http/) },
  {
    name: 'heddle init, with every offer declined',
    async run(stage) {
      const started = performance.now();
      const program = stage.start(['init'], { tty: true });
      for (const question of [/Let everybody/, /Give a channel a repository/]) {
        await program.shows(question);
        program.child.stdin.write('n');
      }
      await program.ended;
      check(program.output, /then mention the bot/);
      return { ms: performance.now() - started, covers: 'heddle init' };
    },
  },
  {
    name: 'heddle run',
    size: [150, 'lines'],
    run: (stage, count) => stage.heddle(['run'], /pong 7/, `${linesOf(count)}ping 7`),
  },
  {
    name: 'heddle tasks list',
    size: [2, 'live runs'],
    run: (stage, count) => stage.working(count).then(() => stage.heddle(['tasks', 'list'], /running.*keep working/)),
  },
  {
    name: 'heddle tasks show',
    run: async (stage) => stage.heddle(['tasks', 'show', await liveRunId(stage)], /running/),
  },
  {
    name: 'heddle tasks cancel',
    run: async (stage) => stage.heddle(['tasks', 'cancel', await liveRunId(stage)], /Stopped 1/),
  },
  {
    name: 'heddle tasks retry',
    async run(stage) {
      const id = await liveRunId(stage);
      await stage.slash('stop', {}, /Stopped/);
      return stage.heddle(['tasks', 'retry', id], /It goes on/);
    },
  },
  { name: 'heddle tasks maintenance', run: (stage) => stage.heddle(['tasks', 'maintenance'], /^(✓.*\n)+$/) },
  { name: 'heddle doctor', run: (stage) => stage.heddle(['doctor'], /intact.*Heddle is ready/s) },
  { name: 'heddle backup', run: backUp },
  {
    name: 'heddle backup --restore',
    async run(stage) {
      if (!readdirSync(stage.rig.folder).includes('backup.tar.gz')) await backUp(stage);
      const args = ['backup', 'backup.tar.gz', '--restore', ...configWith(stage, { stateDir: 'restored' })];
      return stage.heddle(args, /Restored/).finally(() => erase(stage, 'restored'));
    },
  },
  {
    name: 'heddle forget',
    size: [2, 'conversations'],
    async run(stage, count) {
      const person = stage.discord.addMember(stage.guild, 'leaver');
      for (const i of range(count)) {
        const channel = stage.discord.addChannel(stage.guild, `left-${i}`);
        stage.mention('ping 0', channel, person);
        await stage.sees(channel, /pong 0/);
      }
      return stage.heddle(
        ['forget', '--person', person.id, '--yes'],
        new RegExp(`${count} conversations.*Erased`, 's'),
      );
    },
  },
  { name: 'heddle migrate', run: migrate },
  inCluster('gateway', /logged in/),
  inCluster('worker', /taking turns/),
];
