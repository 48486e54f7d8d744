import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import type { ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { scratchFolder } from '../infra/workspace/support.js';
import { call, gate, hasResults, isChild, Scene } from '../support/scene.js';
import { noSandbox } from '../tools/shell/support.js';
import { site } from '../tools/web/support.js';

const resultsOf = ({ messages }: ScriptedRequest) =>
  messages.filter(({ role }) => role === 'result').map(({ text }) => text);
const outputsOf = ({ messages }: ScriptedRequest) => /put in (\S+)\//.exec(JSON.stringify(messages))?.[1];

test.skipIf(noSandbox)('a coder in a thread changes a checkout, runs its tests and commits', async () => {
  const workspace = scratchFolder();
  const git = (...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=A', '-c', 'user.email=a@example.com', ...args], {
      cwd: workspace,
      encoding: 'utf8',
    });
  writeFileSync(join(workspace, 'sum.js'), 'module.exports = (a, b) => a - b;\n');
  writeFileSync(
    join(workspace, 'test.js'),
    "require('assert').equal(require('./sum')(1, 2), 3); console.log('all passed');",
  );
  writeFileSync(join(workspace, 'package.json'), '{ "scripts": { "test": "node test.js" } }');
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
    ['commit', '-qm', 'Start'],
  ])
    git(...args);
  const list = [
    { id: 'main', subagents: { allowAgents: ['main', 'coder'] } },
    { id: 'coder', workspace, allowFrom: [] },
  ];
  const scene = await Scene.open({
    config: { agents: { list } },
    script(request) {
      const results = resultsOf(request);
      if (!isChild(request))
        return hasResults(request)
          ? 'On it.'
          : call('sessions_spawn', { agentId: 'coder', task: 'fix sum', thread: true });
      const steps = [
        call('read', { path: 'sum.js' }),
        call('edit', { path: 'sum.js', oldText: 'a - b', newText: 'a + b' }),
        call('exec', {
          command: `npm test && mkdir -p ${outputsOf(request)} && git diff > ${outputsOf(request)}/fix.diff`,
        }),
        call('git_commit', { message: 'Fix the sum' }),
      ];
      return steps[results.length] ?? `Report: ${results[2]}`;
    },
  });

  scene.mention(scene.owner, 'have the coder fix sum');
  const thread = await scene.thread();
  const report = await scene.sees('Report:', thread);

  expect(textOf(report)).toContain('all passed');
  expect(String(report.attachments[0]?.data)).toContain('+module.exports = (a, b) => a + b;');
  const diff = await scene.discord.click(scene.owner, report, 'Diff').reply();
  await scene.discord.click(scene.owner, diff, 'Land').reply();
  await scene.sees('has landed', thread);
  expect(git('show', '--name-only', '--format=%s').split(/\n+/)).toEqual(['Fix the sum', 'sum.js', '']);
  expect(git('status', '--porcelain')).toBe('');
  const asked = scene.model.requests.length;
  scene.discord.say(scene.alice, thread, 'show me the code');
  await scene.sees('serves only operators', thread);
  expect(scene.model.requests).toHaveLength(asked);
});

test('a member has three pages researched at once, and gets three reports of the same name', async () => {
  const topics = ['wool', 'flax', 'silk'];
  const allAsked = gate<void>();
  const pages = await site((request, response) => {
    if (pages.seen.paths.length >= topics.length - 1) allAsked.open();
    const page = `<script>noise()</script><h1>All about ${request.url?.slice(1)}</h1>`;
    void allAsked.opened.then(() => response.writeHead(200, { 'content-type': 'text/html' }).end(page));
  });
  const scene = await Scene.open({
    config: { tools: { web: { allowHosts: [pages.host] } } },
    script(request) {
      if (!isChild(request)) {
        if (hasResults(request) || request.latest.includes('[announce]')) return 'Noted.';
        return { calls: topics.map((topic) => ({ name: 'sessions_spawn', args: { task: `${pages.url}/${topic}` } })) };
      }
      const [page, written] = resultsOf(request);
      if (!page) return call('web_fetch', { url: /http\S+/.exec(request.latest)?.[0] });
      return written ? 'Written.' : call('write', { path: `${outputsOf(request)}/report.md`, content: page });
    },
  });

  scene.mention(scene.alice, 'research wool, flax and silk');

  const files = () => scene.posts().flatMap(({ attachments }) => attachments);
  await expect.poll(() => files().map(({ name }) => name)).toEqual(['report.md', 'report.md', 'report.md']);
  expect(new Set(files().map(({ data }) => /^# All about (\w+)/m.exec(String(data))?.[1]))).toEqual(new Set(topics));
  const offered = scene.model.requests.flatMap(({ tools }) => tools);
  expect(offered.filter((name) => ['exec', 'process', 'git_commit', 'cron', 'browser'].includes(name))).toEqual([]);
});
