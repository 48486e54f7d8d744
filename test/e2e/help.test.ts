import { expect, test } from 'vitest';
import { commands } from '../../commands/index.js';
import { buttonsOf, textOf, type User } from '../../src/stand-ins/discord/stand-in.js';
import { Scene } from '../support/scene.js';
import { echo, HOUR, slash, spawnInThread, typed } from '../support/talk.js';

/** Every page of the answer. */
async function helpFor(scene: Scene, user: User, channel = scene.general) {
  let page = await scene.command(user, 'help', {}, channel);
  let text = textOf(page);
  while (buttonsOf(page).some((label) => label === 'Next')) {
    page = await scene.discord.click(user, page, 'Next').reply();
    text += `\n${textOf(page)}`;
  }
  return text;
}

test('/help lists what each person can do where they ask', async () => {
  const scene = await Scene.open({ config: { agents: { list: [{ id: 'coder', workspace: import.meta.dirname }] } } });
  const { alice, mod, owner, stranger, discord } = scene;

  const everything = await helpFor(scene, owner);
  for (const { name, hidden } of commands.slice(1))
    expect(new RegExp(`\`/${name}[ \`]`).test(everything), name).toBe(!hidden);
  const members = await helpFor(scene, alice);
  expect(members).toContain('`/subagents spawn compare three CI services`');
  expect(members).not.toMatch(/\/access|\/reload|\/land/);
  const moderators = await helpFor(scene, mod);
  expect(moderators).toMatch(/\/subagents kill[^]*Running a server\n`\/access deny/);
  expect(moderators).not.toMatch(/Mention me|^`\/(subagents spawn|access allow|access pause)/m);
  expect(await helpFor(scene, owner, discord.dm(owner))).not.toContain('/access');
  expect(await helpFor(scene, stranger)).toContain("haven't been let in");

  expect(await typed(scene, alice, '/help spawn')).toMatch(/\*\*thinking\*\*.*xhigh[^]*For example/);
  expect(await typed(scene, alice, '/help /access deny')).toMatch(/^### \/access deny/);
  expect(await typed(scene, alice, '/help me please')).toContain('`/help` lists them');
});

test('a mistyped command gets a suggestion and starts nothing, and a path is a message', async () => {
  const scene = await Scene.open({ script: echo });
  const { alice } = scene;
  expect(await typed(scene, alice, '/subagent list')).toContain('Did you mean `/subagents list');
  expect(await typed(scene, alice, '/subagents')).toContain('`/subagents spawn task');
  expect(await typed(scene, alice, '/frobnicate')).toContain('`/help` lists');
  expect(await typed(scene, scene.stranger, '/subagent list')).toContain("haven't been let in");
  expect(scene.model.requests).toEqual([]);
  expect(await typed(scene, alice, '/tmp is full')).toBe('echo: /tmp is full');
  expect(await typed(scene, alice, '/Mode Permission ASK')).toContain('Permission mode: **ask**');
});

test('/access says when nothing has changed, and a new block is explained at once', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, bob, mod, owner, stranger } = scene;
  expect(await slash(scene, mod, 'access deny', { user: mod })).toBe("You can't block yourself.");
  expect(await slash(scene, mod, 'access deny', { user: bob, duration: 'off' })).toContain('was not blocked');
  expect(await slash(scene, owner, 'access allow', { user: bob, duration: 'off' })).toContain('was not let in');
  expect(await slash(scene, owner, 'access resume')).toContain('was not paused');

  expect(await typed(scene, stranger, 'hi')).toContain("haven't been let in");
  await slash(scene, mod, 'access deny', { user: stranger, duration: '1h' });
  await scene.sees('has blocked you', discord.dm(stranger));
  expect(await typed(scene, stranger, 'hi')).toContain('has blocked you');
  await slash(scene, mod, 'access deny', { user: stranger, duration: '2h' });
  expect(await typed(scene, stranger, 'hi')).toContain('has blocked you');
  scene.clock.advance(3 * HOUR);
  expect(await slash(scene, mod, 'access deny', { user: stranger, duration: 'off' })).toContain('was not blocked');
});

test('/schedules offers only what the person can have', async () => {
  const scene = await Scene.open();
  expect(await slash(scene, scene.owner, 'schedules')).toContain('tell me what to do and when');
  expect(await slash(scene, scene.alice, 'schedules')).toContain("You can't make one here");
});

test('the Steer form names its run, and a max age that has passed ends the binding now', async () => {
  const scene = await Scene.open({ script: echo });
  const { discord, alice } = scene;
  await slash(scene, alice, 'subagents spawn', { task: 'hold', label: 'Big one' });
  const card = await discord.waitFor(() => scene.posts().find((post) => buttonsOf(post).length > 1));
  expect(await discord.click(alice, card, 'Steer').modal()).toMatchObject({ title: 'Steer #1 Big one' });

  const thread = await spawnInThread(scene, 'hello');
  await scene.sees('echo: hello', thread);
  scene.clock.advance(2 * HOUR);
  expect(await slash(scene, alice, 'session max-age', { duration: '1h' }, thread)).toMatch(/so it ends now\.$/);
  await scene.sees('The max age of 1h is reached', thread);
});
