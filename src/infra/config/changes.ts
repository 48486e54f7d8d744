// How a running process goes from one config to the next. All its parts share one `Config`, whose fields are replaced.
import { isDeepStrictEqual } from 'node:util';
import type { Config, Env } from './config.js';
import { configSchema } from './schema.js';

/** The keys that are read once, at start. A part that keeps what it read must list its key here, or use `perConfig`. */
export const START_KEYS = [
  'stateDir',
  'database',
  'hooks',
  'http',
  'mcp',
  'channels.discord.token',
  'channels.discord.apiUrl',
  'channels.discord.requestsPerSecond',
  'channels.discord.historyLimit',
  'agents.defaults.maxConcurrent',
  'agents.defaults.subagents.maxConcurrent',
  'models.silenceSeconds',
  'tools.browser',
  'limits.modelStreamBytes',
  'limits.workspaceBytes',
];
/** Open connections and running programs have these. */
const START_VARIABLE = /^(?:(?:https?|no)_proxy|PATH)$/i;

export interface ConfigChange {
  /** The new config, with the old values wherever a restart is needed. */
  next: Config;
  /** The names of keys and variables, never their values. */
  changed: string[];
  needRestart: string[];
}

type Section = Record<string, unknown>;

const isSection = (value: unknown): value is Section =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** The paths at which two values differ. */
function differences(old: unknown, fresh: unknown, path: string[] = []): string[] {
  if (!isSection(old) || !isSection(fresh)) return isDeepStrictEqual(old, fresh) ? [] : [path.join('.')];
  return Object.keys({ ...old, ...fresh }).flatMap((key) => differences(old[key], fresh[key], [...path, key]));
}

/** `fresh`, with the value that `old` has at this path. */
function keeping(fresh: Section, old: Section, [key = '', ...rest]: string[]): Section {
  return { ...fresh, [key]: rest.length > 0 ? keeping(fresh[key] as Section, old[key] as Section, rest) : old[key] };
}

function settingsOf(config: Config): Section {
  return Object.fromEntries(Object.entries(config).filter(([key]) => Object.hasOwn(configSchema.shape, key)));
}

export function changeBetween(old: Config, fresh: Config): ConfigChange {
  const keys = differences(settingsOf(old), settingsOf(fresh));
  const variables = differences(old.env, fresh.env);
  const isReadAtStart = (name: string): boolean =>
    START_VARIABLE.test(name) || START_KEYS.some((key) => `${name}.`.startsWith(`${key}.`));

  const env: Env = { ...fresh.env };
  for (const name of variables.filter(isReadAtStart)) env[name] = old.env[name];
  let settings = settingsOf(fresh);
  for (const key of START_KEYS) settings = keeping(settings, settingsOf(old), key.split('.'));
  const all = [...keys, ...variables];
  return {
    next: { ...fresh, ...settings, env },
    changed: all.filter((name) => !isReadAtStart(name)),
    needRestart: all.filter(isReadAtStart),
  };
}

/** Adds to a list that others hold. An old secret stays in it, since it may still be valid. */
export function addSecrets(known: string[], fresh: readonly string[]): void {
  known.push(...fresh.filter((secret) => !known.includes(secret)));
}

/** Makes the shared config hold the next one's values. */
export function adoptConfig(config: Config, next: Config): void {
  const { secrets } = config;
  addSecrets(secrets, next.secrets);
  const removed = Object.fromEntries(Object.keys(config).map((key) => [key, undefined]));
  Object.assign(config, removed, next, { secrets });
}

/** Something that is made from the config, and made again on its first use after a reload. */
export function perConfig<Value>(config: Pick<Config, 'env'>, make: () => Value): () => Value {
  let made: { env: Env; value: Value } | undefined;
  return () => {
    // Every config has an `env` of its own.
    if (made?.env !== config.env) made = { env: config.env, value: make() };
    return made.value;
  };
}
