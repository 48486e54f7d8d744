// Drives the built playground, with the real bot and the demo model. SCREENSHOTS=folder keeps pictures of it:
// docs/playground.png is its desktop-playground.png, taken with the fonts Inter and Noto Color Emoji installed.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Browser, chromium, type Locator } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { resolveConfig } from '../../src/infra/config/load.js';

const BUILT = new URL('../../dist/src/playground/playground.js', import.meta.url).href;
const QUICK = { stepMs: 100, wordMs: 0 };
/** At this pace the long job outlasts any test. */
export const STEADY = { stepMs: 900, wordMs: 0 };

export const DESKTOP = { name: 'desktop', isMobile: false, viewport: { width: 1280, height: 764 } };
export const PHONE = { name: 'phone', isMobile: true, viewport: { width: 390, height: 780 } };
export const DEVICES = [DESKTOP, PHONE];

export const message = (pane: Locator, hasText) => pane.locator('article', { hasText });
export const card = (pane: Locator, hasText) => message(pane, hasText).filter({ has: pane.page().locator('.embed') });
export const button = (within: Locator, name) => within.getByRole('button', { name, exact: true });
export const box = (pane: Locator) => pane.getByRole('textbox', { name: 'Message', exact: true }).first();
export const field = (pane: Locator, name) => pane.locator(`.option [name=${name}]`);
export const shows = (part: Locator) => expect.poll(() => part.innerText());
export const holds = (input: Locator) => expect.poll(() => input.inputValue());

/** Whether some of an element is in the visible part of its channel. */
export const isInView = (part: Locator) =>
  part.evaluate((element) => {
    const [own, view] = [element, element.closest('.scroller')!].map((each) => each.getBoundingClientRect());
    return own.bottom > view.top && own.top < view.bottom;
  });

/** Sends a message or a command, and waits until it has been taken. */
export async function say(pane: Locator, text) {
  await box(pane).fill(text);
  await box(pane).press('Enter');
  await holds(box(pane)).toBe('');
}

/** Keeps one browser for a file's tests, and returns what opens a new playground in it. */
export function usePlayground() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' });
  });
  afterAll(() => browser.close());

  return async ({ name: device, isMobile, viewport }, pace = QUICK) => {
    const { startPlayground } = await import(BUILT);
    const config = resolveConfig({}, join(tmpdir(), 'no-such-folder', 'config.json5'), { PATH: process.env.PATH });
    const playground = await startPlayground({ config, pace });
    const deviceScaleFactor = process.env.SCREENSHOTS ? 1.5 : 1;
    const page = await browser.newPage({
      viewport,
      isMobile,
      hasTouch: isMobile,
      deviceScaleFactor,
      reducedMotion: 'reduce',
    });
    const errors: string[] = [];
    page.setDefaultTimeout(20_000);
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (line) => line.type() === 'error' && errors.push(line.text()));
    onTestFinished(async ({ task }) => {
      if (task.result?.state === 'fail') await screenshot(`failed-${task.id}`);
      await page.close();
      await playground.close();
      expect(errors).toEqual([]);
    });
    await page.goto(playground.url);
    const [channel, thread] = ['Channel', 'Thread'].map((name) => page.getByRole('region', { name }));

    const touch = (target: Locator) => (isMobile ? target.tap() : target.click());
    const press = (within: Locator, name) => touch(button(within, name));

    async function screenshot(name) {
      if (!process.env.SCREENSHOTS) return;
      if (!isMobile) await page.mouse.move(0, 0);
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${device}-${name}.png`), animations: 'disabled' });
    }
    async function inSidebar(target: Locator) {
      if (isMobile) await press(page.locator('main'), 'Channels and people');
      await touch(target);
    }
    const isPerson = (role) =>
      page.locator('.person[aria-pressed=true]', { hasText: role }).waitFor({ state: 'attached' });
    async function become(role) {
      await inSidebar(page.locator('.person', { hasText: role }));
      await isPerson(role);
    }
    const goTo = (name) => inSidebar(button(page.getByRole('navigation'), name));

    /** Has the moderator say things in #general that do not mention the bot, as from another tab. */
    async function chatter(...texts) {
      const channelId = await page.locator('nav .channel').first().getAttribute('data-key');
      for (const text of texts) {
        const body = JSON.stringify({ kind: 'say', channelId, text, files: [] });
        const headers = { origin: playground.url };
        await fetch(`${playground.url}/actions?as=moderator`, { method: 'POST', headers, body });
      }
      await message(channel, texts.at(-1).split('\n')[0]).last().waitFor();
    }
    /** Drops a file on the channel, and waits until the server has it. */
    async function attach(name, text) {
      const dataTransfer = await page.evaluateHandle(
        ([name, text]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([text], name));
          return transfer;
        },
        [name, text],
      );
      await Promise.all([page.waitForResponse(/uploads/), channel.dispatchEvent('drop', { dataTransfer })]);
    }

    return { page, channel, thread, touch, press, screenshot, isPerson, become, goTo, chatter, attach };
  };
}
