import { Refusal } from '../src/base/errors.js';
import { literal } from '../src/base/text/markdown.js';
import { oneLine } from '../src/base/text/shorten.js';
import { defineCommand, name, slashOnly } from '../src/core/commands/command.js';
import { type CommandContext, filterAsync, OUT_OF_VIEW } from '../src/core/commands/command-context.js';
import { link, mention } from '../src/core/delivery/markup.js';
import { dropNotes, homeOf, type MemoryNote, serverShelf } from '../src/core/memory/memory.js';
import { isOpenTo } from '../src/core/policy/access.js';
import type { Place } from '../src/infra/store/records.js';

const NAME_CHARS = 100;
const SHOWN_CHARS = 1000;

const labelOf = (note: MemoryNote): string => oneLine(note.name, NAME_CHARS);

/** In a bound thread, the notes are those of the conversation that its run came from. */
async function homeFor(context: CommandContext): Promise<Place> {
  const { bound, place, core, caller, isPrivate } = context;
  const home = bound ? await homeOf(core.store, bound) : place;
  if (!(await core.access.views(caller, home))) throw new Refusal(OUT_OF_VIEW);
  if (!isPrivate && !isOpenTo(home, place)) throw slashOnly('memory');
  return home;
}

async function mayRemove(context: CommandContext, home: Place, { shelf, author }: MemoryNote): Promise<boolean> {
  if (context.isOperator || shelf.level === 'server') return context.isOperator;
  if (author ? author.id === context.person.id : shelf.level === 'here') return true;
  return context.moderates(home);
}

async function remove(context: CommandContext, home: Place, wanted: string): Promise<string> {
  const { store, memory, audit } = context.core;
  const nearestFirst = (await memory.notesIn(store, home)).reverse();
  const exact = nearestFirst.filter((note) => labelOf(note) === wanted);
  const alike = nearestFirst.filter((note) => labelOf(note).toLowerCase() === wanted.toLowerCase());
  const named = exact.length > 0 ? exact : alike;
  if (named.length === 0)
    throw new Refusal(`There is no note "${literal(oneLine(wanted, 60))}" here. See \`/memory\`.`);
  const [note] = await filterAsync(named, (one) => mayRemove(context, home, one));
  if (!note) throw new Refusal("Only its author or a moderator can remove a note, and only an operator a server's.");
  const { shelf } = note;
  await store.transaction({ tree: shelf.tree }, async (tx) => {
    await dropNotes(tx, shelf, ([other, , author]) => other === note.name && author?.id === note.author?.id);
    audit.record(tx, { action: 'remove note', by: context.person.id, tree: shelf.tree });
  });
  return `🗑️ Removed the note **${literal(labelOf(note))}**.`;
}

/** No model can do this, so nothing that it has read in one channel reaches the whole server. */
async function keepForServer({ core, place, person, isOperator }: CommandContext, given: string): Promise<string> {
  if (!isOperator || !place.guildId) throw new Refusal('Notes for a whole server are for operators, in that server.');
  const [, noteName, text] = /^([^:\n]{1,100}?)\s*:\s*(\S.*)$/s.exec(given) ?? [];
  if (!noteName || !text)
    throw new Refusal('Give a name, a colon and the text, as in `hours: We are open from 9 to 5`.');
  const shelf = serverShelf(place.guildId);
  await core.store.transaction({ tree: shelf.tree }, (tx) =>
    core.memory.write(tx, place, person, noteName, text, shelf),
  );
  return `📝 Saved **${literal(noteName)}**. Every conversation in this server sees it.`;
}

function lineOf(note: MemoryNote): string {
  const { shelf, author, text } = note;
  const where = { server: ' · whole server', channel: ` · from ${link(shelf.tree)}`, here: '' }[shelf.level];
  const by = author ? mention(author.id) : 'author unknown';
  return `**${literal(labelOf(note))}** · ${by}${where}: ${literal(oneLine(text, SHOWN_CHARS))}`;
}

export const memory = defineCommand({
  name: 'memory',
  description: 'List the notes that I keep here, or remove one',
  options: {
    remove: name('The note to remove', async (typed, context) => {
      const home = await homeFor(context);
      const notes = await context.core.memory.notesIn(context.core.store, home);
      const fitting = notes.filter((note) => labelOf(note).toLowerCase().includes(typed.toLowerCase()));
      const labels = (await filterAsync(fitting, (note) => mayRemove(context, home, note))).map(labelOf);
      return [...new Set(labels)].map((label) => ({ name: label, value: label }));
    }),
    server: name('Operators: a note for the whole server, as "name: text"'),
  },
  answer: 'private',
  forModerators: true,
  async run({ remove: named, server }, context) {
    if (named && server) throw new Refusal('Give `remove` or `server`, and not both.');
    if (server) return keepForServer(context, server);
    const home = await homeFor(context);
    if (named) return remove(context, home, named);
    const notes = await context.core.memory.notesIn(context.core.store, home);
    if (notes.length === 0) return 'No notes here. To make one, ask me to remember something.';
    return { text: '', lines: notes.map(lineOf) };
  },
});
