import { basename } from 'node:path';
import { Refusal } from '../../base/errors.js';
import type { Agent, Config } from '../../infra/config/config.js';
import { ACP_PRESETS } from '../../infra/config/schema.js';
import { findProgram, hostEnvironment, type ProcessOptions } from '../../infra/workspace/processes.js';
import { managedWorkspace } from '../../infra/workspace/workspaces.js';

interface Preset {
  command: string;
  args: string[];
  install: string;
  signIn: string;
  /** The oldest major version of Node that it runs on, where that is newer than Heddle's own. */
  node?: number;
}

const PRESETS: Record<(typeof ACP_PRESETS)[number], Preset> = {
  claude: {
    command: 'claude-agent-acp',
    args: [],
    install: 'npm install -g @agentclientprotocol/claude-agent-acp',
    signIn: 'Put ANTHROPIC_API_KEY in its runtime.env.',
    node: 22,
  },
  codex: {
    command: 'codex-acp',
    args: [],
    install: 'npm install -g @agentclientprotocol/codex-acp',
    signIn: `Run "codex-acp login" as the bot's user.`,
    node: 22,
  },
  gemini: {
    command: 'gemini',
    args: ['--acp'],
    install: 'npm install -g @google/gemini-cli',
    signIn: `Run "gemini" once as the bot's user, or put GEMINI_API_KEY in its runtime.env.`,
  },
  opencode: {
    command: 'opencode',
    args: ['acp'],
    install: 'npm install -g opencode-ai',
    signIn: `Run "opencode auth login" as the bot's user.`,
  },
  droid: {
    command: 'droid',
    args: ['exec', '--output-format', 'acp'],
    install: 'curl -fsSL https://app.factory.ai/cli | sh',
    signIn: 'Put FACTORY_API_KEY in its runtime.env.',
  },
};

export interface Launch extends ProcessOptions {
  cwd: string;
  /** What to do when the harness wants a login. */
  signIn: string;
  node?: Preset['node'];
}

/** How to start an agent's harness. Throws a `Refusal` if it is not installed. */
export function launchOf({ id, runtime }: Agent, config: Config, defaultCwd: string): Launch {
  const name = runtime?.preset ?? (runtime?.command ? undefined : ACP_PRESETS.find((each) => each === id));
  const preset = name && PRESETS[name];
  const command = runtime?.command ?? preset?.command;
  if (!runtime || !command) {
    const fix = `Set its runtime.command, or its runtime.preset to one of: ${ACP_PRESETS.join(', ')}.`;
    throw new Refusal(`The agent "${id}" names no harness. ${fix}`);
  }
  // The state folder may lie in a checkout, which git must not take for a managed workspace's own.
  const ceiling = { GIT_CEILING_DIRECTORIES: managedWorkspace(config.stateDir, '') };
  const env = { ...hostEnvironment(config.env), ...ceiling, ...runtime.env };
  if (!findProgram(command, env)) {
    const fix = `Install it${preset ? ` with \`${preset.install}\`` : ''}, or put its full path in runtime.command.`;
    throw new Refusal(`The agent "${id}" needs the program "${command}", which was not found. ${fix}`);
  }
  const signIn = preset?.signIn ?? "Sign in to it as the bot's user, or put its key in its runtime.env.";
  const node = (preset || Object.values(PRESETS).find((known) => known.command === basename(command)))?.node;
  return { command, args: runtime.args ?? preset?.args, cwd: runtime.cwd ?? defaultCwd, env, signIn, node };
}
