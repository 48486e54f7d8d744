// How each family of models writes its answers, and what each server needs to know of it.

type Args = Record<string, string | boolean>;

export interface Family {
  name: string;
  /** For llama-server: the maker's own template, from llama.cpp's repository. */
  jinja: string;
  /**
   * For Ollama, which has some families built in. Its templates for the others come only with a model's download, so
   * these are written here in each family's format. It reads from a template how the model marks a call.
   */
  ollama: { template?: string; renderer?: string; parser?: string };
  say: (words: string) => string;
  call: (name: string, args: Args) => string;
}

/** Stands for reasoning, which must never be shown. */
export const THOUGHT = 'Pondering';

interface Marks {
  tools: string;
  system: string;
  user: string;
  assistant: string;
  call: string;
  result: string;
  answer: string;
}

/** A Go template. In each of the marks, `%` is where the content goes. */
function template({ tools, system, user, assistant, call, result, answer }: Marks) {
  const around = (marks: string, content = '{{ .Content }}') => marks.replace('%', content);
  const calls = `{{ if .ToolCalls }}${call}{{ end }}`;
  return [
    `{{ if .Tools }}${around(tools, '{{ range .Tools }}{{ . }}{{ end }}')}{{ end }}`,
    '{{ range .Messages }}',
    `{{ if eq .Role "system" }}${around(system)}`,
    `{{ else if eq .Role "user" }}${around(user)}`,
    `{{ else if eq .Role "tool" }}${around(result)}`,
    `{{ else }}${around(assistant, `{{ .Content }}${calls}`)}{{ end }}`,
    `{{ end }}${answer}`,
  ].join('');
}

const eachCall = (body: string) =>
  `{{ range .ToolCalls }}${body.replace('NAME', '{{ .Function.Name }}').replace('ARGS%', '{{ .Function.Arguments }}')}{{ end }}`;
const turns = (open: (role: string) => string, close: string) => ({
  tools: `${open('system')}%${close}`,
  system: `${open('system')}%${close}`,
  user: `${open('user')}%${close}`,
  assistant: `${open('assistant')}%${close}`,
  answer: open('assistant'),
});

const QWEN = template({
  ...turns((role) => `<|im_start|>${role}\n`, '<|im_end|>\n'),
  call: eachCall('<tool_call>\n{"name": "NAME", "arguments": ARGS%}\n</tool_call>'),
  result: '<|im_start|>user\n<tool_response>\n%\n</tool_response><|im_end|>\n',
});
const LLAMA = template({
  ...turns((role) => `<|start_header_id|>${role}<|end_header_id|>\n\n`, '<|eot_id|>'),
  call: eachCall('{"name": "NAME", "parameters": ARGS%}'),
  result: '<|start_header_id|>ipython<|end_header_id|>\n\n%<|eot_id|>',
});
const HARMONY = template({
  ...turns((role) => `<|start|>${role}<|message|>`, '<|end|>'),
  call: eachCall('<|channel|>commentary to=functions.NAME<|message|>ARGS%<|call|>'),
  result: '<|start|>functions to=assistant<|message|>%<|end|>',
  answer: '<|start|>assistant',
});
const mistral = (call: string) =>
  template({
    tools: '[AVAILABLE_TOOLS]%[/AVAILABLE_TOOLS]',
    system: '[SYSTEM_PROMPT]%[/SYSTEM_PROMPT]',
    user: '[INST]%[/INST]',
    assistant: '%</s>',
    call,
    result: '[TOOL_RESULTS]%[/TOOL_RESULTS]',
    answer: '',
  });
const MINISTRAL = { template: mistral(eachCall('[TOOL_CALLS]NAME[ARGS]ARGS%')), parser: 'ministral' };

const json = JSON.stringify;
const plainly = (words: string) => words;
const qwenCall = (name: string, args: Args) =>
  `<tool_call>\n{"name": "${name}", "arguments": ${json(args)}}\n</tool_call>`;
const mistralCall = (name: string, args: Args) => `[TOOL_CALLS]${name}[ARGS]${json(args)}`;
const gemmaValue = (value: string | boolean) => (typeof value === 'string' ? `<|"|>${value}<|"|>` : value);
const ANALYSIS = `<|channel|>analysis<|message|>${THOUGHT}<|end|><|start|>assistant`;

export const QWEN_2_5: Family = {
  name: 'Qwen 2.5',
  jinja: 'Qwen-Qwen2.5-7B-Instruct',
  ollama: { template: QWEN },
  say: plainly,
  call: qwenCall,
};

export const FAMILIES: Family[] = [
  QWEN_2_5,
  {
    name: 'Qwen 3',
    jinja: 'Qwen-Qwen3-0.6B',
    ollama: { template: QWEN, parser: 'qwen3-thinking' },
    say: (words) => `<think>\n${THOUGHT}\n</think>\n\n${words}`,
    call: (name, args) => `<think>\n${THOUGHT}\n</think>\n\n${qwenCall(name, args)}`,
  },
  {
    name: 'Llama 3.1',
    jinja: 'meta-llama-Llama-3.1-8B-Instruct',
    ollama: { template: LLAMA },
    say: plainly,
    call: (name, args) => `{"name": "${name}", "parameters": ${json(args)}}`,
  },
  {
    name: 'Ministral',
    jinja: 'mistralai-Ministral-3-14B-Reasoning-2512',
    ollama: MINISTRAL,
    say: (words) => `[THINK]${THOUGHT}[/THINK]${words}`,
    call: (name, args) => `[THINK]${THOUGHT}[/THINK]${mistralCall(name, args)}`,
  },
  {
    name: 'Mistral Nemo',
    jinja: 'mistralai-Mistral-Nemo-Instruct-2407',
    ollama: { template: mistral(`[TOOL_CALLS][${eachCall('{"name": "NAME", "arguments": ARGS%}')}]`) },
    say: plainly,
    call: (name, args) =>
      `[TOOL_CALLS][{"name": "${name}", "arguments": ${json(args)}, "id": "${name.replace('_', '').padEnd(9, '0').slice(0, 9)}"}]`,
  },
  {
    name: 'Devstral',
    jinja: 'unsloth-mistral-Devstral-Small-2507',
    ollama: MINISTRAL,
    say: plainly,
    call: mistralCall,
  },
  {
    name: 'Gemma 4',
    jinja: 'google-gemma-4-31B-it',
    ollama: { renderer: 'gemma4', parser: 'gemma4' },
    say: (words) => `<|channel>thought\n${THOUGHT}<channel|>${words}`,
    call: (name, args) =>
      `<|tool_call>call:${name}{${Object.entries(args)
        .map(([key, value]) => `${key}:${gemmaValue(value)}`)
        .join()}}<tool_call|>`,
  },
  {
    name: 'gpt-oss',
    jinja: 'openai-gpt-oss-120b',
    ollama: { template: HARMONY, parser: 'harmony' },
    say: (words) => `${ANALYSIS}<|channel|>final<|message|>${words}`,
    call: (name, args) =>
      `${ANALYSIS}<|channel|>commentary to=functions.${name} <|constrain|>json<|message|>${json(args)}`,
  },
];
