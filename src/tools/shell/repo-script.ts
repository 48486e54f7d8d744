import type { Logger } from 'pino';
import type { ScriptRequest } from '../../core/copies/scripts.js';
import type { Config } from '../../infra/config/config.js';
import { Shell } from './shell.js';

const TIMEOUT_SECONDS = 30 * 60;

/** Runs a repository's setup or check as `exec` would, with a new home and /tmp. Gives its output if it fails. */
export async function runRepoScript(request: ScriptRequest, config: Config, log: Logger): Promise<string | undefined> {
  const { source, agent, workspace, isTrusted, signal } = request;
  const shell = new Shell(config, log);
  const mode = agent.sandbox.mode === 'auto' && !isTrusted ? 'require' : agent.sandbox.mode;
  const scope = workspace.root;
  const caller = { agent: { ...agent, sandbox: { ...agent.sandbox, mode } }, workspace, scope, signal };
  try {
    const { text, isError } = await shell.run({ source }, caller, TIMEOUT_SECONDS);
    return isError ? text : undefined;
  } finally {
    await shell.release(scope);
  }
}
