// The page keeps your place, your words and your presses, whatever changes around them.
import { describe, expect, test } from 'vitest';
import {
  box,
  button,
  card,
  DEVICES,
  field,
  holds,
  isInView,
  message,
  STEADY,
  say,
  shows,
  usePlayground,
} from './support.js';

const open = usePlayground();
const FILLER = Array.from(
  { length: 14 },
  (_, i) => `Remark ${i}.\n${'Words that wrap differently at each width. '.repeat(5)}`,
);

describe.each(DEVICES)('$name', (device) => {
  test('Reload and Back keep the place, the person, the draft and what has been read', async () => {
    const { page, channel, thread, touch, press, become, isPerson, goTo, screenshot } = await open(device);
    await become('member');
    await press(channel, 'Compare SQLite and Postgres for our bot');
    await message(channel, 'talk to it in its thread').waitFor();
    await touch(channel.locator('.thread-link'));
    await shows(thread).toContain('comparison.md');
    await screenshot('thread');
    await box(thread).fill('a draft\nof two lines');
    await goTo('Heddle');
    await box(channel).fill('/subagents spawn a task');
    await field(channel, 'label').fill('by hand');

    await page.reload();
    await shows(channel).toContain('You and Heddle');
    await isPerson('member');
    await holds(field(channel, 'task')).toBe('a task');
    await holds(field(channel, 'label')).toBe('by hand');
    expect(await page.locator('.unread').count()).toBe(0);
    await become('moderator');
    await shows(channel).toContain('You and Heddle');

    await page.goBack();
    await isPerson('member');
    await page.goBack();
    await holds(box(thread)).toBe('a draft\nof two lines');
    await page.reload();
    await holds(box(thread)).toBe('a draft\nof two lines');
    await page.goBack();
    await thread.waitFor({ state: 'detached' });
    await shows(channel).toContain('Welcome to #general');
  });

  test('the view follows what you do, hints at what others do, and stays put around a thread', async () => {
    const { page, channel, thread, press, chatter, screenshot } = await open(device);
    const followed = (text) => expect.poll(() => isInView(message(channel, text).last())).toBe(true);
    await chatter(...FILLER);
    await press(channel, 'Compare SQLite and Postgres for our bot');
    await followed('@Heddle Compare');
    const old = card(channel, '#1 SQLite');
    await message(channel, 'talk to it in its thread').waitFor();
    await chatter(...FILLER.slice(0, 10), 'The last remark');
    await followed('The last remark');

    await old.evaluate((article) => article.scrollIntoView({ block: 'center' }));
    const top = async () => (await old.boundingBox())?.y;
    const before = (await top())!;
    await press(old, 'Open thread');
    await press(thread, 'Close the thread');
    await expect.poll(top).toBeCloseTo(before, -0.5);
    await page.reload();
    await expect.poll(top).toBeCloseTo(before, -0.5);

    await chatter('Somebody else');
    await button(channel, 'New messages').waitFor();
    expect(await top()).toBeCloseTo(before, -0.5);
    await screenshot('hint');
    await press(channel, 'New messages');
    await followed('Somebody else');

    await press(old, 'Log');
    await followed('Only you can see this');
    await screenshot('log');
    const cut = (blocks) => blocks.map((block) => block.scrollWidth > block.clientWidth);
    expect(await channel.locator('.ephemeral .md-pre').evaluateAll(cut)).toEqual([false]);

    await old.scrollIntoViewIfNeeded();
    await press(channel, '@Heddle');
    await say(channel, 'From far above');
    await followed('From far above');
  });

  test('a running card keeps focus and presses, and guidance that comes too late is not lost', async () => {
    const { page, channel, press, chatter, screenshot } = await open(device, STEADY);
    const form = page.getByRole('dialog');
    await press(channel, 'Start a long job that I can stop');
    const job = card(channel, '#1 Long job');
    const steer = button(job, 'Steer');
    await shows(job).toMatch(/parts\/\d+/);
    await screenshot('running');
    if (device.isMobile) {
      const small = (all) =>
        all.filter((each) => each.offsetHeight > 0 && each.offsetHeight < 44).map((each) => each.outerHTML);
      expect(await page.locator('button, a').evaluateAll(small)).toEqual([]);
      const [left, right] = [(await button(job, 'Stop').boundingBox())!, (await steer.boundingBox())!];
      expect(right.x - left.x - left.width).toBeGreaterThanOrEqual(24);
    }

    await steer.focus();
    const [step] = /parts\/\d+\./.exec(await job.innerText())!;
    await shows(job).not.toContain(step);
    await page.keyboard.press('Enter');
    await form.getByRole('textbox').fill('Mind the backups');
    await press(form, 'Cancel');

    // A message that arrives during a press would push the button from under the pointer.
    await steer.hover();
    await page.mouse.down();
    const arrived = chatter('A long one\n\n\n\nthat moves everything up');
    await page.waitForTimeout(400);
    await page.mouse.up();
    await arrived;
    await holds(form.getByRole('textbox')).toBe('Mind the backups');
    await screenshot('steer');

    await chatter('@Heddle /subagents kill 1');
    await shows(job).toContain('Stopped');
    await press(form, 'Submit');
    await press(channel.locator('.ephemeral'), 'Edit what I typed');
    await holds(box(channel)).toBe('Mind the backups');
    await screenshot('too-late');

    await chatter(...FILLER);
    await press(job, 'Resume');
    await expect.poll(() => isInView(channel.locator('article').last())).toBe(true);
  });
});
