import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { longPdf, pdfOf, sample } from '../infra/documents/support.js';
import { call, hasResults, Scene } from '../support/scene.js';

function send(scene: Scene, text: string, files: Record<string, Buffer>) {
  const attachments = Object.entries(files).map(([name, data]) => ({ name, data }));
  scene.discord.say(scene.alice, scene.general, `<@${scene.discord.botId}> ${text}`, { attachments });
}

test("a member's question about a 200-page PDF is answered from page 173", async () => {
  const scene = await Scene.open({
    script: (request) =>
      hasResults(request)
        ? request.latest
        : call('read', { path: /saved as (\S+)]/.exec(request.latest)?.[1], find: 'termination fee' }),
  });
  send(scene, 'what does it cost to leave early?', { 'contract.pdf': longPdf() });

  await scene.sees(/page 173.*4,250 euros/);
  const { latest } = scene.model.requests[0];
  expect(latest).toMatch(/contract.pdf] \[PDF, 200 pages]\n```\n\[Page 1]\nThe supplier.*only its start.*offset \d+/s);
  expect(latest.length).toBeLessThan(7000);
  expect(scene.posts('📎')).toEqual([]);
});

test('short documents are shown whole, and people are told why one cannot be read', async () => {
  const scene = await Scene.open();
  send(scene, 'look', {
    'report.docx': sample('report.docx'),
    'sales.xlsx': sample('sales.xlsx'),
    'export.csv': Buffer.from('\ufeffRené;5 €', 'utf16le'),
    'locked.pdf': sample('locked.pdf'),
    'scan.pdf': pdfOf(['']),
  });

  const { latest } = await scene.model.waitFor();
  for (const words of ['| North | Linen | 2 |', '| Zoë | 2026-03-01 |', 'René;5 €', 'protected by a password']) {
    expect(latest).toContain(words);
  }
  expect(textOf(await scene.sees('📎')).split('\n')).toEqual([
    "📎 locked.pdf: I can't read it: it is protected by a password. Save a copy without one.",
    "📎 scan.pdf: I can't read it: it is a scan, or has only pictures. Send its pages as images, or run it through OCR.",
  ]);
});
