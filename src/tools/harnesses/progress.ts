import type {
  Diff,
  RequestPermissionOutcome,
  RequestPermissionRequest,
  SessionUpdate,
  ToolCallUpdate,
} from '@agentclientprotocol/sdk/unstable';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { abortable } from '../../base/clock.js';
import { redact } from '../../base/text/clean.js';
import type { HarnessTurn } from './types.js';

type Call = Pick<ToolCallUpdate, 'title' | 'rawInput' | 'content' | 'locations'>;

/** A diff of more changed lines would take long to work out, and be no easier to read than the new text. */
const MAX_DIFF_LINES = 2000;

/** Passes on what a harness says and asks during one prompt. */
export class Progress {
  text = '';
  /** Codex ends a failed turn like any other, with the error as its last message. Only its thread's status tells. */
  failed = false;
  private lastMessageAt = 0;
  private messageId?: string | null;
  private afterCall = false;
  /** Calls under way. A request for permission may name one by its id alone. */
  private readonly calls = new Map<string, Call>();

  constructor(
    private readonly turn: HarnessTurn,
    private readonly secrets: string[],
  ) {}

  get lastMessage(): string {
    return this.text.slice(this.lastMessageAt).trim();
  }

  update(update: SessionUpdate): void {
    if (this.turn.signal.aborted) return;
    const status = (update._meta?.codex as { threadStatus?: { type?: string } } | undefined)?.threadStatus?.type;
    if (status === 'systemError' || status === 'active') this.failed = status === 'systemError';
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        if (update.content.type === 'text' && update.content.text) this.say(update.content.text, update.messageId);
        break;
      case 'tool_call':
      case 'tool_call_update':
        this.afterCall ||= update.sessionUpdate === 'tool_call';
        this.track(update);
        break;
      case 'plan': {
        const step = update.entries.find(({ status }) => status === 'in_progress');
        if (step) this.turn.onActivity(step.content);
        break;
      }
      default:
    }
  }

  /** An approval covers one call, so "always" is never chosen. */
  async permit({ toolCall, options }: RequestPermissionRequest): Promise<RequestPermissionOutcome> {
    const choose = (wanted: string): RequestPermissionOutcome => {
      const option = options.find(({ kind }) => kind === wanted);
      return option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' };
    };
    if (choose('allow_once').outcome === 'cancelled') return choose('reject_once');
    const call = this.track(toolCall);
    const request = {
      title: redact(call.title ?? 'a tool call', this.secrets),
      detail: redact(describe(call), this.secrets),
    };
    try {
      const allowed = await abortable(this.turn.signal, () => this.turn.approve(request));
      return choose(allowed ? 'allow_once' : 'reject_once');
    } catch {
      return { outcome: 'cancelled' };
    }
  }

  private say(text: string, messageId: string | null | undefined): void {
    const isNewMessage = this.afterCall || (messageId && messageId !== this.messageId);
    if (isNewMessage) this.lastMessageAt = this.text.length;
    this.text += this.text && isNewMessage ? `\n\n${text}` : text;
    this.afterCall = false;
    this.messageId = messageId;
    this.turn.onText(this.text);
  }

  private track({ toolCallId, title, rawInput, content, locations, status }: ToolCallUpdate): Call {
    const known = this.calls.get(toolCallId);
    const call = {
      title: title ?? known?.title,
      rawInput: rawInput ?? known?.rawInput,
      content: content ?? known?.content,
      locations: locations ?? known?.locations,
    };
    if (status === 'completed' || status === 'failed') {
      this.calls.delete(toolCallId);
    } else {
      this.calls.set(toolCallId, call);
      if (title && title !== known?.title) this.turn.onActivity(title);
    }
    return call;
  }
}

function diffOf({ path, oldText, newText }: Diff): string {
  const oldPath = typeof oldText === 'string' ? path : '/dev/null';
  const options = { headerOptions: FILE_HEADERS_ONLY, maxEditLength: MAX_DIFF_LINES };
  const patch = createTwoFilesPatch(oldPath, path, oldText ?? '', newText, undefined, undefined, options);
  return patch?.trimEnd() ?? `${path} becomes:\n${newText}`;
}

/** All that a harness says of a call, uncut. Each has the command somewhere else: Gemini's is in the title alone. */
function describe({ title, rawInput, content, locations }: Call): string {
  const shown = (content ?? []).flatMap((item) => {
    if (item.type === 'diff') return diffOf(item);
    return item.type === 'content' && item.content.type === 'text' ? item.content.text : [];
  });
  const input = JSON.stringify(rawInput ?? {}, null, 2);
  const details = [title, ...shown, input !== '{}' && input].filter(Boolean).join('\n\n');
  const otherPaths = (locations ?? []).map(({ path }) => path).filter((path) => !details.includes(path));
  return [details, ...otherPaths].filter(Boolean).join('\n');
}
