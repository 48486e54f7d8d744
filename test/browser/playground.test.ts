// What a newcomer does first.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  box,
  button,
  card,
  DESKTOP,
  DEVICES,
  field,
  holds,
  message,
  STEADY,
  say,
  shows,
  usePlayground,
} from './support.js';

const open = usePlayground();

test('spawn, watch the card, follow up in the thread, and stop as moderator', async () => {
  const { page, channel, thread, press, become, screenshot } = await open(DESKTOP, STEADY);
  await shows(page.locator('aside')).toContain('Scripted demo model');
  await become('member');
  await press(channel, 'Compare SQLite and Postgres for our bot');
  const comparison = card(channel, '#1 SQLite or Postgres');
  await press(comparison, 'Open thread');
  await shows(comparison).toMatch(/Done.*@Milo/s);
  await say(thread, 'How would we back up the data?');
  await shows(thread).toContain("VACUUM INTO 'backup.db';");

  await become('operator');
  await press(channel, 'Start a long job that I can stop');
  const job = card(channel, '#2 Long job');
  await shows(job).toMatch(/write parts\/\d+\.txt/);
  await screenshot('playground');

  await become('member');
  await press(job, 'Stop');
  await shows(channel.locator('.ephemeral')).toMatch(/not yours to stop.*Only you can see this/s);
  await become('moderator');
  expect(await channel.locator('.ephemeral').count()).toBe(0);
  await job.hover();
  await press(job, 'Stop this run');
  await shows(job).toContain('Stopped by @Rosa');
  await become('member');
  await press(channel.locator('.ephemeral'), 'Dismiss');
  await channel.locator('.ephemeral').waitFor({ state: 'detached' });
});

describe.each(DEVICES)('$name', (device) => {
  test('the page says what it is, and the examples work in #tasks and with the mention off', async () => {
    const { channel, thread, touch, press, goTo, screenshot } = await open(device);
    const names = /(?=.*Crumb)(?=.*Rye Humour)(?=.*Morning Loaf)/s;
    await shows(channel.locator('.intro')).toContain('Heddle is a Discord bot');
    await screenshot('start');
    await box(channel).fill('half a thought');
    await press(channel, '@Heddle');
    await press(channel, 'Ask three sub-agents to name a bakery');
    await shows(message(channel, 'Here is what came back')).toMatch(names);
    await holds(box(channel)).toBe('half a thought');

    await goTo('tasks');
    expect(await channel.locator('.example', { hasText: 'Schedule' }).count()).toBe(0);
    await press(channel, 'Ask three sub-agents to name a bakery');
    await touch(channel.locator('.thread-link'));
    await shows(message(thread, 'Here is what came back')).toMatch(names);
    expect(await channel.isVisible()).toBe(!device.isMobile);
    await screenshot('tasks');
  });

  test('the demo asks before it adds a schedule, and says so when it is denied', async () => {
    const { channel, press, screenshot } = await open(device);
    await press(channel, 'Schedule a stand-up reminder in 10 seconds');
    await button(channel, 'Deny').waitFor();
    await screenshot('approval');
    await press(channel, 'Deny');
    await shows(message(channel, "I couldn't finish that")).toContain('Olive denied');
    await screenshot('denied');
  });

  test('text stays text, lists and quotes nest, files outlast a reload and open in the page, and nothing is too wide', async () => {
    const { page, channel, touch, press, chatter, attach, screenshot } = await open(device);
    const markup = '<img src=x> <b>bold</b> [link](javascript:void(0))';
    await chatter(
      `${markup} ${'w'.repeat(80)}`,
      'Plan\n1. one\n   - inner\n     - deepest\n2. two\n>>> quoted\nto the end',
    );
    await shows(channel.locator('article').first()).toContain(markup);
    await shows(channel.locator('ol > li > ul > li > ul > li')).toBe('deepest');
    await shows(channel.locator('.md-quote')).toMatch(/^quoted\nto the end/);

    const diff = `--- a/x.html\n+++ b/x.html\n@@ -1 +1 @@\n-<b>old</b>\n+<b>new</b> ${'wide '.repeat(60)}\n`;
    await press(channel, '@Heddle');
    const wide = `${'w'.repeat(80)}.txt`;
    await attach(wide, 'not wanted');
    expect((await button(channel, `Remove: ${wide}`).boundingBox())!.x).toBeLessThan(device.viewport.width);
    await press(channel, `Remove: ${wide}`);
    await attach('<i>.diff', diff);
    await page.reload();
    await shows(channel.locator('.notes')).toBe('<i>.diff');
    await press(channel, 'Send');
    await channel.locator('.file').waitFor();
    await screenshot('markdown');
    await touch(channel.locator('.file'));
    const viewer = page.getByRole('dialog', { name: '<i>.diff' });
    await shows(viewer.locator('.diff-removed')).toMatch(/^-<b>old<\/b>/);
    await shows(viewer.locator('.diff-added')).toMatch(/^\+<b>new<\/b>/);
    await screenshot('diff');
    expect(await page.locator(':is(article, dialog) :is(b, i, img:not(.avatar), a:not([download]))').count()).toBe(0);
    const overflows = (parts) => parts.filter((part) => part.scrollWidth > part.clientWidth).length;
    expect(await page.locator('.scroller, .md-pre, dialog').evaluateAll(overflows)).toBe(0);
    const saved = page.waitForEvent('download');
    await touch(viewer.getByRole('link', { name: 'Download' }));
    expect(readFileSync(await (await saved).path(), 'utf8')).toBe(diff);
  });

  test('a typed line fills the fields, and what is refused is kept, with what would work', async () => {
    const { page, channel, touch, press, become, screenshot } = await open(device);
    const problem = channel.locator('.composer .problem');
    const fields = () =>
      expect.poll(() => channel.locator('.option textarea').evaluateAll((all: any[]) => all.map(({ value }) => value)));
    await box(channel).pressSequentially('/subagents send 1 hello');
    await fields().toEqual(['1', 'hello']);
    await box(channel).fill('/access deny @Milo 1h');
    await fields().toEqual(['@Milo', '1h']);
    await box(channel).fill(
      '/subagents spawn main look into the flaky test --thinking high --label "flaky test" --thread',
    );
    await fields().toEqual(['look into the flaky test', 'main', '', 'high', 'flaky test', 'true']);
    await screenshot('fields');

    await box(channel).fill('/subagents spawn first line\nsecond line --thinking hard');
    const notes = { name: 'notes.txt', mimeType: 'text/plain', buffer: Buffer.from('notes') };
    await channel.locator('input[type=file]').setInputFiles(notes);
    await box(channel).press('Enter');
    await shows(problem).toMatch(/thinking can't be "hard"\. Pick one of: .*high/);
    await screenshot('wrong-choice');
    await field(channel, 'thinking').fill('hi');
    await touch(page.getByRole('option', { name: 'high', exact: true }));
    await field(channel, 'task').fill('long '.repeat(1300));
    await page.keyboard.press('Enter');
    await shows(problem).toMatch(/^The task has 6499 characters\. Shorten it to 6000.{0,60}$/);
    await screenshot('too-long');
    await field(channel, 'task').fill('first line\nsecond line');
    await page.keyboard.press('Enter');
    await shows(card(channel, '#1 first line')).toContain('Done');
    await shows(channel.locator('.notes')).toContain('notes.txt');

    await box(channel).fill('/subagents lo');
    await page.keyboard.press('Enter');
    await page.getByRole('option', { name: '#1 first line' }).waitFor();
    await page.keyboard.press('Enter');
    await page.keyboard.press('Enter');
    await touch(message(channel, 'used /subagents log').locator('.file'));
    await shows(page.getByRole('dialog')).toContain('first line\nsecond line');
    await press(page.getByRole('dialog'), 'Close');

    await become('member');
    await say(channel, '/subagents send 7 two\nlines');
    await press(message(channel, 'used /subagents send'), 'Edit what I typed');
    await fields().toEqual(['7', 'two\nlines']);
    await screenshot('refused');
  });
});
