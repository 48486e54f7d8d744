import type { Outgoing, ThreadOrder } from '../../infra/store/posts.js';
import type { MessageId, Person, PersonId, Place } from '../../infra/store/records.js';

/** One message's worth of a post, ready to go. */
export interface Part {
  /** The channel makes one message of sends that share a nonce, as long as it remembers the nonce. */
  send(place: Place, nonce: string): Promise<MessageId>;
  replace(place: Place, id: MessageId): Promise<void>;
  /** Set where it holds large files and no words: their names, and the time that they may take. */
  upload?: { names: string[]; allowedMs: number };
}

/** A preview leaves the most room for answers, a card less, and an urgent card none. */
export interface SpareNeed {
  request: 'send' | 'edit' | 'remove';
  purpose: 'preview' | 'card' | 'urgent';
}

/** All that the core knows of a chat service's outward side. Each promise may reject with a `DeliveryFault`. */
export interface ChannelAdapter {
  /** Splits a message into parts. A provisional one takes one part at most, or none where nothing can be edited. */
  layOut(message: Outgoing, provisional: boolean): Part[];
  remove(place: Place, id: MessageId): Promise<void>;
  /** Shows that the bot is typing, if there is room to. */
  typing(place: Place): Promise<void>;
  /** Reserves room for one provisional request and returns 0, or says how many ms to wait before asking again. */
  takeSpare(place: Place, need: SpareNeed): number;

  /** The address of a channel or thread that the bot can see. */
  placeOf(id: string): Promise<Place>;
  /** The roles that somebody has in a server now. A member has at least @everyone, so none means that they have left. */
  rolesOf(guildId: string, personId: PersonId): Promise<string[]>;
  /** Whether somebody can view a place now. Like `rolesOf`, it asks afresh, and rejects if it gets no clear answer. */
  isViewedBy(place: Place, person: Person): Promise<boolean>;
  /** An id that is older than anything made from now on. Costs no request. */
  mark(place: Place): MessageId;
  /** The bot's own large uploads, or its other messages, after a mark, oldest first. None where history is hidden. */
  ownMessagesAfter(place: Place, mark: MessageId, areUploads: boolean): Promise<MessageId[]>;
  /** Resolves once the messages that were missed in this place have been handed in. */
  catchUp(place: Place): Promise<void>;

  /** Makes a thread of the kind that suits `place`, from the given message where that is possible. */
  openThread(place: Place, order: ThreadOrder, from?: MessageId): Promise<Place>;
  /** The threads that `openThread` may have made for this order, from a mark on. */
  threadsSince(place: Place, order: ThreadOrder, mark: MessageId): Promise<Place[]>;
  /** Lets a person into a thread that they could not see otherwise. */
  invite(thread: Place, personId: PersonId): Promise<void>;
  removeThread(thread: Place): Promise<void>;
}

export class DeliveryFault extends Error {
  override name = 'DeliveryFault';
  constructor(
    /**
     * `passing` is worth another try, and the request may have taken effect. `missing`: the message is gone.
     * `gone`: the place is deleted or locked. `refused`: it will never work as it is.
     */
    readonly kind: 'passing' | 'missing' | 'gone' | 'refused',
    message: string,
  ) {
    super(message);
  }
}
