import { pino } from 'pino';
import { expect, inject, onTestFinished, test } from 'vitest';
import { PostgresPool } from '../../src/infra/store/postgres/pool.js';
import { freePort } from '../support/postgres.js';

function openPool(url: string) {
  const pool = new PostgresPool(url, pino({ level: 'silent' }), () => {});
  onTestFinished(() => pool.close());
  return pool;
}

test('a programming error is reported at once, and is no outage', async () => {
  const pool = openPool(inject('postgres')!);
  const unsendable = {
    toPostgres() {
      throw new Error('a bug');
    },
  };

  await expect(pool.query('select $1::text', [unsendable])).rejects.toThrow('a bug');
  await expect(pool.query('select $1::text, $2::text', ['one too few'])).rejects.toThrow('bind message');
  await expect(pool.query('select nothing', [])).rejects.toThrow('does not exist');

  expect(pool.isOut).toBe(false);
});

test('a server that is not there is waited for', async () => {
  const pool = openPool(`postgres://127.0.0.1:${await freePort()}/none`);

  pool.query('select 1', []).catch(() => {});

  await expect.poll(() => pool.isOut).toBe(true);
});
