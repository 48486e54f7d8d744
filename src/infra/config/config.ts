import type { ConfigFile, PermissionMode, Thinking, WorkMode } from './schema.js';

export type Env = Record<string, string | undefined>;

type AgentEntry = ConfigFile['agents']['list'][number];

/** An agent with `agents.defaults` filled in and every path made absolute. */
export interface Agent {
  id: string;
  description?: string;
  instructions?: string;
  agentDir: string;
  inheritAuth: boolean;
  /** When set, the agent serves only operators and these people. */
  allowFrom?: string[];
  /** `provider/id` names: the primary, then its fallbacks. Empty when no model is configured. */
  model: string[];
  thinking?: Thinking;
  /** A folder of the operator's own. Without it, each conversation gets a managed one. */
  workspace?: string;
  workMode: WorkMode;
  permissionMode: PermissionMode;
  sandbox: { mode: 'auto' | 'require' | 'off'; network: boolean | string[] };
  /** For a `workspace` that is a git checkout. */
  repo: { isolate: boolean; setup?: string; check?: string; land: 'merge' | 'push' };
  tools: AgentEntry['tools'];
  /** Its own choices, and those of `agents.defaults.subagents` where it has none. */
  subagents: AgentEntry['subagents'];
  runtime?: AgentEntry['runtime'];
}

/**
 * The checked config: the file's own keys, with absolute paths, and what follows from them. `/reload` replaces its
 * fields, so read them where they are used: see `changes.ts`.
 */
export interface Config extends ConfigFile {
  /** Where the file is, or would be. */
  file: string;
  /** The process's environment over the `.env` beside the file. Nothing else reads settings from `process.env`. */
  env: Env;
  /** The variables of `.env` that the process's environment gives another value. */
  overridden: string[];
  /** Always has `main`. */
  agentsById: ReadonlyMap<string, Agent>;
  /** The values of the token and of every key, for redaction. */
  secrets: string[];
}
