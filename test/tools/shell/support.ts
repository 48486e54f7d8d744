import { join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import type { Agent, Config } from '../../../src/infra/config/config.js';
import { configSchema } from '../../../src/infra/config/schema.js';
import { probeSandbox } from '../../../src/infra/workspace/sandbox.js';
import { Workspace } from '../../../src/infra/workspace/workspace.js';
import { shellTools } from '../../../src/tools/shell/toolset.js';
import { scratchFolder } from '../../infra/workspace/support.js';
import { callTool, lacking, toolContext, toolNamed } from '../files/support.js';

const probe = await probeSandbox();
export const noSandbox = lacking(!probe.works && probe.reason);

/** Shell tools on a managed workspace, which lies in the state folder. */
export async function setUp(sandbox: Partial<Agent['sandbox']> = {}, env = {}, limits = {}) {
  const base = scratchFolder();
  const config: Config = {
    ...configSchema.parse({ stateDir: join(base, 'state'), limits }),
    file: join(base, 'heddle.json5'),
    env: { ...process.env, DISCORD_TOKEN: 'hush-hush', ...env },
    agentsById: new Map(),
    secrets: [],
  };
  const workspace = new Workspace(join(config.stateDir, 'workspaces/one'), config.limits.workspaceBytes);
  const context = toolContext({ workspace, agent: { sandbox: { mode: 'auto', network: false, ...sandbox } } as Agent });
  const tools = shellTools(config, pino({ level: 'silent' }));
  onTestFinished(() => tools.close?.());
  const call = (name: string, args: object, changes = {}) => callTool(tools, { ...context, ...changes }, name, args);
  const exec = (command: string, args = {}, changes = {}) => call('exec', { command, ...args }, changes);
  const background = async (command: string) => /process (\w+)/.exec(await exec(command, { background: true }))?.[1];
  const needs = async (name: string, args: object) => (await toolNamed(tools, name)).needs?.(args, context);
  return { base, config, context, tools, workspace, root: await workspace.realRoot(), call, exec, background, needs };
}
