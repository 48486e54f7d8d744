import { hash } from 'node:crypto';
import type { Core } from '../app/wiring.js';
import { Refusal } from '../base/errors.js';
import { oneLine, plural } from '../base/text/shorten.js';
import { AT_THE_HOST, tokensOf } from '../core/delivery/markup.js';
import { runtimeOf } from '../core/subagents/wording.js';
import type { Config } from '../infra/config/config.js';
import type { Post } from '../infra/store/posts.js';
import type { Run } from '../infra/store/records.js';
import type { StoreReader } from '../infra/store/store.js';
import { endOf } from '../infra/store/tables.js';
import { checkRecords } from './maintenance/check.js';
import { cliTransaction } from './maintenance/cli-transaction.js';
import { withStore } from './stored.js';

/** What an action has to say, for people and for `--json`. */
interface Report {
  text: string;
  data: unknown;
}
export type TaskAction = 'list' | 'show' | 'cancel' | 'retry' | 'maintenance';
type TaskFacts = Record<string, string | number | undefined>;
type Task = { run: Run; post?: undefined } | { post: Post; run?: undefined };

const RECENT_RUNS = 20;
const SHORT_ID = 8;

/** A post's own key is too long to type. */
const idOf = ({ key }: Post): string => hash('sha1', key).slice(0, SHORT_ID);
const timeOf = (at: number | undefined): string | undefined => (at ? new Date(at).toISOString() : undefined);
/** People's text must not reach a terminal as control codes. */
const shown = (value: TaskFacts[string], maxChars: number): string => oneLine(String(value ?? ''), maxChars);

async function runFacts({ store, files, clock }: Core, run: Run): Promise<TaskFacts> {
  const session = await store.sessions.get(run.sessionKey);
  return {
    id: run.id,
    status: run.status,
    time: runtimeOf(run, clock.now()),
    tokens: tokensOf(run.treeUsage),
    usd: run.treeUsage.usd,
    requester: run.requester.name,
    requesterId: run.requester.id,
    conversation: run.treeId,
    label: session?.child && `#${session.child.number} ${session.child.label}`,
    agent: session?.agentId,
    model: session?.child?.models[0],
    thread: session?.thread?.id,
    created: timeOf(run.createdAt),
    started: timeOf(run.startedAt),
    ended: timeOf(run.endedAt),
    sessionKey: run.sessionKey,
    transcript: session && (await files.pathOf(store, session.id)),
    reason: run.reason,
    result: run.result,
  };
}

function postFacts(post: Post): TaskFacts {
  const { place, failed, sessionKey, body } = post;
  const text = body.kind === 'message' ? body.text : undefined;
  return { id: idOf(post), conversation: place.id, reason: failed, sessionKey, text };
}

function table(title: string, rows: TaskFacts[], columns: string[]): string {
  if (rows.length === 0) return `${title}: none`;
  const cell = (row: TaskFacts, column: string): string =>
    column === 'id' ? String(row.id).slice(0, SHORT_ID) : shown(row[column], 100);
  const lines = [
    columns.map((name) => name.toUpperCase()),
    ...rows.map((row) => columns.map((name) => cell(row, name))),
  ];
  const widths = columns.map((_, i) => Math.max(...lines.map((cells) => cells[i]?.length ?? 0)));
  const padded = lines.map((cells) => cells.map((text, i) => text.padEnd(widths[i] ?? 0)).join('  '));
  return [`${title}:`, ...padded.map((line) => `  ${line.trimEnd()}`)].join('\n');
}

async function list(core: Core): Promise<Report> {
  const { store } = core;
  const ended = store.sql.selectFrom('runs').select('data').where('tree', 'is', null);
  // SQLite numbers rows as they are added, which spares every run the cost of another index.
  const age = store.driver.dialect === 'sqlite' ? 'rowid' : 'created';
  const rows = await store.prepare(() => ended.orderBy(age, 'desc').limit(RECENT_RUNS))();
  const factsOf = (runs: Run[]): Promise<TaskFacts[]> => Promise.all(runs.map((run) => runFacts(core, run)));
  const live = await factsOf((await store.runs.live()).sort((a, b) => b.createdAt - a.createdAt));
  const recent = await factsOf(rows.map(({ data }) => JSON.parse(data as string) as Run));
  const posts = (await store.outbox.failed()).map(postFacts);
  const columns = ['id', 'status', 'time', 'tokens', 'requester', 'conversation', 'label'];
  const tables = [
    table('Live runs', live, columns),
    table('Recent runs', recent, columns),
    table('Posts that were given up', posts, ['id', 'conversation', 'reason']),
  ];
  return { text: tables.join('\n\n'), data: { live, recent, posts } };
}

async function find(db: StoreReader, words: string | undefined): Promise<Task> {
  const id = words?.trim().toLowerCase();
  if (!id) throw new Refusal('Give the id of a run or a post. `heddle tasks list` shows them.');
  const runs = await db.runs.idsBetween(id, endOf(id));
  const posts = (await db.outbox.failed()).filter((post) => idOf(post).startsWith(id));
  const [task, other]: Task[] = [...runs.map((run) => ({ run })), ...posts.map((post) => ({ post }))];
  if (!task) throw new Refusal(`No run or post has the id "${shown(id, 40)}". \`heddle tasks list\` shows them.`);
  if (!other) return task;
  throw new Refusal(
    `"${id}" fits ${[...runs.map((run) => run.id), ...posts.map(idOf)].join(', ')}. Give more of the id.`,
  );
}

async function show(core: Core, id: string | undefined): Promise<Report> {
  const { run, post } = await find(core.store, id);
  const facts = run ? await runFacts(core, run) : postFacts(post);
  const known = Object.entries(facts).filter(([, value]) => value !== undefined);
  return { text: known.map(([name, value]) => `${name.padEnd(14)}${shown(value, 2000)}`).join('\n'), data: facts };
}

function cancel(core: Core, id: string | undefined): Promise<Report> {
  return cliTransaction(core, async (tx) => {
    const { run, post } = await find(tx, id);
    if (post) {
      tx.outbox.delete(post.key);
      return { text: `Post ${idOf(post)} will not be sent.`, data: { dropped: idOf(post) } };
    }
    const stopped = await core.control.kill(tx, [run.id], AT_THE_HOST);
    if (stopped === 0) throw new Refusal(`That run has ended already, as ${run.status}.`);
    return { text: `Stopped ${plural(stopped, 'run')}.`, data: { stopped } };
  });
}

function retry(core: Core, id: string | undefined): Promise<Report> {
  const { outbox, resumer } = core;
  return cliTransaction(core, async (tx) => {
    const { run, post } = await find(tx, id);
    if (post) {
      await outbox.retry(tx, post);
      return { text: `Post ${idOf(post)} is queued again.`, data: { queued: idOf(post) } };
    }
    const session = await tx.sessions.get(run.sessionKey);
    if (session?.runId) throw new Refusal(`Its session is at work, on run ${session.runId}.`);
    if (session && session.lastRunId !== run.id)
      throw new Refusal(`Its session has gone on since. Its last run is ${session.lastRunId}.`);
    if (run.status === 'success') throw new Refusal('That run succeeded. `/subagents send` gives it a follow-up.');
    const { id: runId } = await resumer.resume(tx, run.id, run.requester, true);
    return { text: `It goes on as run ${runId}.`, data: { runId } };
  });
}

async function maintenance(core: Core, apply: boolean): Promise<Report> {
  const findings = await checkRecords(core, { fix: apply });
  return { text: findings.map(({ ok, text }) => `${ok ? '✓' : '✗'} ${text}`).join('\n'), data: findings };
}

/** Looks at and controls the work in the store, whether the bot is running or not. */
export async function tasks(
  config: Config,
  action: TaskAction,
  id?: string,
  { apply = false, json = false }: { apply?: boolean; json?: boolean } = {},
): Promise<void> {
  const act = { list, show, cancel, retry, maintenance: (core: Core) => maintenance(core, apply) }[action];
  if (apply && action !== 'maintenance') throw new Refusal('--apply is only for `heddle tasks maintenance`.');
  if (id !== undefined && ['list', 'maintenance'].includes(action))
    throw new Refusal(`\`heddle tasks ${action}\` takes no id.`);
  const { text, data } = await withStore(config, (core) => act(core, id));
  console.log(json ? JSON.stringify(data, undefined, 2) : text);
}
