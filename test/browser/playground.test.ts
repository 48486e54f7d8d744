// Drives the built playground, with the real bot and the demo model. SCREENSHOTS=folder keeps pictures of it.
import { readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Browser, chromium, type Locator } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { resolveConfig } from '../../src/infra/config/load.js';

const BUILT = new URL('../../dist/src/playground/playground.js', import.meta.url).href;
const DESKTOP = { viewport: { width: 1280, height: 764 } };
const PHONE = { viewport: { width: 390, height: 780 }, isMobile: true, hasTouch: true };

let browser: Browser;
beforeAll(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' });
});
afterAll(() => browser.close());

async function open(device = DESKTOP) {
  const { startPlayground } = await import(BUILT);
  const config = resolveConfig({}, join(tmpdir(), 'no-such-folder', 'config.json5'), { PATH: process.env.PATH });
  const playground = await startPlayground({ config });
  const page = await browser.newPage({ ...device, deviceScaleFactor: process.env.SCREENSHOTS ? 1.5 : 1 });
  const errors: string[] = [];
  page.setDefaultTimeout(20_000);
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (line) => line.type() === 'error' && errors.push(line.text()));
  onTestFinished(async () => {
    await page.close();
    await playground.close();
    expect(errors).toEqual([]);
  });
  await page.goto(playground.url);

  async function screenshot(name) {
    if (!process.env.SCREENSHOTS) return;
    await page.mouse.move(0, 0);
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), animations: 'disabled' });
  }
  async function become(role) {
    await page.locator('.person', { hasText: role }).click();
    await page.locator('.person[aria-pressed=true]', { hasText: role }).waitFor();
  }
  const [channel, thread] = ['Channel', 'Thread'].map((name) => page.getByRole('region', { name }));
  return { page, channel, thread, screenshot, become };
}

const message = (pane: Locator, hasText) => pane.locator('article', { hasText });
const card = (pane: Locator, hasText) => message(pane, hasText).filter({ has: pane.page().locator('.embed') });
const press = (within: Locator, name) => within.getByRole('button', { name, exact: true }).click();
const shows = (part: Locator) => expect.poll(() => part.innerText());

async function say(pane: Locator, text) {
  await pane.getByRole('textbox', { name: 'Message' }).fill(text);
  await pane.page().keyboard.press('Enter');
}

test('spawn, watch the card, follow up in the thread, and stop as moderator', async () => {
  const { page, channel, thread, become, screenshot } = await open();
  await shows(page.locator('aside')).toContain('Scripted demo model');
  await become('member');
  await press(channel, 'Compare SQLite and Postgres for our bot');
  const comparison = card(channel, '#1 SQLite or Postgres');
  await shows(comparison).toMatch(/Running.*@Milo\s+Now: /);
  await press(comparison, 'Open thread');
  await shows(comparison).toContain('Done');
  const saved = page.waitForEvent('download');
  await message(thread, 'Start with SQLite').getByRole('link', { name: 'comparison.md' }).click();
  expect(readFileSync(await (await saved).path(), 'utf8')).toContain('| Setup |');

  await say(thread, 'How would we back up the data?');
  await shows(thread).toContain("VACUUM INTO 'backup.db';");

  await become('operator');
  await press(channel, 'Start a long job that I can stop');
  const job = card(channel, '#2 Long job');
  await shows(job).toMatch(/Now: write parts\/[2-9]\.txt/);
  await screenshot('playground');

  await become('member');
  await press(job, 'Stop');
  await shows(channel.locator('.ephemeral')).toMatch(/not yours to stop.*Only you can see this/s);
  await shows(job).toContain('Running');
  await screenshot('refused');
  await become('moderator');
  expect(await channel.locator('.ephemeral').count()).toBe(0);
  await press(job, 'Stop');
  await shows(job).toContain('Stopped by @Rosa');
  await screenshot('stopped');
});

test('commands, autocomplete, the steering modal and the message menu', async () => {
  const { page, channel, thread, become, screenshot } = await open();
  await channel.getByRole('textbox', { name: 'Message' }).pressSequentially('/sub');
  await screenshot('commands');
  await page.getByRole('option', { name: '/subagents spawn' }).click();
  await page.keyboard.type('a long job');
  await channel.locator('input[name=thread]').click();
  await page.getByRole('option', { name: 'true' }).click();
  await screenshot('spawn');
  await page.keyboard.press('Enter');

  const job = card(channel, '#1 a long job');
  await press(job, 'Open thread');
  await press(job, 'Steer');
  await page.getByRole('dialog').getByRole('textbox').fill('Mind the backups');
  await screenshot('modal');
  await press(page.getByRole('dialog'), 'Submit');
  await shows(thread).toContain('VACUUM INTO');

  await channel.getByRole('textbox', { name: 'Message' }).fill('/subagents info ');
  await page.getByRole('option', { name: '#1 a long job' }).waitFor();
  await page.keyboard.press('Enter');
  await page.keyboard.press('Enter');
  const info = message(channel, 'used /subagents info');
  await shows(info).toContain('demo/scripted');
  await screenshot('info');
  await press(info, 'Dismiss');
  await info.waitFor({ state: 'detached' });

  await become('moderator');
  await job.hover();
  await press(job, 'Stop this run');
  await shows(job).toContain('Stopped by @Rosa');
  await screenshot('menu');
});

test('on a phone, results come back, text stays text, and nothing is wider than the screen', async () => {
  const { page, channel, thread, screenshot } = await open(PHONE);
  await screenshot('phone-start');
  await press(channel, 'Ask three sub-agents to name a bakery');
  await shows(message(channel, 'Here is what came back')).toMatch(/(?=.*Crumb)(?=.*Rye Humour)(?=.*Morning Loaf)/s);

  await press(channel, 'Channels and people');
  await screenshot('phone-menu');
  await press(page.getByRole('navigation'), 'tasks');
  const markup = '<img src=x> <b>bold</b> [link](javascript:void(0))';
  await channel
    .locator('input[type=file]')
    .setInputFiles({ name: '<i>.txt', mimeType: 'text/plain', buffer: Buffer.from('x') });
  await say(channel, `${markup} ${'w'.repeat(80)}`);
  await shows(channel.locator('article').first()).toContain(markup);
  await shows(channel.locator('.file').first()).toContain('<i>.txt');
  await channel.locator('.thread-link').waitFor();
  expect(await page.locator('article :is(b, i, img:not(.avatar), a:not(.file))').count()).toBe(0);
  expect(await channel.locator('.scroller').evaluate((list) => list.scrollWidth)).toBe(PHONE.viewport.width);
  await screenshot('phone-channel');
  await channel.locator('.thread-link').click();
  await shows(thread).toContain('task.md');
  expect(await channel.isVisible()).toBe(false);
  await screenshot('phone-thread');
});
