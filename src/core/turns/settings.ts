import type { Agent, Config } from '../../infra/config/config.js';
import type { Thinking } from '../../infra/config/schema.js';
import type { Modes } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import type { Workspace } from '../../infra/workspace/workspace.js';
import { agentNamed } from '../bindings/routing.js';
import type { Copies } from '../copies/copies.js';
import { modesInForce } from '../policy/modes.js';
import { modelsOf, thinkingOf } from '../sessions/model-choice.js';
import type { Claim } from './claim.js';
import type { Prompts } from './prompts.js';

/** What a step of a turn works with. Modes and prompt files may change between steps. */
export interface TurnSettings {
  agent: Agent;
  /** The primary, then its fallbacks. */
  models: string[];
  thinking?: Thinking;
  modes: Modes;
  workspace: Workspace;
  /** The system prompt. */
  prompt: string;
}

interface Parts {
  store: Store;
  copies: Copies;
  prompts: Prompts;
  config: Config;
}

export async function resolveSettings(parts: Parts, claim: Claim): Promise<TurnSettings> {
  const { session, turn } = claim;
  const { child } = session;
  const named = agentNamed(parts.config, session.agentId);
  const agent: Agent = child?.requireSandbox ? { ...named, sandbox: { ...named.sandbox, mode: 'require' } } : named;
  const settings = {
    agent,
    models: modelsOf(session, agent),
    thinking: thinkingOf(session, agent),
    modes: await modesInForce(parts.store, parts, session, turn.place),
    workspace: await parts.copies.workspaceFor(claim, agent),
  };
  return { ...settings, prompt: await parts.prompts.system({ session, turn, ...settings }) };
}
