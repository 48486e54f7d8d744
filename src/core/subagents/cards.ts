import type { Clock } from '../../base/clock.js';
import { cleanHistory } from '../../base/text/clean.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine, plural } from '../../base/text/shorten.js';
import { addUsage, noUsage } from '../../infra/models/usage.js';
import type { Scheduler } from '../../infra/queue/scheduler.js';
import type { Button, Card, CardOrder, Outgoing } from '../../infra/store/posts.js';
import type { Run, RunId, RunStatus, SubAgentSession } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';
import { copyButtons, copyLines } from '../copies/wording.js';
import { link, mention, spendOf, timestamp, titleOf } from '../delivery/markup.js';
import { isOpenTo } from '../policy/access.js';
import { keptFrom } from '../policy/privacy.js';
import { todosOf } from '../sessions/todos.js';
import {
  canResume,
  hasOnlyAnswered,
  isAtWork,
  type SubAgent,
  statusWords,
  subAgentBehind,
  subAgentOf,
  totalsOf,
} from './standing.js';
import { asTree } from './tree-order.js';
import { ICONS, iconOf, resumeButton } from './wording.js';

const DESCENDANTS_SHOWN = 12;
const TODOS_SHOWN = 20;
/** Discord takes 25 buttons. Past this many sub-agents, a shared card has one for each and not two. */
const MOST_WITH_TWO_BUTTONS = 7;
const MAX_BUTTONS = 25;
const ACTIVITY_CHARS = 300;
/** What the activities on a shared card may take together. Discord shows 4,096 characters of a card. */
const SHARED_ACTIVITY_CHARS = 1000;
const TONES: Record<RunStatus, Card['tone']> = {
  queued: 'waiting',
  waiting: 'waiting',
  running: 'working',
  success: 'good',
  error: 'bad',
  timeout: 'bad',
  killed: 'waiting',
  unknown: 'bad',
};

const toneOf = (subAgent: SubAgent): Card['tone'] =>
  hasOnlyAnswered(subAgent) ? 'waiting' : TONES[subAgent.run.status];
const nameOf = ({ child }: SubAgentSession): string => `#${child.number} ${literal(child.label)}`;

/** A card stays in the channel, and must not tell what goes on in a more private thread. */
const isOpen = (session: SubAgentSession): boolean =>
  !keptFrom(session, session.origin) && (!session.thread || isOpenTo(session.thread, session.origin));

/** What a run is doing, or why it ended badly. */
function activityOf({ session, run: { status, recent, reason } }: SubAgent, chars = ACTIVITY_CHARS): string[] {
  if (session.turn?.outage) return [oneLine(session.turn.outage.reason, chars)];
  if (status === 'running') return recent.slice(-1).map((activity) => `Now: ${literal(oneLine(activity, chars))}`);
  return reason && status !== 'killed' ? [oneLine(reason, chars)] : [];
}

/** A shared card leaves the times out, so that a row fits one line of a phone. */
async function statusOf(db: StoreReader, subAgent: SubAgent, { withTime = true } = {}): Promise<string> {
  const { session, run } = subAgent;
  const started = withTime ? `, started ${timestamp(run.startedAt ?? run.createdAt)}` : '';
  const ended = withTime && run.endedAt ? ` ${timestamp(run.endedAt)}` : '';
  switch (run.status) {
    case 'queued':
      return '**Queued**';
    case 'running':
      return `**Running**${started}`;
    case 'waiting':
      if (session.turn?.outage) return `**Waiting** for its model${started}`;
      return `**Waiting** for ${(await db.asks.of(session.key)).length > 0 ? 'an answer' : 'its sub-agents'}${started}`;
    case 'success':
      return hasOnlyAnswered(subAgent) ? `**Answered**${ended}; its task was cut short earlier` : `**Done**${ended}`;
    case 'error':
      return `**Failed**${ended}`;
    case 'timeout':
      return `**Timed out**${ended}`;
    case 'killed':
      return `**Stopped**${run.stoppedBy ? ` by ${mention(run.stoppedBy)}` : ''}${ended}`;
    case 'unknown':
      return `**Lost**${ended}`;
  }
}

/** Such as "8 sub-agents: 5 done, 1 failed, 2 at work". */
function tallyOf(all: SubAgent[]): string {
  const tones = all.filter((subAgent) => !isAtWork(subAgent)).map(toneOf);
  const count = (tone: Card['tone']): number => tones.filter((one) => one === tone).length;
  const rest = { failed: count('bad'), unfinished: count('waiting'), 'at work': all.length - tones.length };
  const others = Object.entries(rest).flatMap(([words, number]) => (number > 0 ? `, ${number} ${words}` : []));
  return `${plural(all.length, 'sub-agent')}: ${count('good')} done${others.join('')}`;
}

/** Stop names the session, so that it stops whichever run is at work when it is pressed. */
function buttonsFor(subAgent: SubAgent): Button[] {
  const { session, run } = subAgent;
  const log: Button = { label: 'Log', command: `/subagents log ${run.id}` };
  if (!isAtWork(subAgent)) return canResume(subAgent) ? [resumeButton(run), log] : [log];
  const stop: Button = { label: 'Stop', command: `/subagents kill ${session.id}`, style: 'danger' };
  return [stop, { label: 'Steer', command: `/subagents steer ${run.id}` }, log];
}

function todoLine(item: string, secrets: readonly string[]): string {
  const [, mark, words = item] = /^(?:- )?\[([ x])\]\s*(.*)$/is.exec(item) ?? [];
  const isDone = mark?.toLowerCase() === 'x' || /\[x\]\s*$/i.test(item);
  return `${isDone ? '☑️' : '⬜'} ${literal(oneLine(cleanHistory(words.replace(/\[x\]\s*$/i, ''), secrets), 120))}`;
}

/** Draws cards and status messages from what the store holds now. */
export class Cards {
  constructor(private readonly parts: { scheduler: Scheduler; secrets: readonly string[]; clock: Clock }) {}

  /** `changing` asks to be drawn again soon: a place in line is not stored. */
  async draw(db: StoreReader, order: CardOrder): Promise<{ message: Outgoing; changing: boolean } | undefined> {
    const shown: SubAgent[] = [];
    for (const runId of [order.runId, ...(order.others ?? [])]) {
      const subAgent = await subAgentBehind(db, runId);
      if (subAgent) shown.push(subAgent);
    }
    const [first] = shown;
    if (!first) return undefined;
    if (shown.length > 1) return { message: await this.sharedCard(db, shown, order.runId), changing: false };
    const { session, run } = first;
    const position = run.status === 'queued' ? await this.parts.scheduler.position(db, session.key) : undefined;
    const status = `${iconOf(first)} ${await statusOf(db, first)}${position ? `, number ${position} in line` : ''}`;
    const message = await (order.isStatus
      ? this.statusMessage(db, first, status)
      : this.ownCard(db, first, status, order.runId));
    return { message, changing: position !== undefined };
  }

  private async ownCard(db: StoreReader, subAgent: SubAgent, status: string, firstRunId: RunId): Promise<Outgoing> {
    const { session } = subAgent;
    const { child, totals, thread } = session;
    const lines = [`${status} · for ${mention(child.owner.id)}`];
    const buttons = buttonsFor(subAgent);
    if (isOpen(session)) {
      buttons.unshift(...copyButtons(session));
      lines.push(
        ...activityOf(subAgent),
        ...copyLines(session.copy),
        ...(await this.descendantsOf(db, subAgent, firstRunId)),
      );
    }
    const stats = isAtWork(subAgent) ? spendOf(totals.usage) : totalsOf(subAgent, this.parts.clock.now());
    const card: Card = {
      title: nameOf(session),
      lines,
      footer: `${stats} · ${child.models[0]}`,
      tone: toneOf(subAgent),
      thread: thread?.kind === 'thread' ? thread : undefined,
    };
    return { text: '', card, buttons };
  }

  private async statusMessage(db: StoreReader, subAgent: SubAgent, status: string): Promise<Outgoing> {
    const { session, run } = subAgent;
    const todos = await todosOf(db, session);
    const lines = [
      status,
      ...activityOf(subAgent),
      ...todos.slice(0, TODOS_SHOWN).map((item) => todoLine(item, this.parts.secrets)),
      ...(todos.length > TODOS_SHOWN ? [`… and ${todos.length - TODOS_SHOWN} more`] : []),
    ];
    const card = { title: nameOf(session), lines, footer: spendOf(session.totals.usage), tone: TONES[run.status] };
    return { text: '', card, buttons: buttonsFor(subAgent).slice(0, 2) };
  }

  private async sharedCard(db: StoreReader, all: SubAgent[], firstRunId: RunId): Promise<Outgoing> {
    const isRoomy = all.length <= MOST_WITH_TWO_BUTTONS;
    const activityChars = Math.min(ACTIVITY_CHARS, Math.floor(SHARED_ACTIVITY_CHARS / all.length));
    const usage = noUsage();
    const lines: string[] = [];
    const buttons: Button[] = [];
    if (all.some(isAtWork)) buttons.push({ label: 'Stop all', command: `/stop-card ${firstRunId}`, style: 'danger' });
    for (const subAgent of all) {
      const { session } = subAgent;
      addUsage(usage, session.totals.usage);
      const facts = [
        `${iconOf(subAgent)} ${titleOf(session.child)}`,
        await statusOf(db, subAgent, { withTime: false }),
        isAtWork(subAgent) ? spendOf(session.totals.usage) : totalsOf(subAgent, this.parts.clock.now()),
        ...(session.thread?.kind === 'thread' ? [link(session.thread.id)] : []),
      ];
      lines.push(facts.join(' · '));
      const details = [...activityOf(subAgent, activityChars), ...(isRoomy ? copyLines(session.copy) : [])];
      if (isOpen(session)) lines.push(...details.map((line) => `└ ${line}`));
      // Land and Discard are under the diff.
      const diff = isOpen(session) && !isAtWork(subAgent) ? copyButtons(session).slice(0, 1) : [];
      const own = [...diff, ...buttonsFor(subAgent)].slice(0, isRoomy ? 2 : 1);
      buttons.push(...own.map((button) => ({ ...button, label: `${button.label} #${session.child.number}` })));
    }
    const { child, createdAt } = (all[0] as SubAgent).session;
    const tones = all.map(toneOf);
    const card: Card = {
      title: tallyOf(all),
      lines: [...lines, `for ${mention(child.owner.id)}, started ${timestamp(createdAt)}`],
      footer: spendOf(usage),
      tone: (['working', 'bad', 'waiting'] as const).find((tone) => tones.includes(tone)) ?? 'good',
    };
    return { text: '', card, buttons: buttons.slice(0, MAX_BUTTONS) };
  }

  /** One line for each sub-agent that it spawned in its first run or in its latest. */
  private async descendantsOf(db: StoreReader, { session: root, run }: SubAgent, firstRunId: RunId): Promise<string[]> {
    if (root.child.role !== 'orchestrator') return [];
    const runs: Run[] = [];
    for (const id of new Set([run.id, firstRunId])) runs.push(...(await db.runs.below(id)));
    const keys = [...new Set(runs.map(({ sessionKey }) => sessionKey))];
    const byKey = new Map<string, SubAgent>();
    for (const key of keys.slice(0, DESCENDANTS_SHOWN)) {
      const subAgent = await subAgentOf(db, await db.sessions.get(key));
      if (subAgent) byKey.set(key, subAgent);
    }
    const sessions = [root, ...[...byKey.values()].map(({ session }) => session)];
    const lines = asTree(sessions.sort((a, b) => a.child.number - b.child.number)).flatMap(({ session, indent }) => {
      const below = byKey.get(session.key);
      return below
        ? [`${indent || '└ '}${ICONS[below.run.status]} ${titleOf(session.child)} ${statusWords(below)}`]
        : [];
    });
    return keys.length > DESCENDANTS_SHOWN ? [...lines, '… and more: see `/subagents list`'] : lines;
  }
}
