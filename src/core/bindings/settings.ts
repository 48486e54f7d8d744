import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';

const HOUR_MS = 3_600_000;

/** Discord's own settings, over the general ones. */
export function bindingSettings({ channels, session }: Config): { idleMs: number; maxAgeMs: number; off?: string } {
  const [own, general] = [channels.discord.threadBindings, session.threadBindings];
  const section = own.enabled === undefined ? 'session' : 'channels.discord';
  return {
    idleMs: Math.round((own.idleHours ?? general.idleHours) * HOUR_MS),
    maxAgeMs: Math.round((own.maxAgeHours ?? general.maxAgeHours) * HOUR_MS),
    off: (own.enabled ?? general.enabled) ? undefined : `${section}.threadBindings.enabled`,
  };
}

/** Refuses, naming the key, if bindings are off, or if `spawning` and spawns may not open threads. */
export function requireBindings(config: Config, spawning = false): void {
  const barred = spawning && !config.channels.discord.threadBindings.spawnSessions;
  const key = bindingSettings(config).off ?? (barred ? 'channels.discord.threadBindings.spawnSessions' : undefined);
  if (key) throw new Refusal(`Thread bindings are turned off by \`${key}: false\` in the config.`);
}
