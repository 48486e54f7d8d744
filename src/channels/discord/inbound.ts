import type { APIMessage, APIUser, Client } from 'discord.js';
import type { Incoming } from '../../core/intake/incoming.js';
import { quoted } from '../../core/reading/quotes.js';
import type { Env } from '../../infra/config/config.js';
import type { Person, Place } from '../../infra/store/records.js';
import type { AuthorRoles } from './author-roles.js';
import { isPlain } from './history.js';
import { messageLinksIn } from './links.js';
import { extrasOf, forwardedIn, nameOf, textOf, withNames, withoutOwnButtons } from './message-text.js';
import type { Places } from './places.js';
import { attachmentsOf, namesFor } from './quotes.js';
import type { Servers } from './servers.js';
import type { Overhearing } from './surroundings.js';

export interface InboundParts {
  client: Client;
  places: Places;
  authorRoles: AuthorRoles;
  servers: Servers;
  overhearing: Overhearing;
  /** The application's owner or team. */
  owners: Promise<Set<string>>;
  env: Env;
}

/** What a message or an interaction says of its author in a server. */
interface Membership {
  roles: string[];
  nick?: string | null;
}

export function personOf(user: APIUser, member: Membership | undefined, owners: Set<string>, guildId?: string): Person {
  // A server's own id is its @everyone role.
  const roles = [...(member?.roles ?? []), ...(guildId ? [guildId] : [])];
  return { id: user.id, name: nameOf(user, member), roles, owner: owners.has(user.id) || undefined };
}

export const isFromPerson = (message: APIMessage): boolean =>
  isPlain(message) && !message.author.bot && !message.author.system;

/** Reads the gateway's own payload, which arrives whether or not discord.js has the channel in its cache. */
export function incomingOf(
  { client, places, authorRoles, servers, overhearing, owners, env }: InboundParts,
  message: APIMessage & { member?: Membership },
  place: Place,
  missedAt?: number,
): Incoming {
  const { id, author, mentions, referenced_message: repliedTo } = message;
  const botId = client.user?.id ?? '';
  const ownRole = client.guilds.cache.get(place.guildId ?? '')?.roles.botRoleFor(botId)?.id;
  const named = [...mentions, ...(repliedTo ? [repliedTo.author] : [])];
  const forwarded = forwardedIn(message);
  const names = namesFor(() => servers.cached(place.guildId), [place]);
  const extras = extrasOf(message);
  const isReplyToBot = repliedTo?.author.id === botId;
  const ownMention = `<@(?:!?${botId}|&${ownRole})>`;
  const text = message.content
    .replace(new RegExp(`^(?:\\s*${ownMention})+[,:]?|${ownMention}\\s*$`, 'g'), '')
    .replace(new RegExp(ownMention, 'g'), `@${client.user?.username}`)
    .trim();
  return {
    id,
    place,
    text,
    // A link's preview is a stranger's text, so it is quoted.
    shown: withNames(extras ? `${text}\n${quoted(extras)}`.trim() : text, mentions, names),
    links: messageLinksIn(text),
    addressed:
      place.kind === 'direct' ||
      named.some((user) => user.id === botId) ||
      message.mention_roles.includes(ownRole ?? ''),
    aside: named.some((user) => user.id !== botId && user.id !== author.id),
    missedAt,
    replyTo: repliedTo
      ? {
          id: repliedTo.id,
          authorId: isReplyToBot ? undefined : repliedTo.author.id,
          author: nameOf(repliedTo.author),
          text: textOf(withoutOwnButtons(repliedTo, botId), names),
        }
      : undefined,
    forwarded: forwarded && textOf(forwarded, names),
    attachments: [
      ...attachmentsOf(message, env, { isSent: true }),
      ...(repliedTo && !isReplyToBot ? attachmentsOf(repliedTo, env) : []),
    ],
    async caller() {
      const { guildId } = place;
      const member = message.member ?? (guildId ? { roles: await authorRoles.of(guildId, author.id) } : undefined);
      return places.caller(personOf(author, member, await owners, guildId), place);
    },
    surroundings: (request) => overhearing.around(message, place, request),
  };
}
