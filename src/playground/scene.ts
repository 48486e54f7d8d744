import type { Channel, Guild, StandIn, User } from '../stand-ins/discord/stand-in.js';
import type { Draft, Persona } from './page/view.js';

/** The server that the playground shows, and who is in it. */
export interface Scene {
  discord: StandIn;
  guild: Guild;
  people: Record<Persona, User>;
  /** Where each mention is to get a thread of its own. */
  tasks: Channel;
  topics: Map<Channel, string>;
  /** What was typed to begin each interaction, by its id. */
  drafts: Map<string, Draft>;
  /** The files that have been attached to drafts, by id. */
  uploads: Map<string, { data: Buffer; contentType?: string }>;
}

export function setScene(discord: StandIn): Scene {
  const guild = discord.addGuild('Playground');
  const admins = discord.addRole(guild, 'Operators', ['Administrator']);
  const moderators = discord.addRole(guild, 'Moderators', ['ManageThreads', 'ManageMessages', 'ManageGuild']);
  const people = {
    operator: discord.addMember(guild, 'Olive', [admins]),
    member: discord.addMember(guild, 'Milo'),
    moderator: discord.addMember(guild, 'Rosa', [moderators]),
  };
  const general = discord.addChannel(guild, 'general');
  const tasks = discord.addChannel(guild, 'tasks');
  const topics = new Map([
    [general, 'Mention Heddle to hand it work, or type / for commands.'],
    [tasks, 'Here every mention gets a sub-agent and a thread of its own.'],
  ]);
  for (const person of Object.values(people)) topics.set(discord.dm(person), 'No mention is needed here.');
  return { discord, guild, people, tasks, topics, drafts: new Map(), uploads: new Map() };
}
