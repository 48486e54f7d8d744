// The kinds of question that `heddle init` asks.
import { confirm, isCancel, log, type password, text } from '@clack/prompts';
import { Refusal } from '../base/errors.js';
import { printable } from '../channels/terminal/text.js';
import { attempt, type Finding } from './checks.js';

export async function answered<Value>(prompt: Promise<Value>): Promise<Exclude<Value, symbol>> {
  const answer = await prompt;
  if (isCancel(answer)) throw new Refusal('Stopped. Nothing was written.');
  return answer as Exclude<Value, symbol>;
}

export const agrees = (message: string, initialValue = false): Promise<boolean> =>
  answered(confirm({ message, initialValue }));

/** Asks for a token, key or name: something that fits a header and a line of `.env`. */
export async function askWord(
  message: string,
  kind: typeof password | typeof text,
  initialValue?: string,
): Promise<string> {
  const validate = (value = ''): string | undefined =>
    /^[!#-&(-_a-~]+$/.test(value.trim()) ? undefined : 'Give it as one word, without spaces or quotes.';
  return (await answered(kind({ message, validate, initialValue }))).trim();
}

export async function askLine(message: string): Promise<string> {
  return (await answered(text({ message, defaultValue: '' }))).trim();
}

/** Shows the findings, and returns whether none is a failure. */
export function report(findings: Finding[]): boolean {
  const show = { ok: log.success, warn: log.warn, fail: log.error };
  for (const finding of findings) show[finding.level](printable(finding.text));
  return findings.every(({ level }) => level !== 'fail');
}

/** Shows a `Refusal`, and returns whether there was none. */
export async function succeeds(step: () => unknown): Promise<boolean> {
  return report(await attempt(async () => (await step(), [])));
}
