import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/browser/**', 'test/cluster/**', 'test/real/**'],
    testTimeout: 30_000,
    hookTimeout: 30_000,
    // No module keeps state, so files can share a worker and import discord.js once.
    isolate: false,
    maxWorkers: 3,
    expect: { poll: { timeout: 15_000, interval: 10 } },
  },
});
