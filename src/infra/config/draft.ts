import { chmodSync, constants, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import JSON5 from 'json5';
import { messageOf, Refusal } from '../../base/errors.js';
import type { Config, Env } from './config.js';
import { parseJson5, readDotEnv, readText } from './files.js';
import { resolveConfig, withoutEmpty } from './load.js';

type Tree = Record<string | number, unknown>;

const HEADER = '// Every key is optional. config.example.json5 and docs/configuration.md show the others.\n';

function put(tree: Tree, [key = '', ...rest]: (string | number)[], value: unknown): void {
  if (rest.length === 0) tree[key] = value;
  else put((tree[key] ??= typeof rest[0] === 'number' ? [] : {}) as Tree, rest, value);
}

const render = (tree: Tree): string => `${JSON5.stringify(tree, { space: 2, quote: '"' })}\n`;

/** Changes to a config file and its `.env`, which can be tried before they are written. */
export class ConfigDraft {
  readonly envFile: string;
  readonly isNew: boolean;
  /** The variables that are to be written. */
  readonly variables: Record<string, string> = {};
  private readonly saved: Env;
  private readonly original: Tree;
  private tree: Tree;

  constructor(
    readonly file: string,
    private readonly env: Env,
  ) {
    const text = readText(file);
    this.envFile = join(dirname(file), '.env');
    this.isNew = text === undefined;
    this.saved = readDotEnv(this.envFile);
    this.tree = this.original = parseJson5(text ?? '', file) as Tree;
  }

  /** Throws a `Refusal` if the draft is no valid config. */
  get config(): Config {
    return this.resolve(this.tree);
  }

  get isChanged(): boolean {
    return this.tree !== this.original;
  }

  /** The config file as it would be written. */
  get text(): string {
    return HEADER + render(this.tree);
  }

  /** The variables that `.env` has another value for. */
  get replaced(): string[] {
    return Object.keys(this.variables).filter((name) => this.saved[name] && this.saved[name] !== this.variables[name]);
  }

  /** Sets keys, all or none. Throws a `Refusal` if the config would not be valid. */
  set(...changes: [path: (string | number)[], value: unknown][]): void {
    const tree = structuredClone(this.tree);
    for (const [path, value] of changes) put(tree, path, value);
    this.resolve(tree);
    this.tree = tree;
  }

  /** Keeps the lines that set other variables, and makes the file private before a secret is in it. */
  writeVariables(): void {
    const names = Object.keys(this.variables);
    if (names.length === 0) return;
    const oldLine = new RegExp(`^[ \\t]*(?:export +)?(?:${names.join('|')})[ \\t]*=.*(?:\\r?\\n|$)`, 'gm');
    const kept = (readText(this.envFile) ?? '').replace(oldLine, '').trimEnd();
    const lines = Object.entries(this.variables).map(
      ([name, value]) => `${name}=${value.includes('#') ? `"${value}"` : value}`,
    );
    this.writing(this.envFile, () => {
      writeFileSync(this.envFile, '', { flag: 'a', mode: 0o600 });
      chmodSync(this.envFile, 0o600);
      writeFileSync(this.envFile, `${[kept, ...lines].filter(Boolean).join('\n')}\n`);
    });
  }

  /** Comments are lost, so the old file is copied first. Returns where to. */
  writeConfig(): string | undefined {
    const copy = this.isNew ? undefined : `${this.file}.${Date.now()}.bak`;
    this.writing(this.file, () => {
      if (copy) copyFileSync(this.file, copy, constants.COPYFILE_EXCL);
      writeFileSync(this.file, this.text, { flag: copy ? 'w' : 'wx' });
    });
    return copy;
  }

  private resolve(tree: Tree): Config {
    return resolveConfig(tree, this.file, { ...this.saved, ...withoutEmpty(this.env), ...this.variables });
  }

  private writing(file: string, write: () => void): void {
    try {
      mkdirSync(dirname(file), { recursive: true });
      write();
    } catch (error) {
      throw new Refusal(`${file} can't be written (${messageOf(error)}). Name another place with --config.`);
    }
  }
}
