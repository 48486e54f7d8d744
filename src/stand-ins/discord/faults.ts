import type { State } from './state.js';

export interface LoggedRequest {
  method: string;
  /** With `:id` and `:token` in place of each, such as `/channels/:id/messages/:id`. */
  route: string;
  path: string;
  query: Record<string, string>;
  /** For routes under `/channels`. */
  channelId?: string;
  body: unknown;
  /** When it arrived, by the stand-in's clock. */
  time: number;
  /** Absent until it is answered; 0 when the connection was cut. */
  status?: number;
}

export interface FaultOptions {
  /** Only requests about this channel. */
  channel?: { id: string };
  /** Only requests for which this is true. */
  when?: (request: LoggedRequest) => boolean;
  /** How many requests it hits; all, until it is cleared, unless given. */
  times?: number;
  /** Waits this long before applying the request. */
  delayMs?: number;
  /** Waits for `release()` before applying the request, or after applying it and before answering. */
  hold?: boolean | 'after';
  /** Answers with this status instead of applying the request. */
  status?: number;
  /** Discord's error code and text to go with `status`. */
  code?: number;
  message?: string;
  /** The wait that a `status` of 429 asks for. */
  retryAfterMs?: number;
  /** Applies the request although it answers with `status`. */
  applied?: boolean;
  /** Resets the connection before or after applying the request. */
  cut?: 'before' | 'after';
  /** Is awaited after applying the request and before answering: the instant at which to kill the bot. */
  afterApply?: (request: LoggedRequest) => unknown;
}

export class Fault {
  /** The requests that it has hit. */
  readonly hits: LoggedRequest[] = [];
  /** Resolves when the fault is released or cleared. */
  readonly released: Promise<void>;
  private open = (): void => {};
  private cleared = false;

  constructor(
    private readonly state: State,
    private readonly name: string,
    readonly options: FaultOptions,
  ) {
    this.released = new Promise((resolve) => {
      this.open = resolve;
    });
  }

  /** Resolves once `count` requests have been hit, with the last of them. */
  reached(count = 1): Promise<LoggedRequest> {
    return this.state.waitFor(() => this.hits[count - 1]);
  }

  /** Ends the fault, and lets held requests go on. */
  clear(): void {
    this.cleared = true;
    this.open();
  }

  /** `clear`, under the name that reads well for a hold. */
  release(): void {
    this.clear();
  }

  matches(request: LoggedRequest): boolean {
    const { channel, when, times = Infinity } = this.options;
    if (this.cleared || this.hits.length >= times || (channel && channel.id !== request.channelId)) return false;
    return (this.name === '*' || this.name === `${request.method} ${request.route}`) && (when?.(request) ?? true);
  }
}
