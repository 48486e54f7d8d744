import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { Reconciler } from '../../../src/infra/queue/reconciler.js';
import { SqliteDriver } from '../../../src/infra/store/sqlite/driver.js';
import { openStore } from '../../../src/infra/store/store.js';
import { FakeClock } from '../../support/fake-clock.js';
import { gate } from '../../support/scene.js';

test('deadlines that wait out an outage hold up no others, and each is handled once after it', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'heddle-'));
  const store = await openStore(await SqliteDriver.open(join(folder, 'store.db')));
  const [clock, outage] = [new FakeClock(), gate<void>()];
  const threads = Array.from({ length: 100 }, (_, i) => `thread ${i}`);
  const handled: string[] = [];
  let prepared = 0;
  const reconciler = new Reconciler(
    { store, clock, log: pino({ level: 'silent' }) },
    {
      binding: {
        async prepare({ subject }) {
          prepared++;
          await outage.opened;
          return () => void handled.push(subject);
        },
      },
      timeout: async (_tx, { subject }) => void handled.push(subject),
    },
  );
  onTestFinished(async () => {
    outage.open();
    await reconciler.stop();
    await store.close();
    rmSync(folder, { recursive: true });
  });
  await store.transaction('everything', (tx) => {
    for (const [dueAt, subject] of threads.entries()) tx.deadlines.set({ kind: 'binding', subject, dueAt });
    tx.deadlines.set({ kind: 'timeout', subject: 'run', dueAt: clock.now() });
  });

  reconciler.start();
  await expect.poll(() => prepared).toBe(16);
  clock.advance(1000);

  await expect.poll(() => handled).toEqual(['run']);
  expect(prepared).toBeLessThan(32);
  outage.open();
  await expect.poll(() => store.deadlines.earliest(1)).toEqual([]);
  expect(handled.sort()).toEqual(['run', ...threads].sort());
});
