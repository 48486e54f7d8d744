import type { Logger } from 'pino';
import type { Skills } from '../../core/skills/skills.js';
import type { Toolset } from '../../core/turns/tool.js';
import type { Config } from '../../infra/config/config.js';
import { execTool } from './exec.js';
import { gitCommitTool } from './git-commit.js';
import { processTool } from './process.js';
import { Shell } from './shell.js';

export function shellTools(
  config: Config,
  log: Logger,
  skills?: Skills,
): Toolset & { leave(scope: string): Promise<void> } {
  const shell = new Shell(config, log, skills);
  const tools = [execTool(shell), processTool(shell), gitCommitTool(shell)];
  return {
    tools: () => tools,
    release: (scope) => shell.release(scope),
    leave: (scope) => shell.stop(scope),
    close: () => shell.close(),
  };
}
