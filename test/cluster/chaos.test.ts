import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, inject, test } from 'vitest';
import { freshDatabase } from '../support/postgres.js';

const { CHAOS_KILLS = '10', CHAOS_SEED = '1' } = process.env;

test('a gateway and three workers lose and repeat nothing, whichever is killed', { timeout: 3_600_000 }, async () => {
  const url = await freshDatabase(inject('postgres')!);
  const args = [resolve(import.meta.dirname, '../chaos/main.js'), '--kills', CHAOS_KILLS, '--seed', CHAOS_SEED];

  const { stdout, stderr } = await promisify(execFile)(process.execPath, [...args, '--cluster', url]).catch(
    (error) => error,
  );

  process.stdout.write(stdout + stderr);
  expect(stdout).toContain('chaos: 0 faults');
});
