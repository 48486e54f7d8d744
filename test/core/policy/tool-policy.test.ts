import fc from 'fast-check';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { ALIASES, GROUPS, listsTool } from '../../../src/core/policy/tool-names.js';
import { ruleAgainst, stagesFor, type ToolSubject } from '../../../src/core/policy/tool-policy.js';
import type { Agent } from '../../../src/infra/config/config.js';
import { resolveConfig } from '../../../src/infra/config/load.js';
import { WORK_MODES } from '../../../src/infra/config/schema.js';
import { inertToolsets } from '../../../src/tools/toolsets.js';

const [guildId, channelId] = ['100000000000000001', '100000000000000002'];
const withSearch = resolveConfig(
  { tools: { web: { search: { provider: 'brave', apiKey: 'a key for searching' } } } },
  '/srv/heddle/config.json5',
  {},
);
const builtIn = inertToolsets(withSearch, pino({ level: 'silent' })).flatMap((set) => set.tools());
const TOOLS = [...builtIn.filter(({ group }) => group), ...builtIn.filter(({ group }) => !group)]
  .map(({ name }) => name)
  .concat('mcp__*');
const traitsOf = (name: string) => builtIn.find((tool) => tool.name === name) ?? { name };

function allowed(settings: object, subject: Partial<ToolSubject> = {}) {
  const config = resolveConfig(settings, '/srv/heddle/config.json5', {});
  const stages = stagesFor(config, {
    agent: config.agentsById.get('main') as Agent,
    models: ['lab/big'],
    place: { id: channelId, kind: 'channel', guildId },
    isOperator: true,
    workMode: 'build',
    ...subject,
  });
  return TOOLS.filter((tool) => !ruleAgainst(stages, traitsOf(tool)));
}

const leaf = { role: 'leaf', toolLimits: [], requireSandbox: false } satisfies ToolSubject['child'];

test('profiles say what there is, and only alsoAllow adds to that', () => {
  expect(allowed({ tools: { profile: 'minimal' } })).toEqual(['session_status']);
  expect(allowed({ tools: { profile: 'messaging' } })).not.toContain('sessions_spawn');
  expect(allowed({ tools: { profile: 'messaging', alsoAllow: ['sessions_spawn'] } })).toContain('sessions_spawn');
  expect(allowed({ tools: { profile: 'full' } })).toContain('browser');
  const subagents = { tools: { allow: ['browser', 'bash', 'read'], deny: ['read'] } };
  expect(allowed({ tools: { subagents } }, { child: leaf })).toEqual(['exec', 'submit_result']);
  const agents = { list: [{ id: 'main', tools: { alsoAllow: ['browser'] } }] };
  expect(allowed({ tools: { subagents }, agents }, { child: leaf })).toEqual(['exec', 'submit_result', 'browser']);
});

test('members get what is for operators only by alsoAllow, and a denial still wins', () => {
  const forMembers = (members: object) => allowed({ tools: { profile: 'full', members } }, { isOperator: false });
  const usual = forMembers({});
  expect(usual.filter((tool) => /exec|process|git_commit|cron|browser|mcp/.test(tool))).toEqual([]);
  expect(forMembers({ deny: ['group:web'] })).toEqual(usual.filter((tool) => !tool.startsWith('web_')));
  expect(forMembers({ deny: [], allow: ['*'] })).toEqual(usual);
  const more = forMembers({ alsoAllow: ['bash', 'cron', 'browser'], deny: ['browser'] });
  expect(more.filter((tool) => !usual.includes(tool))).toEqual(['exec', 'cron']);
});

test('plan mode adds todos to what discuss has', () => {
  const discuss = allowed({}, { workMode: 'discuss' });
  expect(allowed({}, { workMode: 'plan' }).filter((tool) => !discuss.includes(tool))).toEqual(['todo_write']);
});

test('no later stage ever adds a tool, and a denial at any stage wins', () => {
  const list = fc.subarray([
    ...TOOLS,
    ...GROUPS.map((group) => `group:${group}`),
    ...Object.keys(ALIASES),
    '*',
    'sessions_*',
  ]);
  const filter = fc.record({ allow: list, deny: list.map((all) => all.slice(0, 2)) }, { requiredKeys: [] });
  const filters = fc.array(filter, { minLength: 7, maxLength: 7 });
  const child = fc.record({
    role: fc.constantFrom('orchestrator', 'leaf', 'explore', 'plan'),
    toolLimits: fc.array(list, { maxLength: 2 }),
    requireSandbox: fc.boolean(),
  });
  const profile = fc.constantFrom('minimal', 'messaging', 'coding', 'full');
  const settingsFor = (base: object, [all, provider, agent, guild, channel, members = {}, sub]: object[]) => ({
    tools: { ...base, ...all, byProvider: { lab: provider ?? {} }, members, subagents: { tools: sub } },
    agents: { list: [{ id: 'main', tools: agent }] },
    channels: { discord: { guilds: { [guildId]: { tools: guild, channels: { [channelId]: { tools: channel } } } } } },
  });
  const inputs = [fc.record({ profile, alsoAllow: list }), filters, child, fc.constantFrom(...WORK_MODES)] as const;
  const property = fc.property(...inputs, (base, stages, role, workMode) => {
    const subject = { isOperator: false, child: role, workMode };
    let before = allowed(settingsFor(base, []), { child: { ...leaf, role: 'orchestrator' } });
    for (let count = 0; count <= stages.length; count++) {
      const now = allowed(settingsFor(base, stages.slice(0, count)), subject);
      expect(
        now.filter((tool) => !before.includes(tool) || listsTool(stages[count - 1]?.deny ?? [], traitsOf(tool))),
      ).toEqual([]);
      before = now;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test('what tools declare puts them in their groups, modes and roles', () => {
  const only = (group: string) =>
    allowed({ tools: { allow: [group] } })
      .sort()
      .join(' ');
  expect(only('group:fs')).toBe('edit glob grep read write');
  expect(only('group:runtime')).toBe('exec git_commit process');
  expect(only('group:web')).toBe('web_fetch web_search');
  const exploring = allowed({}, { child: { ...leaf, role: 'explore' } });
  expect(exploring.sort().join(' ')).toBe(
    'glob grep memory_read read read_messages skill todo_read web_fetch web_search',
  );
  const lostInDiscuss = allowed({}).filter((tool) => !allowed({}, { workMode: 'discuss' }).includes(tool));
  expect(lostInDiscuss.sort().join(' ')).toBe(
    'cron edit exec git_commit mcp__* memory_write process sessions_send todo_write write',
  );
});
