import { execFile } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { codeOf } from './paths.js';

/** Commands leave read-only folders behind, such as Go's module cache, and nothing in those can be deleted. */
export async function remove(path: string): Promise<void> {
  const options = { recursive: true, force: true, maxRetries: 3 };
  try {
    await rm(path, options);
  } catch (error) {
    if (codeOf(error) !== 'EACCES') throw error;
    await new Promise((resolve) => execFile('chmod', ['-R', 'u+rwX', path], resolve));
    await rm(path, options);
  }
}
