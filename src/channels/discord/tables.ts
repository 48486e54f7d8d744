import { findCode, mapAround } from '../../base/text/code.js';
import { codeBlock } from '../../base/text/markdown.js';

/** What a phone shows of a code block before it wraps. */
const PHONE_COLUMNS = 36;
/** A list repeats the header for every row, so a huge one would multiply the text. */
const LONGEST_HEADER_CHARS = 500;
/** Letters that are one column wide, with no Markdown, mention or link, which a code block would switch off. */
const PLAIN = /^(?!.*:\/\/)[^*`~<[\\\p{Mark}\u{530}-\u{10ffff}]*$/u;

/** Discord shows no tables. A narrow one becomes aligned columns, and any other a short list for each row. */
export function readableTables(text: string): string {
  if (!text.includes('|') || !text.includes('-')) return text;
  const blocks = findCode(text).filter((code) => code.language !== undefined);
  return mapAround(text, blocks, rewriteTables);
}

function rewriteTables(prose: string): string {
  const lines = prose.split('\n');
  const result: string[] = [];
  for (let at = 0; at < lines.length; ) {
    const line = lines[at] ?? '';
    let end = at + 2;
    if (startsTable(line, lines[at + 1] ?? '')) while (lines[end]?.includes('|')) end++;
    const rows = lines.slice(at + 2, end).map(cellsOf);
    result.push(rows.length > 0 ? layOut(cellsOf(line), rows) : line);
    at = rows.length > 0 ? end : at + 1;
  }
  return result.join('\n');
}

function startsTable(header: string, rule: string): boolean {
  if (!header.includes('|') || !rule.includes('|') || header.length > LONGEST_HEADER_CHARS) return false;
  const rules = cellsOf(rule);
  return rules.every((cell) => /^:?-+:?$/.test(cell)) && rules.length === cellsOf(header).length;
}

/** A bar ends a cell unless it is escaped or in a code span. */
function cellsOf(line: string): string[] {
  const row = line.trim().replace(/^\||(?<!\\)\|$/g, '');
  return mapAround(row, findCode(row), (prose) => prose.replace(/(?<!\\)\|/g, '\n'))
    .split('\n')
    .map((cell) =>
      cell
        .replaceAll('\\|', '|')
        .replace(/<br ?\/?>/gi, '; ')
        .trim(),
    );
}

function layOut(header: string[], rows: string[][]): string {
  const all = [header, ...rows];
  const widths = header.map((_, column) => all.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0));
  const narrow = widths.reduce((sum, width) => sum + width + 2, -2) <= PHONE_COLUMNS;
  if (!narrow || !all.every((row) => row.length <= header.length && row.every((cell) => PLAIN.test(cell)))) {
    return rows.map((row) => listOf(header, row)).join('\n\n');
  }
  const aligned = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ');
  const rule = widths.map((width) => '-'.repeat(width));
  return codeBlock([header, rule, ...rows].map((row) => aligned(row).trimEnd()).join('\n'));
}

function listOf(header: string[], row: string[]): string {
  const [title, ...details] = row.map((cell, column) => (cell && header[column] ? `${header[column]}: ${cell}` : cell));
  const heading = title && !title.includes('**') ? `**${title}**` : title;
  return [heading, ...details.map((detail) => detail && `- ${detail}`)].filter(Boolean).join('\n');
}
