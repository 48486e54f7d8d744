/** Heddle's own words to a model start with one of these in square brackets. */
const MARKER_WORDS =
  'system|announce|recovery|guidance from|from your parent|background|end of background|summary of the|your sub-agents';
const AUTHOR_AND_TIME = String.raw`[^[\]\n]{0,80}(?:,\s*\d{4}-\d\d-\d\d[ T]\d\d?:\d\d|\d\d:\d\d\s*UTC)`;
const MARKER = new RegExp(
  String.raw`[[［]([\s\p{Cf}]{0,9}(?:(?:${MARKER_WORDS})\b|${AUTHOR_AND_TIME})[^[\]\n]{0,80})[\]］]?`,
  'giu',
);

/** Keeps words from passing for a line of Heddle's own, or for a message of somebody else's. */
export const withoutMarkers = (text: string): string => text.replace(MARKER, '($1)');
