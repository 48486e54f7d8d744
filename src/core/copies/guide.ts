// A repository's instructions and skills for agents, kept in its copy's `guide` folder.
import { chmod, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Copy } from '../../infra/git/copy.js';
import { workspaceOf } from './folders.js';

const INSTRUCTION_FILES = ['AGENTS.md', 'CLAUDE.md'];
const SKILL_FOLDERS = ['.agents/skills', '.claude/skills'];
const MAX_GUIDE_FILE_BYTES = 1024 * 1024;

/** Sets aside a new copy's instructions and skills, so that the sub-agent can't rewrite its own prompt. */
export async function saveGuide(copy: Copy): Promise<void> {
  const workspace = workspaceOf(copy);
  const skills = await Promise.all(SKILL_FOLDERS.map((folder) => workspace.files(folder).catch(() => [])));
  const wanted = INSTRUCTION_FILES.map((name) => ({ from: name, to: name }));
  for (const [i, folder] of SKILL_FOLDERS.entries()) {
    // The folder may be a link to another place in the repository.
    const real = await workspace.locate(folder).catch(() => folder);
    for (const { path } of skills[i] ?? []) wanted.push({ from: path, to: folder + path.slice(real.length) });
  }
  for (const { from, to } of wanted) {
    const data = await workspace.read(from, MAX_GUIDE_FILE_BYTES).catch(() => undefined);
    if (!data) continue;
    const path = join(copy.folder, 'guide', to);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, data);
    await chmod(path, 0o755);
  }
}

export const skillFoldersOf = (folder: string): string[] => SKILL_FOLDERS.map((name) => join(folder, 'guide', name));

/** The repository's instructions for agents, as `saveGuide` found them. */
export async function readInstructions(folder: string): Promise<{ name: string; text: string } | undefined> {
  for (const name of INSTRUCTION_FILES) {
    const text = await readFile(join(folder, 'guide', name), 'utf8').catch(() => '');
    if (text.trim()) return { name, text: text.trim() };
  }
  return undefined;
}
