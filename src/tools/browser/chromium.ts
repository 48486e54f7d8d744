import type { Logger } from 'pino';
import type { Browser } from 'playwright-core';
import { messageOf, Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import { findProgram, hostEnvironment } from '../../infra/workspace/processes.js';

const PROGRAMS = ['chromium', 'chromium-browser', 'google-chrome-stable', 'google-chrome'];
const MAC_PATHS = ['Chromium', 'Google Chrome'].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);

const SWITCHES = [
  // Chromium resolves nothing itself, so a profile's proxy is the only way out, even for its own background calls.
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  // WebRTC would send UDP past the proxy. The full and the headless builds name this switch differently.
  '--webrtc-ip-handling-policy=disable_non_proxied_udp',
  '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
  // Autofill would tell Google about every form that it sees. This gives it nowhere to send to.
  '--autofill-server-url=about:blank',
];

/** The configured Chromium, else the first that is installed. */
export function findChromium({ tools, env }: Pick<Config, 'tools' | 'env'>): string | undefined {
  const { executablePath } = tools.browser;
  const choices = executablePath ? [executablePath] : [...PROGRAMS, ...MAC_PATHS];
  return choices.map((program) => findProgram(program, env)).find(Boolean);
}

/** Chromium is driven through a pipe and exits when that closes, so it can't outlive the bot. */
export async function launchChromium(config: Config, log: Logger): Promise<Browser> {
  const executablePath = findChromium(config);
  if (!executablePath) {
    throw new Refusal(
      'Chromium was not found. An operator should install it ("apt install chromium"), ' +
        'or set tools.browser.executablePath to where it is.',
    );
  }
  const { chromium } = await import('playwright-core').catch((error: unknown) => {
    log.warn({ reason: messageOf(error) }, 'playwright-core did not load');
    throw new Refusal(
      'The browser needs the optional package playwright-core. ' +
        'An operator should install Heddle again with "--include=optional".',
    );
  });
  const launch = (chromiumSandbox: boolean): Promise<Browser> =>
    chromium.launch({
      executablePath,
      chromiumSandbox,
      args: SWITCHES,
      env: hostEnvironment(config.env),
      timeout: 30_000,
      // The bot handles signals, and closes the browser as it shuts down.
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
  return launch(true)
    .catch((error: unknown) => {
      if (!/sandboxing failed|No usable sandbox|Failed to move to new namespace/i.test(messageOf(error))) throw error;
      log.warn("Chromium's own sandbox is off, since it needs user namespaces and a user other than root");
      return launch(false);
    })
    .catch((error: unknown) => {
      log.warn({ reason: messageOf(error) }, 'Chromium did not start');
      throw new Refusal("Chromium did not start. An operator will find the reason in the bot's log.");
    });
}
