import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startProxy } from '../support/proxy.js';
import { BIN, call, hasResults, Scene } from '../support/scene.js';

function certificate(folder: string) {
  const options =
    '-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test';
  const names = 'subjectAltName=DNS:discord.test,DNS:model.test';
  execFileSync('openssl', ['req', ...options.split(' '), '-addext', names], { cwd: folder, stdio: 'ignore' });
  return { key: readFileSync(join(folder, 'key.pem')), cert: readFileSync(join(folder, 'cert.pem')) };
}

test('the bot works where Discord and the model can be reached through a proxy alone', async () => {
  const scene = await Scene.open({
    start: false,
    config: {
      channels: { discord: { apiUrl: 'https://discord.test/api' } },
      models: { providers: { mock: { baseUrl: 'https://model.test/v1' } } },
    },
    script(request) {
      if (request.latest.includes('again')) return 'Still here.';
      return hasResults(request)
        ? 'Sent back.'
        : call('attach', { path: /\S*note\.txt/.exec(request.latest.split('saved').at(-1) ?? '')?.[0] });
    },
  });
  const { discord, alice, general, folder } = scene;
  const portOf = (url: string) => Number(new URL(url).port);
  const ports = { 'discord.test:443': portOf(discord.origin), 'model.test:443': portOf(scene.model.url) };
  const proxy = await startProxy(ports, certificate(folder));
  discord.origin = 'https://discord.test';
  const env = { PATH: process.env.PATH, https_proxy: proxy.url, NODE_EXTRA_CA_CERTS: join(folder, 'cert.pem') };
  scene.child = spawn(process.execPath, [BIN, 'start', '--config', scene.writeConfig()], { env, stdio: 'ignore' });
  await discord.waitFor(() => discord.commands.length > 0);

  discord.say(alice, general, `<@${discord.botId}> look`, { attachments: [{ name: 'note.txt', data: 'warp' }] });
  await scene.sees('Sent back.');
  expect(scene.posts().flatMap(({ attachments }) => attachments.map(({ data }) => String(data)))).toEqual(['warp']);

  discord.gateway.drop();
  scene.mention(alice, 'again');
  await scene.sees('Still here.');
  expect(discord.gateway).toMatchObject({ identifies: 1, resumes: 1 });
  expect(new Set(proxy.asked)).toEqual(new Set(Object.keys(ports)));
});
