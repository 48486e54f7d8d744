import {
  Client,
  ProtocolError,
  type Tool as RemoteTool,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import { z } from 'zod';
import { abortable, type Clock, sleep, withinTime } from '../../base/clock.js';
import { Refusal, reasonOf } from '../../base/errors.js';
import { shorten } from '../../base/text/shorten.js';
import type { MemberWords } from '../../core/policy/member-words.js';
import { defineTool, type Tool, type ToolOutput } from '../../core/turns/tool.js';
import type { Config } from '../../infra/config/config.js';
import { hostEnvironment } from '../../infra/workspace/processes.js';
import { httpTransport } from './http.js';
import { toArguments, toParameters } from './parameters.js';
import { ProcessTransport } from './stdio.js';
import { toOutput, toolName } from './translate.js';

/** Long enough for `npx` to download a server. */
const ANSWER_SECONDS = 60;
const CALL_MINUTES = 5;
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 5 * 60_000;
const LIST_PAUSE_MS = 250;
const END_SESSION_MS = 1000;
const DESCRIPTION_CHARS = 2000;
/** Puts the SDK's own timer out of the way, since the limits here follow the bot's clock. */
const NO_TIMEOUT = { timeout: 2 ** 31 - 1 };

const anyArguments = z.record(z.string(), z.unknown());

type ServerSettings = Config['mcp']['servers'][string];

/** One configured server. It is kept connected in the background, and has no tools while it is down. */
export class Server {
  tools: Tool[] = [];
  /** Resolves when the first attempt has given tools or failed. */
  readonly tried: Promise<void>;
  private readonly stopping = new AbortController();
  private readonly stopped: Promise<void>;
  private client?: Client;
  /** Why we cut the latest connection, if we did. */
  private closeReason?: string;
  /** Has the tools listed again, which also shows whether the server still answers. */
  private recheck = (): void => {};

  constructor(
    private readonly name: string,
    private readonly settings: ServerSettings,
    private readonly env: Config['env'],
    private readonly log: Logger,
    private readonly clock: Clock,
    private readonly memberWords?: MemberWords,
  ) {
    let onTried = (): void => {};
    this.tried = new Promise((resolve) => (onTried = resolve));
    this.stopped = this.keepConnected(onTried);
  }

  close(): Promise<void> {
    this.stopping.abort();
    return this.stopped;
  }

  private async keepConnected(onTried: () => void): Promise<void> {
    const { signal } = this.stopping;
    for (let retryMs = FIRST_RETRY_MS; !signal.aborted; retryMs = Math.min(retryMs * 2, LAST_RETRY_MS)) {
      const startedAt = this.clock.now();
      this.closeReason = undefined;
      const transport = this.transport();
      const reason = await this.serve(transport, onTried).catch((error) => this.closeReason ?? reasonOf(error));
      this.tools = [];
      this.client = undefined;
      onTried();
      await this.disconnect(transport);
      if (signal.aborted) return;
      // Only a connection that lasted starts the waits over, or a server that dies on arrival would spin.
      if (this.clock.now() - startedAt > LAST_RETRY_MS) retryMs = FIRST_RETRY_MS;
      const stderr = transport instanceof ProcessTransport ? transport.stderrTail : undefined;
      this.log.warn(
        { server: this.name, reason: shorten(reason, 500), stderr, retryMs },
        `MCP server is down, so its tools are left out. Check mcp.servers.${this.name}`,
      );
      await sleep(this.clock, retryMs, signal).catch(() => {});
    }
  }

  private transport(): ProcessTransport | StreamableHTTPClientTransport {
    const { url, headers, command = '', args, cwd, env } = this.settings;
    return url
      ? httpTransport({ url, headers, env: this.env }, (reason) => (this.closeReason = reason))
      : new ProcessTransport({ command, args, cwd, env: { ...hostEnvironment(this.env), ...env } });
  }

  /** Keeps `tools` up to date for as long as the connection lasts, then throws why it ended. */
  private async serve(transport: ReturnType<Server['transport']>, onListed: () => void): Promise<never> {
    const { clock } = this;
    const { signal } = this.stopping;
    const late = `It gave no answer in ${ANSWER_SECONDS} s.`;
    const answer = <T>(ask: (options: { signal: AbortSignal }) => Promise<T>): Promise<T> =>
      withinTime({ clock, limitMs: ANSWER_SECONDS * 1000, late, signal }, (limited) =>
        abortable(limited, () => ask({ ...NO_TIMEOUT, signal: limited })),
      );
    const client = new Client(
      { name: 'heddle', version: '1' },
      {
        logger: {},
        // Some stdio servers exit when anything comes before `initialize`, so only HTTP ones are asked their version.
        versionNegotiation: { mode: this.settings.url ? 'auto' : 'legacy' },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => this.recheck() } },
      },
    );
    client.onclose = client.onerror = () => this.recheck();
    await answer((options) => client.connect(transport, options));
    this.client = client;
    for (;;) {
      const recheckWanted = new Promise<void>((resolve) => (this.recheck = resolve));
      const { tools } = await answer((options) => client.listTools(undefined, { ...options, cacheMode: 'refresh' }));
      const byName = new Map(tools.map((tool) => [tool.name, this.wrap(tool)]));
      // The order is part of the prompt, whose cache holds only while it stays the same.
      this.tools = [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
      onListed();
      await sleep(clock, LIST_PAUSE_MS, signal);
      await abortable(signal, () => recheckWanted);
    }
  }

  private async disconnect(transport: ReturnType<Server['transport']>): Promise<void> {
    if (transport instanceof StreamableHTTPClientTransport) {
      // Closing cuts this request short. A server that misses it has to expire the session by itself.
      const cancel = this.clock.after(END_SESSION_MS, () => void transport.close());
      await transport.terminateSession().catch(() => {});
      cancel();
    }
    await transport.close();
  }

  private wrap(tool: RemoteTool): Tool {
    return defineTool({
      name: toolName(this.name, tool.name),
      description: shorten(tool.description ?? tool.title ?? tool.name, DESCRIPTION_CHARS),
      schema: anyArguments,
      parameters: toParameters(tool.inputSchema),
      // A server's word that a tool only reads is not enough to repeat a call, or to skip `ask` mode.
      effect: 'change',
      needs: async (_, { session }) => {
        if (tool.annotations?.readOnlyHint || !(await this.memberWords?.inViewNow(session))) return undefined;
        const reason = "this MCP tool may change things, and the model has read a non-operator's words";
        return { from: 'operator', reason, grant: toolName(this.name, tool.name) };
      },
      run: (args, { signal }) => this.call(tool.name, toArguments(args, tool.inputSchema), signal),
    });
  }

  private async call(name: string, args: Record<string, unknown>, signal: AbortSignal): Promise<ToolOutput> {
    const { client, clock } = this;
    if (!client) throw new Refusal(`The MCP server "${this.name}" is down. Go on without it, or try later.`);
    const late = `no answer in ${CALL_MINUTES} minutes`;
    try {
      return await withinTime({ clock, limitMs: CALL_MINUTES * 60_000, late, signal }, async (limited) =>
        toOutput(await client.callTool({ name, arguments: args }, { ...NO_TIMEOUT, signal: limited })),
      );
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ProtocolError) throw new Refusal(`The MCP server "${this.name}" says: ${error.message}`);
      this.recheck();
      throw new Refusal(
        `The MCP server "${this.name}" failed: ${shorten(this.closeReason ?? reasonOf(error), 500)}. ` +
          'The call may have taken effect, so check before repeating it.',
      );
    }
  }
}
