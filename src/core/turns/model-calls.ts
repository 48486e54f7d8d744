import type { Models } from '../../infra/models/models.js';
import type { CallOptions, Image, ModelReply, ModelRequest } from '../../infra/models/types.js';
import type { Entry, StoredImage } from '../../infra/store/records.js';
import type { Budgets } from '../policy/budgets.js';
import type { Images } from '../sessions/images.js';
import { applyOmissions } from '../sessions/omissions.js';
import type { Transcript } from '../sessions/transcript.js';
import type { Claim } from './claim.js';
import { charsToFit } from './compaction.js';
import { CutOff, type StepReply } from './engine.js';
import { buildMessages, CHARS_PER_TOKEN, imagesToSend, weightOfAll } from './request.js';
import { noteCallStart } from './suspects.js';

/** All that the requests of one step have in common. */
export interface StepRequest {
  claim: Claim;
  request: Omit<ModelRequest, 'messages'>;
  options: CallOptions;
  /** The system prompt and the tools, as text. */
  head: string;
  /** The most characters of one message. */
  maxChars: number;
  /** The most characters of all the messages together. */
  roomChars: number;
}

/** Schemas take fewer tokens than prose of their length is taken to. */
export const HEAD_WEIGHT = 0.75;

/** Sends entries of a transcript to a model. */
export class ModelCalls {
  constructor(private readonly parts: { transcript: Transcript; images: Images; models: Models; budgets: Budgets }) {}

  /** What the model may see now. */
  async view({ session }: Claim): Promise<Entry[]> {
    return applyOmissions(await this.parts.transcript.read(session));
  }

  async call(step: StepRequest, entries: Entry[]): Promise<StepReply> {
    const { claim, request, head } = step;
    const maxChars = charsToFit(entries, step.roomChars, step.maxChars);
    const images = new Map<StoredImage, Image>();
    for (const stored of imagesToSend(entries)) {
      const image = await this.parts.images.load(claim.session, stored);
      if (image) images.set(stored, image);
    }
    const { messages, basis } = buildMessages(entries, { head, maxChars, images });
    const sentChars = head.length * HEAD_WEIGHT + weightOfAll(entries, maxChars);
    return { ...(await this.send(step, { ...request, messages }, sentChars)), basis };
  }

  async send({ claim, options }: StepRequest, request: ModelRequest, sentChars: number): Promise<ModelReply> {
    const { models } = this.parts;
    const { signal, onText } = options;
    await noteCallStart(claim);
    signal.throwIfAborted();
    let saidChars = 0;
    const count = (text: string): void => {
      saidChars = text.length;
      onText?.(text);
    };
    try {
      return await models.call(request, { signal, onText: count });
    } catch (error) {
      if (!signal.aborted) throw error;
      const tokens = (chars: number): number => Math.ceil(chars / CHARS_PER_TOKEN);
      throw new CutOff(models.usageOf(request.agentId, request.models[0] ?? '', tokens(sentChars), tokens(saidChars)));
    }
  }

  /** Pays for a reply that becomes no step of the turn. */
  charge(claim: Claim, { usage }: ModelReply): Promise<void> {
    return claim.commit((tx, session, turn) => this.parts.budgets.charge(tx, session, turn, usage));
  }
}
