import { readFileSync } from 'node:fs';
import JSON5 from 'json5';
import { describe, expect, it } from 'vitest';
import { parseJson5 } from '../../../src/infra/config/files.js';
import { resolveConfig } from '../../../src/infra/config/load.js';
import { knownKeys } from '../../../src/infra/config/problems.js';
import { builtInProviders } from '../../../src/infra/config/providers.js';

const FILE = '/srv/heddle/config.json5';
const read = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');
const load = (text, env = {}) => resolveConfig(parseJson5(text, FILE), FILE, env);
const codeIn = (text) => Array.from(text.matchAll(/`([^`]+)`/g), (found) => found[1]);

describe('docs/configuration.md', () => {
  const manual = read('docs/configuration.md');

  // A row's keys lie under each key in its section's heading.
  const documented = new Map();
  for (const section of manual.split(/^#+ /m).filter((text) => /^\| Key +\|/m.test(text))) {
    const parents = codeIn(section.split('\n')[0]).map((key) => `${key}.`);
    for (const [, keys, shown] of section.matchAll(/^\| (`.+?) \|(.+?)\|/gm)) {
      for (const key of (parents.length > 0 ? parents : ['']).flatMap((parent) =>
        codeIn(keys).map((name) => parent + name),
      )) {
        documented.set(key.replaceAll('<id>', '*').replaceAll('[]', '.*'), codeIn(shown)[0]);
      }
    }
  }

  it('has every key, and no other', () => {
    const known = [...knownKeys().keys()];
    const leaves = known.filter((key) => !known.some((other) => other.startsWith(`${key}.`)));
    expect(leaves.filter((key) => !documented.has(key))).toEqual([]);
    expect([...documented.keys()].filter((key) => !known.includes(key))).toEqual([]);
  });

  it('gives the true defaults', () => {
    const at = (root, key) =>
      key.split('.').reduce((value, step) => (step === '*' ? Object.values(value ?? {})[0] : value?.[step]), root);
    const empty = load('{}');
    const withOneOfEach = load(`{
      channels: { discord: { guilds: { "123456789012345678": {} } } },
      agents: { list: [{ id: "a", runtime: { type: "acp", preset: "claude" } }] },
      models: { providers: { a: {} } },
      mcp: { servers: { a: { command: "a" } } },
    }`);
    const defaultOf = (key) => {
      if (key === 'stateDir') return empty.stateDir.replace('/srv/heddle/', '');
      const agentKey = /^agents\.(?:defaults|list\.\*)\.(workMode|permissionMode|(?:sandbox|repo)\..+)/.exec(key)?.[1];
      return agentKey ? at(empty.agentsById.get('main'), agentKey) : at(key.includes('*') ? withOneOfEach : empty, key);
    };
    // These were given above, or follow from where the file is.
    const rows = [...documented].filter(([key]) => !/\*\.(id|runtime\.(type|preset)|command|cwd)$/.test(key));
    expect(Object.fromEntries(rows.map(([key, shown]) => [key, shown && JSON5.parse(shown)]))).toEqual(
      Object.fromEntries(rows.map(([key]) => [key, defaultOf(key)])),
    );
  });

  it("names each provider's variables", () => {
    const names = [...builtInProviders.values()].flatMap(({ keyNames, urlName }) => [
      ...keyNames,
      ...(urlName ? [urlName] : []),
    ]);
    expect(codeIn(manual.replaceAll('```', ''))).toEqual(expect.arrayContaining(names));
  });

  it('has examples that load', () => {
    const examples = Array.from(manual.matchAll(/```json5\n([^]+?)```/g), (found) => load(found[1]));
    expect(examples).not.toHaveLength(0);
  });
});

describe('config.example.json5', () => {
  const example = read('config.example.json5');

  it('changes nothing as it stands', () => {
    const [shown, empty] = [load(example), load('{}')];
    expect(shown).toMatchObject(empty);
    expect(shown.agentsById).toEqual(empty.agentsById);
  });

  it('loads with every example switched on', () => {
    const config = load(example.replace(/^( *)\/\/(?! \S)/gm, '$1'), { BRAVE_API_KEY: 'brave-key' });
    expect([...config.agentsById.keys()]).toEqual(['main', 'researcher']);
    expect(Object.keys(config.channels.discord.guilds)).toHaveLength(2);
  });
});
