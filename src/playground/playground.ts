import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startApp } from '../app/app.js';
import type { Config } from '../infra/config/config.js';
import { findProgram } from '../infra/workspace/processes.js';
import { StandIn } from '../stand-ins/discord/stand-in.js';
import { ModelServer } from '../stand-ins/model/server.js';
import { DEMO_AGENT, withDemoRepository } from './demo/repository.js';
import { SCENARIOS } from './demo/scenarios.js';
import { demoScript, type Pace, WATCHABLE } from './demo/script.js';
import { DEMO_API } from './demo/transcript.js';
import { servePage } from './page-server.js';
import type { Example } from './page-view.js';
import { type Scene, setScene } from './scene.js';

const DEMO_EXAMPLES = SCENARIOS.flatMap(({ example, needsMainAgent, agentId }): Example[] =>
  example ? [{ text: example, needsMainAgent, agentId }] : [],
);

const examplesForModel = ({ agents }: Config): Example[] => [
  { text: 'In a new thread, have a sub-agent compare SQLite and Postgres' },
  {
    text: 'Have three sub-agents each pitch a name for a bakery, then pick one',
    needsMainAgent: agents.defaults.subagents.maxSpawnDepth < 2,
  },
  {
    text: `In a new thread, have the ${DEMO_AGENT} agent fix the failing test in its repository`,
    agentId: DEMO_AGENT,
    needsMainAgent: true,
  },
  { text: 'Schedule a stand-up reminder in one minute', needsMainAgent: true },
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
  const { defaults } = config.agents;
  // In #tasks an example goes to a sub-agent, which has to start its own.
  const subagents = { ...defaults.subagents, maxSpawnDepth: Math.max(2, defaults.subagents.maxSpawnDepth) };
  return {
    ...config,
    agents: { ...config.agents, defaults: { ...defaults, subagents } },
    models: { ...config.models, providers: { demo: { ...server.provider(DEMO_API), models: [{ id: 'scripted' }] } } },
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
  /** The demo model's. */
  pace?: Pace;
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
    if (findProgram('git', config.env)) config = await withDemoRepository(config, join(stateDir, 'shop'));

    const model = config.agentsById.get('main')?.model[0];
    if (!model) {
      const server = await ModelServer.start({ script: demoScript(options.pace ?? WATCHABLE), record: false });
      started.push(() => server.close());
      config = withDemoModel(config, server);
    }
    const app = await startApp({ config });
    started.push(() => app.stop());
    const page = await servePage(scene, {
      port: options.port ?? 0,
      model,
      examples: (model ? examplesForModel(config) : DEMO_EXAMPLES).filter(
        ({ agentId }) => !agentId || config.agentsById.has(agentId),
      ),
      parseCommand: (line) => app.core.commands.typed(line)?.given() ?? {},
    });
    started.push(() => page.close());
    return { url: page.url, close };
  } catch (error) {
    await close();
    throw error;
  }
}
