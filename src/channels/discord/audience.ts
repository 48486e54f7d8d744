// Who can read what in a server. Touches no state.
import { PermissionFlagsBits as Can, ChannelType } from 'discord.js';
import type { Place } from '../../infra/store/records.js';
import type { Member, Overwrite, Role, Room, Server } from './servers.js';

/** To see that a channel is there, or to read its history. */
export type Use = 'view' | 'read';

/** The only permissions that bear on reading. */
const RELEVANT = Can.ViewChannel | Can.ReadMessageHistory | Can.Connect;

function neededFor(use: Use, { type }: Room): bigint {
  if (use === 'view') return Can.ViewChannel;
  const isVoice = type === ChannelType.GuildVoice || type === ChannelType.GuildStageVoice;
  return Can.ViewChannel | Can.ReadMessageHistory | (isVoice ? Can.Connect : 0n);
}

const overwriteFor = ({ overwrites }: Room, id: string | undefined): Overwrite | undefined =>
  overwrites.find((overwrite) => overwrite.id === id);

/** Discord's rule: roles, then the overwrites for @everyone, for the other roles together, and for the member. */
function permissionsIn(server: Server, channel: Room, roles: Role[], memberId?: string): bigint {
  let bits = roles.reduce((sum, role) => sum | role.permissions, server.everyone);
  if (memberId === server.ownerId || bits & Can.Administrator) return ~0n;
  for (const ids of [[server.id], roles.map(({ id }) => id), [memberId]]) {
    const overwrites = ids.flatMap((id) => overwriteFor(channel, id) ?? []);
    for (const { deny } of overwrites) bits &= ~deny;
    for (const { allow } of overwrites) bits |= allow;
  }
  return bits;
}

/** The channel whose permissions apply in a room. */
export const channelOf = (server: Server, room: Room): Room | undefined =>
  room.parentId ? server.room(room.parentId) : room;

/** Leaves aside who is in a private thread. */
export function memberHas(server: Server, room: Room, member: Member, needed: bigint): boolean {
  const channel = channelOf(server, room);
  const roles = server.roles.filter(({ id }) => member.roles.includes(id));
  return channel !== undefined && (permissionsIn(server, channel, roles, member.id) & needed) === needed;
}

export const memberReads = (server: Server, room: Room, member: Member): boolean =>
  memberHas(server, room, member, neededFor('read', room));

/** One of each group of things that make the same difference to both channels. */
function distinct<T extends { id: string; permissions?: bigint }>(things: T[], channels: Room[]): T[] {
  const keyOf = ({ id, permissions = 0n }: T): string => {
    const overwrites = channels.map((channel) => overwriteFor(channel, id));
    const bits = [permissions, ...overwrites.flatMap((found) => [found?.allow ?? 0n, found?.deny ?? 0n])];
    return bits.map((one) => one & RELEVANT).join();
  };
  return [...new Map(things.map((thing) => [keyOf(thing), thing])).values()];
}

/**
 * Whether anybody who can view `seen` can also use `source`, whatever roles they have: a bot is not told a server's
 * members. Pairs of roles are enough to try. If some set of roles lets somebody see one channel and not read the
 * other, one of them at most is needed to let them in and one to keep them out, and dropping the rest changes neither.
 */
function viewersCan(use: Use, server: Server, source: Room, seen: Room): boolean {
  const needed = neededFor(use, source);
  const both = [source, seen];
  const heldByOthers = server.roles.filter(({ isOwn, permissions }) => !isOwn && !(permissions & Can.Administrator));
  const roles = distinct(heldByOthers, both);
  const roleSets = [[], ...roles.flatMap((role, index) => roles.slice(index).map((other) => [role, other]))];
  const named = both
    .flatMap(({ overwrites }) => overwrites)
    .filter(({ id, isMember }) => isMember && id !== server.botId && id !== server.ownerId);
  return [undefined, ...distinct(named, both).map(({ id }) => id)].every((memberId) =>
    roleSets.every(
      (held) =>
        !(permissionsIn(server, seen, held, memberId) & Can.ViewChannel) ||
        (permissionsIn(server, source, held, memberId) & needed) === needed,
    ),
  );
}

/**
 * Whether all who can see these places can also use a room. A direct conversation passes if it is the requester's,
 * whose own right the caller checks. Who is in a private thread may change, so it counts as its whole channel when it
 * is the audience, and as closed to any other place when it is read.
 */
export function audienceCan(use: Use, server: Server, room: Room, audience: Place[], requesterId: string): boolean {
  const source = channelOf(server, room);
  if (!source) return false;
  const isAgeGated = source.nsfw && use === 'read';
  return audience.every((place) => {
    if (place.kind === 'direct')
      return place.personId === requesterId && !isAgeGated && !(server.nsfw && use === 'read');
    if (room.type === ChannelType.PrivateThread && place.id !== room.id) return false;
    const seen = place.guildId === server.id ? server.room(place.parentId ?? place.id) : undefined;
    return seen !== undefined && (seen.nsfw || !isAgeGated) && viewersCan(use, server, source, seen);
  });
}
