import type { Logger } from 'pino';
import { type Clock, systemClock } from '../../base/clock.js';
import type { MemberWords } from '../../core/policy/member-words.js';
import type { ExternalToolset } from '../../core/turns/tool.js';
import type { Config } from '../../infra/config/config.js';
import type { Server } from './server.js';

/** How long turns wait for the servers, once. A slower server's tools join when it is ready. */
const FIRST_WAIT_MS = 5000;

/** The tools of `mcp.servers`. The servers start when a turn first asks for tools. */
export function mcpTools(
  config: Config,
  log: Logger,
  clock: Clock = systemClock,
  memberWords?: MemberWords,
): ExternalToolset {
  const entries = Object.entries(config.mcp.servers);
  if (entries.length === 0) return { tools: () => [] };
  let servers: Promise<Server[]> | undefined;
  let firstWait: Promise<void> | undefined;

  return {
    async tools() {
      servers ??= import('./server.js').then(({ Server }) =>
        entries.map(([name, settings]) => new Server(name, settings, config.env, log, clock, memberWords)),
      );
      const started = await servers;
      firstWait ??= new Promise((resolve) => {
        const cancel = clock.after(FIRST_WAIT_MS, resolve);
        void Promise.all(started.map((server) => server.tried))
          .then(cancel)
          .then(resolve);
      });
      await firstWait;
      return started.flatMap((server) => server.tools);
    },
    async close() {
      servers ??= Promise.resolve([]);
      await Promise.all((await servers).map((server) => server.close()));
    },
  };
}
