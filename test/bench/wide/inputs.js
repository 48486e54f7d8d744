// Texts, pages and documents of any size.
import { join } from 'node:path';
import { build } from 'esbuild';
import { strToU8, zipSync } from 'fflate';

const SENTENCE = 'The supplier shall deliver the thread within days';

export const range = (count) => Array.from({ length: count }, (_, i) => i);
const each = (count, textOf) => range(count).map(textOf).join('');

export const linesOf = (count) => each(count, (i) => `${SENTENCE}, line ${i}.\n`);
export const wordsOf = (chars) =>
  `${SENTENCE} `
    .repeat(Math.ceil(chars / SENTENCE.length))
    .slice(0, chars)
    .trim();

export function htmlOf(paragraphs) {
  const body = each(paragraphs, (i) => `<p>${wordsOf(300)} <a href="/page?paragraphs=1">link ${i}</a></p>`);
  return `<!doctype html><title>Terms</title><main><h1>Terms</h1><button>Agree</button>${body}</main>`;
}

const OFFICE = 'http://schemas.openxmlformats.org';
const zipOf = (files) => zipSync(Object.fromEntries(Object.entries(files).map(([name, xml]) => [name, strToU8(xml)])));

export function wordFileOf(paragraphs) {
  const body = each(paragraphs, () => `<w:p><w:r><w:t>${wordsOf(300)}</w:t></w:r></w:p>`);
  const document = `<w:document xmlns:w="${OFFICE}/wordprocessingml/2006/main"><w:body>${body}</w:body></w:document>`;
  return zipOf({ '[Content_Types].xml': '<Types/>', 'word/document.xml': document });
}

export function excelFileOf(rows) {
  const cellOf = (row, column) => `<c r="${'ABCDE'[column]}${row}"><v>${row * 1000 + column}</v></c>`;
  const data = each(rows, (i) => `<row r="${i + 1}">${each(5, (column) => cellOf(i + 1, column))}</row>`);
  const relations = `${OFFICE}/officeDocument/2006/relationships`;
  return zipOf({
    '[Content_Types].xml': '<Types/>',
    'xl/workbook.xml': `<workbook xmlns:r="${relations}"><sheets><sheet name="Sales" sheetId="1" r:id="a"/></sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships><Relationship Id="a" Type="${relations}/worksheet" Target="worksheets/sheet1.xml"/></Relationships>`,
    'xl/worksheets/sheet1.xml': `<worksheet><sheetData>${data}</sheetData></worksheet>`,
  });
}

/** Loads one of the tests' own TypeScript helpers, by its path in `test/`. */
export async function testHelper(path) {
  const root = join(import.meta.dirname, '../../..');
  const outfile = join(root, 'dist/test', `${path}.js`);
  await build({ entryPoints: [join(root, 'test', `${path}.ts`)], outfile, format: 'esm' });
  return import(outfile);
}

/** A case for the slash command, and one for the same words typed. `run` gets the way to send them. */
export const slashAndTyped = (name, run, size) =>
  ['slash', 'typed'].map((way) => ({
    name: way === 'typed' ? `${name}, typed` : name,
    size,
    run: (stage, amount) => run(stage[way].bind(stage), stage, amount),
  }));
