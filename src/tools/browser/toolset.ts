import type { Logger } from 'pino';
import { type Clock, systemClock } from '../../base/clock.js';
import type { GivenAddresses } from '../../core/policy/given-addresses.js';
import { defineTool, type Toolset } from '../../core/turns/tool.js';
import type { Config } from '../../infra/config/config.js';
import type { Profiles } from './profiles.js';
import { stepSchema } from './step.js';

const MOVING_KEY = /^(Enter|Escape|(Shift\+)?Tab|Arrow(Up|Down|Left|Right)|Page(Up|Down)|Home|End)$/;

/** The `browser` tool. Playwright and Chromium start at its first call. */
export function browserTools(
  config: Config,
  log: Logger,
  clock: Clock = systemClock,
  addresses?: GivenAddresses,
): Toolset {
  let profiles: Promise<Profiles> | undefined;
  const browser = defineTool({
    name: 'browser',
    description:
      'Drive a web browser. Returns a page snapshot with element refs. open(url), read(offset?), click(ref), ' +
      'type(ref, text), select(ref, text), press(text: key, ref?), back, wait(text), screenshot(ref?), close.',
    schema: stepSchema,
    usesWorkbench: true,
    effect: 'change',
    async needs({ action, url = '', text = '' }, { session }) {
      if (action === 'open') return addresses?.needToOpen(url, session);
      const types = action === 'type' || (action === 'press' && !MOVING_KEY.test(text));
      return types ? addresses?.needToType(session) : undefined;
    },
    async run(step, context) {
      profiles ??= import('./profiles.js').then(({ Profiles }) => new Profiles(config, log, clock));
      return (await profiles).perform(step, context);
    },
  });
  return {
    tools: () => [browser],
    release: async (scope) => (await profiles)?.release(scope),
    close: async () => (await profiles)?.close(),
  };
}
