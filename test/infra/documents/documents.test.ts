import { constants, deflateRawSync } from 'node:zlib';
import { unzipSync, zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { configSchema } from '../../../src/infra/config/schema.js';
import { readDocument } from '../../../src/infra/documents/documents.js';
import { fileTools } from '../../../src/tools/files/toolset.js';
import { webTools } from '../../../src/tools/web/toolset.js';
import { FakeClock } from '../../support/fake-clock.js';
import { callTool, toolContext } from '../../tools/files/support.js';
import { call, configOf, serving, site } from '../../tools/web/support.js';
import { longPdf, pdfOf, sample } from './support.js';

const read = (bytes: Buffer) => readDocument(bytes, { clock: new FakeClock() });
const compoundFile = (stream: string) =>
  Buffer.concat([Buffer.from('d0cf11e0a1b11ae1', 'hex'), Buffer.from(stream, 'utf16le')]);

describe('formats', () => {
  test('a PDF keeps its pages and the columns of its tables', async () => {
    expect(await read(sample('report.pdf'))).toEqual({
      kind: 'PDF, 2 pages',
      text: expect.stringMatching(/^\[Page 1]\nQuarterly report\nCafé .*\nRegion\tItem\tSum\n.*\[Page 2]\nOutlook/s),
    });
  });

  test('a Word document keeps headings, links and merged cells', async () => {
    const { text } = await read(sample('report.docx'));
    expect(text).toContain(
      '# Quarterly report\n\nCafé sales rose by **12 %**. See [the figures](https://example.com/q).',
    );
    expect(text).toContain(
      '| Region | Item | Sum |\n| North | Wool dyed | 40 |\n| North | Linen | 2 |\n| Total |  | 42 |',
    );
  });

  test('a workbook gives dates, times and results, under their row numbers', async () => {
    expect((await read(sample('sales.xlsx'))).text.split('\n')).toEqual([
      '## Sheet: sales (4 rows)',
      '| 1: | Name | Date | Start | Sum | Share | Paid | Note |',
      '| 2: | Zoë | 2026-03-01 | 9:30:00 | 0.3 | 0.15 | true | a\\|b |',
      '| 4: | 007x | 2026-03-02 14:05:00 | 36:00:00 | #DIV/0! |  | false |',
    ]);
  });

  test('a sheet that is only a chart is named', async () => {
    const files = unzipSync(sample('sales.xlsx'));
    const insert = (name: string, before: string, xml: string) =>
      (files[name] = Buffer.from(String(Buffer.from(files[name])).replace(before, xml + before)));
    const type = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships/chartsheet';
    insert('xl/_rels/workbook.xml.rels', '</Relationships>', `<Relationship Id="c" Type="${type}" Target="c.xml"/>`);
    insert('xl/workbook.xml', '</sheets>', '<sheet name="Trend" sheetId="2" r:id="c"/>');
    expect((await read(Buffer.from(zipSync(files)))).text).toMatch(/Zoë.*## Sheet: Trend \(a chart\)$/s);
  });

  test.each([
    ['UTF-16', Buffer.from('\ufeffZoë;5 €', 'utf16le')],
    ['UTF-16 BE', Buffer.from('\ufeffZoë;5 €', 'utf16le').swap16()],
    ['UTF-8 with a mark', Buffer.from('\ufeffZoë;5 €')],
  ])('text saved as %s', async (_, bytes) => {
    expect(await read(bytes)).toEqual({ text: 'Zoë;5 €' });
  });

  test('text that only mentions an encoding or a format stays as it is', async () => {
    const text = '<meta charset="koi8-r"> é %PDF-1.4';
    expect(await read(Buffer.from(text))).toEqual({ text });
  });

  test.each([
    ['a scan', pdfOf(['', ''])],
    ['a password', sample('locked.pdf')],
    ['a password', compoundFile('EncryptedPackage')],
    ['Office 97-2003', compoundFile('WordDocument')],
    ['damaged', sample('report.pdf').subarray(0, 9000)],
    ['damaged', sample('report.docx').subarray(0, 4000)],
    ['damaged', sample('sales.xlsx').subarray(0, 4000)],
  ])('names %s', async (words, bytes) => {
    await expect(read(bytes)).rejects.toThrow(words);
  });

  test('a page without text is named among those that have it', async () => {
    expect((await read(pdfOf(['', 'Signed']))).text).toMatch(/^\[Page 1]\n.*a scan.*\n\[Page 2]\nSigned\n$/);
  });

  test('a small file that unpacks to gigabytes is stopped at the memory limit', async () => {
    const block = deflateRawSync(Buffer.alloc(2 ** 22, ' '), { finishFlush: constants.Z_FULL_FLUSH });
    const stream = Buffer.concat([Buffer.from('789c', 'hex'), ...Array(500).fill(block)]);
    await expect(read(pdfOf([stream]))).rejects.toThrow('768 MB of memory');
  });
});

describe('read', () => {
  async function reading(bytes: Buffer, toolOutputChars = 40_000) {
    const context = toolContext();
    const tools = fileTools({ env: {}, limits: configSchema.parse({ limits: { toolOutputChars } }).limits });
    await context.workspace.write('file', bytes);
    return (args = {}) => callTool(tools, context, 'read', { path: 'file', ...args });
  }

  test('following the notes gives a long PDF whole', async () => {
    const page = await reading(longPdf());
    let text = '';
    for (let offset = 1; offset; ) {
      const [, part, next] = /^\[PDF, 200 pages]\n(.*?)(?:\[Lines .* offset (\d+)\.])?$/s.exec(await page({ offset }));
      text += part;
      offset = Number(next);
    }
    expect(text).toBe((await read(longPdf())).text);
    expect(text).toMatch(/End of section 200.\n$/);
  });

  test('finds words across a line break, and goes to their page', async () => {
    const page = await reading(longPdf());
    expect(await page({ find: 'Termination fee' })).toBe(
      '[PDF, 200 pages]\npage 173, line 3806: The early termination fee is 4,250 euros.',
    );
    expect(await page({ find: 'end of section' })).toMatch(
      /section 50\.\n\[There are more. Go on with offset 1122\.]$/,
    );
    expect(await page({ page: 173, limit: 1 })).toContain('[Page 173]\n[Lines 3785-3785.');
    await expect(page({ page: 201 })).rejects.toThrow('no page 201');
  });

  test('a byte order mark and decomposed accents change nothing', async () => {
    expect(await (await reading(Buffer.from('\ufeffName\nZoë')))()).toBe('Name\nZoë');
    expect(await (await reading(Buffer.from('Name\nZoë B'.normalize('NFD'))))({ find: 'zoë b' })).toBe('line 2: Zoë B');
  });

  test('a CSV in a code page is not guessed at, and the fix is named however late its first accent comes', async () => {
    const page = await reading(Buffer.from(`${'a;1\r\n'.repeat(3000)}Zo\xeb;\x80`, 'latin1'));
    expect(await page({ offset: 3001 })).toMatch(/^\[text with unreadable .* saved as UTF-8]\nZo�;�$/);
  });
});

describe('web_fetch', () => {
  async function fetched(type: string, body: string | Buffer) {
    const { host, url } = await site(serving(type, body));
    const tools = webTools(configOf({ tools: { web: { allowHosts: [host] } } }));
    return (await call(tools, 'web_fetch', { url })).text;
  }

  test('reads a document that is larger than a page may be, whatever type it is sent as', async () => {
    const large = Buffer.concat([pdfOf(['Minutes']), Buffer.alloc(5_000_000, ' ')]);
    expect(await fetched('application/octet-stream', large)).toContain('[PDF, 1 page]\n\n[Page 1]\nMinutes');
  });

  test.each([
    '<meta name="Author" content="Ada"><meta property="article:published_time" content="2026-03-01">',
    '<script type="application/ld+json">{</script><script type="application/ld+json">{"@graph":[null,{"author":[{"name":"Ada"}],"datePublished":"2026-03-01"}]}</script>',
  ])('keeps the author and date of %s', async (head) => {
    const text = await fetched('text/html', `${head}<p>News<footer>Changed <time datetime="2026-03-02">today</time>`);
    expect(text).toContain('Author: Ada\nPublished: 2026-03-01\n\nNews\n\nChanged today (2026-03-02)');
  });
});
