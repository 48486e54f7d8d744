import { RESTJSONErrorCodes as Code, DiscordAPIError } from 'discord.js';
import { messageOf } from '../../base/errors.js';
import { DeliveryFault } from '../../core/delivery/adapter.js';

export const codeOf = (error: unknown): unknown =>
  error instanceof Error && error.cause instanceof DiscordAPIError ? error.cause.code : undefined;

/** Classes whatever discord.js threw. Only a clear refusal is final: anything else may pass, and may have taken effect. */
export function faultOf(error: unknown): DeliveryFault {
  const fault = (kind: DeliveryFault['kind'], message: string): DeliveryFault =>
    Object.assign(new DeliveryFault(kind, message), { cause: error });
  // A token that was reset is mended by a restart, and what waits must still go out then.
  if (!(error instanceof DiscordAPIError) || error.status === 401) return fault('passing', messageOf(error));
  if (error.code === Code.UnknownMessage) return fault('missing', 'it was deleted');
  if (error.code === Code.UnknownChannel) return fault('gone', 'it was deleted');
  if (error.code === Code.ThreadLocked) return fault('gone', 'it was locked');
  const lacksRights = error.code === Code.MissingPermissions || error.code === Code.MissingAccess;
  const fix = lacksRights ? " Check the bot's permissions in this channel; `heddle doctor` lists what it lacks." : '';
  return fault('refused', `Discord says "${error.message.split('\n')[0]}" (${error.code}).${fix}`);
}
