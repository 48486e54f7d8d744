import type { Logger } from 'pino';
import { commands as commandTable } from '../../commands/index.js';
import type { Clock } from '../base/clock.js';
import { Bindings } from '../core/bindings/bindings.js';
import { Commands } from '../core/commands/commands.js';
import { Copies } from '../core/copies/copies.js';
import { CopyFolders } from '../core/copies/folders.js';
import { CopyJobs } from '../core/copies/jobs.js';
import { Landings } from '../core/copies/landings.js';
import type { RunScript } from '../core/copies/scripts.js';
import { Undo } from '../core/copies/undo.js';
import { Outbox } from '../core/delivery/outbox.js';
import { Intake } from '../core/intake/intake.js';
import { VoiceNotes } from '../core/intake/voice-notes.js';
import { Waiting } from '../core/intake/waiting.js';
import { Memory } from '../core/memory/memory.js';
import { NotesInView } from '../core/memory/notes-in-view.js';
import { Access } from '../core/policy/access.js';
import { Asks } from '../core/policy/asks.js';
import { Audit } from '../core/policy/audit.js';
import { Budgets } from '../core/policy/budgets.js';
import { MemberWords } from '../core/policy/member-words.js';
import { ParkedReads } from '../core/reading/parked-reads.js';
import { whereYouAreNow, whereYouBegan } from '../core/reading/place-context.js';
import { Reading } from '../core/reading/reading.js';
import { Schedules } from '../core/schedules/schedules.js';
import { Admission } from '../core/sessions/admission.js';
import { Archive } from '../core/sessions/archive.js';
import { Images } from '../core/sessions/images.js';
import { Inbox } from '../core/sessions/inbox.js';
import { Transcript } from '../core/sessions/transcript.js';
import { TranscriptFiles } from '../core/sessions/transcript-files.js';
import { Workbenches } from '../core/sessions/workbenches.js';
import { Skills } from '../core/skills/skills.js';
import { Announcer } from '../core/subagents/announcer.js';
import { Cards } from '../core/subagents/cards.js';
import { Control } from '../core/subagents/control.js';
import { Endings } from '../core/subagents/endings.js';
import { Resumer } from '../core/subagents/resumer.js';
import { RunStates } from '../core/subagents/run-states.js';
import { Spawner } from '../core/subagents/spawner.js';
import { Threads } from '../core/subagents/threads.js';
import { Calls } from '../core/turns/calls.js';
import { Context, liveChildren } from '../core/turns/context.js';
import type { Engine } from '../core/turns/engine.js';
import { ModelEngine } from '../core/turns/model-engine.js';
import { Prompts } from '../core/turns/prompts.js';
import { resolveSettings } from '../core/turns/settings.js';
import { Steps } from '../core/turns/steps.js';
import { Toolbox } from '../core/turns/toolbox.js';
import { TurnOutput } from '../core/turns/turn-output.js';
import { Turns } from '../core/turns/turns.js';
import type { Agent, Config } from '../infra/config/config.js';
import { Models } from '../infra/models/models.js';
import type { Scheduler } from '../infra/queue/scheduler.js';
import type { Store } from '../infra/store/store.js';
import { Workspaces } from '../infra/workspace/workspaces.js';
import { Harnesses } from '../tools/harnesses/harnesses.js';
import { mcpTools } from '../tools/mcp/toolset.js';
import { builtInToolsets } from '../tools/toolsets.js';
import { Reloader } from './reloader.js';

export interface Infrastructure {
  config: Config;
  store: Store;
  scheduler: Scheduler;
  clock: Clock;
  log: Logger;
}

export type Core = ReturnType<typeof wireCore>;

/** The parts so far. Each new one is offered them all, and the type of its constructor says which it uses. */
class Wiring<Parts> {
  constructor(readonly parts: Parts) {}

  add<Name extends string, Part>(name: Name, make: (parts: Parts) => Part): Wiring<Parts & Record<Name, Part>> {
    return new Wiring({ ...this.parts, [name]: make(this.parts) } as Parts & Record<Name, Part>);
  }
}

/** Wires every part that knows no channel, from the bottom up: a part can use only those above it in this list. */
// oxlint-disable-next-line typescript/explicit-function-return-type -- the type is this list of parts
export function wireCore(infrastructure: Infrastructure) {
  const { config, clock, log } = infrastructure;
  const runScript: RunScript = async (request) =>
    (await import('../tools/shell/repo-script.js')).runRepoScript(request, config, log);

  const { parts: core } = new Wiring({ ...infrastructure, stateDir: config.stateDir, runScript })
    .add('models', () => new Models(config, clock, log))
    .add('secrets', ({ models }) => models.secrets())
    .add('outbox', (parts) => new Outbox(parts))
    .add('audit', (parts) => new Audit(parts))
    .add('reloader', (parts) => new Reloader(parts))
    // Sessions, and who may use them
    .add('transcript', (parts) => new Transcript(parts))
    .add('files', (parts) => new TranscriptFiles(parts))
    .add('access', (parts) => new Access(parts))
    .add('memberWords', (parts) => new MemberWords(parts))
    .add('archive', (parts) => new Archive(parts))
    .add('budgets', (parts) => new Budgets(parts))
    .add('admission', (parts) => new Admission(parts))
    .add('inbox', (parts) => new Inbox(parts))
    .add('workbenches', (parts) => new Workbenches(parts))
    .add('bindings', (parts) => new Bindings(parts))
    .add('workspaces', () => new Workspaces(config))
    .add('images', (parts) => new Images(parts))
    // Copies of repositories
    .add('folders', () => new CopyFolders(config))
    .add('copies', (parts) => new Copies(parts))
    .add('landings', (parts) => new Landings(parts))
    .add('copyJobs', (parts) => new CopyJobs(parts))
    .add('undo', (parts) => new Undo(parts))
    // Tool calls
    .add('asks', (parts) => new Asks(parts))
    .add('toolbox', (parts) => new Toolbox(parts))
    .add('turnOutput', (parts) => new TurnOutput(parts))
    .add('calls', (parts) => new Calls(parts))
    // Sub-agents
    .add('announcer', (parts) => new Announcer(parts))
    .add('endings', (parts) => new Endings(parts))
    .add('threads', (parts) => new Threads(parts))
    .add('control', (parts) => new Control(parts))
    .add('resumer', (parts) => new Resumer(parts))
    .add('lifecycle', (parts) => new RunStates(parts))
    .add('spawner', (parts) => new Spawner(parts))
    .add('cards', (parts) => new Cards(parts))
    // Tools, and what they work on
    .add('schedules', (parts) => new Schedules(parts))
    .add('memory', (parts) => new Memory(parts))
    .add('notesInView', (parts) => new NotesInView(parts))
    .add('skills', (parts) => new Skills(parts))
    .add('reading', (parts) => new Reading(parts))
    .add('parkedReads', (parts) => new ParkedReads(parts))
    .add('toolsets', (parts) => builtInToolsets(parts))
    .add('harnesses', () => new Harnesses(config, log, clock))
    // Turns
    .add('context', ({ transcript, notesInView }) => {
      return new Context(transcript, {
        place: whereYouAreNow,
        children: liveChildren,
        notes: (tx, session, turn) => notesInView.context(tx, session, turn),
      });
    })
    .add('prompts', ({ copies, skills }) => {
      return new Prompts([whereYouBegan, copies.promptSection, (subject) => skills.catalog(subject)]);
    })
    .add('modelEngine', (parts) => new ModelEngine(parts))
    .add('steps', (parts) => {
      const engineFor = async ({ runtime }: Agent): Promise<Engine> =>
        runtime ? new (await import('../tools/harnesses/engine.js')).HarnessEngine(parts) : parts.modelEngine;
      return new Steps({ ...parts, engineFor, settingsOf: (claim) => resolveSettings(parts, claim) });
    })
    .add('turns', (parts) => new Turns(parts))
    // What people say
    .add('voiceNotes', (parts): VoiceNotes => {
      return new VoiceNotes({ ...parts, deliver: (arrival, claim) => intake.deliver(arrival, claim) });
    })
    .add('commands', (parts) => new Commands(commandTable, parts))
    .add('waiting', (parts) => new Waiting(parts));
  const intake: Intake = new Intake(core);

  const hasMcp = Object.keys(config.mcp.servers).length > 0;
  core.toolbox.add(core.toolsets, hasMcp ? mcpTools(config, log, clock, core.memberWords) : undefined);
  return { ...core, intake };
}
