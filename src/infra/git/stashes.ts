import { join } from 'node:path';
import { readText } from '../workspace/paths.js';
import type { Branch } from './checkout.js';

/** A ref names only the latest stash. The others are in its log, from which they get names such as `stash-1`. */
export async function olderStashes(gitDir: string): Promise<Branch[]> {
  const log = await readText(join(gitDir, 'logs/refs/stash'));
  const commits = log?.match(/(?<=^[0-9a-f]+ )[0-9a-f]{40,64}(?= )/gm) ?? [];
  return commits
    .reverse()
    .slice(1)
    .map((commit, i) => ({ name: `stash-${i + 1}`, commit }));
}
