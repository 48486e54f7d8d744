import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import { promisify } from 'node:util';
import { Refusal } from '../../base/errors.js';
import { type Environment, hostEnvironment } from './processes.js';
import { remove } from './remove.js';
import { hostView, probeSandbox } from './sandbox.js';

/** Makes `to` a copy of `from`, whole or not at all. If somebody else makes it meanwhile, theirs stands. */
export async function duplicate(from: string, to: string, env: Environment): Promise<void> {
  const draft = `${to}.${randomUUID()}`;
  await mkdir(draft, { recursive: true });
  try {
    // In the sandbox, since a command could swap a folder for a link to the host while it is being read.
    const mounts = ['--ro-bind', from, from, '--bind', draft, draft];
    const wrapper = (await probeSandbox(env)).works ? ['bwrap', ...hostView(env, []).args, ...mounts] : [];
    const [program, ...args] = [...wrapper, 'cp', '-RP', `${from}/.`, draft];
    await promisify(execFile)(program, args, { env: hostEnvironment(env) }).catch((error: unknown) => {
      // Exit code 1 means that some file vanished or was closed to us. The original stays, so nothing is lost.
      if ((error as { code?: unknown }).code !== 1) throw error;
    });
    await rename(draft, to);
  } catch (error) {
    if (!existsSync(to))
      throw new Refusal('Its files could not be copied. Check the free disk space.', { cause: error });
  } finally {
    await remove(draft);
  }
}
