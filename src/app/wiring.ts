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

export type Core = Awaited<ReturnType<typeof wireCore>>;

/** Wires every part that knows no channel, from the bottom up. Each is given what it uses, and nothing else. */
// oxlint-disable-next-line typescript/explicit-function-return-type -- the type is this list of parts
export async function wireCore({ config, store, scheduler, clock, log }: Infrastructure) {
  const models = new Models(config, clock, log);
  const secrets = models.secrets();
  const { stateDir } = config;

  const outbox = new Outbox({ clock });
  const audit = new Audit({ outbox, config, log });
  const reloader = new Reloader({ config, store, scheduler, models, audit, clock, log });
  const transcript = new Transcript({ store, clock });
  const files = new TranscriptFiles({ store, stateDir, clock });
  const access = new Access({ config, clock });
  const memberWords = new MemberWords({ store, access, config });
  const archive = new Archive({ files, memberWords, config, clock });
  const budgets = new Budgets({ store, access, outbox, audit, config, clock });
  const admission = new Admission({ access, budgets, config });
  const inbox = new Inbox({ transcript, archive, admission, access, outbox, scheduler, config, clock });
  const workbenches = new Workbenches({ inbox, access, config, clock });
  const bindings = new Bindings({ store, outbox, archive, workbenches, config, clock });
  const workspaces = new Workspaces(config);
  const images = new Images({ workspaces });

  const folders = new CopyFolders(config);
  const runScript: RunScript = async (request) =>
    (await import('../tools/shell/repo-script.js')).runRepoScript(request, config, log);
  const copies = new Copies({
    workbenches,
    store,
    transcript,
    inbox,
    outbox,
    archive,
    access,
    workspaces,
    folders,
    runScript,
    config,
    log,
  });
  const landings = new Landings({ inbox, outbox, access, copies, folders, runScript, config, audit });
  const copyJobs = new CopyJobs({ store, inbox, outbox, copies, folders, landings, config, log });

  const asks = new Asks({ inbox, outbox, access, clock, audit });
  const toolbox = new Toolbox({ store, config, access });
  const turnOutput = new TurnOutput({ store, outbox, secrets, config, clock });
  const calls = new Calls({
    store,
    transcript,
    images,
    inbox,
    outbox,
    toolbox,
    asks,
    memberWords,
    config,
    secrets,
    log,
  });

  const announcer = new Announcer({ inbox, access, outbox, turnOutput, bindings, files });
  const endings = new Endings({
    workbenches,
    transcript,
    inbox,
    outbox,
    turnOutput,
    asks,
    bindings,
    archive,
    files,
    announcer,
    config,
    clock,
  });

  const threads = new Threads({ store, inbox, outbox, turnOutput, bindings, endings, announcer, config, clock });
  const control = new Control({
    memberWords,
    workbenches,
    outbox,
    inbox,
    admission,
    files,
    endings,
    announcer,
    access,
    config,
    audit,
  });
  const resumer = new Resumer({ inbox, outbox, announcer, threads, access, config, clock });
  const lifecycle = new RunStates({ transcript, outbox, turnOutput, announcer, endings, clock });
  const spawner = new Spawner({ inbox, outbox, threads, access, memberWords, models, toolbox, config, clock });
  const cards = new Cards({ scheduler, secrets, clock });
  const schedules = new Schedules({ audit });
  const memory = new Memory({ access });
  const notesInView = new NotesInView({ memory, access, toolbox, config });
  const skills = new Skills({ toolbox, config, clock });

  const reading = new Reading({ store, access, config });
  const parkedReads = new ParkedReads({ reading, inbox, workspaces, images, secrets, config, clock });

  const hasMcp = Object.keys(config.mcp.servers).length > 0;
  const toolsets = builtInToolsets({
    parkedReads,
    store,
    outbox,
    access,
    asks,
    memberWords,
    transcript,
    budgets,
    spawner,
    control,
    schedules,
    memory,
    notesInView,
    skills,
    config,
    secrets,
    clock,
    log,
  });
  const leaveScope = (scope: string): Promise<unknown> => Promise.all(toolsets.map(async (set) => set.leave?.(scope)));
  toolbox.add(toolsets, hasMcp ? mcpTools(config, log, clock, memberWords) : undefined);
  const harnesses = new Harnesses(config, log, clock);
  const context = new Context(transcript, {
    place: whereYouAreNow,
    children: liveChildren,
    notes: (tx, session, turn) => notesInView.context(tx, session, turn),
  });
  const prompts = new Prompts([whereYouBegan, copies.promptSection, (subject) => skills.catalog(subject)]);
  const modelEngine = new ModelEngine({
    store,
    transcript,
    context,
    images,
    models,
    toolbox,
    budgets,
    outbox,
    announcer,
    config,
    clock,
  });
  const engineFor = async ({ runtime }: Agent): Promise<Engine> =>
    runtime
      ? new (await import('../tools/harnesses/engine.js')).HarnessEngine({
          memberWords,
          store,
          transcript,
          outbox,
          calls,
          asks,
          harnesses,
          config,
          secrets,
        })
      : modelEngine;
  const steps = new Steps({
    workbenches,
    outbox,
    store,
    transcript,
    files,
    inbox,
    context,
    access,
    budgets,
    calls,
    turnOutput,
    lifecycle,
    scheduler,
    copies,
    settingsOf: (claim) => resolveSettings({ store, copies, prompts, config }, claim),
    engineFor,
    config,
    secrets,
  });
  const turns = new Turns({ store, transcript, inbox, steps, turnOutput, lifecycle, config, clock });

  const voiceNotes: VoiceNotes = new VoiceNotes({
    store,
    outbox,
    budgets,
    models,
    workspaces,
    config,
    clock,
    deliver: (arrival, claim) => intake.deliver(arrival, claim),
  });
  const commands = new Commands(commandTable, {
    resumer,
    inbox,
    admission,
    memory,
    skills,
    voiceNotes,
    store,
    bindings,
    access,
    asks,
    budgets,
    toolbox,
    spawner,
    control,
    threads,
    schedules,
    copies,
    outbox,
    undo: new Undo({ store, transcript, copies }),
    files,
    models,
    reloader,
    audit,
    config,
    clock,
    log,
  });
  const waiting = new Waiting({ store, outbox, scheduler, clock });
  const intake = new Intake({
    endings,
    reading,
    lifecycle,
    store,
    inbox,
    outbox,
    bindings,
    access,
    asks,
    admission,
    budgets,
    images,
    spawner,
    threads,
    commands,
    workspaces,
    waiting,
    voiceNotes,
    config,
    clock,
  });
  return {
    audit,
    reloader,
    copies,
    copyJobs,
    harnesses,
    leaveScope,
    resumer,
    reading,
    parkedReads,
    workbenches,
    turns,
    commands,
    waiting,
    intake,
    voiceNotes,
    threads,
    control,
    lifecycle,
    spawner,
    cards,
    schedules,
    announcer,
    endings,
    memberWords,
    asks,
    budgets,
    toolbox,
    outbox,
    transcript,
    files,
    archive,
    inbox,
    bindings,
    access,
    workspaces,
    models,
    secrets,
    stateDir,
    config,
    store,
    scheduler,
    clock,
    log,
  };
}
