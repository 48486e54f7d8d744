const ZERO_WIDTH_SPACE = '\u200b';

/** Shows text as it was written: no formatting, mention, timestamp or masked link in it takes effect. */
export function literal(text: string): string {
  return (
    text
      // An address stays whole, because Discord would take a backslash as part of it.
      .replace(/(https?:\/\/\w[\w./?=&%#:+-]*)|[\\*_~`|<[\]]/g, (found, address?: string) => address ?? `\\${found}`)
      .replace(/^([ \t]*)(>|#{1,3}(?=\s)|-(?=#?\s))/gm, '$1\\$2')
      .replace(/^([ \t]*\d+)\.(?=\s)/gm, '$1\\.')
      .replace(/@(?=everyone|here)/g, `@${ZERO_WIDTH_SPACE}`)
  );
}

/** A block for a model, which may copy from it: the fence grows, and the text stays as it is. */
export function fenced(text: string): string {
  const longest = (text.match(/`{3,}/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}

/** Discord ends a block at any three backticks, however long its fence, so those in the text are kept apart. */
export function codeBlock(text: string, language = ''): string {
  const body = text.replace(/`(?=``)/g, `\`${ZERO_WIDTH_SPACE}`);
  return `\`\`\`${language.replace(/[^\w+#.-]/g, '')}\n${body}${body.endsWith('\n') ? '' : '\n'}\`\`\``;
}
