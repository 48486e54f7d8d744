import { findCode, mapAround } from './code.js';
import { stripScaffolding } from './scaffolding.js';

const REDACTED = '[redacted]';

const SILENT_TOKENS = ['ANNOUNCE_SKIP', 'NO_REPLY', 'no_reply'];
const ANY_TOKEN = new RegExp(SILENT_TOKENS.join('|'));
/** Not as part of a name, a path or an address such as no_reply@example.com. A sentence may follow with no space. */
const TOKEN_AS_WORD = new RegExp(
  ` ?(\\*{0,2})(?<![\\w/])(?:${ANY_TOKEN.source})(?![a-z\\d_@]|[A-Z]{2}|\\.[a-z])\\1`,
  'g',
);
/** What models put around a token that is meant as the whole answer. */
const WRAPPING = '[\\s*_`"\'.![\\]()]*';
const ONLY_TOKEN = new RegExp(`^${WRAPPING}(?:${ANY_TOKEN.source})${WRAPPING}$`);
const TOKEN_STARTS = SILENT_TOKENS.flatMap((token) => Array.from(token, (_, at) => token.slice(0, at + 1))).join('|');
const ONLY_TOKEN_START = new RegExp(`^${WRAPPING}(?:${TOKEN_STARTS})?$`);
const ENDS_IN_TOKEN_START = new RegExp(`(?<![\\w/])(?:${TOKEN_STARTS})$`);

/** Each match is replaced, except for its first group. Lookbehinds and bounds keep the search linear. */
const CREDENTIALS = [
  /()-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[^]*?(?:-----END [A-Z ]{1,50}-----|$)/g,
  /()(?<![\w-])(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|gsk_|AIza)[\w-]{16}[\w-]*/g,
  /()\b(?:(?:npm|hf)_[A-Za-z\d]{30,80}|A[KS]IA[A-Z\d]{16})\b/g,
  /()(?<![\w-])(?:eyJ[\w-]+\.[\w-]+\.[\w-]+|[MNO][\w-]{22,30}\.[\w-]{6}\.[\w-]{27,60})/g,
  /(\/api\/webhooks\/\d{17,20}\/)[\w-]+/g,
  /(:\/\/[^\s:/@]{0,100}:)[^\s/@]{1,200}(?=@)/g,
  /(\bAuthorization["']?: ?["']?(?:Bearer|Basic|Bot|Token) |\bBearer (?=[\w.~+/-]{20}))[\w.~+/=-]+/gi,
  /((?:key|token|secret|password|passwd)=(?<=[?&][\w-]{1,40}=))[^\s&"']+/gi,
  /((?:_KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD)=)(?![\s$"'=])\S+/g,
  /((?:(?:api|access|private|secret)[_-]?key|token|secret|password|passwd)["']? ?[:=] ?["'])[^\n"'$][^\n"']{3,500}(?=["'])/gi,
  // Without quotes it takes a digit, so that `token: string` and `password = input` stay readable.
  /((?:(?:api|access|private|secret)[_-]?key|token|secret|password|passwd) ?[:=] ?)(?=[\w+/-]{0,40}\d)[\w+/-]{6}[\w+/=.-]*/gi,
];

/** Hides the bot's own secrets. */
export function redact(text: string, secrets: readonly string[]): string {
  return secrets
    .filter((secret) => secret !== '' && text.includes(secret))
    .sort((a, b) => b.length - a.length)
    .reduce((result, secret) => result.replaceAll(secret, REDACTED), text);
}

/** Whether the model chose to say nothing. An empty answer is not such a choice. */
export function isSilent(text: string): boolean {
  return ANY_TOKEN.test(text) && cleanReply(text, []) === '' && ANY_TOKEN.test(stripScaffolding(text, 'reply'));
}

/** A finished answer as people may see it, which is '' for a silent one. */
export function cleanReply(text: string, secrets: readonly string[]): string {
  return redact(tidy(withoutTokens(stripScaffolding(text, 'reply')), text), secrets);
}

/** The same for the start of an answer: a tail that may turn out to be something hidden is held back. */
export function cleanPreview(text: string, secrets: readonly string[]): string {
  const visible = redact(withoutTokens(stripScaffolding(text, 'preview')), secrets);
  const held = Math.max(0, ...secrets.map((secret) => overlap(visible, secret)));
  if (ONLY_TOKEN_START.test(visible)) return '';
  return tidy(visible.slice(0, visible.length - held).replace(ENDS_IN_TOKEN_START, ''), text);
}

/** For transcripts and logs: code is stripped too, and whatever looks like a credential is hidden. */
export function cleanHistory(text: string, secrets: readonly string[]): string {
  const visible = redact(tidy(stripScaffolding(text, 'history'), text), secrets);
  return CREDENTIALS.reduce((result, pattern) => result.replace(pattern, `$1${REDACTED}`), visible);
}

function withoutTokens(text: string): string {
  if (!ANY_TOKEN.test(text)) return text;
  if (ONLY_TOKEN.test(text)) return '';
  return mapAround(text, findCode(text), (prose) => prose.replace(TOKEN_AS_WORD, ''));
}

/** Trims the space that a removal left, and leaves other text exactly as it was. */
function tidy(cleaned: string, original: string): string {
  const trimmed = cleaned.trim();
  return cleaned === original && trimmed !== '' ? original : trimmed;
}

/** The length of the longest start of `secret` that `text` ends in. */
function overlap(text: string, secret: string): number {
  let length = Math.min(text.length, secret.length - 1);
  while (length > 0 && !text.endsWith(secret.slice(0, length))) length--;
  return length;
}
