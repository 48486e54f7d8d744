import type { Logger } from 'pino';
import { commands as commandTable } from '../commands/index.js';
import { Harnesses } from './acp/harnesses.js';
import { Calls } from './agent/calls.js';
import { Prompts } from './agent/prompts.js';
import { type Engine, Thinker } from './agent/thinker.js';
import { Toolbox } from './agent/toolbox.js';
import { Turns } from './agent/turns.js';
import { Voice } from './agent/voice.js';
import { Bindings } from './bindings/bindings.js';
import { Commands } from './commands/commands.js';
import type { Clock } from './config/clock.js';
import type { Agent, Config } from './config/config.js';
import { Outbox } from './delivery/outbox.js';
import { Intake } from './intake/intake.js';
import { Waiting } from './intake/waiting.js';
import { Models } from './models/models.js';
import { Access } from './policy/access.js';
import { Asks } from './policy/asks.js';
import { Budgets } from './policy/budgets.js';
import type { Scheduler } from './scheduler/scheduler.js';
import { Schedules } from './schedules/schedules.js';
import { Archive } from './sessions/archive.js';
import { Inbox } from './sessions/inbox.js';
import { Transcript } from './sessions/transcript.js';
import { TranscriptFiles } from './sessions/transcript-files.js';
import type { Store } from './store/store.js';
import { Announcer } from './subagents/announcer.js';
import { Cards } from './subagents/cards.js';
import { Control } from './subagents/control.js';
import { Endings } from './subagents/endings.js';
import { RunStates } from './subagents/run-states.js';
import { Spawner } from './subagents/spawner.js';
import { Threads } from './subagents/threads.js';
import { mcpTools } from './tools/mcp/toolset.js';
import { builtInToolsets } from './tools/toolsets.js';
import { Workspaces } from './workspace/workspaces.js';

export interface Ground {
  config: Config;
  store: Store;
  scheduler: Scheduler;
  clock: Clock;
  log: Logger;
}

export type Core = Awaited<ReturnType<typeof wireCore>>;

/** Wires every part that knows no channel, from the bottom up. Each takes what it names from those before it. */
// oxlint-disable-next-line typescript/explicit-function-return-type -- the type is this list of parts
export async function wireCore(ground: Ground) {
  const { config, clock, log } = ground;
  const models = new Models(config, clock, log);
  const base = { ...ground, models, secrets: models.secrets(), stateDir: config.stateDir };

  const [outbox, transcript, files] = [new Outbox(base), new Transcript(base), new TranscriptFiles(base)];
  const archive = new Archive({ ...base, files });
  const inbox = new Inbox({ ...base, transcript, archive });
  const bindings = await Bindings.open({ ...base, outbox, archive });
  const [access, workspaces] = [new Access(base), new Workspaces(config)];
  const sessions = { ...base, outbox, transcript, files, archive, inbox, bindings, access, workspaces };

  const [asks, budgets] = [new Asks(sessions), new Budgets(sessions)];
  const [toolbox, voice] = [new Toolbox(sessions), new Voice(sessions)];
  const calls = new Calls({ ...sessions, asks, toolbox });
  const agent = { ...sessions, asks, budgets, toolbox, voice, calls };

  const announcer = new Announcer(agent);
  const endings = new Endings({ ...agent, announcer });
  const ending = { ...agent, announcer, endings };
  const [threads, control, lifecycle] = [new Threads(ending), new Control(ending), new RunStates(ending)];
  const spawner = new Spawner({ ...ending, threads });
  const [cards, schedules] = [new Cards(base), new Schedules(base)];
  const subagents = { ...ending, threads, control, lifecycle, spawner, cards, schedules };

  const hasMcp = Object.keys(config.mcp.servers).length > 0;
  const toolsets = builtInToolsets(subagents);
  const leaveScope = (scope: string): Promise<unknown> => Promise.all(toolsets.map(async (set) => set.leave?.(scope)));
  toolbox.add(toolsets, hasMcp ? mcpTools(config, log, clock) : undefined);
  const harnesses = new Harnesses(config, log, clock);
  const thinker = new Thinker({ ...agent, prompts: new Prompts() });
  const engineFor = async ({ runtime }: Agent): Promise<Engine> =>
    runtime ? new (await import('./acp/engine.js')).HarnessEngine({ ...agent, harnesses }) : thinker;
  const turns = new Turns({ ...subagents, engineFor });

  const [commands, waiting] = [new Commands(commandTable, subagents), new Waiting(sessions)];
  const intake = new Intake({ ...subagents, commands, waiting });
  return { ...subagents, harnesses, leaveScope, turns, commands, waiting, intake };
}
