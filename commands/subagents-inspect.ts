import { setImmediate as nextTick } from 'node:timers/promises';
import { Refusal } from '../src/base/errors.js';
import { codeBlock, literal } from '../src/base/text/markdown.js';
import { cutMiddle, shorten } from '../src/base/text/shorten.js';
import { boolean, defineCommand, integer } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { target } from '../src/core/commands/targets.js';
import { link, mention, spendOf, timestamp, titleOf } from '../src/core/delivery/markup.js';
import { type HistoryRow, newestThatFit, rowsOf } from '../src/core/sessions/history.js';
import { statusWords, subAgentOf, workedTime } from '../src/core/subagents/standing.js';
import { iconOf } from '../src/core/subagents/wording.js';

import type { Session } from '../src/infra/store/records.js';

const SHOWN_CHARS = 1700;
const FILE_ENTRIES = 20_000;
/** At four bytes a character, this still fits a Discord upload. */
const FILE_CHARS = 2_500_000;

const PAGE_ENTRIES = 500;

/** The latest rows that the file has room for. It reads a page at a time, and lets other work in between. */
async function latestRows(
  { core: { store, models } }: CommandContext,
  { id, nextSeq }: Session,
  withTools: boolean,
): Promise<{ rows: HistoryRow[]; isWhole: boolean }> {
  const rows: HistoryRow[] = [];
  let before = nextSeq;
  let chars = 0;
  for (let read = 0; read < FILE_ENTRIES && chars < FILE_CHARS; read += PAGE_ENTRIES) {
    const entries = await store.transcript.before(id, before, PAGE_ENTRIES);
    // A fork's background is the conversation itself, and would drown the run's own words.
    const own = entries.filter((entry) => entry.type !== 'input' || entry.from !== 'background');
    const page = rowsOf(own, models.secrets(), withTools);
    rows.unshift(...page);
    if (entries.length < PAGE_ENTRIES) return { rows, isWhole: true };
    chars += page.reduce((sum, { text }) => sum + text.length, 0);
    before = entries[0]?.seq ?? 0;
    await nextTick();
  }
  return { rows, isWhole: (await store.transcript.before(id, before, 1)).length === 0 };
}

const log = defineCommand({
  name: 'subagents log',
  example: '1',
  description: "A run's recent messages, and all of them as a file",
  options: { target: target(), limit: integer('How many messages to show'), tools: boolean('Show tool calls too') },
  answer: 'secret',
  async run({ target: named, limit = 10, tools = false }, context) {
    const session = await context.namedTarget(named);
    const { rows, isWhole } = await latestRows(context, session, tools);
    if (rows.length === 0) return `${titleOf(session.child)} has no messages yet.`;
    const recent = rows.slice(-limit);
    const rowChars = Math.max(Math.floor(SHOWN_CHARS / recent.length) - 20, 150);
    const shown = newestThatFit(
      recent.map(({ role, text }) => `${role}: ${shorten(text, rowChars)}`),
      SHOWN_CHARS,
    );
    const whole = rows.map(({ role, text }) => `## ${role}\n${text}\n`).join('\n');
    const document = { name: `run-${session.child?.number}.md`, text: cutMiddle(whole, FILE_CHARS) };
    const footer = isWhole
      ? undefined
      : 'The file leaves out older messages. `/subagents info` names the whole transcript.';
    return { text: `${titleOf(session.child)}\n${codeBlock(shown.join('\n'))}`, footer, document };
  },
});

const info = defineCommand({
  name: 'subagents info',
  example: '1',
  description: 'All that is known of a run',
  options: { target: target() },
  answer: 'private',
  async run({ target: named }, context) {
    const { store, files, clock } = context.core;
    const session = await context.namedTarget(named);
    const subAgent = await subAgentOf(store, session);
    if (!subAgent) throw new Refusal(`Nothing is stored of the runs of ${titleOf(session.child)}.`);
    const { run } = subAgent;
    const {
      child,
      thread,
      totals: { usage },
    } = subAgent.session;
    const at = (time: number | undefined): string | undefined => (time ? timestamp(time, 'f') : undefined);
    const facts = {
      Status: `${statusWords(subAgent)}${run.reason ? `. ${run.reason}` : ''}`,
      Owner: mention(child.owner.id),
      'Last asked by': run.requester.id === child.owner.id ? undefined : mention(run.requester.id),
      Created: at(session.createdAt),
      Started: at(run.startedAt),
      Ended: at(run.endedAt),
      Runtime: workedTime(subAgent, clock.now()),
      Agent: `${literal(session.agentId)} (${child.role}, depth ${child.depth})`,
      Model: `\`${child.models.join(', ')}\`${child.thinking ? `, thinking ${child.thinking}` : ''}`,
      Usage: `${spendOf(usage)} (${usage.input} in, ${usage.output} out, ${usage.cached} cached)`,
      'Run id': `\`${run.id}\``,
      'Session key': `\`${session.key}\``,
      'Session id': `\`${session.id}\``,
      'Harness session': session.harnessId && literal(session.harnessId),
      Transcript: `\`${await files.pathOf(store, session.id)}\``,
      Cleanup: `${child.cleanup}${session.archivedAt ? `, archived ${timestamp(session.archivedAt)}` : ''}`,
      Binding: thread ? `thread:${link(thread.id)}` : 'unbound',
    };
    const lines = Object.entries(facts).flatMap(([fact, value]) => (value ? `${fact}: ${shorten(value, 400)}` : []));
    return [`${iconOf(subAgent)} ${titleOf(child)}`, ...lines].join('\n');
  },
});

export const subagentsInspect = [log, info];
