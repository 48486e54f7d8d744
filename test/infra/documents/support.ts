import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The reports and the workbook were saved by LibreOffice, and qpdf gave `locked.pdf` its password. */
export const sample = (name: string) => readFileSync(join(import.meta.dirname, 'files', name));

/** A PDF with a page for each entry: its lines of text, or a compressed content stream. */
export function pdfOf(pages: (string | Buffer)[]) {
  const streamOf = (page: string | Buffer) => {
    if (typeof page !== 'string')
      return `<</Length ${page.length}/Filter/FlateDecode>>stream\n${page.toString('latin1')}`;
    const text = `BT /F 10 Tf 12 TL 20 800 Td ${page.replace(/.+/g, "($&)'")} ET`;
    return `<</Length ${text.length}>>stream\n${text}`;
  };
  const objects = [
    '<</Type/Catalog/Pages 2 0 R>>',
    `<</Type/Pages/Count ${pages.length}/Kids[${pages.map((_, i) => `${4 + 2 * i} 0 R`).join(' ')}]>>`,
    '<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>',
    ...pages.flatMap((page, i) => [
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>/Contents ${5 + 2 * i} 0 R>>`,
      `${streamOf(page)}\nendstream`,
    ]),
  ];
  let file = '%PDF-1.4\n';
  let index = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [i, object] of objects.entries()) {
    index += `${String(file.length).padStart(10, '0')} 00000 n \n`;
    file += `${i + 1} 0 obj\n${object}\nendobj\n`;
  }
  const trailer = `trailer<</Size ${objects.length + 1}/Root 1 0 R>>\nstartxref\n${file.length}\n%%EOF`;
  return Buffer.from(file + index + trailer, 'latin1');
}

/** 200 full pages, with one fact on page 173. */
export const longPdf = () =>
  pdfOf(
    Array.from({ length: 200 }, (_, i) =>
      'The supplier shall deliver the thread within the agreed period of days.\n'
        .repeat(20)
        .concat(i === 172 ? 'The early termination\nfee is 4,250 euros.' : `End of section ${i + 1}.`),
    ),
  );
