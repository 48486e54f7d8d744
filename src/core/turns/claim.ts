import { setMaxListeners } from 'node:events';
import type { Clock } from '../../base/clock.js';
import type { Session, Turn } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';

/** The session has been killed, reset or claimed by somebody else. */
export class Superseded extends Error {
  override name = 'Superseded';
}

/** One process's hold on a session's turn. Every write of the turn goes through `commit`. */
export class Claim {
  readonly epoch: number;
  private readonly stopping = new AbortController();
  readonly signal = this.stopping.signal;
  /** Aborts the model call alone. */
  private modelCall = new AbortController();

  constructor(
    private readonly parts: { store: Store; clock: Clock },
    /** As of the last commit. */
    public session: Session,
    public turn: Turn,
  ) {
    this.epoch = session.epoch;
    setMaxListeners(0, this.signal);
  }

  /** Runs `work` in a transaction, if the session is still ours. */
  commit<T>(
    work: (tx: Transaction, session: Session, turn: Turn) => Promise<T> | T,
    options?: { durable: boolean },
  ): Promise<T> {
    const { store, clock } = this.parts;
    return store.transaction(
      { tree: this.session.treeId },
      async (tx) => {
        const session = await tx.sessions.get(this.session.key);
        const turn = session?.turn;
        if (!turn || session.epoch !== this.epoch || session.state !== 'running') throw new Superseded();
        turn.aliveAt = clock.now();
        tx.afterCommit(() => {
          this.session = session;
          this.turn = turn;
        });
        return work(tx, session, turn);
      },
      options,
    );
  }

  /** Call it before taking from the inbox, so that guidance which arrives afterwards aborts the coming model call. */
  resetModelCall(): void {
    this.modelCall = new AbortController();
    if (this.signal.aborted) this.modelCall.abort();
  }

  get modelCallSignal(): AbortSignal {
    return this.modelCall.signal;
  }

  abortModelCall(): void {
    this.modelCall.abort();
  }

  abort(): void {
    this.stopping.abort();
    this.modelCall.abort();
  }
}
