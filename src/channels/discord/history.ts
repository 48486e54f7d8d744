import { type APIMessage, type Client, MessageType, Routes, SnowflakeUtil } from 'discord.js';
import type { Pacer } from './pacer.js';
import { unlessRefused } from './places.js';

export const PAGE = 100;

export const isAfter = (id: string, other: string): boolean => BigInt(id) > BigInt(other);
export const oldestFirst = <T extends { id: string }>(things: T[]): T[] =>
  things.toSorted((a, b) => (isAfter(a.id, b.id) ? 1 : -1));
export const timeOf = (id: string): number => SnowflakeUtil.timestampFrom(id);
/** The smallest id that Discord could give out at this time. */
export const idAt = (time: number): string => String((BigInt(Math.floor(time)) - SnowflakeUtil.epoch) << 22n);

/** Written by a person or a bot, and not by Discord, a webhook or a command. */
export const isPlain = ({ type, webhook_id }: APIMessage): boolean =>
  (type === MessageType.Default || type === MessageType.Reply) && !webhook_id;

/** Oldest first, and the latest page unless `after` is given. Empty where the bot may not read it. */
export async function pageOf(client: Client, pacer: Pacer, channelId: string, after?: string): Promise<APIMessage[]> {
  const query = new URLSearchParams({ ...(after && { after }), limit: String(PAGE) });
  const page = await pacer
    .run<APIMessage[]>(() => client.rest.get(Routes.channelMessages(channelId), { query }))
    .catch(unlessRefused);
  return oldestFirst(page ?? []);
}

/** A channel's messages after an id, oldest first. None where the bot may not read them. */
export async function* messagesAfter(
  client: Client,
  pacer: Pacer,
  channelId: string,
  id: string,
): AsyncGenerator<APIMessage> {
  let page: APIMessage[] = [];
  do {
    page = await pageOf(client, pacer, channelId, page.at(-1)?.id ?? id);
    yield* page;
  } while (page.length === PAGE);
}
