import type { Agent } from '../../infra/config/config.js';
import type { Workspace } from '../../infra/workspace/workspace.js';

export interface ScriptRequest {
  source: string;
  agent: Agent;
  workspace: Workspace;
  /** Whether an operator stands behind it, so that it may run on the host where no sandbox works. */
  isTrusted: boolean;
  signal: AbortSignal;
}

/** Runs `repo.setup` or `repo.check`, and gives its output if it fails. */
export type RunScript = (request: ScriptRequest) => Promise<string | undefined>;
