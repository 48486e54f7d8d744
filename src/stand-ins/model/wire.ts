import type { ScriptedAnswer, ScriptedRequest, ScriptedUsage, SeenMessage } from './script.js';

export type Reading = Pick<ScriptedRequest, 'model' | 'system' | 'messages' | 'tools' | 'thinking'>;

export interface WireCall {
  id: string;
  name: string;
  json: string;
}

/** Turns one answer into server-sent events. It is called in this order. */
export interface Writer {
  start(): string;
  reasoning(text: string): string;
  text(delta: string): string;
  /** In two halves, parted inside the arguments. */
  call(call: WireCall): [string, string];
  end(finish: NonNullable<ScriptedAnswer['finish']> | 'calls', usage: ScriptedUsage): string;
}

/** One API's format. */
export interface Wire {
  path: RegExp;
  /** Throws what the real service would refuse. `never` lets each format name the body that it expects. */
  read(body: never, path: string): Reading;
  writer(model: string, body: never): Writer;
  error(status: number, message: string): object;
  errorEvent: string;
  overflowMessage: string;
}

export function event(data: object): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

export function namedEvent(type: string, data: object = {}): string {
  return `event: ${type}\n${event({ type, ...data })}`;
}

export function halves(text: string): [string, string] {
  const middle = Math.floor(text.length / 2);
  return [text.slice(0, middle), text.slice(middle)];
}

/** Stands in for the proof, which a provider wants back unchanged, that this model did the reasoning. */
export function signature(model: string): string {
  return `signed-by-${model}`;
}

export function demand(condition: unknown, complaint: string): asserts condition {
  if (!condition) throw new Error(complaint);
}

export function message(role: SeenMessage['role'], fields: Partial<SeenMessage> = {}): SeenMessage {
  return { role, text: '', calls: [], ...fields };
}

/** Throws what at least one real provider refuses, in any format. Gives each result the name of its tool. */
export function checkHistory({ messages, tools }: Reading): void {
  demand(messages[0]?.role === 'user', 'the first message must be from the user');
  demand(messages.at(-1)?.role !== 'assistant', 'the last message must not be from the assistant');
  demand(new Set(tools).size === tools.length, 'tool names must be unique');
  for (const name of [...tools, ...messages.flatMap(({ calls }) => calls.map((call) => call.name))]) {
    demand(/^[\w-]{1,64}$/.test(name), `invalid tool name "${name}"`);
  }
  const seen = new Set<string>();
  const unanswered = new Map<string | undefined, string>();
  const demandAnswered = (): void => demand(unanswered.size === 0, `no result for ${[...unanswered.keys()].join()}`);
  for (const [index, each] of messages.entries()) {
    demand(!/\p{Surrogate}/u.test(each.text), `message ${index} has half of a surrogate pair`);
    if (each.role === 'result') {
      each.name = unanswered.get(each.callId);
      demand(unanswered.delete(each.callId), `the result ${each.callId} answers no open call`);
      continue;
    }
    demandAnswered();
    demand(each.text.trim() || each.calls.length > 0 || each.images?.length, `message ${index} is empty`);
    for (const { id, name, args } of each.calls) {
      demand(/^[\w-]{1,40}$/.test(id), `invalid call id "${id}"`);
      demand(!seen.has(id), `the call id ${id} is used twice`);
      demand(args?.constructor === Object, `the arguments of ${id} are not an object`);
      seen.add(id);
      unanswered.set(id, name);
    }
  }
  demandAnswered();
}
