import { Refusal } from '../src/base/errors.js';
import { choice, defineCommand } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { link, mention } from '../src/core/delivery/markup.js';
import {
  isLooser,
  LOOSEST,
  limitsOn,
  MODE_KINDS,
  type ModeLimit,
  type ModeSubject,
  strictestOf,
} from '../src/core/policy/modes.js';

import { WORK_MODES } from '../src/infra/config/schema.js';
import type { ModeChoice } from '../src/infra/store/records.js';
import type { Transaction } from '../src/infra/store/store.js';

const TITLES = { work: 'Work mode', permission: 'Permission mode' };

/** Refuses somebody who may not set modes here. */
async function rankOf(context: CommandContext): Promise<ModeChoice['rank']> {
  if (context.isOperator) return 'operator';
  if (await context.moderates()) return 'moderator';
  const owner = context.bound?.child?.owner;
  if (!owner || context.owns(owner)) return 'member';
  throw new Refusal(`Only ${mention(owner.id)}, a moderator or an operator can set modes in this run's thread.`);
}

function mayUndo(context: CommandContext, { by, rank }: ModeChoice, earlier: ModeChoice): boolean {
  if (rank === 'operator' || by === earlier.by) return true;
  if (rank === 'moderator') return earlier.rank !== 'operator';
  // What members set in a thread before it was somebody's own must not hold that person's run back.
  return Boolean(context.bound?.child) && earlier.rank === 'member';
}

function sourceOf(limit: ModeLimit, context: CommandContext): string {
  if (limit.source !== 'person') return limit.source === 'config' ? 'by the config' : 'at its start';
  return `by ${mention(limit.choice.by)}${limit.where === context.place.id ? '' : ` in ${link(limit.where)}`}`;
}

function whyHeld(limit: ModeLimit, context: CommandContext): string {
  if (limit.source !== 'person') {
    const what = limit.source === 'config' ? 'The config' : 'What this run was started under';
    return `${what} allows ${limit.value} at most here, so only an operator can loosen it.`;
  }
  const who = {
    member: 'they, a moderator or an operator',
    moderator: 'a moderator or an operator',
    operator: 'an operator',
  };
  const there = limit.where === context.place.id ? '' : ', and only there';
  return `${limit.value} was set ${sourceOf(limit, context)}, so only ${who[limit.choice.rank]} can loosen it${there}.`;
}

/** Stores a choice, and returns why a stricter mode still holds, if one does. */
async function choose(
  tx: Transaction,
  context: CommandContext,
  subject: ModeSubject,
  wanted: ModeChoice,
): Promise<string | undefined> {
  const { clock, audit } = context.core;
  const { kind, value, by, rank } = wanted;

  const conversation = await tx.conversations.ensure(context.place, clock.now());
  const before = conversation.modes ?? [];
  const kept = before.filter((earlier) => earlier.kind !== kind || !mayUndo(context, wanted, earlier));
  conversation.modes = kept;

  const stricter = (await limitsOn(tx, context.core, subject, context.place)).filter(
    (limit) => limit.kind === kind && isLooser(value, limit.value),
  );
  const lifts = rank === 'operator' && stricter.some(({ source }) => source !== 'person') ? subject.key : undefined;
  const held = stricter.filter(({ source }) => !lifts || source === 'person');
  const why = held.length > 0 ? whyHeld(strictestOf(held, kind), context) : undefined;
  // Taking a choice back counts even if another's still holds, or two people could never get out of the same mode.
  if (why && kept.length === before.length) throw new Refusal(why);
  if (lifts || value !== LOOSEST[kind]) conversation.modes = [...kept, { ...wanted, lifts }];
  audit.record(tx, { action: 'mode', by, conversationId: context.place.id, value });
  return why;
}

export const mode = defineCommand({
  name: 'mode',
  description: 'Show or set what may be changed here, and whether it takes approval',
  options: {
    work: choice('discuss and plan change nothing', WORK_MODES),
    permission: choice('ask needs approval for each change', ['ask', 'auto']),
  },
  example: 'ask',
  answer: 'public',
  forModerators: true,
  async run(wanted, context) {
    await context.requireView();
    const { core, person, place } = context;
    const subject = await context.subject();
    let notes: (string | undefined)[] = [];
    if (wanted.work || wanted.permission) {
      const rank = await rankOf(context);
      await core.store.transaction('shared', async (tx) => {
        notes = [];
        for (const kind of MODE_KINDS) {
          const value = wanted[kind];
          if (value) notes.push(await choose(tx, context, subject, { kind, value, by: person.id, rank }));
        }
      });
    }
    const limits = await limitsOn(core.store, core, subject, place);
    const inForce = MODE_KINDS.map((kind) => {
      const limit = strictestOf(limits, kind);
      return `${TITLES[kind]}: **${limit.value}**, set ${sourceOf(limit, context)}.`;
    });
    return [inForce.join(' '), ...notes.filter(Boolean)].join('\n');
  },
});
