import { cleanHistory } from '../../base/text/clean.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Entry } from '../../infra/store/records.js';
import { withoutMarkers } from './markers.js';
import { textOf } from './transcript.js';

export interface HistoryRow {
  seq: number;
  role: 'user' | 'assistant' | 'tool' | 'summary';
  text: string;
}

const ROLES: Record<Entry['type'], HistoryRow['role']> = {
  input: 'user',
  omit: 'user',
  assistant: 'assistant',
  cut: 'assistant',
  result: 'tool',
  summary: 'summary',
};
const BRIEF_CHARS = 100;

/** One short line. It is cleaned before it is cut, since half a secret would not be recognised. */
export const briefly = (text: string, secrets: readonly string[]): string =>
  oneLine(cleanHistory(text, secrets), BRIEF_CHARS);

/** A tool call for people at a glance: its name and its first text argument, which is what it acts on. */
export function describeActivity(name: string, input: string): string {
  try {
    return `${name} ${Object.values(JSON.parse(input)).find((value) => typeof value === 'string') ?? ''}`;
  } catch {
    return name;
  }
}

/** A transcript as plain rows for people, forks and summaries: no reasoning, no scaffolding, no credentials. */
export function rowsOf(entries: Entry[], secrets: readonly string[], withTools: boolean): HistoryRow[] {
  return entries.flatMap((entry): HistoryRow[] => {
    if ((entry.type === 'result' && !withTools) || (entry.type === 'input' && entry.from === 'context')) return [];
    const calls = entry.type === 'assistant' && withTools ? entry.parts.filter((part) => part.type === 'call') : [];
    const lines = [textOf(entry), ...calls.map(({ name, input }) => `→ ${name} ${input}`)];
    const text = lines
      .map((line) => cleanHistory(line, secrets).trim())
      .filter(Boolean)
      .join('\n');
    const mark = entry.type === 'cut' ? '[cut off, and not delivered] ' : '';
    return text ? [{ seq: entry.seq, role: ROLES[entry.type], text: mark + text }] : [];
  });
}

/** Rows to be quoted in a message to a model, where only the markers that Heddle wrote may look like its own. */
export function quotedRows(entries: Entry[], secrets: readonly string[], withTools: boolean): HistoryRow[] {
  return rowsOf(entries, secrets, withTools).map((row) =>
    row.role === 'assistant' || row.role === 'tool' ? { ...row, text: withoutMarkers(row.text) } : row,
  );
}

/** The newest lines that fit, oldest first. */
export function newestThatFit(lines: string[], maxChars: number): string[] {
  let start = lines.length;
  let chars = 0;
  while (start > 0 && chars + (lines[start - 1]?.length ?? 0) < maxChars) chars += (lines[--start]?.length ?? 0) + 1;
  return lines.slice(start);
}
