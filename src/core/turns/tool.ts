import type { z } from 'zod';
import type { Agent } from '../../infra/config/config.js';
import type { Image } from '../../infra/models/types.js';
import type { CallRef, Person, Session, Turn } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import type { Workspace } from '../../infra/workspace/workspace.js';
import type { ToolTraits } from '../policy/tool-names.js';

export interface ToolContext {
  /** Aborted when the turn is stopped. */
  signal: AbortSignal;
  agent: Agent;
  workspace: Workspace;
  /** Owns what a call leaves running (processes, pages): the run, or the top-level session. */
  scope: string;
  /** A `delegate_task` child, which may leave nothing running. */
  delegated: boolean;
  session: Session;
  turn: Turn;
  callRef: CallRef;
  /** Commits unless the turn has been stopped. */
  commit<T>(work: (tx: Transaction, session: Session, turn: Turn) => Promise<T>): Promise<T>;
}

/** What a `store` tool gets. Its `session` and `turn` are the transaction's own, so changes to them are saved. */
export interface StoreToolContext extends Omit<ToolContext, 'commit'> {
  tx: Transaction;
}

/** What a `store` tool returns when its result will come later, through `Inbox.answer`. */
export const PARKED = { text: 'parked' };

/** Images may be of any size: they are scaled down when the result is stored. */
export type ToolOutput = string | { text: string; isError?: boolean; images?: Image[] };

/** A call that needs somebody's yes, whatever the permission mode. */
export interface Need {
  from: 'requester' | 'operator';
  /** Finishes "It needs approval because …". */
  reason: string;
  /** When set, an operator can allow every call with this same need for the rest of the run. */
  grant?: string;
}

export interface CallDetail {
  text: string;
  /** Of its code block. */
  language?: string;
}

interface ToolBase<Args> extends ToolTraits {
  description: string;
  /** Checks the arguments, and gives the model their JSON Schema unless `parameters` does. */
  schema: z.ZodType<Args>;
  parameters?: Record<string, unknown>;
  /** The part of `schema` that the model is told about, if that is not all of it. */
  shown?: z.ZodType;
  /** A call may leave processes, pages or a home folder behind, which a sub-agent keeps between its runs. */
  usesWorkbench?: boolean;
  /** Whether an agent has any use for it. If not, its model is not told of it. */
  offered?(agent: Agent, session: Partial<Session>): Promise<boolean>;
  /** A paragraph for the system prompt of whoever has this tool. It should seldom change. */
  guidance?(agent: Agent, requester: Person): string;
  needs?(args: Args, context: ToolContext): Promise<Need | undefined>;
  /** What an approval shows in place of the arguments. It must hold all that the call will do. */
  describe?(args: Args): Promise<CallDetail>;
}

/** A `Refusal` that a tool's `run` throws becomes an error result, and the turn goes on. */
export type Tool<Args = unknown> = DirectTool<Args> | StoreTool<Args>;

interface DirectTool<Args> extends ToolBase<Args> {
  /** `read` changes nothing, and runs again after a crash. `change` is journalled before it starts, and never repeated. */
  effect: 'read' | 'change';
  run(args: Args, context: ToolContext): Promise<ToolOutput>;
}

interface StoreTool<Args> extends ToolBase<Args> {
  /** It awaits only its transaction, which also stores its result. */
  effect: 'store';
  run(args: Args, context: StoreToolContext): Promise<ToolOutput>;
}

/** Tools that share something which must be let go of. */
export interface Toolset {
  tools(): Tool[];
  /** The names of the tools that it would have with another config. */
  unconfigured?: string[];
  /** Ends whatever calls in this scope left running. */
  release?(scope: string): Promise<void>;
  close?(): Promise<void>;
}

/** Tools that other programs provide. */
export interface ExternalToolset extends Pick<Toolset, 'close'> {
  /** Called before each model call of a turn that may use this set, so it must be quick once warm. */
  tools(): Tool[] | Promise<Tool[]>;
}

export const toolNamesIn = (sets: Toolset[]): string[] =>
  sets.flatMap((set) => [...set.tools().map(({ name }) => name), ...(set.unconfigured ?? [])]);

/** Infers the arguments' type from the schema. */
export function defineTool<Args>(tool: Tool<Args>): Tool {
  return tool;
}
