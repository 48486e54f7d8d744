// What Discord knows of the application, and what to do when it turns the bot away.
import {
  type APIApplication,
  ApplicationFlags,
  DiscordAPIError,
  type REST,
  Routes,
  TeamMemberMembershipState,
  TeamMemberRole,
} from 'discord.js';
import { messageOf, Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';

export const PORTAL = 'https://discord.com/developers/applications';
/** View, send, embed, attach, read history, make public and private threads, and send in them. */
export const WANTED_PERMISSIONS = 377957239808n;

/** The bot's token, without the "Bot " that is often copied with it. */
export function tokenOf({ channels }: Config): string {
  const { token } = channels.discord;
  if (!token) throw new Refusal('There is no bot token. Set DISCORD_TOKEN, or run `heddle init`.');
  return token.replace(/^Bot\s+/i, '');
}

export const badToken = (): Refusal =>
  new Refusal(`Discord rejected the bot token. Reset it under Bot at ${PORTAL}, and put the new one in DISCORD_TOKEN.`);

export const noIntent = (id?: string): Refusal =>
  new Refusal(
    `The Message Content intent is off. Turn it on under Privileged Gateway Intents at ${PORTAL}${id ? `/${id}/bot` : ''}.`,
  );

export function inviteLink({ id }: APIApplication): string {
  return `https://discord.com/oauth2/authorize?client_id=${id}&scope=bot+applications.commands&permissions=${WANTED_PERMISSIONS}`;
}

/** The owner, or those of the team who can get at the bot's token anyway. A read-only member can't. */
export function ownersOf({ owner, team }: APIApplication): string[] {
  const members = team?.members.filter(
    ({ user, role, membership_state }) =>
      membership_state === TeamMemberMembershipState.Accepted &&
      (user.id === team.owner_user_id || role === TeamMemberRole.Admin || role === TeamMemberRole.Developer),
  );
  return members?.map(({ user }) => user.id) ?? (owner ? [owner.id] : []);
}

/** Checks the token and the intent over REST, which spends none of the day's logins. */
export async function checkApplication(rest: REST): Promise<APIApplication> {
  const application = (await rest.get(Routes.currentApplication()).catch((error: unknown) => {
    if (error instanceof DiscordAPIError && error.status === 401) throw badToken();
    throw new Refusal(
      `Discord could not be reached at ${rest.options.api}: ${messageOf(error)}. Check the network, and channels.discord.apiUrl.`,
      { cause: error },
    );
  })) as APIApplication;
  const intent = ApplicationFlags.GatewayMessageContent | ApplicationFlags.GatewayMessageContentLimited;
  if (!(application.flags & intent)) throw noIntent(application.id);
  return application;
}
