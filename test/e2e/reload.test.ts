import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { gate, Scene } from '../support/scene.js';
import { echo, guildConfig, lastWords, slash, typed } from '../support/talk.js';

const [OLD_KEY, NEW_KEY] = ['sk-old-0123456789', 'sk-new-9876543210'];

const DOT = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);

/** The real program, with its model's key in `.env`. */
async function open() {
  const held = gate();
  const withKey = { models: { providers: { mock: { apiKey: '${MOCK_KEY}' } } } };
  const scene = await Scene.open({
    process: true,
    start: false,
    config: withKey,
    script: (request) => (lastWords(request) === 'slow' ? held.opened : echo(request)),
  });
  const setEnv = (text: string) => writeFileSync(join(scene.folder, '.env'), text);
  const reload = (config: object) => {
    scene.options.config = { ...withKey, ...config };
    scene.writeConfig();
    return slash(scene, scene.owner, 'reload');
  };
  setEnv(`MOCK_KEY=${OLD_KEY}`);
  return { scene, held, setEnv, reload, last: () => scene.model.requests.at(-1)! };
}

test('/reload brings in people, models, keys and tools while work goes on, and names what needs a restart', async () => {
  const { scene, held, setEnv, reload, last } = await open();
  await scene.start();
  const { alice, stranger } = scene;
  await slash(scene, alice, 'subagents spawn', { task: 'slow' });
  await expect.poll(() => scene.model.requests.length).toBe(1);
  // The image library sets a variable when it is loaded.
  scene.discord.say(alice, scene.discord.dm(alice), 'look', { attachments: [{ name: 'dot.png', data: DOT }] });
  await expect.poll(() => scene.model.requests.length).toBe(2);
  expect(await reload({})).toContain('No key or variable has changed');

  setEnv(`MOCK_KEY=${NEW_KEY}\nNO_PROXY=localhost\nPATH=/nowhere`);
  const answer = await reload({
    ...guildConfig(scene, { users: [alice.id, stranger.id] }),
    agents: { defaults: { model: 'mock/b', maxConcurrent: 1 } },
    tools: { web: { search: { provider: 'searxng', baseUrl: scene.discord.apiUrl } } },
    stateDir: join(scene.folder, 'elsewhere'),
    retentionDays: 9,
  });
  expect(answer).toMatch(/Now in force.*users.*agents\.defaults\.model.*MOCK_KEY/);
  expect(answer).toMatch(/Needs a restart.*`stateDir`, `agents\.defaults\.maxConcurrent`, `NO_PROXY`/);
  expect(answer).toMatch(/Ignored in \.env.*`PATH`/);
  expect(answer).not.toContain(NEW_KEY);

  expect(await typed(scene, stranger, `${OLD_KEY} ${NEW_KEY}`)).toMatch(/^echo: (?!.*sk-)/);
  expect(last()).toMatchObject({ model: 'b', apiKey: NEW_KEY, tools: expect.arrayContaining(['web_search']) });
  held.open('slow is done');
  await scene.sees('slow is done');
  expect(scene.model.requests.filter((request) => lastWords(request) === 'slow')).toHaveLength(1);

  expect(await reload({ stateDir: join(scene.folder, 'elsewhere') })).toMatch(
    /force.*retentionDays[^]*restart.*stateDir/,
  );
  expect(await reload({})).not.toMatch(/retentionDays|stateDir/);
});

test('a config that is bad, or that would cut work off, changes nothing and says why', async () => {
  const { scene, setEnv, reload } = await open();
  scene.options.config = { agents: { list: [{ id: 'ops' }] } };
  await scene.start();
  const { owner, stranger } = scene;
  const opened = guildConfig(scene, { users: [stranger.id] });

  const answer = await reload({ ...opened, budgt: {} });
  expect(answer).toMatch(/Nothing was changed.\nconfig\.json5: budgt: unknown key\. Did you mean "budget"/);
  expect(await reload({ ...opened, agents: { defaults: { model: 'nope/a' } } })).toContain('There is no model');
  await slash(scene, owner, 'subagents spawn', { task: 'hold', agent: 'ops' });
  expect(await reload(opened)).toContain('lacks the agent "ops", which is at work');
  setEnv('');
  expect(await reload(opened)).toMatch(/MOCK\\?_KEY is not set/);
  rmSync(join(scene.folder, 'config.json5'));
  expect(textOf(await scene.command(owner, 'reload'))).toContain('there is no such file');

  expect(await typed(scene, stranger, 'hello')).toContain("haven't been let in");
  expect(await typed(scene, scene.alice, 'hello')).toBe('echo: hello');
});
