// Lasting notes. They flow only down, from a server to its channels and from a channel to its threads.
import { Refusal } from '../../base/errors.js';
import type { Agent } from '../../infra/config/config.js';
import type { NoteAuthor, NoteEntry, Person, Place, Session } from '../../infra/store/records.js';
import type { Store, StoreReader, Transaction } from '../../infra/store/store.js';
import type { Access } from '../policy/access.js';

/** Where notes are kept: in a conversation, or for a whole server. */
export interface Shelf {
  level: 'server' | 'channel' | 'here';
  /** What a transaction names to write it. */
  tree: string;
}

export interface MemoryNote {
  shelf: Shelf;
  name: string;
  text: string;
  /** The first release kept none. Such a note is anybody's to change. */
  author?: NoteAuthor;
}

const SHELF_CHARS = 16_000;
const SERVER_KEY = /^server-(\d+):memory$/;

/** An old server's first channel has the server's own id, so that can't name the shelf. */
export const serverShelf = (guildId: string): Shelf => ({ level: 'server', tree: `server-${guildId}` });
/** Stands for a channel's notes where people's ids are recorded, so that `heddle forget` finds the threads that saw them. */
export const NOTES_OF = 'notes-of-';
const ownShelf = ({ id }: Place): Shelf => ({ level: 'here', tree: id });
const keyOf = ({ tree }: Shelf): string => `${tree}:memory`;
const charsOf = (entries: NoteEntry[]): number =>
  entries.reduce((sum, [name, text]) => sum + name.length + text.length, 0);

/** Access asks for roles only to let somebody in, never to block them or to make them an operator. */
export const asPerson = (author: NoteAuthor): Person => ({ ...author, roles: [] });

/** The conversation whose notes a session shares. */
export async function homeOf(db: StoreReader, { treeId, origin }: Session): Promise<Place> {
  if (origin.id === treeId) return origin;
  return (await db.conversations.get(treeId))?.place ?? { id: treeId, kind: 'channel', guildId: origin.guildId };
}

export class Memory {
  constructor(private readonly parts: { access: Access }) {}

  /** The notes that hold in a conversation, the widest first. An agent gets only those of people whom it serves. */
  async notesIn(db: StoreReader, home: Place, agent?: Agent): Promise<MemoryNote[]> {
    const shelves: Shelf[] = [];
    if (home.guildId) shelves.push(serverShelf(home.guildId));
    if (home.parentId) shelves.push({ level: 'channel', tree: home.parentId });
    shelves.push(ownShelf(home));
    const notes: MemoryNote[] = [];
    for (const shelf of shelves) {
      for (const [name, text, author] of await this.unblocked(db, await entriesOf(db, shelf), home)) {
        const isServed = !agent || !author || this.parts.access.mayUse(asPerson(author), agent);
        if (isServed) notes.push({ shelf, name, text, author });
      }
    }
    return notes;
  }

  /** Sets a note of a conversation's, or of its server's. Only its author or an operator may replace one. */
  async write(
    tx: Transaction,
    home: Place,
    by: Person & NoteAuthor,
    name: string,
    text: string,
    shelf = ownShelf(home),
  ): Promise<void> {
    const entries = await entriesOf(tx, shelf);
    const shown = await this.unblocked(tx, entries, home);
    this.requireOwn(shown, name, by);
    const entry: NoteEntry = [
      name,
      text,
      { id: by.id, name: by.name, owner: by.owner, hasMemberWords: by.hasMemberWords },
    ];
    const excess = charsOf([...shown.filter(([other]) => other !== name), entry]) - SHELF_CHARS;
    if (excess > 0) {
      throw new Refusal(
        `Not saved: memory holds ${SHELF_CHARS} characters, and this is ${excess} over. Shorten or delete notes.`,
      );
    }
    // A blocked person's notes come back with them, unless their room is needed.
    const hasRoom = charsOf([...entries.filter(([other]) => other !== name), entry]) <= SHELF_CHARS;
    const kept = new Map((hasRoom ? entries : shown).map((one) => [one[0], one]));
    tx.notes.put({ key: keyOf(shelf), entries: [...kept.set(name, entry).values()] });
  }

  /** Deletes one of a conversation's own notes, on the terms on which it could be replaced. */
  async deleteOwn(tx: Transaction, home: Place, by: Person, name: string): Promise<void> {
    const shelf = ownShelf(home);
    const shown = await this.unblocked(tx, await entriesOf(tx, shelf), home);
    if (!shown.some(([other]) => other === name)) {
      throw new Refusal("This conversation has no note of that name. A channel's or server's is removed with /memory.");
    }
    this.requireOwn(shown, name, by);
    await dropNotes(tx, shelf, ([other]) => other === name);
  }

  private requireOwn(entries: NoteEntry[], name: string, by: Person): void {
    const author = entries.find(([other]) => other === name)?.[2];
    if (!author || author.id === by.id || this.parts.access.isOperator(by)) return;
    throw new Refusal(`That note is ${author.name}'s, so only they or an operator can change it. Use another name.`);
  }

  private async unblocked(db: StoreReader, entries: NoteEntry[], place: Place): Promise<NoteEntry[]> {
    const authors = new Map(entries.flatMap(([, , author]) => (author ? [[author.id, author] as const] : [])));
    for (const [id, author] of authors) {
      if ((await this.parts.access.standing(db, asPerson(author), place)).kind === 'barred') authors.delete(id);
    }
    return entries.filter(([, , author]) => !author || authors.has(author.id));
  }
}

async function entriesOf(db: StoreReader, shelf: Shelf): Promise<NoteEntry[]> {
  const row = await db.notes.get(keyOf(shelf));
  return row && 'entries' in row ? row.entries : [];
}

/** Erases a server's notes, or a person's in every server. A conversation's go with the conversation. */
export async function forgetServerNotes(store: Store, subject: { kind: string; id: string }): Promise<void> {
  for await (const { key } of store.notes.all()) {
    const guildId = SERVER_KEY.exec(key)?.[1];
    if (!guildId) continue;
    const shelf = serverShelf(guildId);
    const isWhole = subject.kind === 'server' && subject.id === guildId;
    await store.transaction({ tree: shelf.tree }, (tx) =>
      dropNotes(tx, shelf, ([, , author]) => isWhole || author?.id === subject.id),
    );
  }
}

/** For a caller that has checked who is asking. */
export async function dropNotes(tx: Transaction, shelf: Shelf, isDoomed: (entry: NoteEntry) => boolean): Promise<void> {
  const entries = (await entriesOf(tx, shelf)).filter((entry) => !isDoomed(entry));
  if (entries.length > 0) tx.notes.put({ key: keyOf(shelf), entries });
  else tx.notes.delete(keyOf(shelf));
}
