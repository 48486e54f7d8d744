import { unzipSync, zipSync } from 'fflate';
import readExcelFile from 'read-excel-file/node';
import { plural } from '../../../base/text/shorten.js';
import type { Document } from '../types.js';
import { tableRow } from './table-row.js';

/** Excel keeps this many digits. More would show a sum as 0.30000000000000004. */
const DIGITS = 15;
/** A time of day or a duration is stored as a moment soon after day zero, of which Excel knows two. */
const DAYS_ZERO = [Date.UTC(1899, 11, 30), Date.UTC(1904, 0, 1)];
const LONGEST_DURATION_MS = 60 * 86_400_000;

/** Each sheet is a table whose rows start with their numbers. A formula shows its saved result. */
export async function parseExcel(buffer: Buffer): Promise<Document> {
  const sheets = await readExcelFile(withErrorsAsText(buffer));
  const tables = sheets.map(({ sheet, data }) => {
    // Whatever the library's types say, a sheet that is only a chart has none.
    if (!data) return `## Sheet: ${sheet} (a chart)`;
    const rows = data.flatMap((cells, index) => {
      const used = cells.slice(0, cells.findLastIndex((cell) => cell !== null) + 1);
      return used.length > 0 ? tableRow([`${index + 1}:`, ...used.map(shown)]) : [];
    });
    return [`## Sheet: ${sheet} (${plural(data.length, 'row')})`, ...rows].join('\n');
  });
  return { kind: `Excel workbook, ${plural(sheets.length, 'sheet')}`, text: tables.join('\n\n') };
}

/** The library would read `#DIV/0!` and its kind as empty cells. */
function withErrorsAsText(buffer: Buffer): Buffer {
  const files = unzipSync(buffer, { filter: ({ name }) => /\.(xml|rels)$/.test(name) });
  for (const [name, bytes] of Object.entries(files)) {
    const xml = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    if (xml.includes(' t="e"')) files[name] = Buffer.from(xml.toString().replace(/(<[^<>]* t=)"e"/g, '$1"str"'));
  }
  return Buffer.from(zipSync(files, { level: 0 }).buffer);
}

function shown(cell: unknown): string {
  if (cell instanceof Date) return shownMoment(Math.round(cell.getTime() / 1000) * 1000);
  if (typeof cell === 'number') return String(Number.isInteger(cell) ? cell : Number(cell.toPrecision(DIGITS)));
  return typeof cell === 'string' || typeof cell === 'boolean' ? String(cell) : '';
}

function shownMoment(ms: number): string {
  const moment = new Date(ms).toJSON() ?? '(not a date)';
  const duration = DAYS_ZERO.map((zero) => ms - zero).find((since) => since >= 0 && since < LONGEST_DURATION_MS);
  if (duration !== undefined) return `${Math.floor(duration / 3_600_000)}${moment.slice(13, 19)}`;
  return moment.replace(/(T00:00:00)?\.000Z$/, '').replace('T', ' ');
}
