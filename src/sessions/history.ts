import type { Entry } from '../store/records.js';
import { cleanHistory } from '../text/clean.js';
import { oneLine } from '../text/shorten.js';
import { textOf } from './transcript.js';

export interface Row {
  seq: number;
  role: 'user' | 'assistant' | 'tool' | 'summary';
  text: string;
}

/** A tool call in a few words. */
export function describeCall(name: string, input: string, maxChars = 100): string {
  return oneLine(`${name} ${input === '{}' ? '' : input}`, maxChars);
}

/** A tool call for people at a glance: its name and its first text argument, which is what it acts on. */
export function describeActivity(name: string, input: string): string {
  try {
    return describeCall(name, Object.values(JSON.parse(input)).find((value) => typeof value === 'string') ?? '');
  } catch {
    return describeCall(name, '');
  }
}

/** A transcript as plain rows for people, forks and summaries: no reasoning, no scaffolding, no credentials. */
export function rowsOf(entries: Entry[], secrets: readonly string[], withTools: boolean): Row[] {
  return entries.flatMap((entry): Row[] => {
    if (entry.type === 'result' && !withTools) return [];
    const calls = entry.type === 'assistant' && withTools ? entry.parts.filter((part) => part.type === 'call') : [];
    const lines = [textOf(entry), ...calls.map(({ name, input }) => `→ ${name} ${input}`)];
    const text = lines
      .map((line) => cleanHistory(line, secrets).trim())
      .filter(Boolean)
      .join('\n');
    const role = entry.type === 'input' ? 'user' : entry.type === 'result' ? 'tool' : entry.type;
    return text ? [{ seq: entry.seq, role, text }] : [];
  });
}

/** The newest lines that fit, oldest first. */
export function newestThatFit(lines: string[], maxChars: number): string[] {
  let [start, chars] = [lines.length, 0];
  while (start > 0 && chars + (lines[start - 1]?.length ?? 0) < maxChars) chars += (lines[--start]?.length ?? 0) + 1;
  return lines.slice(start);
}
