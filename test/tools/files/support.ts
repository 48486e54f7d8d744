import { join } from 'node:path';
import type { Tool, ToolContext, Toolset } from '../../../src/core/turns/tool.js';
import type { Agent } from '../../../src/infra/config/config.js';
import { Workspace } from '../../../src/infra/workspace/workspace.js';
import { scratchFolder } from '../../infra/workspace/support.js';

export function toolContext(changes: Partial<ToolContext> = {}): ToolContext {
  return {
    signal: new AbortController().signal,
    agent: { id: 'main', sandbox: { mode: 'auto', network: false } } as Agent,
    workspace: new Workspace(join(scratchFolder(), 'work')),
    scope: 'run-1',
    delegated: false,
    ...changes,
  };
}

export async function toolNamed(toolset: Toolset, name: string) {
  return toolset.tools().find((tool) => tool.name === name) as Tool;
}

/** Calls a tool as a turn does, and gives the text of its result. */
export async function callTool(toolset: Toolset, context: ToolContext, name: string, args: object) {
  const tool = await toolNamed(toolset, name);
  const output = await tool.run(tool.schema.parse(args), context);
  return typeof output === 'string' ? output : output.text;
}

/** Whether to skip tests that need a missing program. On CI nothing may be missing. */
export function lacking(reason: string | false) {
  if (reason && process.env.HEDDLE_SKIP_NOTHING) throw new Error(`CI must run every test, but ${reason}`);
  if (reason) process.stderr.write(`Skipping some tests: ${reason}\n`);
  return reason !== false;
}
