import { randomUUID } from 'node:crypto';
import type { Clock } from '../../base/clock.js';
import type { Config } from '../../infra/config/config.js';
import type { Run, Session, SessionKey, SubAgentSession } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import type { Access } from '../policy/access.js';
import type { Inbox } from './inbox.js';

const IDLE_MS = 30 * 60_000;

/** Call it when a run starts something that may outlast it. */
export function openWorkbench(session: Session): void {
  if (session.child) session.workbench ??= session.runId;
}

/** A sub-agent's workbench is its background commands, home, /tmp, pages and harness. It lasts between its runs. */
export class Workbenches {
  private readonly host = randomUUID();

  constructor(private readonly parts: { inbox: Inbox; access: Access; config: Config; clock: Clock }) {}

  afterRun(tx: Transaction, session: SubAgentSession, run: Run): void {
    const { access, config } = this.parts;
    if (config.agentsById.get(session.agentId)?.runtime) session.workbench ??= run.id;
    // A guest can stop their own follow-up, but not what the owner has left running.
    const isGuests = run.requester.id !== session.child.owner.id && !access.isOperator(run.requester);
    const wasStopped = run.status !== 'success' && run.status !== 'error' && !isGuests;
    const expectsNoMessage = run.delegated || run.source === 'cron' || session.child.cleanup === 'delete';
    if (wasStopped) this.end(tx, session, 'you were stopped');
    else if (expectsNoMessage && !session.thread) this.end(tx, session, 'your task ended');
    else this.keep(tx, session);
  }

  /** Call it before each model call. Processes and pages belong to one process of the bot, and do not outlast it. */
  noteRestart(tx: Transaction, session: Session): void {
    if (!session.child || !session.workbench) return;
    const text = '[system] The bot has restarted, which ended your background commands and closed your browser pages.';
    if (session.workbenchHost && session.workbenchHost !== this.host) {
      this.parts.inbox.note(tx, session, { text, person: session.child.owner, place: session.origin });
    }
    session.workbenchHost = this.host;
  }

  /** Has it end after this long, unless a run is at work by then. */
  keep(tx: Transaction, { key, workbench }: Session, forMs = IDLE_MS): void {
    if (workbench) tx.deadlines.set({ kind: 'workbench', subject: key, dueAt: this.parts.clock.now() + forMs });
  }

  async expire(tx: Transaction, key: SessionKey): Promise<void> {
    const session = await tx.sessions.get(key);
    if (session && !session.runId) this.end(tx, session, 'you were idle or left your thread');
  }

  /** Says whether there was one. */
  end(tx: Transaction, session: Session, why: string): boolean {
    if (!session.child || !session.workbench) return false;
    tx.include({ tree: session.treeId });
    tx.signal({ kind: 'release', sessionKey: session.key, scope: session.workbench });
    tx.deadlines.clear('workbench', session.key);
    session.workbench = undefined;
    session.workbenchHost = undefined;
    session.grants = undefined;
    const text =
      `[system] Your background commands and browser pages were closed, and your home and /tmp emptied, because ${why}.` +
      (session.copy ? '' : ' The files in your workspace are as you left them.');
    this.parts.inbox.note(tx, session, { text, person: session.child.owner, place: session.origin });
    return true;
  }
}
