import { type APIAttachment, type APIMessage, MessageType } from 'discord.js';
import type { Attachment } from '../../core/intake/incoming.js';
import type { Quote } from '../../core/reading/source.js';
import type { Env } from '../../infra/config/config.js';
import { fetchVia } from '../../infra/network/proxy.js';
import type { Place } from '../../infra/store/records.js';
import { audienceCan } from './audience.js';
import { timeOf } from './history.js';
import { forwardedIn, type Names, nameOf, textOf, withoutOwnButtons } from './message-text.js';
import type { Room, Server } from './servers.js';

const DOWNLOAD_MS = 60_000;

function attachmentOf(attachment: APIAttachment, env: Env, isOwn: boolean): Attachment {
  const { filename, size, url, duration_secs: seconds, content_type: mediaType = 'audio/ogg' } = attachment;
  const load = async (): Promise<Uint8Array> => {
    const response = await fetchVia(env, url, { signal: AbortSignal.timeout(DOWNLOAD_MS) });
    if (!response.ok) throw new Error(`Discord answered ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  };
  const isVoice = seconds !== undefined && mediaType.startsWith('audio/');
  return { name: filename, bytes: size, load, voice: isVoice ? { seconds, mediaType, isOwn } : undefined };
}

/** Its own files, and those of what it forwards. `isSent`: it is the message that the bot is to answer. */
export const attachmentsOf = (message: APIMessage, env: Env, { isSent = false } = {}): Attachment[] => [
  ...message.attachments.map((file) => attachmentOf(file, env, isSent)),
  ...(forwardedIn(message)?.attachments ?? []).map((file) => attachmentOf(file, env, false)),
];

/** A channel has its name only where everybody can see that it is there. The server is looked up only if a name is. */
export function namesFor(serverOf: () => Server | undefined, audience: Place[]): Names {
  return {
    role: (id) => serverOf()?.roles.find((role) => role.id === id)?.name,
    channel(id) {
      const server = serverOf();
      const room = server?.room(id);
      if (!server || !room || !audienceCan('view', server, room, audience, '')) return undefined;
      // Discord finds no archived thread by its name.
      return room.parentId ? `${room.name} (id ${id})` : room.name;
    },
  };
}

export interface Quoting {
  botId: string;
  names: Names;
  env: Env;
  withAddresses?: boolean;
}

export function quoteOf(sent: APIMessage, room: Pick<Room, 'id' | 'parentId'>, quoting: Quoting): Quote {
  const { botId, names, env, withAddresses } = quoting;
  // A thread that was made from a message starts with an empty one that stands for it.
  const message = (sent.type === MessageType.ThreadStarterMessage && sent.referenced_message) || sent;
  const { author } = message;
  const isOwn = author.id === botId;
  return {
    id: sent.id,
    authorId: author.id,
    author: isOwn ? `${nameOf(author)} (you)` : nameOf(author) + (author.bot || message.webhook_id ? ' (a bot)' : ''),
    isOwn,
    at: timeOf(message.id),
    text: textOf(withoutOwnButtons(message, botId), names, { withAddresses }) || '(nothing to read)',
    placeIds: room.parentId ? [room.id, room.parentId] : [room.id],
    attachments: attachmentsOf(message, env),
  };
}
