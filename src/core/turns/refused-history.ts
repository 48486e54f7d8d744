// What to leave out of a history that a provider has refused. Touches no state.
import type { FaultKind } from '../../infra/models/types.js';
import type { Entry, EntryBody } from '../../infra/store/records.js';
import { imagesOf } from '../sessions/transcript.js';
import { isEmpty } from './request.js';

export type Omission = Extract<EntryBody, { type: 'omit' }>;

const NO_IMAGES = "The model can't take the images here, so it goes on without them.";
const NO_WORDS = "The model's provider refused something earlier in this conversation, so it goes on without that.";

const hasImages = (entry: Entry): boolean => imagesOf(entry).length > 0;

/** Whether an entry is sent with words that a person, a model or a tool wrote. */
function isWords(entry: Entry): boolean {
  if (entry.type === 'assistant') return !isEmpty(entry.parts);
  if (entry.type === 'input' && entry.from === 'context') return !entry.text.startsWith('[system]');
  return entry.type !== 'cut' && entry.type !== 'omit';
}

/** Each is tried in turn, the smallest first. The request at hand is never left out: if that is refused, its turn fails. */
export function omissionsToTry(kind: FaultKind, entries: Entry[]): Omission[] {
  const omit = (part: Omission['part'], some: Entry[], text: string): Omission[] =>
    some.length > 0 ? [{ type: 'omit', part, seqs: some.map(({ seq }) => seq), text }] : [];
  if (kind === 'reasoning') return [{ type: 'omit', part: 'reasoning', seqs: [], text: '' }];
  const noImages = omit('images', entries.filter(hasImages), NO_IMAGES);
  if (kind === 'images') return noImages;
  if (kind !== 'filter' && kind !== 'rejected') return [];

  // The provider took all that came before its last reply. An empty one may be its way to refuse.
  const lastReply = entries.findLastIndex((entry) => entry.type === 'assistant' && !isEmpty(entry.parts));
  const lastFailure = entries.findLastIndex((entry) => entry.type === 'input' && entry.from === 'fault');
  const isRequest = (entry: Entry, i: number): boolean =>
    i > lastFailure && entry.type === 'input' && entry.from !== 'background' && entry.from !== 'announce';
  const isSuspect = (entry: Entry, i: number): boolean =>
    i > lastReply && isWords(entry) && (kind === 'filter' ? !isRequest(entry, i) : i < lastFailure);
  // A sub-agent can't go on without its task.
  const isTask = (entry: Entry): boolean => entry.type === 'input' && entry.from === 'task';
  const suspects = entries.filter((entry, i) => isSuspect(entry, i) && !isTask(entry));
  // Only after a failed turn: until then, the request itself is the likelier cause.
  const all = lastFailure > lastReply && kind === 'filter' ? entries.slice(0, lastFailure).filter(isWords) : [];
  const older = all.filter((entry) => !isTask(entry));
  return [
    ...noImages,
    ...omit('words', suspects, NO_WORDS),
    ...omit('words', older.length > suspects.length ? older : [], NO_WORDS),
  ];
}
