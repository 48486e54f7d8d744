import { defineConfig } from 'vitest/config';
import base from './vitest.config.js';

export default defineConfig(({ mode }) => ({
  test: {
    ...base.test,
    include:
      mode === 'bench'
        ? ['test/cluster/bench.ts']
        : ['test/e2e/**/*.test.ts', 'test/cli/maintenance/{tasks,forget,http}.test.ts', 'test/cluster/**/*.test.ts'],
    exclude: [],
    globalSetup: 'test/cluster/global-setup.ts',
    // A killed worker's turns go on only when its heartbeat has been missed.
    testTimeout: 120_000,
    expect: { poll: { timeout: 40_000, interval: 20 } },
  },
}));
