import { type Channel, type Message, textOf, type User } from '../../src/stand-ins/discord/stand-in.js';
import type { ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { never, type Scene } from './scene.js';

export const UUID = /[\da-f]{8}-[\da-f]{4}-[\da-f]{4}/;
export const [MINUTE, HOUR] = [60_000, 3_600_000];

/** The last thing that the model was told, without its author and the notes around it. */
export const lastWords = ({ latest }: ScriptedRequest) =>
  [...latest.matchAll(/^\[.* UTC\] (.*)/gm)].at(-1)?.[1] ??
  latest.replace(/^[^]*own task follows.\]\s*/, '').split('\n')[0];

/** Repeats what it is told, and never ends a task that has "hold" in it. */
export const echo = (request: ScriptedRequest) =>
  /\bhold\b/.test(lastWords(request) ?? '') ? never() : `echo: ${lastWords(request)}`;

/** The text of a slash command's answer. */
export const slash = async (scene: Scene, user: User, words: string, values = {}, channel = scene.general) =>
  textOf(await scene.command(user, words, values, channel));

/** Mentions the bot, and returns the next thing that it says there, cards aside. */
export async function typed(scene: Scene, user: User, text: string, channel = scene.general) {
  const { id } = scene.mention(user, text, channel);
  const isAnswer = (message: Message) => BigInt(message.id) > BigInt(id) && message.embeds.length === 0;
  return textOf(await scene.discord.waitFor(() => scene.posts('', channel).find(isAnswer)));
}

/** Spawns a run with a thread, and returns the thread. */
export async function spawnInThread(
  scene: Scene,
  task: string,
  values = {},
  channel = scene.general,
  user = scene.alice,
) {
  const answer = await slash(scene, user, 'subagents spawn', { task, thread: true, ...values }, channel);
  const thread = scene.discord.channels.get(/ in <#(\d+)>/.exec(answer)?.[1] ?? '');
  if (!thread) throw new Error(answer);
  return thread;
}

/** Writes a plain message, and waits for `echo` to repeat it. */
export function converse(scene: Scene, user: User, channel: Channel, text: string) {
  scene.discord.say(user, channel, text);
  return scene.sees(`echo: ${text}`, channel);
}

export const suggestions = async (
  scene: Scene,
  user: User,
  words: string,
  values: Record<string, string>,
  channel = scene.general,
) => (await scene.discord.autocomplete(user, channel, words, values).choices()).map(({ name }) => name);

export const press = async (scene: Scene, user: User, message: Message, label: string) =>
  textOf(await scene.discord.click(user, message, label).reply());

export const guildConfig = (scene: Scene, settings: object) => ({
  channels: { discord: { guilds: { [scene.guild.id]: settings } } },
});
