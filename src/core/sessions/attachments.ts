// Attachments are saved once, in their conversation's managed workspace. A copy of a repository gets those that its
// session is told of. A folder that conversations share gets only links to them.
import type { Entry, InboxItem, Session } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import type { Workspace } from '../../infra/workspace/workspace.js';
import { textOf } from './transcript.js';

const ATTACHMENT = /\.heddle\/attachments\/[\w-]+\/[\p{L}\p{N}._-]+/gu;
const ATTACHMENT_FOLDER = /\.heddle\/attachments\/[\w-]+/g;
const OUTPUT_FOLDER = /\.heddle\/outputs\/[\w-]+/g;
const REQUEST_ENTRIES = 100;

/** What can't be copied is missed when it is read. */
async function copyOver(
  from: Workspace,
  to: Workspace,
  { path, bytes }: { path: string; bytes: number },
): Promise<void> {
  await from
    .read(path, bytes)
    .then((data) => to.write(path, data))
    .catch(() => {});
}

/** Copies the files of a folder that the other workspace lacks. */
export async function copyFolderOver(from: Workspace, to: Workspace, folder: string): Promise<void> {
  const [wanted, present] = await Promise.all([from, to].map((workspace) => workspace.files(folder).catch(() => [])));
  for (const file of wanted ?? []) {
    if (!present?.some(({ path }) => path === file.path)) await copyOver(from, to, file);
  }
}

/** The folders of attachments and outputs that these entries name. */
export const foldersNamedIn = (entries: Entry[]): Set<string> =>
  new Set(
    entries.map(textOf).flatMap((text) => [ATTACHMENT_FOLDER, OUTPUT_FOLDER].flatMap((kind) => text.match(kind) ?? [])),
  );

/**
 * Gives a conversation the files of a folder that lies in the shared folder itself, where a link should be. Version
 * 0.1.0 saved them there, and a program on the host may have replaced the link.
 */
export async function takeFromShared(shared: Workspace, managed: Workspace, folder: string): Promise<void> {
  const isReal = (await shared.locate(folder).catch(() => undefined)) === folder;
  if (isReal) await copyFolderOver(shared, managed, folder);
}

/** Brings in the attachments, tools' images and files of finished sub-agents that the latest entries name. */
export async function bringNamedFiles(entries: Entry[], managed: Workspace, workspace: Workspace): Promise<void> {
  const folders = new Set<string>();
  for (const entry of entries.slice(entries.findLastIndex(({ type }) => type === 'assistant') + 1)) {
    const images = entry.type === 'result' ? (entry.images ?? []) : [];
    for (const image of images) if ('path' in image && !workspace.own) await copyOver(managed, workspace, image);
    if (entry.type !== 'input' && entry.type !== 'result') continue;
    const pattern = entry.type === 'input' && entry.from === 'announce' ? OUTPUT_FOLDER : ATTACHMENT_FOLDER;
    for (const folder of entry.text.match(pattern) ?? []) folders.add(folder);
  }
  for (const folder of folders) {
    if (workspace.own) await workspace.linkOnHost(folder).catch(() => {});
    else await copyFolderOver(managed, workspace, folder);
  }
}

/** A task for a child, with what came attached to the request that its parent is working on. */
export async function withAttachments(
  tx: Transaction,
  parent: Session,
  task: string,
): Promise<Pick<InboxItem, 'text' | 'images'>> {
  const recent = await tx.transcript.before(parent.id, parent.nextSeq, REQUEST_ENTRIES);
  const isAnswer = (entry: Entry): boolean =>
    entry.type === 'assistant' && entry.parts.every(({ type }) => type !== 'call');
  const inputs = recent
    .slice(recent.findLastIndex(isAnswer) + 1)
    .flatMap((entry) => (entry.type === 'input' && /^(message|task)$/.test(entry.from) ? entry : []))
    .filter(({ personId }) => personId === parent.turn?.requester.id);
  const paths = new Set(inputs.flatMap(({ text }) => text.match(ATTACHMENT) ?? []));
  if (paths.size === 0) return { text: task };
  const images = inputs.flatMap((input) => input.images ?? []);
  return {
    text: `${task}\n\n(The request came with these files: ${[...paths].join(' ')} )`,
    images: images.length > 0 ? images : undefined,
  };
}
