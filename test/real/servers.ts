// Real llama-server and Ollama on loopback, each serving a tiny model.

import { type ChildProcess, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import type { Family } from './families.js';
import { writeTinyModel } from './tiny-model.js';

const INSTALLED = resolve(import.meta.dirname, '../../.cache/real');
/** It gives no hint of the family. */
export const MODEL = 'house-model';

export interface RealServer {
  url: string;
  /** Makes a request get the answer of this number. */
  choose(body: any, answer: number): object;
}

interface Options {
  /** What the server is started with. Ollama's default is 4,096. */
  window?: number;
  trainedWindow?: number;
}

function makeModel(answers: string[], trainedWindow?: number) {
  const folder = mkdtempSync(join(tmpdir(), 'heddle-real-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const file = join(folder, 'model.gguf');
  const starts = writeTinyModel(file, join(INSTALLED, 'models/ggml-vocab-qwen2.gguf'), answers, trainedWindow);
  return { folder, file, starts };
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Starts a server for the length of the test, and waits until `readyUrl` answers. */
async function launch(program: string, args: string[], env: object, readyUrl: string) {
  // A group of its own, since Ollama starts a process for each model.
  const child: ChildProcess = spawn(join(INSTALLED, program), args, {
    env: { PATH: process.env.PATH, ...env },
    detached: true,
  });
  const ended = once(child, 'exit');
  let log = '';
  for (const stream of [child.stdout, child.stderr]) stream?.on('data', (chunk) => (log = (log + chunk).slice(-4000)));
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(log);
    if (isRunning()) process.kill(-child.pid!, 'SIGKILL');
    await ended;
  });
  while (!(await fetch(readyUrl).catch(() => undefined))?.ok) {
    if (!isRunning()) throw new Error(`${program} ended: ${log}`);
    await delay(50);
  }
}

export async function post(url: string, body: object | Buffer): Promise<any> {
  const response = await fetch(url, { method: 'POST', body: Buffer.isBuffer(body) ? body : JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${text}`);
  return text && JSON.parse(text);
}

export async function llamaServer(
  { jinja }: Pick<Family, 'jinja'>,
  answers: string[],
  { window = 32_768 }: Options = {},
): Promise<RealServer> {
  const { folder, file, starts } = makeModel(answers);
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const template = join(INSTALLED, `models/templates/${jinja}.jinja`);
  const settings = `--alias ${MODEL} --jinja -c ${window} --no-warmup --threads 1 --host 127.0.0.1 --port ${port}`;
  const args = ['-m', file, '--chat-template-file', template, ...settings.split(' ')];
  await launch('llama-9222/bin/llama-server', args, { HOME: folder }, `${url}/health`);
  return { url, choose: (body, answer) => ({ ...body, logit_bias: { [starts[answer]!]: 200 } }) };
}

export async function ollama(
  family: Pick<Family, 'ollama'>,
  answers: string[],
  { window, trainedWindow }: Options = {},
): Promise<RealServer> {
  const { folder, file } = makeModel(answers, trainedWindow);
  const host = `127.0.0.1:${await freePort()}`;
  const url = `http://${host}`;
  const env = { HOME: folder, OLLAMA_HOST: host, OLLAMA_NO_CLOUD: '1', OLLAMA_CONTEXT_LENGTH: window ?? 4096 };
  await launch('ollama-0.24/bin/ollama', ['serve'], env, `${url}/api/tags`);
  const weights = readFileSync(file);
  const digest = `sha256:${createHash('sha256').update(weights).digest('hex')}`;
  await post(`${url}/api/blobs/${digest}`, weights);
  const parameters = { num_thread: 1, temperature: 1, top_p: 1, repeat_penalty: 1 };
  await post(`${url}/api/create`, {
    model: MODEL,
    files: { 'model.gguf': digest },
    ...family.ollama,
    parameters,
    stream: false,
  });

  // It has no logit_bias, but a seed always draws the same answer.
  const seeds = new Map<string, number>();
  for (let seed = 1; answers.length > 1 && !answers.every((answer) => seeds.has(answer)); seed++) {
    if (seed > 500) throw new Error(`No seed draws every answer. Drawn: ${[...seeds.keys()].join(' | ')}`);
    const request = { model: MODEL, prompt: 'a', raw: true, stream: false, options: { seed } };
    seeds.set((await post(`${url}/api/generate`, request)).response, seed);
  }
  return {
    url,
    choose: (body, answer) => ({ ...body, options: { ...body.options, seed: seeds.get(answers[answer]!) } }),
  };
}
