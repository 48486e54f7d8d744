import type { Env } from './config.js';
import { explain, type KeyPath, keyName, plainMessage, problem, refusal } from './problems.js';
import { type ConfigFile, configSchema } from './schema.js';

const VARIABLE = /(\$?)\$\{([A-Za-z_]\w*)([^{}]*)\}/g;
const DEEPEST = 20;

/** Fills in each `${NAME}`, then checks the result against the schema. Also says which variables were used. */
export function checkedSettings(raw: unknown, file: string, env: Env): { settings: ConfigFile; used: Set<string> } {
  const used = new Set<string>();
  const filledKeys = new Set<string>();
  const problems: string[] = [];
  const filled = mapStrings(raw, [], (text, path) =>
    text.replace(VARIABLE, (whole, escape: string, name: string, rest: string) => {
      if (escape) return whole.slice(1);
      const value = Object.hasOwn(env, name) ? env[name] : undefined;
      const orText = `or write $${whole} to mean that very text`;
      if (rest) problems.push(problem(path, `${whole} is not a variable. Write \${${name}}, ${orText}.`));
      else if (!value)
        problems.push(problem(path, `${name} is not set. Set it in .env or the environment, ${orText}.`));
      used.add(name);
      filledKeys.add(keyName(path));
      return value ?? '';
    }),
  );
  if (problems.length > 0) throw refusal(file, problems);

  // Compiling the schema would cost more than the one check that it speeds up.
  const check = (value: unknown): ReturnType<typeof configSchema.safeParse> =>
    configSchema.safeParse(value, { error: plainMessage, jitless: true });
  let result = check(filled);
  if (result.error) {
    // A variable is always text, so where the schema wants a number or a switch it is read as one.
    const mistyped = result.error.issues.filter(({ code }) => code === 'invalid_type').map(({ path }) => keyName(path));
    const typed = new Set(mistyped.filter((key) => filledKeys.has(key)));
    result = check(mapStrings(filled, [], (text, path) => (typed.has(keyName(path)) ? scalarOf(text) : text)));
  }
  if (result.error) throw refusal(file, explain(result.error.issues));
  return { settings: result.data, used };
}

function scalarOf(text: string): unknown {
  if (/^(?:true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  return /^\d{1,15}(?:\.\d+)?$/.test(text) ? Number(text) : text;
}

function mapStrings(value: unknown, path: KeyPath, change: (text: string, path: KeyPath) => unknown): unknown {
  if (typeof value === 'string') return change(value, path);
  if (typeof value !== 'object' || value === null || path.length > DEEPEST) return value;
  if (Array.isArray(value)) return value.map((item, at) => mapStrings(item, [...path, at], change));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapStrings(item, [...path, key], change)]),
  );
}
