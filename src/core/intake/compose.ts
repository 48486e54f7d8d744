// Turns a person's message into what the model reads.

import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { Clock } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { imageTypeOf, MAX_IMAGES } from '../../base/text/image.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { ConversationId, Overheard, Person, SessionKey, StoredImage } from '../../infra/store/records.js';
import type { Workspace } from '../../infra/workspace/workspace.js';
import { OWN_FOLDER, type WorkspaceUser } from '../../infra/workspace/workspaces.js';
import { NAME_CHARS } from '../reading/quotes.js';
import type { SourcesRead } from '../reading/sources-read.js';
import type { Images } from '../sessions/images.js';
import { marked } from '../sessions/markers.js';
import { attachedText } from './attached-text.js';
import type { Attachment, Incoming } from './incoming.js';

export type SavedRecording = NonNullable<Attachment['voice']> & { path: string; savedFor: WorkspaceUser };

export interface Composed {
  text: string;
  /** Voice notes, whose words are not in `text` yet. */
  recordings?: SavedRecording[];
  /** Lines for the voice notes that it quotes. They follow `text`, and an edit leaves them. */
  heard?: string;
  images?: StoredImage[];
  /** What could not be used, for the person. */
  problems: string[];
}

/** A message that has been checked and composed. It is plain data, so it can be stored until its commit. */
export interface Arrival {
  message: Omit<Incoming, 'attachments' | 'caller' | 'surroundings'>;
  person: Person;
  content: Composed;
  agentId: string;
  /** The sub-agent that it is for, if it is for one. */
  childKey?: SessionKey;
  tree: ConversationId;
  /** Those that its attachments fill. */
  folders?: string[];
  /** It has attachments other than its author's voice. */
  hasFiles: boolean;
  /** It wakes a thread whose binding has lapsed. */
  resumes: boolean;
  overheard?: Overheard;
  /** Of what was overheard and linked. */
  sources: SourcesRead[];
  /** Why some of its links were not read, for the person. */
  unreadLinks: string[];
}

/** Where a message's files go. */
export interface Destination {
  user: WorkspaceUser;
  /** The conversation's managed one. A session that works elsewhere copies the files from there. */
  workspace: Workspace;
  images: Images;
  maxBytes: number;
  clock: Clock;
}

type WithFiles = Pick<Incoming, 'id' | 'attachments'>;

/** Each file is held in memory while it is unpacked, so only a few are at a time, whoever sent them. */
const unpacking = pLimit(3);

const megabytes = (bytes: number): string => `${Number((bytes / 1024 / 1024).toPrecision(3))} MB`;
export const quote = (text: string): string => text.replace(/^/gm, '> ');

const fileNameOf = (name: string): string =>
  name
    .replace(/[^\p{L}\p{N}._-]+/gu, '_')
    .slice(-60)
    .replace(/^\.+/, '') || 'file';

/** What stands in square brackets before a person's words. */
export function authorAndTime({ name }: Person, at: number): string {
  const time = new Date(at).toISOString().slice(0, 16).replace('T', ' ');
  return `${oneLine(name, NAME_CHARS)}, ${time} UTC`;
}

export const withAuthorAndTime = (person: Person, at: number, text: string): string =>
  marked(authorAndTime(person, at), text);

/** Saves an attachment, and says what the model and the person should be told of it. */
async function unpack(attachment: Attachment, path: string, to: Destination): Promise<Composed> {
  const { workspace, maxBytes } = to;
  const { name, bytes } = attachment;
  const unusable = (why: string, saved = ''): Composed => ({
    text: `[attachment ${JSON.stringify(name)}: ${why}${saved}]`,
    problems: [`${literal(name)}: ${literal(why)}`],
  });
  if (bytes > maxBytes) return unusable(`it has ${megabytes(bytes)}, and the limit is ${megabytes(maxBytes)}`);
  let data: Uint8Array;
  try {
    data = await attachment.load();
    await workspace.write(path, data);
  } catch (error) {
    return unusable(`it could not be saved (${messageOf(error)})`);
  }
  if (attachment.voice)
    return { text: '', recordings: [{ ...attachment.voice, path, savedFor: to.user }], problems: [] };
  const saved = `[attachment saved as ${path}]`;
  const unreadable = (why: string): Composed => unusable(`${why}, but it is saved in the workspace`, ` as ${path}`);
  if (imageTypeOf(data)) {
    const where = { folder: dirname(path), savedAs: path };
    return to.images.keep(to.user, data, where).then(
      (image) => ({ text: saved, images: [image], problems: [] }),
      (error: unknown) => unreadable(messageOf(error)),
    );
  }
  return attachedText(data, path, to.clock).then(
    (text) => (text === undefined ? unreadable("I can't read this kind of file") : { text, problems: [] }),
    (error: unknown) => unusable(`I can't read it: ${messageOf(error)}`, `. It is saved as ${path}`),
  );
}

/** Where each attachment is saved, relative to the workspace. */
function pathsOf({ id, attachments }: WithFiles): string[] {
  const names = attachments.map(({ name }) => fileNameOf(name));
  return names.map((name, i) => `${OWN_FOLDER}/attachments/${names.indexOf(name) < i ? `${id}-${i}` : id}/${name}`);
}

/** The folders that `compose` fills for a message. */
export function attachmentFoldersOf(message: Incoming, { workspace }: Destination): string[] {
  const folders = pathsOf(message).map((path) => join(workspace.root, dirname(path)));
  return [...new Set(folders)];
}

/** Saves a message's files, and gives what the model is to see of each. */
export function unpackFiles(message: WithFiles, to: Destination): Promise<Composed[]> {
  const paths = pathsOf(message);
  return Promise.all(
    message.attachments.map((attachment, i) => unpacking(() => unpack(attachment, paths[i] as string, to))),
  );
}

/** The text without its author, with whatever it quotes, forwards and attaches. */
export async function compose(message: Incoming, to: Destination): Promise<Composed> {
  const { replyTo, forwarded } = message;
  const unpacked = await unpackFiles(message, to);
  const images = unpacked.flatMap((part) => part.images ?? []);
  const unseen = images.length > MAX_IMAGES ? [`more images than the first ${MAX_IMAGES}`] : [];
  const recordings = unpacked.flatMap((part) => part.recordings ?? []);
  const lines = [
    message.shown ?? message.text,
    replyTo?.text && `[in reply to ${replyTo.author}]\n${quote(replyTo.text)}`,
    forwarded && `[forwarded]\n${quote(forwarded)}`,
    ...unpacked.map((part) => part.text),
    ...unseen.map((what) => `[it came with ${what}, which you can't see]`),
  ];
  return {
    text: lines.filter(Boolean).join('\n') || (recordings.length > 0 ? '' : '(a mention, and nothing else)'),
    recordings,
    images: images.length > 0 ? images.slice(0, MAX_IMAGES) : undefined,
    problems: [...unpacked.flatMap(({ problems }) => problems), ...unseen.map((what) => `I can't read ${what}`)],
  };
}
