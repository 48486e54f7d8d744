import type { z } from 'zod';

/** Status, code and text as Discord sends them. A fourth entry marks those that only a mistake of the bot causes. */
const ERRORS = {
  unauthorized: [401, 0, '401: Unauthorized'],
  unknownRoute: [404, 0, '404: Not Found', 'mistake'],
  unknownChannel: [404, 10003, 'Unknown Channel'],
  unknownGuild: [404, 10004, 'Unknown Guild'],
  unknownMember: [404, 10007, 'Unknown Member'],
  unknownMessage: [404, 10008, 'Unknown Message'],
  unknownUser: [404, 10013, 'Unknown User'],
  unknownWebhook: [404, 10015, 'Unknown Webhook', 'mistake'],
  unknownInteraction: [404, 10062, 'Unknown interaction'],
  wrongApplication: [403, 20012, 'You are not authorized to perform this action on this application', 'mistake'],
  tooLarge: [413, 40005, 'Request entity too large', 'mistake'],
  messageToForum: [400, 40058, 'Cannot send a message in a forum channel', 'mistake'],
  alreadyAcknowledged: [400, 40060, 'Interaction has already been acknowledged.', 'mistake'],
  onlyModeratedTags: [400, 40066, 'There are no tags available that can be set by non-moderators'],
  tagRequired: [400, 40067, 'A tag is required to create a forum post in this channel'],
  missingAccess: [403, 50001, 'Missing Access'],
  notAuthor: [403, 50005, 'Cannot edit a message authored by another user', 'mistake'],
  emptyMessage: [400, 50006, 'Cannot send an empty message', 'mistake'],
  closedDms: [403, 50007, 'Cannot send messages to this user'],
  missingPermissions: [403, 50013, 'Missing Permissions'],
  systemMessage: [403, 50021, 'Cannot execute action on a system message', 'mistake'],
  wrongChannelType: [400, 50024, 'Cannot execute action on this channel type', 'mistake'],
  expiredToken: [401, 50027, 'Invalid Webhook Token', 'mistake'],
  invalidBody: [400, 50035, 'Invalid Form Body', 'mistake'],
  unknownReply: [400, 50035, 'Invalid Form Body'],
  fileTooLarge: [400, 50045, 'File uploaded exceeds the maximum size', 'mistake'],
  archived: [400, 50083, 'Thread is archived'],
  invalidJson: [400, 50109, 'The request body contains invalid JSON.', 'mistake'],
  notIndexed: [202, 110000, 'Index not yet available. Try again later'],
  replyNeedsHistory: [400, 160002, 'Cannot reply without permission to read message history'],
  threadExists: [400, 160004, 'A thread has already been created for this message'],
  locked: [403, 160005, 'Thread is locked'],
  tooManyThreads: [400, 160006, 'Maximum number of active threads reached'],
} as const;

interface Problem {
  path: readonly PropertyKey[];
  message: string;
}

export class ApiError extends Error {
  readonly status: number;
  readonly body: object;
  readonly isMistake: boolean;

  constructor(kind: keyof typeof ERRORS, problem?: Problem) {
    const [status, code, message, mistake] = ERRORS[kind];
    super(problem ? `${message} (${problem.path.join('.')}: ${problem.message})` : message);
    this.status = status;
    this.isMistake = mistake !== undefined;
    const errors = problem?.path.reduceRight<object>((inner, key) => ({ [key]: inner }), {
      _errors: [{ code: 'INVALID', message: problem.message }],
    });
    this.body = { message, code, errors, ...(kind === 'notIndexed' && { documents_indexed: 0, retry_after: 2 }) };
  }
}

export function fail(kind: keyof typeof ERRORS, problem?: Problem): never {
  throw new ApiError(kind, problem);
}

export function invalid(field: string, message: string): never {
  return fail('invalidBody', { path: [field], message });
}

export function parse<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = schema.safeParse(input);
  return result.success ? result.data : fail('invalidBody', result.error.issues[0]);
}
