// What people and models are told about a copy.
import { createHash } from 'node:crypto';
import { basename } from 'node:path';

import { cutMiddle, plural, wholeCharacterIndex } from '../../base/text/shorten.js';
import type { FileChange } from '../../infra/git/history.js';
import type { Change, CopyRecord } from '../../infra/store/copy-record.js';
import type { Button, Outgoing } from '../../infra/store/posts.js';
import type { Session } from '../../infra/store/records.js';
import { titleOf } from '../delivery/markup.js';
import { type CopyOwner, keptBranches, ownsCopy, unlanded } from './record.js';

const FILES_LISTED = 12;
/** About two lines on a phone. */
const PATH_CHARS = 70;
const INSTRUCTION_CHARS = 32_000;

/** A backtick would end the span, and nothing escapes one. */
export const code = (text: string): string => `\`${text.replaceAll('`', "'").replace(/\p{C}+/gu, ' ')}\``;
export const shortId = (commit: string): string => code(commit.slice(0, 7));
export const pathOf = (path: string): string =>
  code(path.length > PATH_CHARS ? `…${path.slice(wholeCharacterIndex(path, path.length - PATH_CHARS))}` : path);

export const statOf = ({ added, removed, fileCount }: Change): string =>
  `+${added} −${removed} in ${plural(fileCount, 'file')}`;

/** Names the files of a change together with its commit message, short enough for a button. */
export const versionOf = ({ files }: Change, message: string): string =>
  createHash('sha256').update(`${files} ${message}`).digest('hex').slice(0, 16);

function lineFor({ path, from, kind, added, removed, binary, nature }: FileChange): string {
  const counts = [added > 0 && `+${added}`, removed > 0 && `−${removed}`, binary && 'binary'];
  const note = { added: 'new', deleted: 'deleted', changed: from && `was ${pathOf(from)}` }[kind];
  const notes = [note, nature].filter(Boolean).join(', ');
  return [pathOf(path), ...counts, notes && `(${notes})`].filter(Boolean).join(' ');
}

/** One line for each file, or for the largest if there are many. */
export function fileLines(files: FileChange[]): string[] {
  const size = ({ added, removed }: FileChange): number => added + removed;
  const listed = new Set(files.toSorted((a, b) => size(b) - size(a)).slice(0, FILES_LISTED));
  const lines = files.filter((file) => listed.has(file)).map(lineFor);
  return files.length > listed.size ? [...lines, `… and ${plural(files.length - listed.size, 'more file')}`] : lines;
}

export const diffButton = ({ id }: Session): Button => ({ label: 'Diff', command: `/diff ${id}` });
export const discardButton = ({ id }: Session): Button => ({
  label: 'Discard',
  command: `/discard ${id}`,
  style: 'danger',
});

/** Work under way can only be looked at. */
export function copyButtons(session: Session): Button[] {
  if (!ownsCopy(session) || !unlanded(session.copy)) return [];
  if (session.runId || session.copy.job?.kind === 'land') return [diffButton(session)];
  const land: Button = { label: 'Land', command: `/land ${session.id}`, style: 'primary' };
  return [diffButton(session), land, discardButton(session)];
}

/** An answer, with the size of its sub-agent's change and the buttons for that. */
export function withChange(answer: Outgoing, session: Session | undefined): Outgoing {
  const change = session?.copy && unlanded(session.copy);
  if (!change) return answer;
  return {
    ...answer,
    footer: [statOf(change), answer.footer].filter(Boolean).join(' · '),
    buttons: copyButtons(session),
  };
}

/** What a card says of the copy. */
export function copyLines(copy: CopyRecord | undefined): string[] {
  const line = copy && copyLine(copy);
  return line ? [line] : [];
}

export function copyLine(copy: CopyRecord): string | undefined {
  const { job, state, change, kept, pushed, landed, onto = '' } = copy;
  if (job?.kind === 'land') return `🛬 Landing ${change ? statOf(change) : 'it'} on ${code(job.onto)}`;
  if (change && unlanded(copy)) {
    return `🌿 ${statOf(change)}${kept && state === 'absent' ? ` · kept as ${code(kept.name)}` : ''}`;
  }
  if (pushed) return `🛬 Pushed as ${code(pushed.name)}${pushed.url ? ` · [Open a pull request](${pushed.url})` : ''}`;
  if (copy.discarded) return '🗑️ Its change was discarded';
  return landed && `🛬 Landed on ${code(onto)} as ${shortId(landed)}`;
}

/** For the session that is told of a sub-agent's result. */
export function changeLine(session: Session): string | undefined {
  const change = session.copy && unlanded(session.copy);
  if (!change || !ownsCopy(session)) return undefined;
  const where = session.copy.parentKey
    ? `on the branch ${session.copy.branch}, which its parent can merge`
    : `in its own copy and not landed. People use /diff ${session.child.number} and /land ${session.child.number}`;
  return `change: ${statOf(change)}, ${where}.`;
}

export function keptNotice({ child, copy }: CopyOwner): string {
  const size = copy.kept && copy.change ? ` (${statOf(copy.change)})` : '';
  const names = keptBranches(copy).map(code);
  const where = `${names.length > 1 ? 'branches' : 'branch'} ${names.join(', ')}`;
  return `📦 ${titleOf(child)} has work that has not landed${size}. It is kept as the ${where}.`;
}

/** The part of the system prompt that tells a sub-agent where it is. */
export function describeCopy({ copy, child }: CopyOwner, instructions?: { name: string; text: string }): string {
  const repository = JSON.stringify(basename(copy.root));
  const paragraphs = [
    `# Your copy of the repository\nYour workspace is a private copy of ${repository}, on the branch ${copy.branch}` +
      `${copy.onto ? `, made from ${copy.onto}` : ''}. Git works in it, but it has no remote. Your change is ` +
      'the files as you leave them, committed or not, without ignored files, stashes or other branches. People ' +
      'review it with /diff and bring it into the repository with /land: you cannot push or land it, so do not say ' +
      'that you have. Commit finished work if you can, since your messages become that of the landed commit. ' +
      'A repository that you make or clone in it lands as plain files, so put one that you only consult in /tmp. ' +
      'Submodules start empty and LFS files are pointers; changes to either cannot land.',
    child.role === 'orchestrator' &&
      'A sub-agent that you spawn gets its own copy of your files as they are then. When it reports, its work is a ' +
        'branch in your git. To take that, commit yours and merge it.',
    instructions && `# The repository's ${instructions.name}\n${cutMiddle(instructions.text, INSTRUCTION_CHARS)}`,
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}

export const SHARED_FOLDER =
  'Other conversations can read your workspace, except .heddle/. Write nothing private outside that unless asked to.';

export const describeSharedCheckout = (root: string, mayChange: boolean): string =>
  `# The repository\nYour workspace is the checkout of ${JSON.stringify(basename(root))} itself. ` +
  `${mayChange ? `Change it yourself only when asked to. ${SHARED_FOLDER}` : 'You can only read it.'} For a fix or a feature, spawn a ` +
  'sub-agent: each works in a private copy, and people review its change with /diff and bring it in with /land. ' +
  'You cannot see its files, or land them.';
