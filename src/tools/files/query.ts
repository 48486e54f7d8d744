/** What `glob` and `grep` look for. */
export interface SearchQuery {
  /** The file or folder to look in. */
  path: string;
  /** Without a slash, it matches a file's name in any folder. */
  glob?: string;
  /** Without it, files are only listed. */
  pattern?: string;
  ignoreCase?: boolean;
}

export interface Hit {
  path: string;
  /** `start` is the line's first bytes, as found at `position` in the file. */
  line?: { number: number; position: number; start: Uint8Array };
}

/** Reports hits until there are no more or the signal is aborted. `query.path` is relative to `root`. */
export type Finder = (
  root: string,
  query: SearchQuery,
  signal: AbortSignal,
  found: (hit: Hit) => void,
) => Promise<void>;

/** How much of a matching line is shown. */
export const LINE_BYTES = 300;
