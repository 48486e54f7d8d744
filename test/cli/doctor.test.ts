import { expect, test } from 'vitest';
import { Scene } from '../support/scene.js';
import { heddle } from './support.js';

test('doctor checks a running bot without logging in, and warns of what a channel lacks', async () => {
  const scene = await Scene.open();
  const { discord, guild } = scene;
  discord.overwrite(discord.addChannel(guild, 'forgetful'), discord.bot, { deny: ['ReadMessageHistory'] });
  discord.overwrite(discord.addChannel(guild, 'hidden'), discord.bot, { deny: ['ViewChannel'] });
  const before = discord.requests.length;
  const { code, stdout } = await heddle(scene, ['doctor', '--config', scene.writeConfig()]).ended;
  expect(stdout).toContain(`client_id=${discord.botId}`);
  expect(stdout).toMatch(/^ok .*every permission it needs in 1 channel\./m);
  expect(stdout).toMatch(/^WARN .*#forgetful the bot lacks Read Message History.*at least once/m);
  expect(stdout).not.toContain('#hidden');
  expect(stdout).toMatch(/^ok .*mock\/a/m);
  expect(stdout).toMatch(/sandbox/);
  expect(stdout).toMatch(/store/i);
  expect(JSON.stringify(discord.requests.slice(before))).not.toContain('gateway');
  expect(code).toBe(0);
});

test('doctor goes on after a failure, and names the fix for each', async () => {
  const config = {
    channels: { discord: { token: 'a-wrong-token' } },
    agents: {
      list: [
        { id: 'other', model: 'nowhere/x' },
        { id: 'absent', model: 'mock/absent' },
        { id: 'harness', runtime: { type: 'acp', command: 'no-such-harness' } },
      ],
    },
    tools: { alsoAllow: ['browser', 'web_fech'], browser: { executablePath: 'no-such-browser' } },
  };
  const script = ({ model }) => (model === 'absent' ? { status: 404, message: 'No such model' } : 'OK');
  const scene = await Scene.open({ start: false, config, script });
  scene.writeConfig();
  const { code, stdout } = await heddle(scene, ['doctor', '--fix']).ended;
  expect(stdout).toMatch(/^FAIL .*rejected the bot token/m);
  expect(stdout).toMatch(/^FAIL .*other.*no model "nowhere\/x"/m);
  expect(stdout).toMatch(/^FAIL .*no-such-harness.*Install it/m);
  expect(stdout).toMatch(/^FAIL .*Chromium was not found/m);
  expect(stdout).toMatch(/^WARN .*web_fech/m);
  expect(stdout).toMatch(/^FAIL .*mock\/absent.*Check the model's name/m);
  expect(stdout).toContain('5 problems to mend');
  expect(code).toBe(1);
});
