import { type Clock, systemClock } from '../../base/clock.js';
import type { Toolset } from '../../core/turns/tool.js';
import { perConfig } from '../../infra/config/changes.js';
import type { Config } from '../../infra/config/config.js';
import { editTool } from './edit.js';
import { globTool } from './glob.js';
import { grepTool } from './grep.js';
import { readTool } from './read.js';
import { writeTool } from './write.js';

export function fileTools(config: Pick<Config, 'env' | 'limits'>, clock: Clock = systemClock): Toolset {
  const tools = perConfig(config, () => {
    // Leaves room for the note that says how to get the rest, which the turn's own cut would lose.
    const maxChars = Math.max(100, config.limits.toolOutputChars - 300);
    return [readTool(maxChars, clock), writeTool(), editTool(), globTool(maxChars), grepTool(maxChars, config.env)];
  });
  return { tools };
}
