import type { SeenMessage } from './script.js';
import { demand, event, halves, message, signature, type Wire } from './wire.js';

interface Part {
  text?: string;
  thought?: boolean;
  thoughtSignature?: string;
  inlineData?: { mimeType: string; data: string };
  functionCall?: { id: string; name: string; args: Record<string, unknown> };
  functionResponse?: { id: string; response: { content?: string; error?: string } };
}

interface Body {
  systemInstruction?: { parts: Part[] };
  generationConfig?: { thinkingConfig?: { thinkingLevel?: string; thinkingBudget?: number } };
  tools?: { functionDeclarations: { name: string }[] }[];
  contents: { role: 'user' | 'model'; parts: Part[] }[];
}

const PATH = /\/models\/(.+):streamGenerateContent$/;
const FINISH = { stop: 'STOP', calls: 'STOP', length: 'MAX_TOKENS', filter: 'SAFETY' };
const ERRORS: Record<number, string> = { 400: 'INVALID_ARGUMENT', 429: 'RESOURCE_EXHAUSTED', 503: 'UNAVAILABLE' };

const textOf = (parts: Part[]): string => parts.map((part) => part.text ?? '').join('');
const budgetAsLevel = (budget: number): string => (budget === 0 ? 'off' : `${budget} tokens`);
const error = (code: number, text: string): object => ({
  error: { code, message: text, status: ERRORS[code] ?? 'UNKNOWN' },
});

export const googleGenerativeAi: Wire = {
  path: PATH,
  read(body: Body, path) {
    const model = PATH.exec(path)?.[1] ?? '';
    const signatures = [undefined, signature(model), 'skip_thought_signature_validator'];
    const messages: SeenMessage[] = [];
    for (const { role, parts } of body.contents) {
      const signed = parts.every((part) => signatures.includes(part.thoughtSignature));
      demand(signed, 'Corrupted thought signature');
      const results = parts.flatMap((part) => part.functionResponse ?? []);
      demand(results.length === (messages.at(-1)?.calls.length ?? 0), 'there must be as many responses as calls');
      for (const { id, response } of results) {
        messages.push(message('result', { callId: id, text: response.content ?? response.error }));
      }
      if (results.length > 0) continue;
      messages.push(
        message(role === 'model' ? 'assistant' : 'user', {
          text: textOf(parts.filter((part) => !part.thought)),
          reasoning: textOf(parts.filter((part) => part.thought)) || undefined,
          images: parts.flatMap(({ inlineData: file }) => (file ? `data:${file.mimeType};base64,${file.data}` : [])),
          calls: parts.flatMap((part) => part.functionCall ?? []),
        }),
      );
    }
    const { thinkingLevel, thinkingBudget: budget } = body.generationConfig?.thinkingConfig ?? {};
    return {
      model,
      system: textOf(body.systemInstruction?.parts ?? []),
      messages,
      tools: body.tools?.flatMap((tool) => tool.functionDeclarations.map(({ name }) => name)) ?? [],
      thinking: budget === undefined ? thinkingLevel : budgetAsLevel(budget),
    };
  },
  writer(model) {
    const chunk = (part: object): string => event({ candidates: [{ content: { role: 'model', parts: [part] } }] });
    let calls = 0;
    return {
      start: () => '',
      reasoning: (text) => chunk({ text, thought: true }),
      text: (text) => chunk({ text }),
      call({ id, name, json }) {
        const thoughtSignature = calls++ === 0 ? signature(model) : undefined;
        return halves(chunk({ functionCall: { id, name, args: JSON.parse(json) }, thoughtSignature }));
      },
      end: (finish, { input, output, cached }) =>
        event({
          candidates: [{ content: { role: 'model', parts: [{ text: '' }] }, finishReason: FINISH[finish] }],
          usageMetadata: {
            promptTokenCount: input + cached,
            cachedContentTokenCount: cached,
            candidatesTokenCount: output,
          },
        }),
    };
  },
  error,
  errorEvent: event(error(503, 'The model is overloaded.')),
  overflowMessage: 'The input token count (1048577) exceeds the maximum number of tokens allowed (1048576).',
};
