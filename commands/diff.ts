import { redact } from '../src/base/text/clean.js';
import { codeBlock } from '../src/base/text/markdown.js';
import { oneLine } from '../src/base/text/shorten.js';
import { defineCommand } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { type Measurement, messageFor } from '../src/core/copies/folders.js';
import { type CopyOwner, copyOwner, unlanded } from '../src/core/copies/record.js';
import { copyTarget, hasRepositories, ownerFor } from '../src/core/copies/target.js';
import { code, copyLine, discardButton, fileLines, pathOf, statOf, versionOf } from '../src/core/copies/wording.js';
import { titleOf } from '../src/core/delivery/markup.js';
import type { Copy } from '../src/infra/git/copy.js';
import type { InnerRepository } from '../src/infra/git/inner-repositories.js';
import type { Button, Outgoing } from '../src/infra/store/posts.js';

/** Discord takes this from every server. */
const MAX_PATCH_BYTES = 8_000_000;
/** A longer change is easier to read in the file. */
const INLINE_CHARS = 700;
const MOST_NAMED = 3;
const SUBJECT_CHARS = 100;

const naming = (what: string, names: string[]): string | false =>
  names.length > 0 && `${what}: ${names.slice(0, MOST_NAMED).map(pathOf).join(', ')}`;

const pathsOf = (repositories: InnerRepository[]): string[] => repositories.map(({ path }) => path);

/** The hunks of a small change, without git's headers. */
function preview(patch: string, fileCount: number): string[] {
  const header = /^(?:diff --git a\/.* b\/(.*)|diff --git .*)\n(?:[^@d].*\n|deleted .*\n|dissimilarity .*\n)*/gm;
  const hunks = patch
    .replace(header, (_, path = '') => (fileCount > 1 ? `# ${path}\n` : ''))
    .replace(/^@@ .*\n/gm, '…\n');
  const fits = hunks.length <= INLINE_CHARS && /^[+-]/m.test(hunks) && !patch.includes('\nGIT binary patch\n');
  return fits ? [codeBlock(hunks.replace(/(^# .*\n|(?<![^]))…\n/gm, '$1'), 'diff')] : [];
}

/** Shows a change, and remembers that this person has seen it. */
export async function showChange(
  { core, person }: CommandContext,
  session: CopyOwner,
  { copy, checkpoint, change, files }: Measurement & { copy: Copy },
  lead?: string,
): Promise<Outgoing> {
  const { key, child, runId, copy: record } = session;
  const [inner, bytes, message] = await Promise.all([
    copy.innerRepositories(checkpoint),
    copy.history.patch(checkpoint.base, checkpoint.files, MAX_PATCH_BYTES),
    messageFor(session, copy, checkpoint.base),
  ]);
  const submodules = inner.filter(({ isSubmodule, work }) => isSubmodule && work.length > 0);
  const leftOut = naming('Left out, as work in a submodule (archiving keeps it as a branch)', pathsOf(submodules));
  const flattened = inner.filter(({ path }) => files.some((file) => file.path.startsWith(`${path}/`)));
  if (change.fileCount === 0) {
    const branches = (await copy.sideBranches(checkpoint.base)).map(({ name }) => name);
    const elsewhere = naming('Left out, as branches that it is not on (ask it to merge them)', branches);
    const lines = [`${titleOf(child)} has no changes.`, copyLine({ ...record, change }), leftOut, elsewhere];
    return { text: lines.filter(Boolean).join('\n') };
  }
  const patch = bytes.toString('utf8', 0, MAX_PATCH_BYTES);
  const version = versionOf(change, message);
  await core.store.transaction({ tree: session.treeId }, async (tx) => {
    (await copyOwner(tx, key)).copy.shown[person.id] = version;
  });
  const lines = [
    lead,
    `${titleOf(child)} · ${statOf(change)}`,
    ...fileLines(files),
    ...preview(patch, change.fileCount),
    `Commit message: ${code(oneLine(message, SUBJECT_CHARS))}`,
    naming('Repositories that land as plain files, without their history', pathsOf(flattened)),
    leftOut,
    bytes.length > MAX_PATCH_BYTES && '⚠️ The file holds only the first 8 MB of the change.',
  ];
  const land: Button = { label: 'Land', command: `/land-shown ${session.id} ${version}`, style: 'primary' };
  const isOpen = !runId && record.job?.kind !== 'land' && unlanded({ ...record, change });
  // `git apply` passes over the message.
  const whole = redact(`${message.replace(/^/gm, '# ')}\n\n${patch}`, core.models.secrets());
  return {
    text: lines.filter(Boolean).join('\n'),
    footer: `${code(record.branch)}${record.onto ? ` → ${code(record.onto)}` : ''}${runId ? ' · still at work' : ''}`,
    document: { name: `${record.branch.replace('/', '-')}.diff`, text: whole },
    buttons: isOpen ? [land, discardButton(session)] : [],
  };
}

export const diff = defineCommand({
  name: 'diff',
  description: 'What a sub-agent has changed in its copy of the repository',
  options: { target: copyTarget },
  isOffered: hasRepositories,
  answer: 'private',
  async run({ target }, context) {
    const { copies } = context.core;
    const found = await ownerFor(context, target);
    const { job, state } = found.copy;
    if (!job && state === 'absent' && !found.copy.change) {
      return [`${titleOf(found.child)} has no changes.`, copyLine(found.copy)].filter(Boolean).join('\n');
    }
    // A landing leaves the files alone while it checks.
    const session = job?.kind === 'land' ? found : await copies.made(found.key);
    return showChange(context, session, await copies.look(session));
  },
});
