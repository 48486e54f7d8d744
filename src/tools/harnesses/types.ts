import type { Agent } from '../../infra/config/config.js';
import type { ModelReply, Usage } from '../../infra/models/types.js';

export interface HarnessTurn {
  sessionKey: string;
  agent: Agent;
  /** Where the harness works, unless the agent's `runtime.cwd` says otherwise. */
  cwd: string;
  /** The harness's own id for the session: the last that `onSession` got. A new process picks up from it. */
  resumeId?: string;
  /** What that session has cost so far. Without it, the first reply after resuming may have no `usd`. */
  spentUsd?: number;
  text: string;
  signal: AbortSignal;
  /** Gets the harness's id for the session, before any work starts, if it is not `resumeId`. */
  onSession(id: string): Promise<void>;
  /** Gets all the text of this turn so far. */
  onText(text: string): void;
  /** Gets what the harness is doing, uncut, so that a secret in it can still be found. */
  onActivity(line: string): void;
  approve(request: { title: string; detail: string }): Promise<boolean>;
}

export interface HarnessReply {
  text: string;
  /** As far as the harness reports it. */
  usage?: Usage;
  /** The harness could not load `resumeId`, and started afresh. */
  contextLost: boolean;
  cutShort?: ModelReply['cutShort'];
}
