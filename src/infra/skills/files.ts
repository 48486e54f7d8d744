// The files of one skill. Nothing outside its folder is read, and nothing hidden in it, where a `.env` would be.
import { readdir, realpath } from 'node:fs/promises';
import { join, relative, resolve, sep } from 'node:path';
import { Refusal } from '../../base/errors.js';
import { codeOf, isInside, openReal } from '../workspace/paths.js';

export const SKILL_FILE = 'SKILL.md';

const isHidden = (name: string): boolean => name.startsWith('.');
const NOT_LISTED = ['node_modules', '__pycache__'];

/** `folder` is a real path. Throws a `Refusal` for whatever can't be read. */
export async function readSkillFile(folder: string, file: string, maxBytes: number): Promise<Buffer> {
  const check = (path: string): string => {
    if (isInside(folder, path) && !relative(folder, path).split(sep).some(isHidden)) return path;
    throw new Refusal(`${file} is hidden, or leads outside the skill's folder. Only its own files can be read.`);
  };
  try {
    const handle = await openReal(check(await realpath(check(resolve(folder, file)))));
    try {
      const stats = await handle.stat();
      if (!stats.isFile()) throw new Refusal(`${file} is not a regular file. Name one of the skill's files.`);
      if (stats.size > maxBytes) throw new Refusal(`${file} has ${stats.size} bytes, and the limit is ${maxBytes}.`);
      return await handle.readFile();
    } finally {
      await handle.close();
    }
  } catch (error) {
    const code = codeOf(error);
    if (!code) throw error;
    // The error's own words hold the host's path.
    throw new Refusal(
      code === 'ENOENT' ? `The skill has no ${file}. Check the name.` : `${file} can't be read (${code}).`,
    );
  }
}

/** Up to `limit` files beside SKILL.md, the least deep first. */
export async function listSkillFiles(folder: string, limit: number): Promise<string[]> {
  const files: string[] = [];
  const folders = [''];
  for (const below of folders) {
    if (files.length >= limit) break;
    const entries = await readdir(join(folder, below), { withFileTypes: true }).catch(() => []);
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(below, entry.name);
      if (isHidden(entry.name) || NOT_LISTED.includes(entry.name) || path === SKILL_FILE) continue;
      (entry.isDirectory() ? folders : files).push(path);
    }
  }
  return files.slice(0, limit);
}
