import type { Config } from '../../infra/config/config.js';
import type { ConversationId, MessageId, Overheard, SessionKey } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { rulesFor } from '../bindings/routing.js';
import type { Quote } from '../reading/source.js';
import { topLevelKey } from '../sessions/create.js';
import { OVERHEARD_CHARS, overheardLine } from './background.js';
import type { VoiceNotes } from './voice-notes.js';

type Waiting = { overheard?: Overheard };

/** Brings edits and deletions to what was overheard with the messages that still wait. */
export class OverheardLines {
  constructor(private readonly parts: { store: Store; voiceNotes: VoiceNotes; config: Config }) {}

  drop(placeId: ConversationId, ids: MessageId[]): Promise<void> {
    return this.change(placeId, ids, ({ lines }) => lines.filter(({ id }) => !ids.includes(id)));
  }

  /** A line that has outgrown the room for all of them is dropped. */
  reword(placeId: ConversationId, quote: Quote): Promise<void> {
    return this.change(placeId, [quote.id], ({ lines, placeId: heardIn }) => {
      const edited = overheardLine(quote, heardIn);
      const all = lines.map((line) => (line.id === quote.id ? edited : line));
      const fits = all.reduce((sum, { text }) => sum + text.length, 0) <= OVERHEARD_CHARS;
      return fits ? all : all.filter((line) => line !== edited);
    });
  }

  private async change(
    placeId: ConversationId,
    ids: MessageId[],
    newLines: (overheard: Overheard) => Overheard['lines'],
  ): Promise<void> {
    const { store, voiceNotes } = this.parts;
    const hasAny = ({ overheard }: Waiting): boolean => Boolean(overheard?.lines.some(({ id }) => ids.includes(id)));
    const apply = ({ overheard }: Waiting): void => {
      if (overheard) overheard.lines = newLines(overheard);
    };
    await voiceNotes.change(hasAny, apply);
    // A thread has the id of the message that opened it, which is overheard there.
    for (const id of [placeId, ...ids] as string[]) {
      for (const key of await this.listenersIn(id)) {
        const session = (await store.inbox.of(key)).some(hasAny) && (await store.sessions.get(key));
        if (!session) continue;
        await store.transaction({ tree: session.treeId }, async (tx) => (await tx.inbox.of(key)).forEach(apply));
      }
    }
  }

  /** The sessions for which a place's messages may wait. */
  private async listenersIn(id: ConversationId): Promise<SessionKey[]> {
    const { store, config } = this.parts;
    const place = (await store.conversations.get(id))?.place;
    if (!place) return [];
    const { agentId, autoThread } = rulesFor(config, place);
    const key = topLevelKey(agentId, place);
    const runs = autoThread ? await store.runs.liveUnder(key) : [];
    const binding = await store.bindings.get(id);
    return [key, ...runs.map(({ sessionKey }) => sessionKey), ...(binding ? [binding.sessionKey] : [])];
  }
}
