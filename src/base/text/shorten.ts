/** `index`, or the place before it if a cut there would split a surrogate pair. */
export function wholeCharacterIndex(text: string, index: number): number {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index;
}

/** At most `maxChars` long, counting the ellipsis. */
export function shorten(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  return maxChars < 1 ? '' : `${text.slice(0, wholeCharacterIndex(text, maxChars - 1)).trimEnd()}…`;
}

export function oneLine(text: string, maxChars: number): string {
  return shorten(text.replace(/[\s\p{Cc}]+/gu, ' ').trim(), maxChars);
}

/** Keeps the head and the tail, and says how much is missing between them. At most `maxChars` long in all. */
export function cutMiddle(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const note = (count: number): string => `\n[… ${plural(count, 'character')} cut …]\n`;
  const kept = Math.floor((maxChars - note(text.length).length) / 2);
  if (kept < 1) return shorten(text, maxChars);
  const headEnd = wholeCharacterIndex(text, kept);
  const tailStart = wholeCharacterIndex(text, text.length - kept + 1);
  return text.slice(0, headEnd) + note(tailStart - headEnd) + text.slice(tailStart);
}

/** "1 run", "3 runs". For a noun that takes more than an "s", give its plural too. */
export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : nouns}`;
}

/** "950", "1.2k", "3M". */
export function compact(number: number): string {
  let value = number;
  for (const unit of ['', 'k', 'M']) {
    const rounded = Number(value.toFixed(1));
    if (Math.abs(rounded) < 1000) return `${rounded}${unit}`;
    value /= 1000;
  }
  return `${Number(value.toFixed(1))}B`;
}
