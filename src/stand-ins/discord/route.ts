import { fail } from './errors.js';
import type { Channel, Upload } from './model.js';
import { needView } from './permissions.js';
import type { World } from './world.js';

export interface Call {
  /** Method and route, such as `POST /channels/:id/messages`. */
  name: string;
  /** The ids and tokens in the path, in order. */
  params: string[];
  query: Record<string, string>;
  body: unknown;
  files: Upload[];
}

/** Handlers by method and route. Each returns the JSON of its answer, or nothing for 204, or throws an `ApiError`. */
export type Routes = Record<string, (call: Call) => object | void>;

/** The channel that a route under `/channels/:id` is about, if the bot may view it. */
export function channelOf(world: World, { params: [id = ''] }: Call): Channel {
  const channel = world.channels.get(id) ?? fail('unknownChannel');
  needView(world.bot, channel);
  return channel;
}
