import { join } from 'node:path';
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
  /** Without its own git's state. */
  checkpoint: Checkpoint;
  change: Change;
  files: FileChange[];
}

/** Ends the name of the folder in which a landing is checked. */
export const CHECK_SUFFIX = '-check';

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
  const checkpoint = { base, files: await copy.saveFiles(base) };
  const files = await copy.history.changes(base, checkpoint.files);
  const total = (kind: 'added' | 'removed'): number => files.reduce((sum, file) => sum + file[kind], 0);
  const change = { files: checkpoint.files, fileCount: files.length, added: total('added'), removed: total('removed') };
  return { checkpoint, change, files };
}

/** The message that a change would land with. */
export async function messageFor({ child, copy: record }: CopyOwner, copy: Copy, base: ObjectId): Promise<string> {
  return record.message ?? (await copy.ownMessages(base)) ?? child.label;
}
