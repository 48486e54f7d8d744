/** A folder that tools work in and cannot leave. */
export class Workspace {
  constructor(
    /** Absolute. It is made on first use. */
    readonly root: string,
    /** Set for managed workspaces. */
    readonly limitBytes?: number,
  ) {}
}
