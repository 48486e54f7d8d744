import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../../base/errors.js';
import type { ToolContext } from '../../core/turns/tool.js';
import { type Environment, findProgram, hostEnvironment } from '../../infra/workspace/processes.js';
import { OWN_FOLDER, type Workspace } from '../../infra/workspace/workspace.js';
import { type Hit, LINE_BYTES, type SearchQuery } from './query.js';
import { readAt } from './read.js';
import { ripgrep } from './ripgrep.js';
import { scanInThread } from './scan.js';

const MAX_HITS = 200;
const MAX_PATTERN_CHARS = 2000;
const TIME_LIMIT_MS = 10_000;

/** Runs a query off the main thread: in ripgrep if `env` is given and has it on its PATH. */
export async function search(
  query: SearchQuery,
  { workspace, signal }: ToolContext,
  maxChars: number,
  env?: Environment,
  timeLimitMs = TIME_LIMIT_MS,
): Promise<string> {
  const patterns = `${query.pattern ?? ''}${query.glob ?? ''}`;
  if (patterns === '' || patterns.length > MAX_PATTERN_CHARS || patterns.includes('\0')) {
    throw new Refusal(`Give a pattern of 1 to ${MAX_PATTERN_CHARS} characters, with no NUL in it.`);
  }
  const starts = await startsOf(query.path, workspace);
  const glob = query.glob && (await relativeGlob(query.glob, workspace));
  const find = env && findProgram('rg', env) ? ripgrep(hostEnvironment(env)) : scanInThread;

  const hits: Hit[] = [];
  const stop = new AbortController();
  const stopWith = (reason: string) => (): void => stop.abort(reason);
  const tooMany = stopWith('There are more: narrow the pattern or the path.');
  const abort = stopWith('Stopped.');
  const timer = setTimeout(
    stopWith(`Stopped after ${timeLimitMs / 1000} s: simplify the pattern or narrow the path.`),
    timeLimitMs,
  );
  signal.addEventListener('abort', abort);
  try {
    signal.throwIfAborted();
    const found = (hit: Hit): unknown => (hits.length < MAX_HITS ? hits.push(hit) : tooMany());
    // What lies in a shared folder's own `OWN_FOLDER` is hidden by the conversation's.
    const foundInShared = (hit: Hit): unknown => hit.path.startsWith(`${OWN_FOLDER}/`) || found(hit);
    await Promise.all(
      starts.map(({ root, path }) =>
        find(root, { ...query, path, glob }, stop.signal, workspace.own && path === '.' ? foundInShared : found),
      ),
    );
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
  signal.throwIfAborted();

  let text = '';
  for (const row of await confirm(hits, workspace)) {
    if (text.length + row.length < maxChars) text += `${row}\n`;
    else tooMany();
  }
  return stop.signal.aborted ? `${text}[${String(stop.signal.reason)}]` : text.trimEnd() || 'Nothing matches.';
}

/** Where on the host to look. The whole of a shared folder is two places, since its `OWN_FOLDER` lies elsewhere. */
async function startsOf(named: string, workspace: Workspace): Promise<{ root: string; path: string }[]> {
  const path = await workspace.locate(named);
  const root = await workspace.rootOf(path);
  const stats = await stat(join(root, path)).catch(() => undefined);
  // Opening gives the reason when it is missing or no regular file.
  if (!stats?.isDirectory()) await (await workspace.open(path)).close();
  const own = path === '.' && workspace.own ? await startsOf(OWN_FOLDER, workspace).catch(() => []) : [];
  return [{ root, path }, ...own];
}

async function relativeGlob(glob: string, workspace: Workspace): Promise<string> {
  return /^\/|(^|\/)\.\.(\/|$)/.test(glob) ? workspace.locate(glob) : glob.replace(/^\.\//, '');
}

/**
 * A finder opens files by name, so a symlink swapped in meanwhile could lead it outside. Only hits that can be
 * read again through the workspace are shown.
 */
async function confirm(hits: Hit[], workspace: Workspace): Promise<string[]> {
  const paths = [...new Set(hits.map((hit) => hit.path))].sort();
  const confirmFile = async (path: string): Promise<string[]> => {
    const file = await workspace.open(path);
    try {
      const rows: string[] = [];
      for (const { line } of hits.filter((hit) => hit.path === path)) {
        if (!line) return [path];
        if (!(await readAt(file, line.position, line.start.length)).equals(line.start)) continue;
        const text = Buffer.from(line.start).toString().trimEnd();
        rows.push(`${path}:${line.number}:${text}${line.start.length === LINE_BYTES ? ' [line cut]' : ''}`);
      }
      return rows;
    } finally {
      await file.close();
    }
  };
  return (await Promise.all(paths.map((path) => confirmFile(path).catch(() => [])))).flat();
}
