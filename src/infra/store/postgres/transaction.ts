import { crc32 } from 'node:zlib';
import pg from 'pg';
import { Conflict, type DriverTransaction, type Query } from '../driver.js';

/** A division by zero, or a duplicate key: how a guarded write says that its row has changed. */
const ROW_CHANGED = new Set(['22012', '23505']);
const DEADLOCK = '40P01';

/** The number of a named lock. Two names with one number only wait for each other needlessly. */
export const lockNumber = (name: string): number => crc32(name) | 0;

/**
 * One transaction on a pipelined connection. Statements go out in order without waiting for the earlier ones, so only
 * a statement whose rows are needed costs a round trip: `begin` travels with the first read, and the writes with `commit`.
 */
export class PostgresTransaction implements Pick<DriverTransaction, 'query' | 'send'> {
  /** The first statement that failed, unless a rollback to a savepoint has undone it. */
  failure?: Error;
  /** The locks were granted, so whatever went wrong came later. */
  hasBegun = false;
  readonly begun: Promise<void>;
  private isConflict = false;
  private isCorked = false;

  constructor(
    private readonly client: pg.PoolClient,
    private readonly statement: (sql: string, parameters: readonly unknown[]) => pg.QueryConfig,
    begin: string,
  ) {
    this.begun = this.submit(begin, []).then(() => void (this.hasBegun = true));
    this.begun.catch(() => {});
  }

  readonly query: Query = async (sql, parameters) => {
    const { rows } = await this.submit(sql, parameters);
    if (sql.startsWith('rollback to')) {
      this.failure = undefined;
      this.isConflict = false;
    }
    return rows;
  };

  send(sql: string, parameters: readonly unknown[]): void {
    this.submit(sql, parameters, true).catch(() => {});
  }

  /** `last` are statements to send with it. */
  async commit(last: string): Promise<void> {
    // Until then, a lost connection is known to have committed nothing.
    await this.begun;
    await this.submit(`${last}commit`, []);
    // After a failed statement, Postgres answers `commit` with a silent rollback.
    if (this.failure) throw this.failure;
  }

  /** Says whether the connection is fit for further use. */
  rollBack(): Promise<boolean> {
    return this.client.query('rollback').then(
      () => true,
      () => false,
    );
  }

  /** What to throw for an error that ended the transaction. */
  explain(error: unknown): unknown {
    return this.isConflict ? new Conflict('Another transaction came first.', { cause: this.failure }) : error;
  }

  private async submit(sql: string, parameters: readonly unknown[], isGuarded = false): Promise<pg.QueryResult> {
    this.gatherIntoOnePacket();
    try {
      return await this.client.query(this.statement(sql, parameters));
    } catch (error) {
      if (!this.failure && error instanceof pg.DatabaseError) {
        this.isConflict = error.code === DEADLOCK || (isGuarded && ROW_CHANGED.has(error.code ?? ''));
      }
      throw (this.failure ??= error as Error);
    }
  }

  private gatherIntoOnePacket(): void {
    if (this.isCorked) return;
    const { stream } = (this.client as pg.PoolClient & pg.Client).connection;
    this.isCorked = true;
    stream.cork();
    process.nextTick(() => {
      this.isCorked = false;
      stream.uncork();
    });
  }
}
