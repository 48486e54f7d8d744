import {
  type Compilable,
  type CompiledQuery,
  DummyDriver,
  Kysely,
  type LimitNode,
  PostgresQueryCompiler,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from 'kysely';
import type { Driver, Query } from './driver.js';

export type SqlBuilder = Kysely<Record<string, Record<string, unknown>>>;
/** Compiled SQL, which runs through a `Query` or a `Send`. */
export type Statement<Args extends unknown[]> = <Result>(
  run: (sql: string, parameters: readonly unknown[]) => Result,
  ...args: Args
) => Result;

/** Stands for an argument while a statement is compiled. */
class Slot {
  constructor(readonly index: number) {}
}
const MAX_ARGUMENTS = 20;

class SqliteCompiler extends SqliteQueryCompiler {
  /** SQLite plans a statement anew whenever a bare parameter is bound as its limit. */
  protected override visitLimit(node: LimitNode): void {
    super.visitLimit(node);
    this.append(' + 0');
  }
}

/** A Kysely that only builds SQL. The driver runs it. */
export function sqlBuilderFor(dialect: Driver['dialect']): SqlBuilder {
  return new Kysely({
    dialect: {
      createAdapter: () => new SqliteAdapter(),
      createDriver: () => new DummyDriver(),
      createIntrospector: (db) => new SqliteIntrospector(db),
      createQueryCompiler: () => (dialect === 'sqlite' ? new SqliteCompiler() : new PostgresQueryCompiler()),
    },
  });
}

/** Compiles a statement once, on first use. `build` may only pass its arguments on as values. */
export function compile<Args extends unknown[]>(build: (...args: Args) => Compilable): Statement<Args> {
  let compiled: CompiledQuery | undefined;
  return (run, ...args) => {
    compiled ??= build(...(Array.from({ length: MAX_ARGUMENTS }, (_, i) => new Slot(i)) as Args)).compile();
    return run(
      compiled.sql,
      compiled.parameters.map((value) => (value instanceof Slot ? args[value.index] : value)),
    );
  };
}

/** Plain SQL, for what the tables have no method for. Neither scopes nor a transaction's unsaved edits apply to it. */
export abstract class SqlRunner {
  abstract readonly query: Query;

  constructor(
    readonly driver: Driver,
    readonly sql: SqlBuilder,
  ) {}

  /** Like `compile`, for a statement that always runs here. */
  prepare<Args extends unknown[]>(build: (...args: Args) => Compilable): (...args: Args) => ReturnType<Query> {
    const statement = compile(build);
    return (...args) => statement(this.query, ...args);
  }
}
