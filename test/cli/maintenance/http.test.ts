import { expect, onTestFinished, test } from 'vitest';
import type { App } from '../../../src/app/app.js';
import { serveHttp } from '../../../src/cli/http.js';
import type { ScriptedRequest } from '../../../src/stand-ins/model/server.js';
import { Scene } from '../../support/scene.js';
import { obedient, takePort } from './support.js';

test('/metrics shows the work under way, and /healthz what is wrong', async () => {
  const hung: ScriptedRequest[] = [];
  const scene = await Scene.open({
    script: obedient(hung),
    config: { agents: { defaults: { subagents: { maxConcurrent: 1 } } } },
  });
  const app = scene.app as App;
  const { port, free } = await takePort();
  const config = { ...app.core.config, http: { host: '127.0.0.1', port } };
  await expect(serveHttp(config, app)).rejects.toMatchObject({
    name: 'Refusal',
    message: expect.stringContaining('is in use'),
  });
  await free();
  onTestFinished(await serveHttp(config, app));
  const get = (path: string) => fetch(`http://127.0.0.1:${port}${path}`);

  for (const task of ['quick', 'hang', 'hang too']) await scene.command(scene.alice, 'subagents spawn', { task });
  await scene.sees('Child heard');
  await expect.poll(() => hung).toHaveLength(1);
  const outage = scene.discord.inject('POST /channels/:id/messages', {
    status: 503,
    when: ({ body }) => JSON.stringify(body).includes('Bot heard'),
  });
  scene.mention(scene.alice, 'hello');
  await outage.reached();
  scene.clock.advance(60_000);

  const text = await (await get('/metrics')).text();
  const values = Object.fromEntries(text.split('\n').map((line) => [line.split(' ')[0], Number(line.split(' ')[1])]));
  expect(values).toMatchObject({
    'heddle_runs{status="running"}': 1,
    'heddle_runs{status="queued"}': 1,
    'heddle_runs_ended_total{status="success"}': 1,
    'heddle_lane_turns{lane="subagent",state="ready"}': 1,
    heddle_outbox_failed: 0,
    nodejs_eventloop_lag_p99_seconds: expect.any(Number),
  });
  expect(values.heddle_outbox_pending).toBeGreaterThan(0);
  expect(values.heddle_outbox_oldest_seconds).toBeGreaterThanOrEqual(60);
  expect(values.heddle_tokens_today).toBeGreaterThan(0);
  expect(text).not.toMatch(new RegExp(`alice|${scene.alice.id}|${scene.guild.id}|${scene.general.id}`));
  expect((await get('/')).status).toBe(404);

  expect(await (await get('/healthz')).json()).toEqual({ ok: true, channel: true, store: true });
  await scene.crash();
  const down = await get('/healthz');
  expect([down.status, await down.json()]).toEqual([503, { ok: false, channel: false, store: false }]);
});
