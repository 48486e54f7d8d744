// Random servers on the stand-in, read through real discord.js, and judged by the stand-in's own permission rules.
import { once } from 'node:events';
import { Events } from 'discord.js';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../src/base/clock.js';
import { Refusal } from '../../../src/base/errors.js';
import { createClient } from '../../../src/channels/discord/client.js';
import { Pacer } from '../../../src/channels/discord/pacer.js';
import { DiscordReader } from '../../../src/channels/discord/reader.js';
import { Servers } from '../../../src/channels/discord/servers.js';
import { resolveConfig } from '../../../src/infra/config/load.js';
import type { Place } from '../../../src/infra/store/records.js';
import { can, canView, type Permission } from '../../../src/stand-ins/discord/permissions.js';
import { type Channel, StandIn, type User } from '../../../src/stand-ins/discord/stand-in.js';

const ROLES = 4;
const READING: Permission[] = ['ViewChannel', 'ReadMessageHistory'];
const seldom = fc.integer({ min: 0, max: 5 }).map((number) => number === 0);
const permissions = fc.subarray(READING);
/** Its target is @everyone, a role, or one of two people. */
const overwrite = fc.record({ target: fc.nat(ROLES + 2), allow: permissions, deny: permissions });
const channel = fc.record({ nsfw: seldom, overwrites: fc.array(overwrite, { maxLength: 3 }) });
const world = fc.record({
  withheld: fc.oneof(fc.constant([]), permissions),
  roles: fc.array(
    fc.oneof(
      { weight: 6, arbitrary: permissions },
      fc.constant<Permission[]>(['Administrator']),
      fc.constant<Permission[]>(['ManageThreads']),
    ),
    { minLength: ROLES, maxLength: ROLES },
  ),
  channels: fc.tuple(channel, channel),
  requesterRoles: fc.nat(2 ** ROLES - 1),
  isInPrivate: fc.boolean(),
});

function build(discord: StandIn, plan: typeof world extends fc.Arbitrary<infer Plan> ? Plan : never) {
  const guild = discord.addGuild();
  discord.setPermissions(discord.botRole(guild), { allow: ['Administrator'] });
  discord.setPermissions(discord.everyone(guild), { deny: plan.withheld });
  const roles = plan.roles.map((allowed, index) => discord.addRole(guild, `r${index}`, allowed));
  const rolesOf = (mask: number) => roles.filter((_, index) => mask & (1 << index));
  const requester = discord.addMember(guild, 'requester', rolesOf(plan.requesterRoles));
  const [guest, anybody] = [discord.addMember(guild, 'guest'), discord.addMember(guild, 'anybody')];
  const targets = [discord.everyone(guild), ...roles, requester, guest];
  const places = plan.channels.flatMap(({ nsfw, overwrites }, index) => {
    const parent = discord.addChannel(guild, `c${index}`, { nsfw });
    for (const { target, ...rule } of overwrites) discord.overwrite(parent, targets[target], rule);
    const members = plan.isInPrivate ? [requester, guest] : [guest];
    return [parent, discord.addThread(parent, 'open'), discord.addThread(parent, 'closed', { private: true, members })];
  });
  for (const place of places) discord.say(discord.owner, place, `word ${place.id}`);

  /** Tries each person with every set of roles that they could be given. */
  function holdsForAll(holds: (user: User) => boolean): boolean {
    return [requester, guest, anybody].every((user) => {
      const held = guild.members.get(user) ?? [];
      const result = Array.from({ length: 2 ** ROLES }).every(
        (_, mask) => guild.members.set(user, rolesOf(mask)) && holds(user),
      );
      guild.members.set(user, held);
      return result;
    });
  }
  return { requester, places, holdsForAll };
}

const reads = (user: User, source: Channel) => canView(user, source) && can(user, source, 'ReadMessageHistory');
const isAdult = (place: Channel) => Boolean((place.parent ?? place).nsfw);
const placeOf = ({ id, guild, parent, owner }: Channel): Place =>
  guild
    ? { id, kind: parent ? 'thread' : 'channel', guildId: guild.id, parentId: parent?.id }
    : { id, kind: 'direct', personId: owner?.id };

test.each([
  ["its own shard's servers", true],
  ["another shard's servers", false],
])('reading and searching never widen an audience, and refuse little else, in %s', async (_, isCached) => {
  const discord = await StandIn.start();
  const settings = { token: discord.token, apiUrl: discord.apiUrl, requestsPerSecond: 100_000 };
  const config = resolveConfig({ channels: { discord: settings } }, '/nowhere/config.json5', {});
  const client = createClient(config, systemClock, {});
  onTestFinished(() => client.destroy().then(() => discord.close()));
  const worlds = fc
    .sample(world, { numRuns: Number(process.env.RUNS ?? 12), seed: isCached ? 1 : 2 })
    .map((plan) => build(discord, plan));
  await Promise.all([once(client, Events.ClientReady), client.login(discord.token)]);
  if (!isCached) client.guilds.cache.clear();
  const reader = new DiscordReader(new Servers(client, new Pacer(client, 100_000)), config);
  const outcomes = new Set<boolean>();

  for (const { requester, places, holdsForAll } of worlds) {
    for (const here of [places[0], places[2], discord.dm(requester)]) {
      const readership = { personId: requester.id, here: placeOf(here), audience: [placeOf(here)] };
      const idsRead = (request: object) =>
        reader.read({ limit: 50, ...request }, readership).then(
          ({ messages }) => messages.map(({ text }) => text.slice('word '.length)),
          (error) => (error instanceof Refusal ? [] : Promise.reject(error)),
        );
      const allowed: string[] = [];
      for (const source of places) {
        const isRead = (await idsRead({ channel: source.id })).includes(source.id);
        const othersMay = !here.guild || holdsForAll((user) => !canView(user, here) || reads(user, source));
        const isSafe = reads(requester, source) && othersMay && (!isAdult(source) || isAdult(here));
        // Who will be let into a private thread can't be known, so there it may refuse more than it must.
        const isInDoubt = here.guild && [here, source].some(({ type }) => type === 'privateThread');
        if (isRead || !isInDoubt) expect(isRead, `${source.name} from ${here.name}`).toBe(isSafe);
        if (isRead) allowed.push(source.id);
        outcomes.add(isRead);
      }
      if (here.guild) expect(await idsRead({ query: 'word' })).toEqual(allowed);
    }
  }
  expect(outcomes.size).toBe(2);
  expect(discord.violations).toEqual([]);
});
