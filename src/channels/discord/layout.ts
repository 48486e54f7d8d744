import { readFile } from 'node:fs/promises';
import {
  type APIButtonComponent,
  type APIEmbed,
  type APIMessage,
  ButtonStyle,
  ComponentType,
  MessageFlags,
  type RawFile,
  type RESTPostAPIChannelMessageJSONBody,
} from 'discord.js';
import { shorten } from '../../base/text/shorten.js';
import { mention } from '../../core/delivery/markup.js';
import { MAX_FILE_BYTES } from '../../core/delivery/spool.js';
import type { Card, Outgoing } from '../../infra/store/posts.js';
import type { OutFile } from '../../infra/store/records.js';
import { MESSAGE_CHARS, previewOf, splitMessage } from './split.js';
import { readableTables } from './tables.js';

/** The body of one Discord message, with the files that go with it. */
export interface Page {
  body: RESTPostAPIChannelMessageJSONBody;
  files(): Promise<RawFile[]>;
  /** Set where it holds large files and no words. */
  large?: { names: string[]; bytes: number };
}

const MAX_PARTS = 4;
const EXCERPT_CHARS = 1500;
const MAX_FILES = 10;
const ROW_BUTTONS = 5;
/** Files go in one message with their words up to this size. Larger ones follow, so that the words need not wait. */
const SMALL_BYTES = 256 * 1024;
/** Discord takes 25 MiB in one request. */
const MAX_REQUEST_BYTES = 24 * 1024 * 1024;
const DOCUMENT_CHARS = 2_500_000;
const COLOURS: Record<Card['tone'], number> = { waiting: 0x99aab5, working: 0x5865f2, good: 0x3ba55d, bad: 0xed4245 };
const STYLES = { primary: ButtonStyle.Primary, danger: ButtonStyle.Danger, plain: ButtonStyle.Secondary } as const;

type Upload = Pick<OutFile, 'name' | 'bytes'> & { read(): Promise<Buffer> };

function embedOf({ title, lines, footer, tone }: Card): APIEmbed {
  return {
    title: shorten(title, 256),
    description: shorten(lines.join('\n'), 4096),
    footer: { text: footer },
    color: COLOURS[tone],
  };
}

function buttonsOf({ buttons = [], card }: Outgoing): APIButtonComponent[] {
  const type = ComponentType.Button;
  const own = buttons.map(
    ({ label, command, style }): APIButtonComponent => ({
      type,
      label,
      custom_id: command,
      style: STYLES[style ?? 'plain'],
    }),
  );
  const url = card?.thread && `https://discord.com/channels/${card.thread.guildId}/${card.thread.id}`;
  return url ? [...own, { type, label: 'Open thread', style: ButtonStyle.Link, url }] : own;
}

function rowsOfButtons(buttons: APIButtonComponent[]): Page['body']['components'] {
  return Array.from({ length: Math.ceil(buttons.length / ROW_BUTTONS) }, (_, row) => ({
    type: ComponentType.ActionRow,
    components: buttons.slice(row * ROW_BUTTONS, (row + 1) * ROW_BUTTONS),
  }));
}

/** As several files, if one would be too large for Discord. */
function documentsOf(name: string, text: string): Upload[] {
  const data = Buffer.from(text);
  const pieces =
    data.length <= DOCUMENT_CHARS * 4 ? [data] : splitMessage(text, DOCUMENT_CHARS).map((piece) => Buffer.from(piece));
  return pieces.map((piece, i) => ({
    name: i > 0 ? `${i + 1}-${name}` : name,
    bytes: piece.length,
    read: async () => piece,
  }));
}

const bytesOf = (uploads: Upload[]): number => uploads.reduce((sum, { bytes }) => sum + bytes, 0);

/** Whether a message of ours was sent as a page of large files. */
export const isLargeUpload = ({ attachments }: APIMessage): boolean =>
  attachments.reduce((sum, { size }) => sum + size, 0) > SMALL_BYTES;

function batched(uploads: Upload[], maxBytes: number): Upload[][] {
  const batches: Upload[][] = [];
  for (const upload of uploads) {
    const last = batches.at(-1);
    const fits = last && last.length < MAX_FILES && bytesOf(last) + upload.bytes <= maxBytes;
    if (fits) last.push(upload);
    else batches.push([upload]);
  }
  return batches;
}

/**
 * Lays a post out as Discord messages. A long text becomes an excerpt and a file. Only `ping` can be notified.
 * `asOne` is for the answer to a slash command, which has one message for its words and its files.
 */
export function pagesOf(message: Outgoing, provisional: boolean, { asOne = false } = {}): Page[] {
  const maxParts = asOne ? 1 : MAX_PARTS;
  const { text, ping, footer, card, document, files = [] } = message;
  const dress = (middle: string, smallPrint = footer): string =>
    [ping && mention(ping), middle, smallPrint && `-# ${smallPrint}`].filter(Boolean).join('\n');
  const uploads: Upload[] = files.map(({ name, bytes, path }) => ({ name, bytes, read: () => readFile(path) }));
  if (document) uploads.push(...documentsOf(document.name, document.text));

  let contents: string[] | undefined;
  if (provisional) contents = text ? [previewOf(readableTables(text))] : [];
  else if (text.length <= MESSAGE_CHARS * maxParts) contents = splitMessage(dress(readableTables(text)));
  if (!contents || contents.length > maxParts) {
    const excerpt = previewOf(readableTables(text.slice(0, EXCERPT_CHARS * 2)), EXCERPT_CHARS);
    contents = [dress(excerpt, ['The whole text is in the file', footer].filter(Boolean).join(' · '))];
    uploads.unshift(...documentsOf('answer.md', text));
  }

  // With small batches, an upload that fails costs no more than one file does.
  const batches = batched(uploads, asOne ? MAX_REQUEST_BYTES : MAX_FILE_BYTES);
  const isLarge = (batch: Upload[] = []): boolean => !asOne && bytesOf(batch) > SMALL_BYTES;
  const wordPages = Math.max(contents.length, card ? 1 : 0);
  const firstBatch = isLarge(batches[0]) ? wordPages : Math.max(wordPages - 1, 0);
  const count = Math.max(wordPages, firstBatch + batches.length);
  return Array.from({ length: count }, (_, i) => {
    const batch = batches[i - firstBatch] ?? [];
    const buttons = i === count - 1 ? buttonsOf(message) : [];
    return {
      large: isLarge(batch) ? { names: batch.map(({ name }) => name), bytes: bytesOf(batch) } : undefined,
      body: {
        content: contents[i] ?? '',
        embeds: card ? [embedOf(card)] : undefined,
        flags: card ? undefined : MessageFlags.SuppressEmbeds,
        components: rowsOfButtons(buttons),
        allowed_mentions: { parse: [], users: ping && i === 0 ? [ping] : undefined },
        attachments: batch.length > 0 ? batch.map(({ name }, id) => ({ id: String(id), filename: name })) : undefined,
      },
      files: () => Promise.all(batch.map(async (upload) => ({ name: upload.name, data: await upload.read() }))),
    };
  });
}
