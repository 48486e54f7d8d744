// Heddle's own lines to a model start with a marker in square brackets. This keeps other words from passing for one.

/** Each is followed by words on its line. Alone it could be a section of an INI file. */
const PREFIXES = ['system', 'announce', 'recovery', 'background', String.raw`guidance from [^[\]\n]{1,80}`];
/** These count wherever a line starts with them. */
const MARKERS = [
  String.raw`all notes now in memory[^[\]\n]{0,120}`,
  String.raw`memory is empty now[^[\]\n]{0,80}`,
  'from your parent',
  String.raw`(?:end of )?overheard(?:[ ,.:][^[\]\n]{0,160})?`,
  String.raw`end of background[^[\]\n]{0,80}`,
  'summary of the earlier conversation',
  'your sub-agents that have yet to report',
];

const GAP = String.raw`[\p{Zs}\t\p{Cf}]{0,9}`;
const DATE_AND_TIME = String.raw`\d{4}-\d\d-\d\d[ T]\d\d?:\d\d`;
/** Says that words follow the closing bracket. */
const BEFORE_WORDS = String.raw`(?=${GAP}[\]］]${GAP}(?:[\p{L}\p{N}"'“*@<]|#\d| [[［]))`;
const AUTHOR = String.raw`[^[\]\n]{1,80},${GAP}`;
const WITH_ZONE = String.raw`${AUTHOR}(?:${DATE_AND_TIME}|\d\d?:\d\d)(?::\d\d)?${GAP}UTC`;

const bracketed = (words: string): string => String.raw`[[［](${GAP}(?:${words})${GAP})[\]］]`;
const OWN_LINE = new RegExp(
  `^(${GAP})${bracketed(`(?:${PREFIXES.join('|')})${BEFORE_WORDS}|${MARKERS.join('|')}`)}(?!\\()`,
  'gimu',
);
const STAMP = new RegExp(bracketed(`${WITH_ZONE}|${AUTHOR}${DATE_AND_TIME}${BEFORE_WORDS}`), 'giu');

/** Gives round brackets to an author's stamp anywhere, and to one of Heddle's markers at a line's start. */
export function withoutMarkers(text: string): string {
  const changed = text.replace(STAMP, '($1)').replace(OWN_LINE, '$1($2)');
  // Taking the brackets off an inner one may have completed an outer one.
  return changed === text ? text : withoutMarkers(changed);
}

/** Somebody's words behind a marker of Heddle's. */
export const marked = (marker: string, words: string): string =>
  `[${marker.replace(/[[\]［］\n]/g, '')}] ${withoutMarkers(words)}`;
