import type { Logger } from 'pino';
import { commands as commandTable } from '../../commands/index.js';
import type { Clock } from '../base/clock.js';
import { Bindings } from '../core/bindings/bindings.js';
import { Commands } from '../core/commands/commands.js';
import { Outbox } from '../core/delivery/outbox.js';
import { Intake } from '../core/intake/intake.js';
import { Waiting } from '../core/intake/waiting.js';
import { Access } from '../core/policy/access.js';
import { Asks } from '../core/policy/asks.js';
import { Budgets } from '../core/policy/budgets.js';
import { MemberWords } from '../core/policy/member-words.js';
import { Schedules } from '../core/schedules/schedules.js';
import { Admission } from '../core/sessions/admission.js';
import { Archive } from '../core/sessions/archive.js';
import { Images } from '../core/sessions/images.js';
import { Inbox } from '../core/sessions/inbox.js';
import { Transcript } from '../core/sessions/transcript.js';
import { TranscriptFiles } from '../core/sessions/transcript-files.js';
import { Announcer } from '../core/subagents/announcer.js';
import { Cards } from '../core/subagents/cards.js';
import { Control } from '../core/subagents/control.js';
import { Endings } from '../core/subagents/endings.js';
import { RunStates } from '../core/subagents/run-states.js';
import { Spawner } from '../core/subagents/spawner.js';
import { Threads } from '../core/subagents/threads.js';
import { Calls } from '../core/turns/calls.js';
import { Context, liveChildren } from '../core/turns/context.js';
import type { Engine } from '../core/turns/engine.js';
import { Prompts } from '../core/turns/prompts.js';
import { resolveSettings } from '../core/turns/settings.js';
import { Steps } from '../core/turns/steps.js';
import { Thinker } from '../core/turns/thinker.js';
import { Toolbox } from '../core/turns/toolbox.js';
import { Turns } from '../core/turns/turns.js';
import { Voice } from '../core/turns/voice.js';
import type { Agent, Config } from '../infra/config/config.js';
import { Models } from '../infra/models/models.js';
import type { Scheduler } from '../infra/queue/scheduler.js';
import type { Store } from '../infra/store/store.js';
import { Workspaces } from '../infra/workspace/workspaces.js';
import { Harnesses } from '../tools/harnesses/harnesses.js';
import { mcpTools } from '../tools/mcp/toolset.js';
import { builtInToolsets } from '../tools/toolsets.js';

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
  const access = new Access(base);
  const budgets = new Budgets({ ...base, access, outbox });
  const admission = new Admission({ ...base, access, budgets });
  const inbox = new Inbox({ ...base, transcript, archive, admission, access, outbox });
  const bindings = new Bindings({ ...base, outbox, archive });
  const workspaces = new Workspaces(config);
  const images = new Images({ workspaces });
  const sessions = {
    ...base,
    outbox,
    transcript,
    files,
    archive,
    inbox,
    bindings,
    access,
    admission,
    workspaces,
    images,
  };

  const asks = new Asks(sessions);
  const [toolbox, voice] = [new Toolbox(sessions), new Voice(sessions)];
  const calls = new Calls({ ...sessions, asks, toolbox });
  const memberWords = new MemberWords(sessions);
  const agent = { ...sessions, memberWords, asks, budgets, toolbox, voice, calls };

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
  toolbox.add(toolsets, hasMcp ? mcpTools(config, log, clock, memberWords) : undefined);
  const harnesses = new Harnesses(config, log, clock);
  const context = new Context(transcript, { children: liveChildren });
  const prompts = new Prompts([]);
  const thinker = new Thinker({ ...agent, context });
  const engineFor = async ({ runtime }: Agent): Promise<Engine> =>
    runtime ? new (await import('../tools/harnesses/engine.js')).HarnessEngine({ ...agent, harnesses }) : thinker;
  const steps = new Steps({
    ...subagents,
    context,
    engineFor,
    settingsOf: (session, turn) => resolveSettings({ ...sessions, prompts }, session, turn),
  });
  const turns = new Turns({ ...subagents, steps });

  const [commands, waiting] = [new Commands(commandTable, subagents), new Waiting(sessions)];
  const intake = new Intake({ ...subagents, commands, waiting });
  return { ...subagents, harnesses, leaveScope, turns, commands, waiting, intake };
}
