import { LRUCache } from 'lru-cache';
import type { Config } from '../../infra/config/config.js';
import type { Entry, Session } from '../../infra/store/records.js';
import type { Store, StoreReader, Transaction } from '../../infra/store/store.js';
import type { Access } from './access.js';
import { hasMemberFiles, noteMemberWrite } from './member-files.js';
import { ancestorsOf, descendantsOf } from './relatives.js';

const PAGE_ENTRIES = 200;

/** Finds out whether a model may be acting on the words of somebody who is no operator. Only MCP calls depend on it. */
export class MemberWords {
  /** For each transcript, how far its summarised part has been searched, and what was found. That part never changes. */
  private readonly summarised = new LRUCache<string, { seq: number; found: boolean }>({ max: 1000 });

  constructor(private readonly parts: { store: Store; access: Access; config: Config }) {}

  /** `inViewOf`, outside a transaction. */
  inViewNow(session: Session): Promise<boolean> {
    return this.inViewOf(this.parts.store, session);
  }

  /** In its transcript, in what that summarises, in files that it has used, or in view of one of its sub-agents. */
  async inViewOf(db: StoreReader, session: Session): Promise<boolean> {
    const { access, config } = this.parts;
    if (session.hasMemberWords || (session.turn && !access.isOperator(session.turn.requester))) return true;
    // Nothing would come of the search.
    if (Object.keys(config.mcp.servers).length === 0) return false;
    const operators = await access.operatorIds(db);
    // Whoever sits at the terminal is an operator without being listed.
    if (session.origin.kind === 'terminal' && session.turn) operators.push(session.turn.requester.id);
    for (const one of [session, ...(await descendantsOf(db, session))]) {
      if (one.hasMemberWords || (await this.inTranscriptOf(db, one, operators))) return true;
      if (one.hasUsedFiles && (await hasMemberFiles(db, one, config.agentsById.get(one.agentId)))) return true;
    }
    return false;
  }

  /** Call it before a tool or a harness works with a session's files. */
  async noteFileUse(tx: Transaction, session: Session, effect: 'read' | 'change'): Promise<void> {
    if (effect === 'change' && (await this.inViewOf(tx, session))) {
      await noteMemberWrite(tx, session, this.parts.config.agentsById.get(session.agentId));
    }
    session.hasUsedFiles = true;
  }

  /** Call it before a sub-agent is archived or starts afresh: those above it still have its results. */
  async passUp(tx: Transaction, session: Session): Promise<void> {
    if (!session.child || !(await this.inViewOf(tx, session))) return;
    for (const ancestor of await ancestorsOf(tx, session)) ancestor.hasMemberWords = true;
  }

  private async inTranscriptOf(db: StoreReader, { id, firstSeq }: Session, operators: string[]): Promise<boolean> {
    const known = this.summarised.get(id) ?? { seq: 0, found: false };
    const found = known.found || (await this.search(db, id, known.seq, firstSeq, operators));
    this.summarised.set(id, { seq: firstSeq, found });
    return found || this.search(db, id, firstSeq, Infinity, operators);
  }

  private async search(
    db: StoreReader,
    id: string,
    from: number,
    before: number,
    operators: string[],
  ): Promise<boolean> {
    const isMembers = ({ personId, seq }: Entry): boolean =>
      seq < before && !!personId && !operators.includes(personId);
    for (let seq = from; seq < before; ) {
      const page = await db.transcript.from(id, seq, PAGE_ENTRIES);
      if (page.some(isMembers)) return true;
      seq = (page[PAGE_ENTRIES - 1]?.seq ?? Infinity) + 1;
    }
    return false;
  }
}
