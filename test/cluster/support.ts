import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pino } from 'pino';
import { type AppOptions, startApp } from '../../src/app/app.js';
import { resolveConfig } from '../../src/infra/config/load.js';
import { BIN, type Scene } from '../support/scene.js';

export const configOf = (scene: Scene, settings: object = {}) =>
  resolveConfig({ ...scene.config, ...settings }, join(scene.folder, 'config.json5'), { PATH: process.env.PATH });

/** A worker has no token, and shows its name to the model as its key. */
function workerSettings({ config, model }: Scene, name: string) {
  const { token: _, ...discord } = config.channels.discord;
  return { channels: { discord }, models: { providers: { mock: { ...model.provider(), apiKey: name } } } };
}

/** One more part of the scene's cluster, in this process. */
export async function startPart(scene: Scene, options: Partial<AppOptions>, settings: object = {}) {
  const log = pino({ level: 'info' }, { write: (line) => scene.logs.push(JSON.parse(line)) });
  const app = await startApp({
    config: configOf(scene, settings),
    clock: scene.clock,
    log,
    strictTransactions: true,
    ...options,
  });
  scene.beforeClose.push(() => app.stop(0));
  return app;
}

export const startWorker = (scene: Scene, name: string, slots?: number) =>
  startPart(scene, { roles: ['worker'], slots }, workerSettings(scene, name));

/** A gateway or a worker as a real process. */
export async function launch(scene: Scene, name: string, args: string[], settings: object = {}) {
  const file = join(scene.folder, `${name}.json5`);
  writeFileSync(file, JSON.stringify({ ...scene.config, ...settings }));
  const env = { PATH: process.env.PATH };
  const child = spawn(process.execPath, [BIN, ...args, '--config', file], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  scene.beforeClose.push(() => (child.kill('SIGKILL'), exited));
  await new Promise((resolve, reject) => {
    child.once('exit', () => reject(new Error(`${name} ended`)));
    createInterface(child.stdout).on('line', (line) => {
      scene.logs.push(JSON.parse(line));
      if (['taking turns', 'logged in'].includes(scene.logs.at(-1).msg)) resolve(undefined);
    });
  });
  return Object.assign(child, { exited });
}

export const launchWorker = (scene: Scene, name: string, ...flags: string[]) =>
  launch(scene, name, ['worker', ...flags], workerSettings(scene, name));

export const GATEWAY = { roles: ['gateway' as const] };
