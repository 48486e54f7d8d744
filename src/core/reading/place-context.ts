// Tells every session the names of its server and channel.
import { withoutMarkers } from '../sessions/markers.js';
import type { ContextSource } from '../turns/context.js';
import type { PromptSection } from '../turns/prompts.js';

/** As they were when the session began, so that its system prompt never changes. */
export const whereYouBegan: PromptSection = ({ session: { origin } }) =>
  Promise.resolve(origin.title && `You are in ${withoutMarkers(origin.title)}.`);

/** Only once they differ from those: after a renaming, say. */
export const whereYouAreNow: ContextSource = (_tx, { origin, told }, { place: { title } }) => {
  const isNews = title && (title !== origin.title || told?.place);
  return Promise.resolve(isNews ? `[system] You are now in ${withoutMarkers(title)}.` : undefined);
};
