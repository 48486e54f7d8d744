import { type FileHandle, readdir, readFile, stat } from 'node:fs/promises';
import { totalmem } from 'node:os';
import { setTimeout as pause } from 'node:timers/promises';
import type { ProcessGroup } from '../../infra/workspace/processes.js';
import type { Disk } from './disk.js';

const MIB = 1024 * 1024;
const MAX_PROCESSES = 256;
const MAX_THREADS = 2048;
const MAX_MEMORY_BYTES = 4096 * MIB;

export const DISK_FULL =
  'the workspace, or home and /tmp, would pass the size limit (limits.workspaceBytes). Delete some files';

/** Options for `prlimit`. With no room left, a command can still read and delete. */
export function resourceLimits(roomBytes: number): string[] {
  return ['--core=0', `--data=${MAX_MEMORY_BYTES}`, `--nproc=${MAX_THREADS}`, `--fsize=${Math.max(0, roomBytes)}`];
}

/**
 * Ends a sandbox that passes a limit, and resolves with the reason once it is over. The kernel's own limits are not
 * enough: they count memory by the process and size by the file, and root may start any number of processes.
 * `info` is the file where bubblewrap names the sandbox's first process.
 */
export async function watchSandbox(group: ProcessGroup, info: FileHandle, disk: Disk): Promise<string | undefined> {
  const over = new AbortController();
  let reason: string | undefined;
  const keepChecking = async (everyMs: number, check: () => Promise<string | false>): Promise<void> => {
    for (let waitMs = everyMs; await pause(waitMs, true, { signal: over.signal }).catch(() => false); ) {
      const startedAt = performance.now();
      // Processes and files vanish under a check; the next one will do.
      const passed = await check().catch(() => false as const);
      if (passed && !over.signal.aborted) {
        reason ??= passed;
        await group.end();
      }
      waitMs = Math.max(everyMs, 5 * (performance.now() - startedAt));
    }
  };

  void keepChecking(100, async () => {
    const tooMany = (await processesIn(info)).length > MAX_PROCESSES;
    return tooMany && `it had more than ${MAX_PROCESSES} processes at once. Start fewer`;
  });
  void keepChecking(500, async () => {
    const limitBytes = Math.min(MAX_MEMORY_BYTES, totalmem() / 2);
    const sizes = await Promise.all((await processesIn(info)).map(memoryBytesOf));
    const tooMuch = sizes.reduce((sum, bytes) => sum + bytes, 0) > limitBytes;
    return tooMuch && `it used more than ${Math.round(limitBytes / MIB)} MiB of memory. Work on less at a time`;
  });
  let roomBefore = disk.roomBytes();
  void keepChecking(1000, async () => {
    const before = await roomBefore;
    roomBefore = disk.measure();
    // A command that is clearing up may go on.
    return (await roomBefore) < Math.min(0, before) && DISK_FULL;
  });

  await group.exited;
  over.abort();
  void disk.measure();
  return reason;
}

/** The folders of the sandbox's processes, in its own /proc. */
async function processesIn(info: FileHandle): Promise<string[]> {
  const { buffer, bytesRead } = await info.read(Buffer.alloc(1024), 0, 1024, 0);
  const { 'child-pid': pid } = JSON.parse(buffer.toString('utf8', 0, bytesRead)) as { 'child-pid': number };
  const proc = `/proc/${pid}/root/proc`;
  // Until the sandbox is set up, that is still the host's.
  if ((await stat(proc)).dev === (await stat('/proc')).dev) return [];
  return (await readdir(proc)).filter((name) => /^\d+$/.test(name)).map((name) => `${proc}/${name}`);
}

async function memoryBytesOf(processFolder: string): Promise<number> {
  const status = await readFile(`${processFolder}/status`, 'utf8').catch(() => '');
  return [...status.matchAll(/^Rss(?:Anon|Shmem):\s*(\d+)/gm)].reduce((sum, [, kib]) => sum + Number(kib) * 1024, 0);
}
