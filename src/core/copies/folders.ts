import { chmod, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Config } from '../../infra/config/config.js';
import { Checkout } from '../../infra/git/checkout.js';
import { type Checkpoint, Copy } from '../../infra/git/copy.js';
import type { ObjectId } from '../../infra/git/git.js';
import type { FileChange } from '../../infra/git/history.js';
import type { Change, CopyRecord } from '../../infra/store/copy-record.js';
import { realPathOf } from '../../infra/workspace/paths.js';
import { type HostView, hostView, privatePaths, probeSandbox } from '../../infra/workspace/sandbox.js';
import { Workspace } from '../../infra/workspace/workspace.js';
import { copiesFolder } from '../../infra/workspace/workspaces.js';
import { baseOf, type CopyOwner } from './record.js';

/** A copy as it is now. */
export interface Measurement {
  checkpoint: Checkpoint;
  change: Change;
  files: FileChange[];
}

/** Ends the name of the folder in which a landing is checked. */
export const CHECK_SUFFIX = '-check';

const INSTRUCTION_FILES = ['AGENTS.md', 'CLAUDE.md'];
const SKILL_FOLDERS = ['.agents/skills', '.claude/skills'];
const MAX_GUIDE_FILE_BYTES = 1024 * 1024;

export const copyFolder = (stateDir: string, { treeId, child }: CopyOwner): string =>
  join(copiesFolder(stateDir, treeId), String(child.number));

/** Opens the folders of copies. */
export class CopyFolders {
  private confinement?: Promise<HostView | undefined>;

  constructor(private readonly config: Config) {}

  /** It need not exist yet. With a `suffix`, it is a further copy beside the sub-agent's own. */
  async open(session: CopyOwner, suffix = ''): Promise<Copy> {
    const { env, stateDir } = this.config;
    const { root, branch, onto } = session.copy;
    this.confinement ??= probeSandbox(env).then(({ works }) =>
      works ? hostView(env, privatePaths(this.config)) : undefined,
    );
    const folder = await realPathOf(copyFolder(stateDir, session) + suffix);
    return new Copy(folder, await Checkout.open(root, env), { own: branch, onto }, env, await this.confinement);
  }
}

export const workspaceOf = ({ work, mounts }: Copy): Workspace => new Workspace(work, undefined, mounts);

export async function measure(copy: Copy, record: CopyRecord): Promise<Measurement> {
  const base = baseOf(record);
  const checkpoint = await copy.checkpoint(base);
  const files = await copy.history.changes(base, checkpoint.files);
  const total = (kind: 'added' | 'removed'): number => files.reduce((sum, file) => sum + file[kind], 0);
  const change = { files: checkpoint.files, fileCount: files.length, added: total('added'), removed: total('removed') };
  return { checkpoint, change, files };
}

/** The message that a change would land with. */
export async function messageFor({ child, copy: record }: CopyOwner, copy: Copy, base: ObjectId): Promise<string> {
  return record.message ?? (await copy.ownMessages(base)) ?? child.label;
}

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
