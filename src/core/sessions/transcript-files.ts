import { constants, existsSync } from 'node:fs';
import { mkdir, open, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Clock } from '../../base/clock.js';
import type { SessionId, TranscriptFile } from '../../infra/store/records.js';
import type { Store, StoreReader, Transaction } from '../../infra/store/store.js';

/** Long enough for the answer to go out first, and for a burst of turns to share one write. */
const DELAY_MS = 250;
const PAGE_ENTRIES = 500;

export const transcriptFolder = (stateDir: string, treeId: string): string => join(stateDir, 'transcripts', treeId);

/** Copies transcripts from the store to JSONL files. The store is the original, so a copy can always be redone. */
export class TranscriptFiles {
  constructor(private readonly parts: { store: Store; stateDir: string; clock: Clock }) {}

  async pathOf(db: StoreReader, sessionId: SessionId): Promise<string> {
    const file = await db.transcriptFiles.get(sessionId);
    return file ? this.path(file, file.archivedAt) : '';
  }

  schedule(tx: Transaction, sessionId: SessionId): void {
    const { clock } = this.parts;
    tx.deadlines.set({ kind: 'export', subject: sessionId, dueAt: clock.now() + DELAY_MS });
  }

  /** Has the file renamed as archived at this time, or renamed back. */
  async markArchived(tx: Transaction, sessionId: SessionId, archivedAt: number | undefined): Promise<void> {
    const file = await tx.transcriptFiles.get(sessionId);
    if (file) file.archivedAt = archivedAt;
    this.schedule(tx, sessionId);
  }

  /** Brings a file up to date. It writes from the recorded length on, so doing it twice does no harm. */
  async write(sessionId: SessionId): Promise<void> {
    const { store } = this.parts;
    const file = await store.transcriptFiles.get(sessionId);
    if (!file) return;
    const [oldPath, path] = [this.path(file, file.namedAt), this.path(file, file.archivedAt)];
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    if (oldPath !== path && existsSync(oldPath)) await rename(oldPath, path);
    let { nextSeq, bytes } = file;
    const handle = await open(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
    try {
      if ((await handle.stat()).size < bytes) [nextSeq, bytes] = [0, 0];
      for (let more = true; more; ) {
        const page = await store.transcript.from(sessionId, nextSeq, PAGE_ENTRIES);
        const lines = Buffer.from(page.map((entry) => `${JSON.stringify(entry)}\n`).join(''));
        const { bytesWritten } = await handle.write(lines, 0, lines.length, bytes);
        if (bytesWritten < lines.length) throw new Error(`${path} could not be written whole. Free some disk space.`);
        bytes += bytesWritten;
        nextSeq = (page.at(-1)?.seq ?? nextSeq - 1) + 1;
        more = page.length === PAGE_ENTRIES;
      }
    } finally {
      await handle.close();
    }
    await store.transaction({ tree: file.treeId }, async (tx) => {
      const fresh = await tx.transcriptFiles.get(sessionId);
      if (fresh) {
        fresh.nextSeq = nextSeq;
        fresh.bytes = bytes;
        fresh.namedAt = file.archivedAt;
      }
    });
  }

  private path({ treeId, sessionId }: TranscriptFile, archivedAt: number | undefined): string {
    const suffix = archivedAt ? `.deleted.${new Date(archivedAt).toISOString().replaceAll(':', '-')}` : '';
    return join(transcriptFolder(this.parts.stateDir, treeId), `${sessionId}.jsonl${suffix}`);
  }
}
