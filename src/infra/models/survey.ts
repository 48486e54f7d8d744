// Asks a server of the operator's own what it is, and what it knows of a model.

import { z } from 'zod';
import { headersFor } from './apis.js';
import { type ModelRoute, rootOf } from './catalog.js';

const ANSWER_MS = 5_000;
/** An Ollama window below this is taken for its default, and one above for somebody's choice. */
const ROOMY_WINDOW = 16_000;
const RAISED_WINDOW = 32_768;

export interface Survey {
  software?: 'ollama' | 'llama-server';
  /** Its list of models has this one. */
  isListed: boolean;
  contextWindow?: number;
  /** The most that the model was trained for. */
  trainedWindow?: number;
  /** False when its chat template is known to lack the ability. */
  callsTools?: boolean;
  callsInParallel?: boolean;
  /** The server was down or busy, so this is worth asking again. */
  isPartial: boolean;
}

const tokens = z.number().positive().optional().catch(undefined);
/** vLLM, OpenRouter, Groq, Mistral and Anthropic each have a name of their own for the window. */
const WINDOW_FIELDS = ['max_model_len', 'context_length', 'context_window', 'max_context_length', 'max_input_tokens'];
const modelList = z.object({ data: z.array(z.looseObject({ id: z.string() })) });
const llamaProps = z.object({
  default_generation_settings: z.object({ n_ctx: tokens }),
  chat_template_caps: z.record(z.string(), z.boolean().optional().catch(undefined)).optional(),
});
const ollamaLoaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: tokens })) });
const ollamaModel = z.object({
  capabilities: z.array(z.string()).optional(),
  model_info: z.record(z.string(), z.unknown()).nullish(),
  remote_host: z.string().optional(),
});

export class Surveyor {
  private isPartial = false;

  constructor(
    private readonly route: ModelRoute,
    private readonly fetch: typeof globalThis.fetch,
  ) {}

  /** Never rejects: what cannot be learnt is left out. */
  async survey(): Promise<Survey> {
    const { id, provider } = this.route;
    const root = rootOf(this.route);
    const [list, props, loaded] = await Promise.all([
      this.ask(modelList, `${provider.baseUrl}/models`),
      // The name matters to a llama-server that serves several models.
      this.ask(llamaProps, `${root}/props?model=${encodeURIComponent(id)}`),
      this.ask(ollamaLoaded, `${root}/api/ps`),
    ]);
    const entry = list?.data.find((model) => this.isNamed(model.id));
    const listedWindow = WINDOW_FIELDS.map((field) => tokens.parse(entry?.[field])).find(Boolean);
    let own: Partial<Survey> = {};
    if (props) {
      own = {
        software: 'llama-server',
        contextWindow: props.default_generation_settings.n_ctx,
        callsTools: props.chat_template_caps?.supports_tools,
        callsInParallel: props.chat_template_caps?.supports_parallel_tool_calls,
      };
    } else if (loaded) own = await this.surveyOllama(loaded);
    return { isListed: entry !== undefined, contextWindow: listedWindow, ...own, isPartial: this.isPartial };
  }

  private async surveyOllama(loaded: z.output<typeof ollamaLoaded>): Promise<Partial<Survey>> {
    const { id, provider, contextWindow: configured } = this.route;
    const root = rootOf(this.route);
    const model = await this.ask(ollamaModel, `${root}/api/show`, { model: id });
    const info = model?.model_info ?? {};
    const trainedWindow = tokens.parse(info[`${String(info['general.architecture'])}.context_length`]);
    const found = { software: 'ollama', trainedWindow, callsTools: model?.capabilities?.includes('tools') } as const;
    // Only its own API, which stands in for `openai-completions`, lets a request name its window.
    const mayChoose = provider.api === 'openai-completions';
    const capped = (wanted: number): number => Math.min(wanted, trainedWindow ?? wanted);
    if (model?.remote_host) return { ...found, contextWindow: trainedWindow };
    if (mayChoose && configured) return { ...found, contextWindow: capped(configured) };

    const windowIn = (list?: typeof loaded): number | undefined =>
      list?.models.find(({ name }) => this.isNamed(name))?.context_length;
    let given = windowIn(loaded);
    if (model && !given) {
      // It tells a model's window only once that is loaded, which a request with no prompt does.
      await this.ask(z.unknown(), `${root}/api/generate`, { model: id }, { isSlow: true });
      given = windowIn(await this.ask(ollamaLoaded, `${root}/api/ps`));
    }

    return { ...found, contextWindow: mayChoose && (given ?? 0) < ROOMY_WINDOW ? capped(RAISED_WINDOW) : given };
  }

  private isNamed(name: string): boolean {
    return [this.route.id, `${this.route.id}:latest`].some((own) => own.toLowerCase() === name.toLowerCase());
  }

  private async ask<Shape extends z.ZodType>(
    shape: Shape,
    url: string,
    body?: object,
    { isSlow = false } = {},
  ): Promise<z.output<Shape> | undefined> {
    let text: string;
    try {
      const response = await this.fetch(url, {
        method: body ? 'POST' : 'GET',
        headers: headersFor(this.route),
        body: body && JSON.stringify(body),
        signal: isSlow ? undefined : AbortSignal.timeout(ANSWER_MS),
      });
      text = await response.text();
      this.isPartial ||= response.status === 429 || response.status > 501;
      if (!response.ok) return undefined;
    } catch {
      this.isPartial = true;
      return undefined;
    }
    try {
      return shape.parse(JSON.parse(text));
    } catch {
      // It is some other server.
      return undefined;
    }
  }
}
