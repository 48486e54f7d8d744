// prompts.txt holds what models are told. After changing a prompt or a tool, renew it and read the difference:
// npx vitest run test/e2e/prompts.test.ts --update
import { expect, test } from 'vitest';
import type { ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { play, spawn } from '../support/play.js';
import { call } from '../support/scene.js';

const specsOf = ({ body }: ScriptedRequest) => (body.tools as any[]).map((tool) => tool.function);

function toolText({ name, description, parameters: { properties = {}, required = [] } }: any) {
  const lines = Object.entries<any>(properties).map(([key, shape]) => {
    const type = shape.enum?.join(' | ') ?? shape.type;
    return `- \`${key}${required.includes(key) ? '' : '?'}\` (${type}): ${shape.description}`;
  });
  return [`### ${name}`, description, lines.join('\n')].filter(Boolean).join('\n\n');
}

test('the prompts and tools are those in prompts.txt, and each parameter is described', async () => {
  const scene = await play(
    { main: [spawn('child'), call('delegate_task', { prompt: 'helper' }), 'Done.'] },
    {
      tools: { profile: 'full', web: { search: { provider: 'brave', apiKey: 'a-key-for-the-test' } } },
      agents: {
        defaults: { subagents: { allowAgents: ['*'] } },
        list: [{ id: 'main' }, { id: 'writer', description: 'Drafts and edits prose' }],
      },
    },
  );
  scene.mention(scene.owner, 'go');
  await scene.sees('Done.');
  const requests = {
    'An operator in a channel': await scene.request('main'),
    'A sub-agent': await scene.request('child'),
    'A delegation': await scene.request('helper'),
  };

  const tools = new Map(
    Object.values(requests).flatMap((request) => specsOf(request).map((spec) => [spec.name, spec])),
  );
  const prompts = Object.entries(requests).map(
    ([title, { system, tools: names }]) => `## ${title}\n\n\`\`\`text\n${system}\n\`\`\`\n\nTools: ${names.join(', ')}`,
  );
  const text = ['# What models are told', ...prompts, '## Tools', ...[...tools.values()].map(toolText)].join('\n\n');
  expect(text.match(/.*: undefined$/gm)).toBeNull();
  expect(requests['A delegation'].system).not.toContain('submit_result');
  await expect(`${text}\n`).toMatchFileSnapshot('prompts.txt');
});

test("a child's tools start as its parent's do, so that a provider can cache them once", async () => {
  const scene = await play({ main: [spawn('child')] });
  scene.mention(scene.owner, 'look into it');
  const [parent, child] = [await scene.request('main'), await scene.request('child')];
  expect(specsOf(child).slice(0, -1)).toEqual(specsOf(parent).slice(0, child.tools.length - 1));
});
