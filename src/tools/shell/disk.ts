import { Workspace } from '../../infra/workspace/workspace.js';

/** The folders that a scope's sandboxed commands write to, and the room left in them. */
export class Disk {
  /** Holds the private home and /tmp. */
  readonly scratch: Workspace;
  private lastRoomBytes: number;
  private measuring?: Promise<number>;

  constructor(
    readonly workspace: Workspace,
    scratchFolder: string,
    limitBytes: number,
  ) {
    this.scratch = new Workspace(scratchFolder, limitBytes);
    this.lastRoomBytes = Math.min(limitBytes, workspace.limitBytes ?? limitBytes);
  }

  /** As last measured, so that a command need not wait for a walk. Negative when a limit is passed. */
  async roomBytes(): Promise<number> {
    return this.lastRoomBytes > 0 ? this.lastRoomBytes : this.measure();
  }

  /** Waits for a walk under way, which would make the folders again if they were removed under it. */
  async idle(): Promise<void> {
    await this.measuring;
  }

  measure(): Promise<number> {
    const roomIn = async (folder: Workspace): Promise<number> =>
      folder.limitBytes === undefined ? Number.POSITIVE_INFINITY : folder.limitBytes - (await folder.measureBytes());
    this.measuring ??= Promise.all([this.workspace, this.scratch].map(roomIn))
      .then((rooms) => (this.lastRoomBytes = Math.min(...rooms)))
      .catch(() => this.lastRoomBytes)
      .finally(() => (this.measuring = undefined));
    return this.measuring;
  }
}
