import type { APIAttachment, APIMessage, APIUser, Client } from 'discord.js';
import type { Attachment, Incoming } from '../../core/intake/incoming.js';
import type { Env } from '../../infra/config/config.js';
import { fetchVia } from '../../infra/network/proxy.js';
import type { Person, Place } from '../../infra/store/records.js';
import { isPlain } from './history.js';
import type { Places } from './places.js';

interface Parts {
  client: Client;
  places: Places;
  /** The application's owner or team. */
  owners: Promise<Set<string>>;
  env: Env;
}

export interface Member {
  roles: string[];
  nick?: string | null;
}

const DOWNLOAD_MS = 60_000;

const nameOf = (user: APIUser, member?: Member): string => member?.nick ?? user.global_name ?? user.username;

export function personOf(user: APIUser, member: Member | undefined, owners: Set<string>, guildId?: string): Person {
  // A server's own id is its @everyone role.
  const roles = [...(member?.roles ?? []), ...(guildId ? [guildId] : [])];
  return { id: user.id, name: nameOf(user, member), roles, owner: owners.has(user.id) || undefined };
}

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

/** A message's words, with those of its embeds: a card has no others. */
function wordsOf({ content, embeds }: Pick<APIMessage, 'content' | 'embeds'>): string {
  return [content, ...embeds.flatMap(({ title, description }) => [title, description])].filter(Boolean).join('\n');
}

export const isFromPerson = (message: APIMessage): boolean =>
  isPlain(message) && !message.author.bot && !message.author.system;

/** Reads the gateway's own payload, which arrives whether or not discord.js has the channel in its cache. */
export function incomingOf(
  { client, places, owners, env }: Parts,
  message: APIMessage & { member?: Member },
  place: Place,
  missedAt: number | undefined,
): Incoming {
  const { id, author, mentions, referenced_message: repliedTo } = message;
  const botId = client.user?.id ?? '';
  const ownRole = client.guilds.cache.get(place.guildId ?? '')?.roles.botRoleFor(botId)?.id;
  const named = [...mentions, ...(repliedTo ? [repliedTo.author] : [])];
  const forwarded = message.message_snapshots?.[0]?.message;
  const hasSticker = [message, forwarded].some((source) => source?.sticker_items?.length);
  const ownMention = `<@(?:!?${botId}|&${ownRole})>`;
  const text = message.content
    .replace(new RegExp(`^(?:\\s*${ownMention})+[,:]?|${ownMention}\\s*$`, 'g'), '')
    .replace(new RegExp(ownMention, 'g'), `@${client.user?.username}`);
  return {
    id,
    place,
    text: text.trim(),
    mentioned: Object.fromEntries(mentions.map((user) => [user.id, nameOf(user)])),
    addressed:
      place.kind === 'direct' ||
      named.some((user) => user.id === botId) ||
      message.mention_roles.includes(ownRole ?? ''),
    aside: named.some((user) => user.id !== botId && user.id !== author.id),
    missedAt,
    replyTo: repliedTo
      ? {
          id: repliedTo.id,
          authorId: repliedTo.author.bot ? undefined : repliedTo.author.id,
          author: nameOf(repliedTo.author),
          text: wordsOf(repliedTo),
        }
      : undefined,
    forwarded: forwarded && wordsOf(forwarded),
    attachments: [message, forwarded, repliedTo?.author.id === botId ? undefined : repliedTo]
      .flatMap((source) => source?.attachments ?? [])
      .map((attachment) => attachmentOf(attachment, env, message.attachments.includes(attachment))),
    unusable: [...(hasSticker ? ['a sticker'] : []), ...(message.poll ? ['a poll'] : [])],
    async caller() {
      const { guildId } = place;
      const member = message.member ?? (guildId ? { roles: await places.rolesOf(guildId, author.id) } : undefined);
      return places.caller(personOf(author, member, await owners, guildId), place);
    },
  };
}
