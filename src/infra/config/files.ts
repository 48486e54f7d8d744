import { readFileSync } from 'node:fs';
import dotenv from 'dotenv';
import JSON5 from 'json5';
import { messageOf } from '../../base/errors.js';
import type { Env } from './config.js';
import { problem, refusal } from './problems.js';
import { providerKeyNames } from './providers.js';
import { TOKEN_NAMES } from './secrets.js';

/** The comments, strings, punctuation and bare words of JSON5. */
const LEXEME = /\/\/.*|\/\*[^]*?\*\/|"(?:[^"\\]|\\[^])*"|'(?:[^'\\]|\\[^])*'|[{}[\]:,]|[^\s{}[\]:,"'/]+/g;
const CURLY_QUOTE = /^[“”„‘’]/;

/** A file's text, or undefined if there is no such file. */
export function readText(file: string): string | undefined {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(file));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw refusal(file, [`can't be read (${messageOf(error)}). Make it a file that this user may read.`]);
  }
  if (/[\0\ufffd]/.test(text)) throw refusal(file, ['is not UTF-8 text. Save it again with the encoding UTF-8.']);
  return text;
}

/** The parser skips a line that it can't read, which for one of Heddle's own variables would look like no line at all. */
export function readDotEnv(file: string): Env {
  const text = readText(file) ?? '';
  const env = dotenv.parse(text);
  const skipped = [...TOKEN_NAMES, ...providerKeyNames, 'HEDDLE_MODEL'].filter(
    (name) => !(name in env) && new RegExp(`^[^#=\\n]{0,20}\\b${name}\\b`, 'im').test(text),
  );
  const curly = Object.keys(env).filter((name) => CURLY_QUOTE.test(env[name] ?? ''));
  const problems = [
    ...skipped.map((name) => `${name}: write its line as ${name}=value, in capitals, with nothing before it.`),
    ...curly.map((name) => `${name}: use straight quotes (") or none instead of curly ones.`),
  ];
  if (problems.length > 0) throw refusal(file, problems);
  return env;
}

/** A file with nothing but comments is an empty config. */
export function parseJson5(text: string, file: string): unknown {
  const tokens = (text.match(LEXEME) ?? []).filter((token) => !token.startsWith('/'));
  if (/^\s*$/.test(text.replace(/\/\/.*|\/\*[^]*?\*\//g, ''))) return {};
  let value: unknown;
  try {
    value = JSON5.parse(text);
  } catch (error) {
    throw refusal(file, [`${messageOf(error).replace('JSON5: ', '')}. ${syntaxFix(text, tokens)}`]);
  }
  const repeated = repeatedKeys(tokens);
  if (repeated.length > 0) throw refusal(file, repeated);
  return value;
}

function syntaxFix(text: string, tokens: readonly string[]): string {
  const bareId = tokens.find((token, at) => /^\d+$/.test(token) && tokens[at + 1] === ':');
  if (bareId) return `An id that is a key needs quotes: "${bareId}".`;
  if (tokens.some((token) => CURLY_QUOTE.test(token))) return 'Use straight quotes (") instead of curly ones.';
  if (/^\s*#/m.test(text)) return 'Start comments with // instead of #.';
  return 'Look there, and just before, for a missing comma, quote or bracket.';
}

/** The parser keeps the last of two equal keys and says nothing, which could drop a `deny` list. */
function repeatedKeys(tokens: readonly string[]): string[] {
  const problems: string[] = [];
  const open: { step: string | number; seen: Set<string> }[] = [];
  for (const [at, token] of tokens.entries()) {
    const inner = open.at(-1);
    if (token === '{' || token === '[') open.push({ step: token === '[' ? 0 : '', seen: new Set() });
    else if (token === '}' || token === ']') open.pop();
    else if (token === ',' && typeof inner?.step === 'number') inner.step++;
    else if (inner && tokens[at + 1] === ':') {
      const [key = ''] = Object.keys(JSON5.parse<object>(`{${token}:0}`));
      inner.step = key;
      const path = open.map(({ step }) => step);
      if (inner.seen.has(key))
        problems.push(problem(path, 'is given twice, and only the last would count. Merge them.'));
      inner.seen.add(key);
    }
  }
  return problems;
}
