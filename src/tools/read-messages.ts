import { z } from 'zod';
import type { Clock } from '../base/clock.js';
import { Refusal } from '../base/errors.js';
import { parseDuration } from '../base/text/duration.js';
import { audienceOf } from '../core/reading/audience.js';
import type { ParkedReads } from '../core/reading/parked-reads.js';
import type { Position, ReadRequest } from '../core/reading/source.js';
import { defineTool, PARKED, type Tool } from '../core/turns/tool.js';

const DEFAULT_LIMIT = 50;
const MAX_LIMIT = 200;
const MESSAGE_ID = /(?:^|\/channels\/[^/]+\/\d+\/)(\d{15,19})$/;
const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::[\d.]+)?))?\s*(?:UTC|Z|([+-]\d\d:\d\d))?$/;

const schema = z.object({
  channel: z.string().trim().optional().describe('Name, id or link of a channel or thread.'),
  before: z.string().trim().optional().describe('Message id, UTC time, or age such as 7d.'),
  after: z.string().trim().optional().describe('Like before.'),
  limit: z.int().min(1).optional().describe(`${DEFAULT_LIMIT} unless given.`),
  query: z.string().trim().optional().describe('Words to find. Without channel, in the whole server.'),
  open: z.string().trim().optional().describe("A message's id, to read its files."),
});

function positionOf(text: string | undefined, now: number): Position | undefined {
  if (!text) return undefined;
  const id = MESSAGE_ID.exec(text)?.[1];
  if (id) return { id };
  const [, day, time = '00:00', zone = 'Z'] = TIME.exec(text) ?? [];
  const at = Date.parse(`${day}T${time}${zone}`);
  try {
    return { at: Number.isNaN(at) ? now - parseDuration(text) : at };
  } catch {
    throw new Refusal(
      '`before` and `after` take a message id, a UTC time such as 2026-01-31 14:00, or an age such as 7d.',
    );
  }
}

function requestOf({ channel, before, after, limit, query, open }: z.output<typeof schema>, now: number): ReadRequest {
  if (open) {
    const messageId = MESSAGE_ID.exec(open)?.[1];
    if (!messageId) throw new Refusal("`open` takes a message's id, with `channel` if the message is not here.");
    // A link says where its message is.
    return { channel: open === messageId ? channel || undefined : open, messageId, limit: 1 };
  }
  return {
    channel: channel || undefined,
    before: positionOf(before, now),
    after: positionOf(after, now),
    limit: Math.min(limit ?? DEFAULT_LIMIT, MAX_LIMIT),
    query: query || undefined,
  };
}

export function readMessagesTool({ parkedReads, clock }: { parkedReads: ParkedReads; clock: Clock }): Tool {
  return defineTool({
    name: 'read_messages',
    description:
      'Read or search Discord messages, and list threads. With no arguments: the latest here. ' +
      'It refuses a place that somebody who sees your answer could not read.',
    schema,
    effect: 'store',
    safety: 'read-only',
    async run(args, { tx, session, turn, callRef }) {
      const request = requestOf(args, clock.now());
      const { channel, query, messageId } = request;
      const here = turn.audience ?? turn.place;
      // An opened file is saved where the conversation's other sessions can find it.
      const readsOwnPlace = !messageId && (channel ? channel === here.id : !query);
      const audience = [here, turn.place, ...(await audienceOf(tx, session, { readsOwnPlace }))];
      parkedReads.order(tx, session, callRef, request, { personId: turn.requester.id, here, audience });
      return PARKED;
    },
  });
}
