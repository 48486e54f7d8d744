import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import JSON5 from 'json5';
import type { Logger } from 'pino';
import { z } from 'zod';
import { messageOf, Refusal } from '../../base/errors.js';

const EXAMPLE = '{ "profiles": { "openai:default": { "type": "api_key", "provider": "openai", "key": "..." } } }';

export interface AuthProfile {
  provider: string;
  key: string;
}

/** The keys in an agent's `auth-profiles.json`, in the file's order. There need be no such file. */
export function readAuthProfiles(agentDir: string, log: Logger): AuthProfile[] {
  const file = join(agentDir, 'auth-profiles.json');
  if (!existsSync(file)) return [];
  const refuse = (cause: string): Refusal => new Refusal(`${file}: ${cause}. Write it like ${EXAMPLE}`);
  let content: unknown;
  try {
    content = JSON5.parse(readFileSync(file, 'utf8'));
  } catch (error) {
    throw refuse(messageOf(error));
  }
  const profile = z.object({
    type: z.string().default('api_key'),
    provider: z.string().trim().toLowerCase(),
    key: z.string().trim().optional(),
  });
  const { data, error } = z.object({ profiles: z.record(z.string(), profile) }).safeParse(content);
  if (error) throw refuse(error.issues.map(({ path, message }) => [...path, message].join(': ')).join('; '));
  return Object.entries(data.profiles).flatMap(([name, { type, provider, key }]) => {
    if (type !== 'api_key') {
      log.warn({ file, profile: name }, 'Skipped an auth profile: only the type "api_key" is supported');
      return [];
    }
    if (!key) throw refuse(`the profile "${name}" has no "key"`);
    return [{ provider, key }];
  });
}
