import pLimit, { type LimitFunction } from 'p-limit';
import type { Logger } from 'pino';
import type { Browser } from 'playwright-core';
import { type Clock, unlessAborted, withinTime } from '../../base/clock.js';
import { messageOf, Refusal } from '../../base/errors.js';
import type { ToolContext, ToolOutput } from '../../core/turns/tool.js';
import type { Config } from '../../infra/config/config.js';
import { launchChromium } from './chromium.js';
import { Profile } from './profile.js';
import type { BrowserStep } from './step.js';

const MAX_PROFILES = 16;
const STEP_SECONDS = 60;
/** A top-level session has no end at which its pages would close. */
const IDLE_MS = 30 * 60_000;

interface OpenProfile {
  profile: Promise<Profile>;
  oneAtATime: LimitFunction;
  cancelIdle?: () => void;
}

/** A profile for each scope, in one Chromium that runs only while there is a profile. */
export class Profiles {
  private readonly entries = new Map<string, OpenProfile>();
  private browser?: Promise<Browser>;

  constructor(
    private readonly config: Config,
    private readonly log: Logger,
    private readonly clock: Clock,
  ) {}

  async perform(step: BrowserStep, { scope, signal }: ToolContext): Promise<ToolOutput> {
    signal.throwIfAborted();
    if (step.action === 'close') return this.release(scope).then(() => 'Closed.');
    if (step.action !== 'open' && !this.entries.has(scope)) throw new Refusal('No page is open. Use "open" first.');
    const entry = this.entries.get(scope) ?? this.add(scope);
    entry.cancelIdle?.();
    entry.cancelIdle = this.clock.after(IDLE_MS, () => void this.release(scope));

    const late = `The page did not respond in ${STEP_SECONDS} s, so the browser was closed. Open another page.`;
    return entry.oneAtATime(() =>
      withinTime({ clock: this.clock, limitMs: STEP_SECONDS * 1000, late, signal }, (limited) =>
        unlessAborted<ToolOutput>(limited, (resolve, reject) => {
          entry.profile.then((profile) => profile.perform(step)).then(resolve, reject);
          // Closing is the one thing that stops a step, or a script that never ends.
          return () => void (limited.aborted && this.release(scope));
        }),
      ),
    );
  }

  async release(scope: string): Promise<void> {
    const entry = this.entries.get(scope);
    if (!entry) return;
    this.entries.delete(scope);
    entry.cancelIdle?.();
    const unused = this.entries.size === 0 ? this.browser : undefined;
    if (unused) this.browser = undefined;
    // These fail only for what never started or has crashed, and that was reported when it happened.
    const ignore = (error: unknown): void => this.log.debug({ reason: messageOf(error) }, 'Browser was closed already');
    await entry.profile.then((profile) => profile.close()).catch(ignore);
    await unused?.then((browser) => browser.close()).catch(ignore);
  }

  async close(): Promise<void> {
    await Promise.all([...this.entries.keys()].map((scope) => this.release(scope)));
  }

  private add(scope: string): OpenProfile {
    if (this.entries.size >= MAX_PROFILES) {
      throw new Refusal(`${MAX_PROFILES} other runs are using the browser. Use web_fetch, or try later.`);
    }
    this.browser ??= this.launch();
    const entry = {
      profile: this.browser.then((browser) => Profile.create(browser, this.config)),
      oneAtATime: pLimit(1),
    };
    this.entries.set(scope, entry);
    // The step reports a failed start. The next one tries again.
    entry.profile.catch(() => (this.entries.get(scope) === entry ? this.release(scope) : undefined));
    return entry;
  }

  private launch(): Promise<Browser> {
    const launched: Promise<Browser> = launchChromium(this.config, this.log).then((browser) =>
      browser.on('disconnected', () => {
        if (this.browser !== launched) return;
        this.log.warn('Chromium exited, and starts again at the next call');
        void this.close();
      }),
    );
    return launched;
  }
}
