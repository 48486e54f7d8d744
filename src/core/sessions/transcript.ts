import { LRUCache } from 'lru-cache';
import type { Clock } from '../../base/clock.js';
import type { ReplyPart } from '../../infra/models/types.js';
import type { Entry, EntryBody, PersonId, Session, SessionId, StoredImage } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';

const CACHED_CHARS = 16_000_000;
const CACHED_SESSIONS = 1000;

export const wordsOf = (parts: ReplyPart[]): string =>
  parts.map((part) => (part.type === 'text' ? part.text : '')).join('');

export const textOf = (entry: Entry): string => (entry.type === 'assistant' ? wordsOf(entry.parts) : entry.text);

const NO_IMAGES: readonly StoredImage[] = [];

export const imagesOf = (entry: Entry): readonly StoredImage[] =>
  ((entry.type === 'input' || entry.type === 'result') && entry.images) || NO_IMAGES;

function charsOf(entry: Entry): number {
  const texts =
    entry.type === 'assistant'
      ? entry.parts.map((part) => (part.type === 'call' ? part.input : part.text))
      : [entry.text, ...imagesOf(entry).map((image) => ('data' in image ? image.data : ''))];
  return texts.reduce((sum, text) => sum + text.length, 200);
}

/** The append-only journal of each session. */
export class Transcript {
  private readonly cache = new LRUCache<SessionId, { firstSeq: number; entries: Entry[]; chars: number }>({
    max: CACHED_SESSIONS,
    maxSize: CACHED_CHARS,
    sizeCalculation: ({ chars }) => chars + 1,
  });

  constructor(private readonly parts: { store: Store; clock: Clock }) {}

  append(tx: Transaction, session: Session, body: EntryBody, personId?: PersonId): Entry {
    const { clock } = this.parts;
    const entry = { ...body, sessionId: session.id, seq: session.nextSeq++, at: clock.now(), personId };
    tx.transcript.put(entry);
    return entry;
  }

  /** What the model still sees. Call it outside a transaction: only what is committed may be cached. */
  async read({ id, firstSeq }: Session): Promise<Entry[]> {
    // A summary moves the start on, and an undo may move it back.
    const cached = this.cache.get(id);
    let { entries, chars } = cached?.firstSeq === firstSeq ? cached : { entries: [] as Entry[], chars: 0 };
    const added = await this.parts.store.transcript.from(id, (entries.at(-1)?.seq ?? firstSeq - 1) + 1);
    entries = entries.concat(added);
    this.cache.set(id, { firstSeq, entries, chars: added.reduce((sum, entry) => sum + charsOf(entry), chars) });
    return entries;
  }
}
