import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { configSchema } from './schema.js';

type Issue = z.core.$ZodIssue;
type JsonSchema = z.core.JSONSchema.JSONSchema;
export type KeyPath = readonly PropertyKey[];

const MOST_PROBLEMS = 10;
const KINDS: Record<string, string> = {
  string: 'text in quotes',
  number: 'a number, without quotes',
  int: 'a whole number',
  boolean: 'true or false, without quotes',
  array: 'a list in [ ]',
  object: 'keys and values in { }',
  record: 'keys and values in { }',
};

/** `agents.list[0].id` */
export function keyName(path: KeyPath): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return steps.join('').replace(/^\./, '');
}

/** One line of an error: the key, then what is wrong with it and how to mend that. */
export function problem(path: KeyPath, text: string): string {
  return path.length > 0 ? `${keyName(path)}: ${text}` : text;
}

export function refusal(file: string, problems: readonly string[]): Refusal {
  const lines = problems.slice(0, MOST_PROBLEMS).map((line) => `${file}: ${line}`);
  if (problems.length > MOST_PROBLEMS) lines.push(`… and ${problems.length - MOST_PROBLEMS} more.`);
  return new Refusal(lines.join('\n'));
}

/** The candidate that `word` is most likely a slip for. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const apart = (other: string): number => distance(word.slice(0, 100).toLowerCase(), other.toLowerCase());
  const [best] = candidates.toSorted((a, b) => apart(a) - apart(b));
  return best !== undefined && apart(best) <= Math.max(2, best.length / 3) ? best : undefined;
}

/** Plainer words than zod's own. They never repeat the value, which may be a secret. */
export function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type') {
    return `${issue.input === undefined ? 'is missing; give' : 'expected'} ${KINDS[issue.expected] ?? issue.expected}`;
  }
  if (issue.code === 'invalid_value') return `use one of: ${issue.values.join(', ')}`;
  if (issue.code === 'too_small') return `use ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
  if (issue.code === 'too_big') return `use at most ${issue.maximum}`;
  return undefined;
}

export function explain(issues: readonly Issue[], base: KeyPath = []): string[] {
  return issues.flatMap((issue) => {
    const path = [...base, ...issue.path];
    if (issue.code === 'unrecognized_keys') return issue.keys.map((key) => unknownKey(path, key));
    if (issue.code === 'invalid_key') return explain(issue.issues, path);
    // Of a union's forms, the one meant is the one whose type the value has.
    const meant = issue.code === 'invalid_union' ? issue.errors.find((form) => !form.some(isWrongForm)) : undefined;
    return meant ? explain(meant, path) : problem(path, issue.message);
  });
}

/** Every key that the file may have, with `*` for any name or place in a list. */
export function knownKeys(): Map<string, JsonSchema> {
  const keys = new Map<string, JsonSchema>();
  const visit = (node: unknown, path: string[]): void => {
    if (typeof node !== 'object' || node === null) return;
    const schema = node as JsonSchema;
    for (const [key, child] of Object.entries(schema.properties ?? {})) {
      keys.set([...path, key].join('.'), child as JsonSchema);
      visit(child, [...path, key]);
    }
    visit(schema.items ?? schema.additionalProperties, [...path, '*']);
    for (const form of schema.anyOf ?? []) visit(form, path);
  };
  visit(z.toJSONSchema(configSchema, { io: 'input', unrepresentable: 'any' }), []);
  return keys;
}

function isWrongForm(issue: Issue): boolean {
  return issue.code === 'invalid_type' && issue.path.length === 0;
}

function unknownKey(path: KeyPath, key: string): string {
  const known = [...knownKeys().keys()].map((name) => name.split('.'));
  const siblings = known
    .filter(
      (steps) => steps.length === path.length + 1 && path.every((step, at) => [step, '*'].includes(steps[at] ?? '')),
    )
    .map((steps) => steps.at(-1) ?? '');
  const meant = nearest(key, siblings);
  const [home] = known.filter((steps) => steps.at(-1) === key && !steps.includes('*'));
  let fix = `Remove it, or use one of: ${siblings.join(', ')}`;
  if (home) fix = `Did you mean ${home.join('.')}? The keys here are: ${siblings.join(', ')}`;
  if (meant) fix = `Did you mean "${meant}"?`;
  if (key.includes('.')) fix = 'Write a key with dots as objects inside one another, like { http: { port: 9090 } }';
  return problem([...path, key], `unknown key. ${fix}`);
}
