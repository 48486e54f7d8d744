import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { Refusal } from '../../../src/base/errors.js';
import { loadConfig, resolveConfig } from '../../../src/infra/config/load.js';
import { knownKeys } from '../../../src/infra/config/problems.js';
import { defaultModel } from '../../../src/infra/config/providers.js';

const ID = '123456789012345678';
let cwd: string;
beforeEach(() => {
  cwd = mkdtempSync(join(tmpdir(), 'heddle-config-'));
});
afterEach(() => rmSync(cwd, { recursive: true }));

function load(text, env = {}, dotEnv?) {
  writeFileSync(join(cwd, 'config.json5'), text);
  if (dotEnv) writeFileSync(join(cwd, '.env'), dotEnv);
  return loadConfig({ env, cwd });
}
const resolved = (raw, env = {}) => resolveConfig(raw, join(cwd, 'config.json5'), env);

describe('files', () => {
  it('needs only a token and a key', () => {
    const env = { DISCORD_BOT_TOKEN: 'Bot aaa.bbb.ccc', OPENAI_API_KEY: 'sk-12345678' };
    const config = loadConfig({ env, cwd });
    expect(config.channels.discord.token).toBe('aaa.bbb.ccc');
    expect(config.stateDir).toBe(join(cwd, 'state'));
    expect([...config.agentsById.values()]).toMatchObject([
      {
        id: 'main',
        agentDir: join(cwd, 'agents/main'),
        model: [defaultModel(env)],
        sandbox: { mode: 'auto', network: false },
      },
    ]);
  });

  it('refuses a named file that is missing or is a folder', () => {
    expect(() => loadConfig({ file: 'bot.json5', env: {}, cwd })).toThrow(
      `${join(cwd, 'bot.json5')}: there is no such file`,
    );
    expect(() => loadConfig({ file: '.', env: {}, cwd })).toThrow("can't be read");
  });

  it('takes paths, and the .env, from beside the file', () => {
    mkdirSync(join(cwd, 'etc'));
    writeFileSync(join(cwd, 'etc/.env'), 'DISCORD_TOKEN=beside');
    writeFileSync(
      join(cwd, 'etc/bot.json5'),
      `{ stateDir: '~/state', hooks: 'hooks.js', agents: { list: [{ id: 'a', workspace: '../work' }] },
         mcp: { servers: { own: { command: './serve' }, other: { command: 'npx' } } } }`,
    );
    const config = loadConfig({ file: 'etc/bot.json5', env: { HOME: join(cwd, 'home') }, cwd });
    expect(config).toMatchObject({
      stateDir: join(cwd, 'home/state'),
      hooks: join(cwd, 'etc/hooks.js'),
      channels: { discord: { token: 'beside' } },
      mcp: { servers: { own: { command: join(cwd, 'etc/serve') }, other: { command: 'npx', cwd: join(cwd, 'etc') } } },
    });
    expect(config.agentsById.get('a')?.workspace).toBe(join(cwd, 'work'));
  });

  it('reads what Windows editors save', () => {
    const config = load(
      '\ufeff{\r\n  // note\r\n  logLevel: "WARN",\r\n}',
      {},
      '\ufeffexport DISCORD_TOKEN = "a.b" # bot\r\n',
    );
    expect([config.logLevel, config.channels.discord.token]).toEqual(['warn', 'a.b']);
  });

  it('takes a file of comments as empty', () => {
    expect(load('// later\n/* maybe */').logLevel).toBe('info');
  });

  it.each([
    ['{ logLevel: "info"\n  hooks: "a" }', /config\.json5: invalid character 'h' at 2:3.*missing comma/],
    ['{ logLevel: “info” }', /straight quotes/],
    ['# mine\n{}', /comments with \/\//],
    [`{ channels: { discord: { guilds: { ${ID}: {} } } } }`, `needs quotes: "${ID}"`],
    ['{ tools: { deny: ["exec"] }, /* } */ "tools": {} }', /json5: tools: is given twice/],
    ['{ agents: { list: [{ id: "a" }, { id: "b", id: "c" }] } }', 'agents.list[1].id: is given twice'],
    [Buffer.from('\ufeff{}', 'utf16le'), /config\.json5: is not UTF-8/],
    [Buffer.from('{ hooks: "café" }', 'latin1'), /config\.json5: is not UTF-8/],
  ])('refuses %s', (text, message) => {
    expect(() => load(text)).toThrow(message);
  });

  it.each([
    [Buffer.from('DISCORD_TOKEN=a', 'utf16le'), '.env: is not UTF-8'],
    ['discord_token=a', 'DISCORD_TOKEN=value'],
    ['set OPENAI_API_KEY=a', 'OPENAI_API_KEY=value'],
    ['$env:HEDDLE_MODEL = "a/b"', 'HEDDLE_MODEL=value'],
    ['DISCORD_TOKEN=“a”', 'DISCORD_TOKEN: use straight quotes'],
    ['HEDDLE_MODEL=gpt', /HEDDLE_MODEL.*provider\/id/],
  ])('refuses the .env %s', (text, message) => {
    expect(() => load('{}', {}, text)).toThrow(message);
  });

  it('finds no repeated key in sound JSON5, whatever its strings hold', () => {
    const text = fc.string({ unit: fc.constantFrom('"', "'", '\\', '/', '*', ':', ',', '{', '}', 'a', '\n') });
    fc.assert(
      fc.property(fc.dictionary(text, text), (env) => {
        const file = JSON.stringify({ mcp: { servers: { a: { command: 'a', env } } } });
        expect(load(file).mcp.servers.a.env).toEqual(env);
      }),
      { seed: 7, numRuns: 50 },
    );
  });
});

describe('variables', () => {
  it('prefers the environment to the .env, unless it is empty', () => {
    expect(load('{}', { A: 'process', B: '' }, 'A=file\nB=file\nC=').env).toEqual({ A: 'process', B: 'file' });
  });

  it('fills in values once, as text, numbers or switches', () => {
    const raw = {
      operators: ['${ID}'],
      http: { port: '${PORT}', host: '${ODD} $${ODD}' },
      channels: { discord: { autoThread: '${ON}' } },
    };
    expect(resolved(raw, { ID, PORT: '9090', ODD: '"$&${PORT}', ON: 'TRUE' })).toMatchObject({
      operators: [ID],
      http: { port: 9090, host: '"$&${PORT} ${ODD}' },
      channels: { discord: { autoThread: true } },
    });
  });

  it('collects secrets, but no ordinary values or stand-in words', () => {
    const raw = {
      database: 'postgres://bot:p%40ssword-1@db/heddle',
      channels: { discord: { token: 'token-of-file' } },
      models: { providers: { a: { apiKey: '${MINE}' }, b: { apiKey: 'ollama' } } },
      mcp: {
        servers: {
          a: {
            url: 'https://a.test/?key=in-the-query',
            headers: { Authorization: 'Bearer in-a-header', Accept: 'application/json' },
          },
        },
      },
    };
    const config = load(
      JSON.stringify(raw),
      { MINE: 'key-of-mine', GEMINI_API_KEY: 'key-of-gemini' },
      'GH_TOKEN=in-dot-env\nTZ=Europe/Paris',
    );
    expect(config.secrets.sort().join(' ')).toBe(
      'in-a-header in-dot-env in-the-query key-of-gemini key-of-mine p%40ssword-1 p@ssword-1 token-of-file',
    );
  });
});

describe('agents', () => {
  it('loads sub-agent limits and tool lists, with names of tools that it does not have', () => {
    const config = load(`{
      agents: { defaults: { subagents: { maxSpawnDepth: 2, maxChildrenPerAgent: 5, maxConcurrent: 1, runTimeoutSeconds: 900, }, }, },
      tools: { profile: "coding", alsoAllow: ["browser"], subagents: { tools: { deny: ["gateway", "cron"], }, }, },
    }`);
    expect(config.agents.defaults.subagents).toMatchObject({ maxSpawnDepth: 2, maxConcurrent: 1 });
    expect(config.agentsById.get('main')?.subagents.runTimeoutSeconds).toBe(900);
    expect(config.tools.subagents.tools.deny).toEqual(['gateway', 'cron']);
  });

  it('fills in each choice that an agent leaves open', () => {
    const defaults = {
      model: { primary: 'a/b', fallbacks: ['c/d'] },
      sandbox: { network: true },
      subagents: { allowAgents: ['Coder'], runTimeoutSeconds: 60 },
    };
    const list = [{ id: 'Coder', sandbox: { mode: 'require' }, subagents: { runTimeoutSeconds: 0 } }];
    expect(resolved({ agents: { defaults, list } }, { HEDDLE_MODEL: 'e/f' }).agentsById.get('coder')).toMatchObject({
      model: ['a/b', 'c/d'],
      sandbox: { mode: 'require', network: true },
      subagents: { allowAgents: ['coder'], runTimeoutSeconds: 0 },
    });
  });

  it.each([
    ['readonly', 'build', 'discuss'],
    ['plan', 'build', 'plan'],
    ['plan', 'discuss', 'discuss'],
    ['ask', 'build', 'build'],
  ])('takes permissionMode %s with %s as ask with %s', (permissionMode, workMode, ceiling) => {
    const config = resolved({ agents: { defaults: { permissionMode }, list: [{ id: 'main', workMode }] } });
    expect(config.agentsById.get('main')).toMatchObject({ permissionMode: 'ask', workMode: ceiling });
  });
});

describe('refusals', () => {
  it.each([
    [{ agents: { defaults: { subAgents: {} } } }, 'agents.defaults.subAgents: unknown key. Did you mean "subagents"?'],
    [{ agents: { list: [{ id: 'a', model: { primary: 'a/b', fallback: [] } }] } }, 'Did you mean "fallbacks"?'],
    [
      { channels: { discord: { guilds: { [ID]: { channels: { [ID]: { autoThred: true } } } } } } },
      'Did you mean "autoThread"?',
    ],
    [{ token: 'a' }, 'Did you mean channels.discord.token?'],
    [{ 'http.port': 1 }, 'objects inside one another'],
    [{ operators: [Number(ID)] }, 'operators[0]: a Discord id written as a number has lost digits'],
    [{ channels: { discord: { guilds: { general: {} } } } }, 'guilds.general: expected a Discord id'],
    [{ agents: { defaults: { subagents: { maxSpawnDepth: 6 } } } }, 'maxSpawnDepth: use at most 5'],
    [{ agents: { defaults: { thinking: 'lots' } } }, 'thinking: use one of: off, minimal'],
    [{ agents: { list: [{ id: 'a' }, { id: 'A' }] } }, 'agents.list[1].id: another agent is called "a"'],
    [
      { bindings: [{ agentId: 'mian', match: {} }] },
      'bindings[0].agentId: there is no agent "mian". Did you mean "main"?',
    ],
    [
      { agents: { defaults: { subagents: { allowAgents: ['*', 'coder'] } } } },
      'allowAgents: there is no agent "coder"',
    ],
    [{ stateDir: '' }, 'stateDir: give a path'],
    [{ hooks: '${HOOKS}' }, 'hooks: HOOKS is not set'],
    [{ hooks: '${HOOKS:-a}' }, 'Write ${HOOKS}'],
  ])('names the file, the key and the fix for %j', (raw, message) => {
    expect(() => resolved(raw)).toThrow(`${join(cwd, 'config.json5')}: `);
    expect(() => resolved(raw)).toThrow(message);
  });

  it('answers any value under any key with a config or a refusal', () => {
    fc.assert(
      fc.property(fc.constantFrom(...knownKeys().keys()), fc.jsonValue({ maxDepth: 1 }), (key, value) => {
        const wrap = (inner, step, at, steps) => {
          if (step !== '*') return { [step]: inner };
          return ['list', 'bindings', 'models'].includes(steps[at - 1]) ? [inner] : { [ID]: inner };
        };
        try {
          return resolved(key.split('.').reduceRight(wrap, value)).agentsById.has('main');
        } catch (error) {
          return error instanceof Refusal;
        }
      }),
      { seed: 7, numRuns: 200 },
    );
  });
});

describe('a workspace', () => {
  const withWorkspace = (workspace, rest = {}) => resolved({ agents: { defaults: { workspace } }, ...rest });

  it.each([
    ['.', {}, 'the config'],
    ['/', {}, 'the config'],
    ['state/transcripts', {}, 'a part of the store'],
    ['work', { stateDir: 'work/state' }, 'the store'],
    ['work', { hooks: 'work/hooks.js' }, 'the hooks module'],
    ['agents', {}, 'the keys of agent "main"'],
  ])('at %s with %j is refused for holding %s', (workspace, rest, what) => {
    expect(() => withWorkspace(workspace, rest)).toThrow(
      new RegExp(`agents.defaults.workspace: .* would give the model ${what}`),
    );
  });

  it('is judged by where links lead, even to what is not there yet', () => {
    mkdirSync(join(cwd, 'work'));
    symlinkSync(cwd, join(cwd, 'here'));
    symlinkSync('state/later', join(cwd, 'dangling'));
    symlinkSync('../hooks.js', join(cwd, 'work/hooks.js'));
    expect(() => withWorkspace('here')).toThrow('the config');
    expect(() => withWorkspace('dangling')).toThrow('the store');
    expect(() => withWorkspace('work', { hooks: 'work/hooks.js' })).toThrow('the hooks module');
    symlinkSync('work/keys', join(cwd, '.env'));
    expect(() => withWorkspace('work')).toThrow('the .env file');
  });

  it.each(['stat', 'state-2', 'agents/main/work'])('at %s is accepted', (workspace) => {
    expect(withWorkspace(workspace).agentsById.get('main')?.workspace).toBe(join(cwd, workspace));
  });
});
