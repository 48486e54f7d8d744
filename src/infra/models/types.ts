import type { Thinking } from '../config/schema.js';

/** What a provider attached to a part (a thinking signature, say). It goes back unchanged. */
export type ProviderData = Record<string, Record<string, unknown>>;

export interface ToolCall {
  type: 'call';
  id: string;
  name: string;
  /** The arguments as the model wrote them: JSON, if all went well. */
  input: string;
  providerData?: ProviderData;
}

export type ReplyPart = { type: 'text' | 'reasoning'; text: string; providerData?: ProviderData } | ToolCall;

export interface Image {
  mediaType: string;
  data: Uint8Array;
}

/** Each `assistant` message with calls is followed at once by one `result` per call, in the calls' order. */
export type ModelMessage =
  | { role: 'user'; text: string; images?: Image[]; endsSharedPrefix?: boolean }
  /** Reasoning and signatures go back to `model` alone. Without it they go to none. */
  | { role: 'assistant'; parts: ReplyPart[]; model?: string }
  | { role: 'result'; callId: string; name: string; text: string; isError: boolean };

export interface ToolSpec {
  name: string;
  description: string;
  /** JSON Schema. */
  parameters: Record<string, unknown>;
  /** Other sessions' requests start with all up to here, so it is worth caching by itself. A message can say so too. */
  endsSharedPrefix?: boolean;
}

export interface ModelRequest {
  /** Whose auth profiles to use. */
  agentId: string;
  /** `provider/id` names: the primary, then its fallbacks. */
  models: string[];
  thinking?: Thinking;
  system: string;
  /** The next request of the session starts with these same messages, so they are worth caching. */
  messages: ModelMessage[];

  tools: ToolSpec[];
  /** In place of the model's own limit on an answer. */
  maxTokens?: number;
  /** The same for every request of one session. */
  cacheKey: string;
}

export interface Usage {
  /** Input tokens that were not read from a cache. */
  input: number;
  output: number;
  cached: number;
  /** Absent when the model has no price. */
  usd?: number;
  /** A total whose `usd` leaves out a model that has no price. */
  isPartlyPriced?: boolean;
}

export interface ModelReply {
  /** The `provider/id` that answered. */
  model: string;
  parts: ReplyPart[];
  usage: Usage;
  /** The answer stopped at the output limit or a content filter, not at its own end. */
  cutShort?: 'length' | 'filter';
  /** It wrote a tool call that its server did not read as one. That markup is not in `parts`. */
  garbledCall?: boolean;
}

export interface CallOptions {
  signal: AbortSignal;
  /** Gets all the visible text so far, on each chunk. It starts over when the call is retried. */
  onText?: (text: string) => void;
}

export interface ModelInfo {
  /** `provider/id`, as the config spells it. */
  name: string;
  contextWindow: number;
  /** The config names it, so members may choose it. */
  listed: boolean;
}

/**
 * `outage` passes by itself. `images`, `reasoning` and `filter` name what the provider refused in the history.
 * `rejected` is any other refusal of the request, which something in the history may have caused.
 */
export type FaultKind = 'outage' | 'overflow' | 'auth' | 'images' | 'reasoning' | 'filter' | 'rejected' | 'other';

/** A call that failed with every model of its request. The message is fit to show to people. */
export class ModelFault extends Error {
  override name = 'ModelFault';
  constructor(
    readonly kind: FaultKind,
    message: string,
    /** When an `outage` is worth another call. */
    readonly retryAt?: number,
  ) {
    super(message);
  }
}
