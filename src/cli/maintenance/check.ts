import { holds } from '../../app/upkeep/conditions.js';
import { orphanedFiles } from '../../app/upkeep/files.js';
import { rowsOf } from '../../app/upkeep/rows.js';
import type { Core } from '../../app/wiring.js';
import { messageOf } from '../../base/errors.js';
import { oneLine, plural } from '../../base/text/shorten.js';
import { reasonToRetire } from '../../core/turns/recovery.js';
import type { Binding, Run, Session } from '../../infra/store/records.js';
import type { StoreReader, Transaction, TransactionWork } from '../../infra/store/store.js';
import { remove } from '../../infra/workspace/remove.js';
import { cliTransaction } from './cli-transaction.js';

export interface StoreFinding {
  ok: boolean;
  text: string;
}

/** One thing that is wrong. Beside a running bot it may have passed, so `mend` looks again. */
interface Inconsistency {
  name: string;
  mend(): Promise<unknown>;
}

interface Check {
  /** In the singular and in the plural. */
  what: [string, string];
  find(core: Core): AsyncGenerator<Inconsistency>;
}

const HOUR_MS = 3_600_000;
const NAMED = 5;

/** A check of stored rows. `faultOf` returns how to mend a row, if it needs it, and is asked again before that is done. */
function checkOf<Row>(
  what: Check['what'],
  rows: (core: Core) => AsyncIterable<Row> | Promise<Row[]>,
  again: (tx: Transaction, row: Row) => Promise<Row | undefined>,
  nameOf: (row: Row) => string,
  faultOf: (db: StoreReader, core: Core, row: Row) => Promise<TransactionWork<unknown> | undefined>,
): Check {
  return {
    what,
    async *find(core) {
      for await (const seen of await rows(core)) {
        if (!(await faultOf(core.store, core, seen))) continue;
        const mend = async (tx: Transaction): Promise<unknown> => {
          const row = await again(tx, seen);
          return row && (await faultOf(tx, core, row))?.(tx);
        };
        yield { name: nameOf(seen), mend: () => cliTransaction(core, mend) };
      }
    },
  };
}

/** Runs that nothing will ever end. They end as lost, and whoever waits for them is told. */
function lostRuns(
  what: Check['what'],
  why: (db: StoreReader, core: Core, run: Run, session?: Session) => Promise<string | undefined>,
): Check {
  return checkOf<Run>(
    what,
    ({ store }) => store.runs.live(),
    (tx, { id }) => tx.runs.get(id),
    ({ id }) => id.slice(0, 8),
    async (db, core, run) => {
      const reason = run.endedAt === undefined && (await why(db, core, run, await db.sessions.get(run.sessionKey)));
      return reason ? (tx) => core.endings.finish(tx, run, { status: 'unknown', reason }) : undefined;
    },
  );
}

async function whyStale(db: StoreReader, { clock }: Core, run: Run, session?: Session): Promise<string | undefined> {
  if (!session) return undefined;
  const { key, turn, state } = session;
  if (turn && (state === 'running' || turn.suspended)) return reasonToRetire(session, turn, clock.now());
  const isStuck = state === 'idle' && !turn && (await db.runs.liveUnder(key)).length === 0;
  return isStuck || session.runId !== run.id ? 'Nothing was left to carry it on.' : undefined;
}

/** A check of the sessions that have this field. */
function sessionsWith(
  field: keyof Session,
  what: Check['what'],
  faultOf: (db: StoreReader, core: Core, session: Session) => Promise<TransactionWork<unknown> | undefined>,
): Check {
  return checkOf<Session>(
    what,
    ({ store }) => rowsOf(store, store.sessions, { where: holds(`"${field}":`) }),
    (tx, { key }) => tx.sessions.get(key),
    ({ lastRunId, key }) => lastRunId?.slice(0, 8) ?? key,
    faultOf,
  );
}

const CHECKS: Check[] = [
  lostRuns(['stale run', 'stale runs'], whyStale),
  lostRuns(['run without a session', 'runs without a session'], async (_db, _core, _run, session) =>
    session ? undefined : 'Its session no longer exists.',
  ),
  checkOf<Binding>(
    ['binding without a session', 'bindings without a session'],
    ({ store }) => store.bindings.all(),
    (tx, { place }) => tx.bindings.get(place.id),
    ({ place }) => place.id,
    async (db, { bindings }, { sessionKey, place }) =>
      (await db.sessions.get(sessionKey))?.thread?.id === place.id ? undefined : (tx) => bindings.unbind(tx, place.id),
  ),
  sessionsWith(
    'thread',
    ['session that lost its binding', 'sessions that lost their binding'],
    async (db, { archive }, session) => {
      if (!session.thread || (await db.bindings.get(session.thread.id))?.sessionKey === session.key) return undefined;
      return (tx) => {
        session.thread = undefined;
        archive.schedule(tx, session);
      };
    },
  ),
  sessionsWith('sealed', ['tombstone', 'tombstones'], async (_db, _core, session) => {
    if (session.sealed !== 'tombstone') return undefined;
    return () => {
      session.sealed = undefined;
    };
  }),
  {
    what: ['orphaned outgoing file', 'orphaned outgoing files'],
    async *find(core) {
      for (const path of await orphanedFiles(core, Date.now() - HOUR_MS))
        yield { name: path, mend: () => remove(path) };
    },
  },
];

/** Looks for records that disagree, and with `fix` mends them. One finding for each kind. */
export async function checkRecords(core: Core, { fix }: { fix: boolean }): Promise<StoreFinding[]> {
  const found: [Check, Inconsistency[]][] = [];
  // All are found before any is mended, or the tombstone of a run that is ended here would be lifted at once.
  for (const check of CHECKS) {
    const faults: Inconsistency[] = [];
    for await (const fault of check.find(core)) faults.push(fault);
    found.push([check, faults]);
  }
  const findings: StoreFinding[] = [];
  for (const [{ what }, faults] of found) {
    if (fix) for (const fault of faults) await fault.mend();
    const names =
      faults
        .slice(0, NAMED)
        .map(({ name }) => name)
        .join(', ') + (faults.length > NAMED ? ', …' : '');
    const list = `${plural(faults.length, ...what)}: ${names}.`;
    if (faults.length === 0) findings.push({ ok: true, text: `No ${what[1]}.` });
    else
      findings.push({
        ok: fix,
        text: fix ? `Mended ${list}` : `${list} \`heddle tasks maintenance --apply\` mends this.`,
      });
  }
  return findings;
}

async function checkIntegrity({ store }: Core): Promise<StoreFinding> {
  if (store.driver.dialect !== 'sqlite') return { ok: true, text: 'The database answers.' };
  try {
    const verdict = String((await store.query('pragma integrity_check(1)', []))[0]?.integrity_check);
    if (verdict === 'ok') return { ok: true, text: 'The store is intact.' };
    return { ok: false, text: `The store is damaged (${oneLine(verdict, 200)}). Move it aside and restore a backup.` };
  } catch (error) {
    return { ok: false, text: messageOf(error) };
  }
}

/** For `doctor`. Nothing is written to a damaged store. */
export async function checkStore(core: Core, options: { fix: boolean }): Promise<StoreFinding[]> {
  const integrity = await checkIntegrity(core);
  if (!integrity.ok) return [integrity];
  const notable = (await checkRecords(core, options)).filter(({ text }) => !text.startsWith('No '));
  const failed = (await core.store.outbox.failed()).length;
  if (failed > 0) {
    notable.push({ ok: false, text: `${plural(failed, 'post')} could not be sent. \`heddle tasks list\` says why.` });
  }
  return [integrity, ...notable];
}
