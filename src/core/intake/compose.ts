// Turns a person's message into what the model reads.
import { isUtf8 } from 'node:buffer';
import { messageOf } from '../../base/errors.js';
import { imageTypeOf, MAX_IMAGE_BYTES, MAX_IMAGES } from '../../base/text/image.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine, shorten } from '../../base/text/shorten.js';
import type { Person, StoredImage } from '../../infra/store/records.js';
import type { Workspace } from '../../infra/workspace/workspace.js';
import { OWN_FOLDER } from '../../infra/workspace/workspaces.js';
import type { Attachment, Incoming } from './incoming.js';

export interface Composed {
  text: string;
  images?: StoredImage[];
  /** What could not be used, for the person. */
  problems: string[];
}

const MAX_INLINE_BYTES = 20_000;
const QUOTED_CHARS = 2000;

const megabytes = (bytes: number): string => `${Number((bytes / 1024 / 1024).toPrecision(3))} MB`;
const quote = (text: string): string => text.replace(/^/gm, '> ');

const fileNameOf = (name: string): string =>
  name
    .replace(/[^\p{L}\p{N}._-]+/gu, '_')
    .slice(-60)
    .replace(/^\.+/, '') || 'file';

export function spokenBy({ name }: Person, at: number, text: string): string {
  const time = new Date(at).toISOString().slice(0, 16).replace('T', ' ');
  return `[${oneLine(name.replace(/[[\]]/g, ''), 60)}, ${time} UTC] ${text}`;
}

export function withNames({ text, mentioned = {} }: Incoming): string {
  return text.replace(/<@!?(\d+)>/g, (whole, id: string) => (mentioned[id] ? `@${mentioned[id]}` : whole));
}

/** A model may copy from a file, so the fence gives way and the text stays as it is. */
function fenced(text: string): string {
  const longest = Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length));
  const fence = '`'.repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}

/** Saves an attachment, and says what the model and the person should be told of it. */
async function unpack(attachment: Attachment, path: string, workspace: Workspace, maxBytes: number): Promise<Composed> {
  const { name, bytes } = attachment;
  const unusable = (why: string, saved = ''): Composed => ({
    text: `[attachment ${JSON.stringify(name)}: ${why}${saved}]`,
    problems: [`${literal(name)}: ${why}`],
  });
  if (bytes > maxBytes) return unusable(`it has ${megabytes(bytes)}, and the limit is ${megabytes(maxBytes)}`);
  let data: Uint8Array;
  try {
    data = await attachment.load();
    await workspace.write(path, data);
  } catch (error) {
    return unusable(`it could not be saved (${messageOf(error)})`);
  }
  const [mediaType, saved] = [imageTypeOf(data), `[attachment saved as ${path}]`];
  if (mediaType && data.length <= MAX_IMAGE_BYTES) {
    return { text: saved, images: [{ mediaType, data: Buffer.from(data).toString('base64') }], problems: [] };
  }
  if (isUtf8(data) && !data.includes(0)) {
    return {
      text: data.length > MAX_INLINE_BYTES ? saved : `${saved}\n${fenced(new TextDecoder().decode(data))}`,
      problems: [],
    };
  }
  const why = mediaType
    ? `images over ${megabytes(MAX_IMAGE_BYTES)} are too large to look at`
    : "I can't read this kind of file";
  return unusable(`${why}, but it is saved in the workspace`, ` as ${path}`);
}

/** The text without its author, with whatever it quotes, forwards and attaches. */
export async function compose(
  message: Incoming,
  workspace: () => Promise<Workspace>,
  maxBytes: number,
): Promise<Composed> {
  const { id, replyTo, forwarded, attachments, unusable = [] } = message;
  const names = attachments.map(({ name }) => fileNameOf(name));
  const unpacked = await Promise.all(
    attachments.map(async (attachment, i) => {
      const folder = names.indexOf(names[i] ?? '') < i ? `${id}-${i}` : id;
      return unpack(attachment, `${OWN_FOLDER}/attachments/${folder}/${names[i]}`, await workspace(), maxBytes);
    }),
  );
  const images = unpacked.flatMap((part) => part.images ?? []);
  const unseen = images.length > MAX_IMAGES ? [...unusable, `more images than the first ${MAX_IMAGES}`] : unusable;
  const lines = [
    withNames(message),
    replyTo?.text && `[in reply to ${replyTo.author}]\n${quote(shorten(replyTo.text, QUOTED_CHARS))}`,
    forwarded && `[forwarded]\n${quote(forwarded)}`,
    ...unpacked.map((part) => part.text),
    ...unseen.map((what) => `[it came with ${what}, which you can't see]`),
  ];
  return {
    text: lines.filter(Boolean).join('\n') || '(a mention, and nothing else)',
    images: images.length > 0 ? images.slice(0, MAX_IMAGES) : undefined,
    problems: [...unpacked.flatMap(({ problems }) => problems), ...unseen.map((what) => `I can't read ${what}`)],
  };
}
