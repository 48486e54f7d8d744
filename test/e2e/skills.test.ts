import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { checkSkills } from '../../src/cli/check-skills.js';
import { parseSkillFile } from '../../src/infra/skills/skill-file.js';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { isChild, Scene } from '../support/scene.js';
import { obedient, use } from '../tools/bot.js';
import { noSandbox } from '../tools/shell/support.js';

const skillFile = (name: string, more = '', body = `Steps of ${name}.`) =>
  `---\nname: ${name}\ndescription: Use for ${name}.\n${more}---\n${body}`;

const FILES = {
  'skills/greet/SKILL.md': skillFile('greet'),
  'skills/greet/scripts/hello.sh': '#!/bin/sh\necho "hello from $0"',
  'skills/greet/references/tone.md': 'Be warm.',
  'skills/greet/.env': 'KEY=private',
  'skills/deploy/SKILL.md': Buffer.from(
    skillFile('deploy', 'disable-model-invocation: true\n', 'Voilà. Steps of deploy.'),
    'latin1',
  ),
  'skills/broken/SKILL.md': '---\nname: [\n---\n',
  'skills/empty/notes.txt': '',
  'elsewhere/SKILL.md': skillFile('long', '', 'A line of the long skill.\n'.repeat(2000).concat('The end.')),
  'notes.txt': 'private',
};

async function withSkills(config = {}) {
  const scene = await Scene.open({ script: obedient, config });
  const agentDir = join(scene.folder, 'agents/main');
  for (const [path, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(agentDir, path)), { recursive: true });
    writeFileSync(join(agentDir, path), text, { mode: 0o755 });
  }
  symlinkSync('../elsewhere', join(agentDir, 'skills/long'));
  symlinkSync('../../notes.txt', join(agentDir, 'skills/greet/link'));
  return scene;
}

test('an agent without skills is told of none', async () => {
  const scene = await Scene.open();
  scene.mention(scene.alice, 'hi');
  const { system, tools } = await scene.model.waitFor();
  expect(system + tools.join()).not.toMatch(/skill/i);
});

test("the prompt has only descriptions, and the tool gives the rest and nothing outside a skill's folder", async () => {
  const scene = await withSkills();
  const skill = (args: object) => use(scene, scene.alice, 'skill', args);
  expect(await skill({ name: 'Greet' })).toMatch(/references\/tone.md, scripts\/hello.sh]\nSteps of greet.$/);
  expect(scene.model.requests[0].system).toMatch(
    /^# Skills\n.*\n- greet: Use for greet.\n- long: Use for long.$(?!\n- )/m,
  );
  expect(await skill({ name: 'greet', file: './references/TONE.md' })).toBe('Be warm.');
  for (const file of ['.env', 'link', '../../notes.txt', join(scene.folder, 'agents/main/notes.txt')]) {
    expect(await skill({ name: 'greet', file })).toContain('Only its own files');
  }
  expect(await skill({ name: 'broken' })).toContain('Use one of: deploy, greet, long.');
  const offset = Number(/Go on with offset (\d+)\.]$/.exec(await skill({ name: 'long' }))?.[1]);
  expect(await skill({ name: 'long', offset })).toMatch(/The end.$/);

  const findings = (await checkSkills(scene.app.core.config)).map(({ level, text }) => `${level} ${text}`);
  expect(findings).toEqual([
    'ok The agent main has 3 skills: deploy, greet, long.',
    expect.stringMatching(/^warn .*broken is left out: .* not valid YAML/),
    expect.stringMatching(/^warn .*deploy has a flaw: .* Save it as UTF-8/),
    expect.stringMatching(/^warn .*empty is left out: It has no SKILL.md/),
  ]);
});

test.skipIf(noSandbox)("the sandbox runs a skill's scripts, and can't change them", async () => {
  const scene = await withSkills();
  expect(await use(scene, scene.owner, 'skill', { name: 'greet' })).toContain('relative to /skills/greet,');
  const command = '/skills/greet/scripts/hello.sh; ls /skills/long; touch /skills/greet/new';
  expect(await use(scene, scene.owner, 'exec', { command })).toMatch(/hello from \/skills.*SKILL.md.*Read-only/s);
});

test('/skill starts one, typed or from the menu', async () => {
  const scene = await withSkills();
  scene.mention(scene.alice, '/skill deploy the blue one');
  await scene.sees('Started the skill **deploy**: the blue one');
  expect((await scene.model.waitFor()).latest).toMatch(/^\[alice, .*for this: the blue one\n\n.*Steps of deploy.$/ms);
  expect(textOf(await scene.command(scene.bob, 'skill', { name: 'nope' }))).toContain('Use one of');
  expect(textOf(await scene.command(scene.stranger, 'skill', { name: 'greet' }))).toContain("haven't been let in");
});

test('/skill opens a thread where each request gets one', async () => {
  const scene = await withSkills({ channels: { discord: { autoThread: true } } });
  await scene.command(scene.alice, 'skill', { name: 'greet' });
  expect((await scene.model.waitFor(isChild)).latest).toContain('Steps of greet.');
  await scene.sees('Nothing to do.', await scene.thread());
});

test('where the tool is denied, skills are neither listed nor started', async () => {
  const scene = await withSkills({ tools: { members: { deny: ['skill'] } } });
  expect(textOf(await scene.command(scene.alice, 'skill', { name: 'greet' }))).toContain('tools.members');
  scene.mention(scene.alice, 'hi');
  expect((await scene.model.waitFor()).system).not.toContain('greet');
});

test.each([
  '---\r\ndescription: "Use when: asked"\r\n---\r\nBody',
  '---\ndescription: Use when: asked\nargument-hint: [file] [format]\n---\nBody\n',
  '\n---\ndescription: >\n  Use when:\n  asked\nmetadata:\n  version: 1\n---\n\nBody',
])('front matter as people write it: %j', async (text) => {
  expect(await parseSkillFile(text)).toEqual({ description: 'Use when: asked', manual: false, body: 'Body' });
});
