import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { Refusal } from '../../base/errors.js';
import { resolveAgents } from './agents.js';
import { conflictsIn } from './checks.js';
import type { Config, Env } from './config.js';
import { parseJson5, readDotEnv, readText } from './files.js';
import { refusal } from './problems.js';
import { defaultModel } from './providers.js';
import { type ConfigFile, modelName } from './schema.js';
import { secretsOf } from './secrets.js';
import { checkedSettings } from './variables.js';

/** Reads `file`, or else `config.json5` in `cwd` if that is there, and the `.env` beside it. */
export function loadConfig({ file, env, cwd }: { file?: string; env: Env; cwd: string }): Config {
  const path = absolute(file ?? 'config.json5', cwd, env);
  const text = readText(path);
  if (text === undefined && file !== undefined) {
    throw refusal(path, ['there is no such file. Check the path after --config, or run "heddle init" to make one.']);
  }
  return build(parseJson5(text ?? '', path), path, env, readDotEnv(join(dirname(path), '.env')));
}

/** The config that `file` would give if it held `raw`. Neither that file nor a `.env` is read. */
export function resolveConfig(raw: unknown, file: string, env: Env): Config {
  return build(raw, resolve(file), env, {});
}

function build(raw: unknown, file: string, processEnv: Env, dotEnv: Env): Config {
  const env = { ...withoutEmpty(dotEnv), ...withoutEmpty(processEnv) };
  const { settings, used } = checkedSettings(raw, file, env);
  const { discord } = settings.channels;
  discord.token = (discord.token || env.DISCORD_TOKEN || env.DISCORD_BOT_TOKEN)?.trim().replace(/^Bot +/i, '');
  makePathsAbsolute(settings, dirname(file), env);

  const model = defaultModel(env);
  if (model !== undefined && !modelName.safeParse(model).success) {
    throw new Refusal('HEDDLE_MODEL, in .env or the environment: write a model as "provider/id", like ollama/qwen3.');
  }
  const agentsById = resolveAgents(settings, dirname(file), model);
  const secrets = secretsOf(settings, env, [...used, ...Object.keys(dotEnv)]);
  const overridden = Object.keys(withoutEmpty(dotEnv)).filter((name) => env[name] !== dotEnv[name]);
  const config = { ...settings, file, env, overridden, agentsById, secrets };
  const conflicts = conflictsIn(config);
  if (conflicts.length > 0) throw refusal(file, conflicts);
  return config;
}

export function withoutEmpty(env: Env): Env {
  return Object.fromEntries(Object.entries(env).filter(([, value]) => value?.trim()));
}

export function absolute(path: string, folder: string, env: Env): string {
  return /^~(?:$|[/\\])/.test(path) ? join(env.HOME || homedir(), path.slice(1)) : resolve(folder, path);
}

function makePathsAbsolute(settings: ConfigFile, folder: string, env: Env): void {
  const place = (path: string | undefined): string | undefined => path && absolute(path, folder, env);
  // A bare name is for the PATH to find.
  const program = (command: string | undefined): string | undefined =>
    command?.includes('/') ? place(command) : command;
  const { agents, mcp, tools } = settings;
  settings.stateDir = absolute(settings.stateDir, folder, env);
  settings.hooks &&= place(settings.hooks);
  agents.defaults.workspace &&= place(agents.defaults.workspace);
  tools.browser.executablePath &&= place(tools.browser.executablePath);
  for (const agent of agents.list) {
    agent.agentDir &&= place(agent.agentDir);
    agent.workspace &&= place(agent.workspace);
    if (!agent.runtime) continue;
    agent.runtime.command &&= program(agent.runtime.command);
    agent.runtime.cwd &&= place(agent.runtime.cwd);
  }
  for (const server of Object.values(mcp.servers)) {
    server.command &&= program(server.command);
    server.cwd = place(server.cwd) ?? folder;
  }
}
