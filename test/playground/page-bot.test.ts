import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { resolveConfig } from '../../src/infra/config/load.js';
import { startPlayground } from '../../src/playground/playground.js';
import { ModelServer } from '../../src/stand-ins/model/server.js';

async function viewOf(url) {
  let event = '';
  const { body } = await fetch(`${url}/events?as=member`);
  for await (const text of body!.pipeThrough(new TextDecoderStream())) if ((event += text).endsWith('\n\n')) break;
  return JSON.parse(event.slice('data: '.length));
}

test("uses the configured model, and nothing of the real bot's", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'heddle-test-'));
  const model = await ModelServer.start({ script: () => 'From the configured model' });
  const reached = vi.fn((socket) => socket.destroy());
  const real = createServer(reached).listen(0, '127.0.0.1');
  await once(real, 'listening');
  vi.stubEnv('TMPDIR', folder);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    real.close();
    await model.close();
    rmSync(folder, { recursive: true });
  });
  const { port } = real.address() as { port: number };
  const raw = {
    database: `postgres://127.0.0.1:${port}/real`,
    channels: { discord: { token: 'the-real-token', apiUrl: `http://127.0.0.1:${port}/api` } },
    models: { providers: { mock: model.provider() } },
    agents: { defaults: { model: 'mock/any' } },
  };

  const playground = await startPlayground({ config: resolveConfig(raw, join(folder, 'config.json5'), {}) });
  try {
    const view = await viewOf(playground.url);
    expect(view.model).toBe('mock/any');
    const body = JSON.stringify({ kind: 'say', channelId: view.channels[0].id, text: '@Heddle hello', files: [] });
    await fetch(`${playground.url}/actions?as=member`, { method: 'POST', headers: { origin: playground.url }, body });
    await expect.poll(async () => JSON.stringify(await viewOf(playground.url))).toContain('From the configured model');
    expect(readdirSync(folder)).toEqual([expect.stringMatching(/^heddle-playground-/)]);
  } finally {
    await playground.close();
  }
  expect(reached).not.toHaveBeenCalled();
  expect(readdirSync(folder)).toEqual([]);
});
