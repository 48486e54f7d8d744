import type {
  RequestPermissionOutcome,
  RequestPermissionRequest,
  SessionUpdate,
  ToolCallUpdate,
} from '@agentclientprotocol/sdk/unstable';
import { unlessAborted } from '../../base/clock.js';
import { redact } from '../../base/text/clean.js';
import type { HarnessTurn } from './types.js';

type Call = Pick<ToolCallUpdate, 'title' | 'rawInput'>;

/** Passes on what a harness says and asks during one prompt. */
export class Progress {
  text = '';
  private messageId?: string | null;
  private afterCall = false;
  /** Calls under way. A request for permission may name one by its id alone. */
  private readonly calls = new Map<string, Call>();

  constructor(
    private readonly turn: HarnessTurn,
    private readonly secrets: string[],
  ) {}

  update(update: SessionUpdate): void {
    if (this.turn.signal.aborted) return;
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
    const { title, rawInput } = this.track(toolCall);
    const request = {
      title: redact(title ?? 'a tool call', this.secrets),
      detail: describe({ ...toolCall, rawInput }),
    };
    try {
      const allowed = await unlessAborted<boolean>(this.turn.signal, (resolve, reject) => {
        this.turn.approve(request).then(resolve, reject);
      });
      return choose(allowed ? 'allow_once' : 'reject_once');
    } catch {
      return { outcome: 'cancelled' };
    }
  }

  private say(text: string, messageId: string | null | undefined): void {
    const isNewMessage = this.afterCall || (messageId && messageId !== this.messageId);
    this.text += this.text && isNewMessage ? `\n\n${text}` : text;
    this.afterCall = false;
    this.messageId = messageId;
    this.turn.onText(this.text);
  }

  private track({ toolCallId, title, rawInput, status }: ToolCallUpdate): Call {
    const known = this.calls.get(toolCallId);
    const call = { title: title ?? known?.title, rawInput: rawInput ?? known?.rawInput };
    if (status === 'completed' || status === 'failed') {
      this.calls.delete(toolCallId);
    } else {
      this.calls.set(toolCallId, call);
      if (title && title !== known?.title) this.turn.onActivity(title);
    }
    return call;
  }
}

/** The exact arguments, or else whatever the harness gives to show the call by. */
function describe({ rawInput, content, locations }: ToolCallUpdate): string {
  if (rawInput && Object.keys(rawInput).length > 0) return JSON.stringify(rawInput, null, 2);
  const shown = (content ?? []).flatMap((item) => {
    if (item.type === 'diff') return `${item.path} becomes:\n${item.newText}`;
    return item.type === 'content' && item.content.type === 'text' ? item.content.text : [];
  });
  return [...(locations ?? []).map(({ path }) => path), ...shown].join('\n');
}
