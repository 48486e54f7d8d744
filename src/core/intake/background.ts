// What comes with a message beside its own words: what was said around it, and the messages that it links to.
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Agent, Config } from '../../infra/config/config.js';
import type { ConversationId, Overheard, Person, Place, Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { type Access, isSandboxed } from '../policy/access.js';
import { noteWordsFrom } from '../policy/privacy.js';
import { audienceOf } from '../reading/audience.js';
import { forgottenAt } from '../reading/forgotten.js';
import { lastHeard } from '../reading/overheard.js';
import { lineOf, quoted } from '../reading/quotes.js';
import type { Excerpt, Reading } from '../reading/reading.js';
import type { Quote } from '../reading/source.js';
import { blockedAmong, type SourcesRead, sourcesOf } from '../reading/sources-read.js';
import type { Incoming } from './incoming.js';

interface Linked {
  excerpts: Excerpt[];
  /** Why some links were not read. */
  refusals: string[];
}

const DAY_MS = 86_400_000;
const MAX_LINKS = 5;
/** Of each overheard message, and of all. `read_messages` gives the rest. */
const MESSAGE_CHARS = 6500;
export const OVERHEARD_CHARS = 24_000;

/** The message that opened a thread has that thread's id. */
export function overheardLine(quote: Quote, placeId: ConversationId): Overheard['lines'][number] {
  const { id } = quote;
  const text = id === placeId ? lineOf({ ...quote, where: 'it opened this thread' }) : lineOf(quote, MESSAGE_CHARS);
  return { id, text };
}

export class MessageBackground {
  constructor(
    private readonly parts: { store: Store; access: Access; reading: Reading; config: Config; clock: Clock },
  ) {}

  /** `child` is the sub-agent that the message is for, if it is for one. */
  async linkedBy({ links = [], place }: Incoming, person: Person, child: Session | undefined): Promise<Linked> {
    const linked: Linked = { excerpts: [], refusals: [] };
    for (const link of links.slice(0, MAX_LINKS)) {
      const audience = await this.audienceOf(place, child, link.includes(`/${place.id}/`));
      try {
        const readership = { personId: person.id, here: place, audience };
        linked.excerpts.push(await this.parts.reading.read({ channel: link, limit: 1 }, readership));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        linked.refusals.push(`I did not read <${link}>. ${error.message}`);
      }
    }
    if (links.length > MAX_LINKS) linked.refusals.push(`I read only the first ${MAX_LINKS} links to messages.`);
    return linked;
  }

  /** `session` is the one that the message is for, if that exists yet. */
  async overhear(
    message: Incoming,
    person: Person,
    agent: Agent,
    session: Session | undefined,
  ): Promise<{ overheard: Overheard; sources: SourcesRead } | undefined> {
    const { store, access } = this.parts;
    const { id, place, addressed } = message;
    if (!addressed || !message.surroundings || !isSandboxed(agent)) return undefined;
    const child = session?.child && session;
    const after = lastHeard(session, place.id);
    const audience = await this.audienceOf(place, child, true);
    // A follow-up in a bound thread waits for no request.
    const around = await message.surroundings({ person, audience, after, mayAsk: !child });
    if (!around) return undefined;

    const { topic, thread, opener, messages } = around;
    const authors = [thread?.ownerId, opener?.authorId, ...messages.map(({ authorId }) => authorId)];
    const blocked = await blockedAmong(store, access, place, authors);
    const isErased = await this.erasedAmong(opener ? [opener, ...messages] : messages, place);
    const isWanted = async (quote: Quote): Promise<boolean> =>
      !blocked.has(quote.authorId) &&
      !isErased(quote) &&
      quote.id !== message.replyTo?.id &&
      !(session && (await this.wasGiven(quote)));
    const quotes: Quote[] = [];
    for (const quote of messages) if (await isWanted(quote)) quotes.push(quote);
    const kept = this.newestThatFit(quotes);
    if (opener && (await isWanted(opener))) kept.unshift(opener);

    const named = thread && !child && !blocked.has(thread.ownerId) ? thread : undefined;
    const about = [topic && `The channel's topic: ${topic}`, named && `The thread's name: ${named.name}`];
    const aboutAuthors = [...(topic ? [undefined] : []), ...(named ? [named.ownerId] : [])];
    return {
      overheard: {
        placeId: place.id,
        upTo: id,
        about: about.flatMap((line) => (line ? quoted(line) : [])).join('\n'),
        lines: kept.map((quote) => overheardLine(quote, place.id)),
      },
      sources: await sourcesOf(store, access, place, kept, aboutAuthors),
    };
  }

  /** Picks the messages that `heddle forget` or `retentionDays` has erased, or would have. */
  private async erasedAmong(quotes: Quote[], place: Place): Promise<(quote: Quote) => boolean> {
    const { store, config, clock } = this.parts;
    const idsOf = ({ authorId }: Quote): (string | undefined)[] => [authorId, place.id, place.parentId, place.guildId];
    const forgotten = await forgottenAt(store, quotes.flatMap(idsOf));
    const oldest = clock.now() - (config.retentionDays ?? Infinity) * DAY_MS;
    return (quote) => quote.at < oldest || idsOf(quote).some((id) => quote.at <= (forgotten.get(id) ?? 0));
  }

  /** The bot's own words, and messages that were written to it. */
  private async wasGiven({ id, isOwn }: Quote): Promise<boolean> {
    return isOwn || Boolean(await this.parts.store.receipts.get(id));
  }

  private newestThatFit(quotes: Quote[]): Quote[] {
    let chars = 0;
    return quotes
      .toReversed()
      .slice(0, this.parts.config.channels.discord.historyLimit)
      .filter(({ text }) => (chars += Math.min(text.length, MESSAGE_CHARS)) <= OVERHEARD_CHARS)
      .toReversed();
  }

  private async audienceOf(place: Place, child: Session | undefined, readsOwnPlace: boolean): Promise<Place[]> {
    if (!child) return [place];
    const onceSpokenTo = { ...child };
    noteWordsFrom(onceSpokenTo, place);
    return [place, ...(await audienceOf(this.parts.store, onceSpokenTo, { readsOwnPlace }))];
  }
}
