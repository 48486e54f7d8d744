import { channelOf } from '../bindings/routing.js';
import { withoutMarkers } from '../sessions/markers.js';
import type { ContextSource } from '../turns/context.js';

/** Tells every session the names of its server and channel. */
export const whereYouAre: ContextSource = (_tx, session, { place }) => {
  const title = place.title ?? (channelOf(place) === channelOf(session.origin) ? session.origin.title : undefined);
  return Promise.resolve(title && `[system] You are in ${withoutMarkers(title)}.`);
};
