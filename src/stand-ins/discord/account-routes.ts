import { z } from 'zod';
import { commandList } from './commands.js';
import { fail, parse } from './errors.js';
import type { Gateway } from './gateway.js';
import { snowflake } from './message-schemas.js';
import type { Guild, User } from './model.js';
import { canView } from './permissions.js';
import type { Call, Routes } from './route.js';
import { channelsOf, wireChannel, wireGuild, wireMember, wireRole, wireUser } from './wire.js';
import type { World } from './world.js';

/** What an application that has not been through review has when the intent is switched on. */
const MESSAGE_CONTENT_LIMITED = 1 << 19;

/** The application, its commands, and the users and servers that it can look up. */
export function accountRoutes(world: World, gateway: Gateway): Routes {
  const { bot, owner } = world;
  const teamId = world.nextId();
  const guildOf = ({ params: [id = ''] }: Call): Guild => world.guilds.get(id) ?? fail('unknownGuild');
  const userOf = (id = ''): User => world.users.get(id) ?? fail('unknownUser');

  function application(): object {
    const members = [owner, ...world.team].map((user) => ({
      user: wireUser(user),
      team_id: teamId,
      membership_state: 2,
      role: world.teamRoles.get(user) ?? 'admin',
    }));
    const team =
      world.team.length > 0 ? { id: teamId, name: 'Team', icon: null, owner_user_id: owner.id, members } : null;
    return {
      id: bot.id,
      name: bot.name,
      icon: null,
      description: '',
      bot: wireUser(bot),
      bot_public: false,
      bot_require_code_grant: false,
      flags: world.messageContent ? MESSAGE_CONTENT_LIMITED : 0,
      approximate_guild_count: world.guilds.size,
      // A team's application is owned by a user that stands for the team, and is nobody.
      owner: wireUser(team ? { ...owner, id: teamId, name: `team${teamId}` } : owner),
      team,
    };
  }

  return {
    'GET /gateway/bot': () => gateway.describe(),
    'GET /applications/@me': application,
    'GET /oauth2/applications/@me': application,
    'GET /applications/:id/commands': ({ params }) =>
      params[0] === bot.id ? world.commands : fail('wrongApplication'),
    'PUT /applications/:id/commands'({ params, body }) {
      if (params[0] !== bot.id) fail('wrongApplication');
      world.commands = parse(commandList, body).map((command) => ({
        ...command,
        id:
          world.commands.find(({ name, type }) => name === command.name && type === command.type)?.id ?? world.nextId(),
        application_id: bot.id,
        version: world.nextId(),
      }));
      return world.commands;
    },
    'GET /users/@me': () => wireUser(bot),
    'GET /users/:id': ({ params }) => wireUser(userOf(params[0])),
    'GET /users/@me/guilds': () =>
      [...world.guilds.values()].map((guild) => ({
        id: guild.id,
        name: guild.name,
        icon: null,
        owner: false,
        features: [],
        permissions: String(world.everyone(guild).permissions | world.botRole(guild).permissions),
      })),
    'POST /users/@me/channels': ({ body }) =>
      wireChannel(world.dm(userOf(parse(z.object({ recipient_id: snowflake }), body).recipient_id)), bot),
    'GET /guilds/:id': (call) => wireGuild(guildOf(call), bot),
    'GET /guilds/:id/channels': (call) =>
      channelsOf(guildOf(call))
        .filter((channel) => canView(bot, channel))
        .map((channel) => wireChannel(channel, bot)),
    'GET /guilds/:id/roles': (call) => guildOf(call).roles.map((role) => wireRole(role, bot)),
    'GET /guilds/:id/members/:id'(call) {
      const [guild, user] = [guildOf(call), userOf(call.params[1])];
      return guild.members.has(user) ? wireMember(guild, user) : fail('unknownMember');
    },
  };
}
