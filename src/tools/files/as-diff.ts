import type { CallDetail } from '../../core/turns/tool.js';

/** Past this, the old text is shown as removed and the new as added. */
const MAX_EDIT_LENGTH = 500;

/** A change for somebody to approve, with every line of both texts. */
export async function asDiff(title: string, oldText: string, newText: string): Promise<CallDetail> {
  const { diffLines } = await import('diff');
  const changes = diffLines(oldText, newText, { maxEditLength: MAX_EDIT_LENGTH }) ?? [
    { value: oldText, removed: true, added: false },
    { value: newText, removed: false, added: true },
  ];
  const lines = changes.flatMap(({ value, added, removed }) => {
    const sign = (added && '+') || (removed && '-') || ' ';
    return value === ''
      ? []
      : value
          .replace(/\n$/, '')
          .split('\n')
          .map((line) => sign + line);
  });
  return { text: [title, ...lines].join('\n'), language: 'diff' };
}
