import { z } from 'zod';
import { type Clock, systemClock, withinTime } from '../../base/clock.js';
import type { GivenAddresses } from '../../core/policy/given-addresses.js';
import { defineTool, type Tool, type Toolset } from '../../core/turns/tool.js';
import { perConfig } from '../../infra/config/changes.js';
import type { Config } from '../../infra/config/config.js';
import type { WebReader } from './reader.js';
import type { SearchSettings } from './search.js';

const SEARCH_SECONDS = 20;

/** `web_fetch`, and `web_search` when a service is configured. */
export function webTools(config: Config, clock: Clock = systemClock, addresses?: GivenAddresses): Toolset {
  const fetching = fetchTool(config, clock, addresses);
  const tools = perConfig(config, () => {
    const { search } = config.tools.web;
    return search ? [fetching, searchTool(search, clock, config)] : [fetching];
  });
  return { tools, unconfigured: config.tools.web.search ? [] : ['web_search'] };
}

function fetchTool(config: Config, clock: Clock, addresses?: GivenAddresses): Tool {
  let reader: Promise<WebReader> | undefined;
  return defineTool({
    name: 'web_fetch',
    description: 'Read a public web page or document as Markdown. It runs no scripts.',
    schema: z.object({
      url: z.string().describe('http or https'),
      offset: z.int().min(0).optional().describe('Where the last part said to go on'),
    }),
    group: 'web',
    effect: 'read',
    safety: 'read-only',
    needs: async ({ url }, { session }) => addresses?.needToOpen(url, session),
    async run({ url, offset = 0 }, context) {
      reader ??= import('./reader.js').then(({ WebReader }) => new WebReader(config, clock));
      return (await reader).read(url, offset, context);
    },
  });
}

function searchTool(settings: SearchSettings, clock: Clock, { env }: Config): Tool {
  return defineTool({
    name: 'web_search',
    description: 'Search the web, for titles, addresses and excerpts. Fetch a page before you rely on it.',
    schema: z.object({ query: z.string().trim().min(1).max(400).describe('A few keywords') }),
    group: 'web',
    effect: 'read',
    safety: 'read-only',
    async run({ query }, { signal }) {
      const { search } = await import('./search.js');
      const late = `The search with ${settings.provider} took more than ${SEARCH_SECONDS} s. Try later.`;
      return withinTime({ clock, limitMs: SEARCH_SECONDS * 1000, late, signal }, (limited) =>
        search(settings, query, clock, limited, env),
      );
    },
  });
}
