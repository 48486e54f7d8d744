import type { ModelApi } from '../../infra/config/schema.js';

export interface SeenCall {
  id: string;
  name: string;
  args: Record<string, unknown>;
}

/** A message as the model sees it, the same in every wire format. */
export interface SeenMessage {
  role: 'user' | 'assistant' | 'result';
  text: string;
  /** An assistant's. */
  calls: SeenCall[];
  reasoning?: string;
  /** A user's, as `data:` addresses. */
  images?: string[];
  /** A result's: which call it answers, and that call's tool. */
  callId?: string;
  name?: string;
}

export interface ScriptedRequest {
  api: ModelApi;
  model: string;
  apiKey: string | undefined;
  system: string;
  messages: SeenMessage[];
  /** The text of all the messages and results after the model's last answer. */
  latest: string;
  /** The names of the tools on offer. */
  tools: string[];
  /** A level, `off`, or a budget such as `1024 tokens`. */
  thinking: string | undefined;
  bytes: number;
  /** The JSON as it was sent. */
  body: Record<string, unknown>;
  /** Fires when the client hangs up before the answer ends. */
  signal: AbortSignal;
  readonly aborted: boolean;
}

export interface ScriptedUsage {
  /** Not counting `cached`. */
  input: number;
  output: number;
  cached: number;
}

export interface ScriptedAnswer {
  text?: string;
  /** The text in pieces. An async iterable can hold the stream open between them. */
  chunks?: Iterable<string> | AsyncIterable<string>;
  reasoning?: string;
  /** A string for `args` is sent as it is, so it need not be JSON. */
  calls?: { name: string; args?: object | string; id?: string }[];
  /** By default, a token for every four bytes. */
  usage?: Partial<ScriptedUsage>;
  finish?: 'stop' | 'length' | 'filter';
  /** Break off after the text, or halfway through the first call's arguments. */
  cut?: 'text' | 'arguments';
  /** How: by dropping the connection (the default), ending the response early, or sending an error event. */
  cutBy?: 'drop' | 'end' | 'error';
}

export interface ScriptedFault {
  status: number;
  /** Seconds, or a date. 0 has the client retry at once. */
  retryAfter?: number | string;
  message?: string;
}

export type ScriptedReply = string | ScriptedAnswer | ScriptedFault | { overflow: true };
export type Script = (request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply>;
