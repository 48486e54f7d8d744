import { redact } from '../../base/text/clean.js';
import { oneLine } from '../../base/text/shorten.js';
import type { ModelRoute } from './catalog.js';
import type { Failure } from './failure.js';
import type { PassingFault } from './outages.js';
import { type FaultKind, ModelFault } from './types.js';

const MAX_DETAIL_CHARS = 300;

// Statuses differ from server to server for the same cause, so each cause is known by its words.
const OVERFLOW =
  /context[ _](length|window|size|limit)|(prompt|input) is too long|prompt too long|input token count|maximum (prompt|model) length|request_too_large|reduce the length/i;
/** A 429 that no wait mends: the request alone is more than a minute's allowance. */
const OVER_ALLOWANCE = /request too large/i;
const OUT_OF_CREDIT = /insufficient_quota|credit balance is too low/;
const NO_WORKSPACE = /not scoped to a workspace|anthropic-workspace-id/i;
const NO_MODEL =
  /model_not_found|(invalid|unknown) model|not a valid model|\bmodel\W[^.]{0,20}(not found|not exist)|no such model/i;
const NO_TOOLS =
  /support (tools|tool use|tool call|function call)|(tools|tool use|(tool|function) calling)\W{1,3}(is|are) not (supported|enabled)|--jinja|--enable-auto-tool-choice/i;
const IMAGES = /image|\bvision\b|multi-?modal|mmproj|media.type|mime.?type/i;
const FILTER =
  /content.?(filter|policy|management|exists risk)|ResponsibleAI|moderation|flagged|usage polic|invalid_prompt|data_?inspection|(inappropriate|sensitive|prohibited).content/i;
const REPLAYED_REASONING =
  /signature|bound to a different|encrypted.content|reasoning_(content|details)|thinking\W{1,2}block|type 'reasoning'|'reasoning' item/i;
const UNKNOWN_FIELD = /unsupported|not (permitted|allowed)|extra_forbidden/i;
const THINKING_LEVEL = /reasoning|think|effort/i;
const GARBLED_CALL =
  /failed to parse (input|tool call)|(error parsing|invalid) tool call:|tool_use_failed|does not match the expected .{1,30} format|MALFORMED_FUNCTION_CALL|UNEXPECTED_TOOL_CALL|XML syntax error|invalid diff/i;
const TEMPLATE = /jinja|template/i;
const NO_MEMORY = /requires more system memory|unable to load model/i;
const BAD_CERTIFICATE = /CERT|SSL|EPROTO|UNABLE_TO_VERIFY/;

/** What the failed request held. A provider cannot have refused what was not in it. */
export interface SentRequest {
  images?: boolean;
  reasoning?: boolean;
  thinking?: boolean;
}

export type Diagnosis =
  | { type: 'lasting'; fault: ModelFault }
  | ({ type: 'passing' } & PassingFault)
  /** The server could not read the model's own tool call. */
  | { type: 'garbled' }
  /** The request may pass without its thinking level, or without earlier reasoning. `always`: so may every other. */
  | { type: 'omit'; what: 'thinking' | 'reasoning'; always: boolean };

/** Works out what a failed call means, and says it in words for people. */
export function diagnose(failure: Failure, route: ModelRoute, sent: SentRequest, secrets: string[]): Diagnosis {
  const { root, status, isNetwork } = failure;
  if (root instanceof ModelFault) return { type: 'lasting', fault: root };
  const shown = oneLine(redact(withoutTrace(failure.words), secrets), MAX_DETAIL_CHARS).replace(/\.$/, '');
  const why = `${route.name} failed: ${[status && `HTTP ${status}`, shown].filter(Boolean).join(', ')}.`;
  const lasting = (kind: FaultKind, fix = ''): Diagnosis => ({
    type: 'lasting',
    fault: new ModelFault(kind, `${why} ${fix}`.trim()),
  });
  const settings = `models.providers.${route.provider.id}`;
  // A model's name may hold any of the words above.
  const said = failure.said.replace(/[\w./:-]+/g, (word) =>
    word.split(':')[0]?.endsWith(`/${route.id}`) || word === route.id ? '' : word,
  );

  if (failure.isMalformed) return { type: 'lasting', fault: formatFault(route) };
  if (BAD_CERTIFICATE.test(String(root.code))) {
    return lasting('other', `Check ${settings}.baseUrl. For a certificate of your own, set NODE_EXTRA_CA_CERTS.`);
  }
  if (isNetwork) return { type: 'passing', why };
  if (root instanceof TypeError) return lasting('other', `Check the key and the headers of ${settings}.`);
  const keyFault = keyFaultIn(status, said, route);
  if (keyFault) return { type: 'lasting', fault: keyFault };
  if (status === 402 || OUT_OF_CREDIT.test(said)) return lasting('other', 'An operator should check its billing.');
  if (status === 429 ? OVER_ALLOWANCE.test(said) : status === 413 || OVERFLOW.test(said)) {
    const message = `The conversation is too long for ${route.name}. Start afresh with /new, or use a larger model.`;
    return { type: 'lasting', fault: new ModelFault('overflow', message) };
  }
  if (status === 429 || (status && status > 501)) return { type: 'passing', why, retryAfterMs: failure.retryAfterMs };
  if (GARBLED_CALL.test(said)) return { type: 'garbled' };
  if (NO_TOOLS.test(said)) return lasting('other', noToolsFix(route));
  if (sent.images && IMAGES.test(said)) return lasting('images');
  if (FILTER.test(said)) return lasting('filter');
  if (sent.reasoning && REPLAYED_REASONING.test(said)) {
    return UNKNOWN_FIELD.test(said) ? { type: 'omit', what: 'reasoning', always: true } : lasting('reasoning');
  }
  const isRefusal = status !== undefined && status >= 400 && status < 500 && status !== 408 && status !== 409;
  if (sent.thinking && (isRefusal || TEMPLATE.test(said)) && THINKING_LEVEL.test(said)) {
    return { type: 'omit', what: 'thinking', always: !REPLAYED_REASONING.test(said) };
  }
  if (TEMPLATE.test(said)) {
    const fix = "An operator should give its server another chat template (llama-server's --chat-template-file).";
    return lasting(isRefusal ? 'rejected' : 'other', fix);
  }
  if (NO_MEMORY.test(said)) {
    return lasting('other', `Use a smaller model, or give it a smaller contextWindow under ${settings}.models.`);
  }
  if (NO_MODEL.test(said) || (status && (status < 400 || [404, 405, 410, 501].includes(status)))) {
    return lasting('other', "Check the model's name and the provider's baseUrl.");
  }
  if (status === 403) return lasting('other', 'An operator should check what its key may use.');
  if (isRefusal) return lasting('rejected');
  return { type: 'passing', why, retryAfterMs: failure.retryAfterMs, mayBeTheRequest: root.code !== 'ECONNREFUSED' };
}

/** llama-server puts a template's complaint after lines of its source. */
function withoutTrace(words: string): string {
  return words.split('Error: Jinja Exception: ').at(-1) ?? words;
}

export function noToolsFix({ name }: ModelRoute): string {
  return `Choose a model that can call tools. Or, to chat without them, set tools.byProvider: { "${name}": { deny: ["*"] } }.`;
}

function formatFault({ name, provider: { id, api } }: ModelRoute): ModelFault {
  const other = api === 'openai-completions' ? '' : ` Most servers of one's own want api: "openai-completions".`;
  const fix = `Check api and baseUrl under models.providers.${id}.${other}`;
  return new ModelFault('other', `${name} failed: its server's answer is not in the format of ${api}. ${fix}`);
}

/** Google answers a bad key with 400 or 403. A key that lacks one scope may well have the others. */
export function keyFaultIn(status: number | undefined, said: string, route: ModelRoute): ModelFault | undefined {
  if (NO_WORKSPACE.test(said)) {
    const fix = `Make a key inside a workspace, or set models.providers.${route.provider.id}.headers to { "anthropic-workspace-id": "wrkspc_..." }.`;
    return new ModelFault('auth', `The key for ${route.name} is valid, but names no workspace that it may use. ${fix}`);
  }
  if (/missing scopes/i.test(said)) return undefined;
  const isRejected = status === 401 || ((status === 400 || status === 403) && /api[ _]key/i.test(said));
  return isRejected ? rejectedKey(route) : undefined;
}

/** Leaves out the provider's own words, which tend to quote part of the key. */
export function rejectedKey({ provider: { id, builtIn }, key }: ModelRoute): ModelFault {
  const title = builtIn?.title ?? `The provider "${id}"`;
  const cause = key ? `rejected the key in ${key.source}. Put a valid one there` : 'wants a key';
  const fix = key ? '' : `. Set models.providers.${id}.apiKey`;
  return new ModelFault('auth', `${title} ${cause}${fix}${builtIn ? `: get one at ${builtIn.keyUrl}` : '.'}`);
}

export function tooLong(maxBytes: number): ModelFault {
  const limit = `${maxBytes} bytes (limits.modelStreamBytes)`;
  return new ModelFault('other', `The model's answer was cut off: it ran past ${limit}.`);
}

/** One fault for a call whose every model failed. The first that the caller can wait out or mend gives its kind. */
export function combine(faults: ModelFault[]): ModelFault {
  const leading = faults.find(({ kind }) => kind !== 'auth' && kind !== 'other') ?? faults[0];
  if (!leading) return new ModelFault('other', 'No model is set. Set HEDDLE_MODEL to "provider/id".');
  const retryAt = leading.retryAt && Math.min(...faults.flatMap((fault) => fault.retryAt ?? []));
  return new ModelFault(leading.kind, faults.map(({ message }) => message).join('\n'), retryAt);
}
