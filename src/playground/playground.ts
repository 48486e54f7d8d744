import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startApp } from '../app/app.js';
import type { Config } from '../infra/config/config.js';
import { StandIn } from '../stand-ins/discord/stand-in.js';
import { ModelServer } from '../stand-ins/model/server.js';
import { DEMO_EXAMPLES, demoScript } from './demo-model.js';
import { servePage } from './page-server.js';
import { type Scene, setScene } from './scene.js';

const EXAMPLES = [
  'In a new thread, have a sub-agent compare SQLite and Postgres',
  'Have three sub-agents each pitch a name for a bakery, then pick one',
];

/** Keeps the agents, models and tools of `config`, and nothing that belongs to the real bot or names a real server. */
function onStandIn(config: Config, { discord, guild, people, tasks }: Scene, stateDir: string): Config {
  return {
    ...config,
    stateDir,
    database: undefined,
    hooks: undefined,
    // At this level the bot logs an invite link, which would lead nowhere.
    logLevel: config.logLevel === 'info' ? 'warn' : config.logLevel,
    http: { ...config.http, port: undefined },
    operators: [people.operator.id],
    bindings: [{ agentId: 'main', match: { channelId: tasks.id }, autoThread: true }],
    env: { ...config.env, DISCORD_TOKEN: undefined, DISCORD_BOT_TOKEN: undefined },
    channels: {
      discord: {
        ...config.channels.discord,
        token: discord.token,
        apiUrl: discord.apiUrl,
        requestsPerSecond: 50,
        allowFrom: [people.member.id, people.moderator.id],
        guilds: { [guild.id]: { moderatorRoles: [] } },
      },
    },
  };
}

function withDemoModel(config: Config, server: ModelServer): Config {
  const agents = [...config.agentsById.values()].map((agent) => ({
    ...agent,
    model: ['demo/scripted'],
    subagents: { ...agent.subagents, model: undefined },
  }));
  return {
    ...config,
    models: { ...config.models, providers: { demo: { ...server.provider(), models: [{ id: 'scripted' }] } } },
    agentsById: new Map(agents.map((agent) => [agent.id, agent])),
  };
}

/**
 * Runs the real bot against the Discord stand-in, and serves a chat page for it on loopback. The stand-in forgets
 * everything when it stops, so the bot's state is a temporary folder that goes with it.
 */
export async function startPlayground(options: {
  config: Config;
  /** Any free one, unless given. */
  port?: number;
}): Promise<{ url: string; close(): Promise<void> }> {
  const started: (() => Promise<void>)[] = [];
  async function close(): Promise<void> {
    const stop = started.pop();
    if (stop) await stop().finally(close);
  }

  try {
    const stateDir = await mkdtemp(join(tmpdir(), 'heddle-playground-'));
    started.push(() => rm(stateDir, { recursive: true, force: true }));
    const discord = await StandIn.start({ rateLimits: true });
    started.push(() => discord.close());
    const scene = setScene(discord);
    let config = onStandIn(options.config, scene, stateDir);

    const model = config.agentsById.get('main')?.model[0];
    if (!model) {
      const server = await ModelServer.start({ script: demoScript, record: false });
      started.push(() => server.close());
      config = withDemoModel(config, server);
    }
    const page = await servePage(scene, { model, examples: model ? EXAMPLES : DEMO_EXAMPLES }, options.port ?? 0);
    started.push(() => page.close());
    const app = await startApp({ config });
    started.push(() => app.stop());
    return { url: page.url, close };
  } catch (error) {
    await close();
    throw error;
  }
}
