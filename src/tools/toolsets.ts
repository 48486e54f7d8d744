import type { Logger } from 'pino';
import type { Clock } from '../base/clock.js';
import type { Outbox } from '../core/delivery/outbox.js';
import type { Memory } from '../core/memory/memory.js';
import type { NotesInView } from '../core/memory/notes-in-view.js';
import type { Access } from '../core/policy/access.js';
import type { Asks } from '../core/policy/asks.js';
import type { Budgets } from '../core/policy/budgets.js';
import { GivenAddresses } from '../core/policy/given-addresses.js';
import type { MemberWords } from '../core/policy/member-words.js';
import type { ParkedReads } from '../core/reading/parked-reads.js';
import type { Schedules } from '../core/schedules/schedules.js';
import type { Transcript } from '../core/sessions/transcript.js';
import type { Skills } from '../core/skills/skills.js';
import type { Control } from '../core/subagents/control.js';
import type { Spawner } from '../core/subagents/spawner.js';
import type { Toolset } from '../core/turns/tool.js';
import { perConfig } from '../infra/config/changes.js';
import type { Config } from '../infra/config/config.js';
import type { Store } from '../infra/store/store.js';
import { askUserTool } from './ask-user.js';
import { attachTool } from './attach.js';
import { browserTools } from './browser/toolset.js';
import { cronTool } from './cron.js';
import { fileTools } from './files/toolset.js';
import { memoryTools } from './memory.js';
import { readMessagesTool } from './read-messages.js';
import { sendTool, subagentsTool } from './sessions/control.js';
import { historyTool } from './sessions/history.js';
import { agentsListTool, sessionsListTool, statusTool } from './sessions/inspect.js';
import { delegateTool, spawnTool } from './sessions/spawn.js';
import { submitTool, yieldTool } from './sessions/turn-enders.js';
import { shellTools } from './shell/toolset.js';
import { skillTool } from './skill.js';
import { todoTools } from './todos.js';
import { webTools } from './web/toolset.js';

interface Parts {
  store: Store;
  outbox: Outbox;
  access: Access;
  asks: Asks;
  memberWords: MemberWords;
  transcript: Transcript;
  budgets: Budgets;
  spawner: Spawner;
  control: Control;
  schedules: Schedules;
  parkedReads: ParkedReads;
  memory: Memory;
  notesInView: NotesInView;
  skills: Skills;
  config: Config;
  secrets: readonly string[];
  clock: Clock;
  log: Logger;
}

export interface MovableToolset extends Toolset {
  /** Ends what a scope left running in this process, and keeps its files, for the worker that has it now. */
  leave?(scope: string): Promise<void>;
}

/** Every built-in tool, in the order in which models see them. */
export function builtInToolsets(parts: Parts): MovableToolset[] {
  const { config, clock, log } = parts;
  const own = [
    spawnTool,
    yieldTool,
    subagentsTool,
    delegateTool,
    agentsListTool,
    sessionsListTool,
    historyTool,
    sendTool,
    statusTool,
    submitTool,
    askUserTool,
    attachTool,
    readMessagesTool,
    memoryTools,
    todoTools,
    cronTool,
    skillTool,
  ];
  const addresses = new GivenAddresses(parts);
  const browser = browserTools(config, log, clock, addresses);
  return [
    { tools: perConfig(config, () => own.flatMap((make) => make(parts))) },
    fileTools(config, clock),
    shellTools(config, log, parts.skills),
    webTools(config, clock, addresses),
    { ...browser, leave: async (scope) => browser.release?.(scope) },
  ];
}

/** The built-in tools where there is no store, to check a config with. A tool needs its other parts only to run. */
export function inertToolsets(config: Config, log: Logger): Toolset[] {
  return builtInToolsets({ config, log } as Parts);
}
