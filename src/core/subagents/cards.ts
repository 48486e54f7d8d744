import type { Clock } from '../../base/clock.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Scheduler } from '../../infra/queue/scheduler.js';
import type { Button, Card, Outgoing } from '../../infra/store/posts.js';
import type { Run, RunId, RunStatus, Session } from '../../infra/store/records.js';
import type { StoreReader } from '../../infra/store/store.js';
import { mention, spendOf, timestamp, titleOf } from '../delivery/markup.js';
import { isOpenTo } from '../policy/access.js';
import { keptFrom } from '../policy/privacy.js';
import { ICONS, resumeButton, statsOf } from './wording.js';

const DESCENDANTS_SHOWN = 12;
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

/** Sessions in reading order, each after its parent, with how deep it stands among these. */
export function asTree(sessions: Session[]): { session: Session; indent: string }[] {
  const ids = new Set(sessions.map(({ id }) => id));
  const byParent = new Map<string, Session[]>();
  for (const session of sessions) {
    const parentId = ids.has(session.child?.parentId ?? '') ? (session.child?.parentId ?? '') : '';
    byParent.set(parentId, [...(byParent.get(parentId) ?? []), session]);
  }
  const below = (id: string, depth: number): { session: Session; indent: string }[] =>
    (byParent.get(id) ?? []).flatMap((session) => [
      { session, indent: depth > 0 ? `${'\u2003'.repeat(depth - 1)}└ ` : '' },
      ...below(session.id, depth + 1),
    ]);
  return below('', 0);
}

/** What a run is doing, or why it ended badly. */
function activityOf({ status, recent, reason }: Run): string[] {
  if (status === 'running') return recent.slice(-1).map((activity) => `Now: ${literal(activity)}`);
  return reason && status !== 'killed' ? [oneLine(reason, 300)] : [];
}

/** Draws the card of a run from what the store holds now. */
export class Cards {
  constructor(private readonly parts: { scheduler: Scheduler; clock: Clock }) {}

  async draw(db: StoreReader, id: RunId): Promise<{ message: Outgoing; changing: boolean } | undefined> {
    const { scheduler } = this.parts;
    const run = await db.runs.get(id);
    const session = run && (await db.sessions.get(run.sessionKey));
    if (!run || !session?.child) return undefined;
    const live = run.endedAt === undefined;
    const position = run.status === 'queued' ? await scheduler.position(db, session.key) : undefined;
    // The card stays in the channel, and must not tell what goes on in a more private thread.
    const isOpen = !keptFrom(session, run.place) && (!session.thread || isOpenTo(session.thread, run.place));
    const lines = [
      `${ICONS[run.status]} ${await this.statusOf(db, run, session, position)} · for ${mention(run.requester.id)}`,
      ...(live && session.turn?.outage ? [oneLine(session.turn.outage.reason, 300)] : []),
      ...(isOpen ? [...activityOf(run), ...(await this.descendantsOf(db, run))] : []),
    ];
    const card: Card = {
      title: `#${session.child.number} ${literal(session.child.label)}`,
      lines,
      footer: `${live ? spendOf(run.treeUsage) : statsOf(run, 0)} · ${session.child.models[0]}`,
      tone: TONES[run.status],
      thread: session.thread?.kind === 'thread' ? session.thread : undefined,
    };
    const log: Button = { label: 'Log', command: `/subagents log ${run.id}` };
    const stop: Button = { label: 'Stop', command: `/subagents kill ${run.id}`, style: 'danger' };
    const steer: Button = { label: 'Steer', command: `/subagents steer ${run.id}` };
    const buttons = live ? [stop, steer, log] : [...((run.status !== 'success' && resumeButton(run)) || []), log];
    return { message: { text: '', card, buttons }, changing: position !== undefined };
  }

  private async statusOf(db: StoreReader, run: Run, session: Session, position: number | undefined): Promise<string> {
    const started = `started ${timestamp(run.startedAt ?? run.createdAt)}`;
    const ended = timestamp(run.endedAt ?? 0);
    switch (run.status) {
      case 'queued':
        return position ? `**Queued**, number ${position} in line` : '**Queued**';
      case 'running':
        return `**Running**, ${started}`;
      case 'waiting':
        if (session.turn?.outage) return `**Waiting** for its model, ${started}`;
        return `**Waiting** for ${(await db.asks.of(session.key)).length > 0 ? 'an answer' : 'its sub-agents'}, ${started}`;
      case 'success':
        return `**Done** ${ended}`;
      case 'error':
        return `**Failed** ${ended}`;
      case 'timeout':
        return `**Timed out** ${ended}`;
      case 'killed':
        return `**Stopped** ${run.stoppedBy ? `by ${mention(run.stoppedBy)} ` : ''}${ended}`;
      case 'unknown':
        return `**Lost** ${ended}`;
    }
  }

  private async descendantsOf(db: StoreReader, root: Run): Promise<string[]> {
    const runs = (await db.runs.below(root.id)).reverse();
    const statuses = new Map(runs.slice(-DESCENDANTS_SHOWN).map(({ sessionKey, status }) => [sessionKey, status]));
    const found = await Promise.all([root.sessionKey, ...statuses.keys()].map((key) => db.sessions.get(key)));
    const sessions = found
      .filter((session) => session !== undefined)
      .sort((a, b) => (a.child?.number ?? 0) - (b.child?.number ?? 0));
    const lines = asTree(sessions).flatMap(({ session, indent }) => {
      const status = statuses.get(session.key);
      return status ? [`${indent || '└ '}${ICONS[status]} ${titleOf(session.child)} ${status}`] : [];
    });
    return runs.length > DESCENDANTS_SHOWN ? [...lines, '… and more: see `/subagents list`'] : lines;
  }
}
