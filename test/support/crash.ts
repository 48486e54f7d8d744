import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { storeFile } from '../../src/infra/store/sqlite/driver.js';
import type { Scene } from './scene.js';

export const [MINUTE, HOUR] = [60_000, 3_600_000];
export const SEND = 'POST /channels/:id/messages';
export const HISTORY = 'GET /channels/:id/messages';

/**
 * `kill -9` for a bot in this process, on SQLite: Discord hears no more of it, and its store is put back to what was on
 * disk at this instant, so nothing that it does while stopping counts.
 */
export async function kill(scene: Scene) {
  const file = storeFile(scene.stateDir);
  const cutOff = scene.discord.inject('*', { cut: 'before' });
  const image = [file, `${file}-wal`].map((path) => ({ path, bytes: readFileSync(path) }));
  await scene.crash();
  // New files, because SQLite keeps the old ones open until their statements are collected.
  for (const end of ['', '-wal', '-shm']) rmSync(file + end, { force: true });
  for (const { path, bytes } of image) writeFileSync(path, bytes);
  cutOff.clear();
}

export async function killAndRestart(scene: Scene, whileDown: () => unknown = () => {}) {
  await kill(scene);
  await whileDown();
  await scene.start();
}

/** Resolves once the bot has been killed just after Discord applied a request, whose answer it never gets. */
export function killAfter(scene: Scene, route: string) {
  return new Promise<void>((resolve) => {
    scene.discord.inject(route, { times: 1, cut: 'after', afterApply: () => resolve(kill(scene)) });
  });
}

/** Moves the clock on in steps until something is so. */
export function hurry(scene: Scene, stepMs: number, isSo: () => unknown) {
  const step = () => Boolean(isSo()) || (scene.clock.advance(stepMs), false);
  return expect.poll(step).toBe(true);
}

export const requestsTo = (scene: Scene, name: string) =>
  scene.discord.requests.filter(({ method, route }) => `${method} ${route}` === name);
