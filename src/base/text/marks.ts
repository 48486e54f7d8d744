// How each family of models marks what it writes for itself or for its harness.

export type Hidden = 'reasoning' | 'call' | 'other';

/** Elements, which may have attributes and come in any letter case. One kind of reasoning tag closes any other. */
export const TAGS: Record<string, Hidden> = {
  think: 'reasoning',
  thinking: 'reasoning',
  thought: 'reasoning',
  antthinking: 'reasoning',
  reasoning: 'reasoning',
  'seed:think': 'reasoning',
  'mm:think': 'reasoning',
  'relevant-memories': 'other',
  relevant_memories: 'other',
  tool_call: 'call',
  tool_calls: 'call',
  toolcall: 'call',
  function_call: 'call',
  function_calls: 'call',
  'minimax:tool_call': 'call',
  'seed:tool_call': 'call',
  invoke: 'call',
};

export interface Span {
  kind: Hidden;
  open: string;
  /** Without one it runs to the end of the text. */
  close?: string;
}

/** Marks that are always spelt the same. */
export const SPANS: Span[] = [
  // Mistral
  { kind: 'reasoning', open: '[THINK]', close: '[/THINK]' },
  { kind: 'call', open: '[TOOL_CALLS]' },
  // Gemma 4
  { kind: 'reasoning', open: '<|channel>', close: '<channel|>' },
  { kind: 'call', open: '<|tool_call>', close: '<tool_call|>' },
  // Llama and Qwen Coder
  { kind: 'call', open: '<|python_tag|>' },
  { kind: 'call', open: '<function=', close: '</function>' },
  // DeepSeek
  { kind: 'call', open: '<｜tool▁calls▁begin｜>', close: '<｜tool▁calls▁end｜>' },
  { kind: 'call', open: '<｜tool▁call▁begin｜>', close: '<｜tool▁call▁end｜>' },
  { kind: 'call', open: '<｜DSML｜' },
  // Kimi
  { kind: 'reasoning', open: '◁think▷', close: '◁/think▷' },
  { kind: 'call', open: '<|tool_call_begin|>', close: '<|tool_call_end|>' },
  // Command
  { kind: 'reasoning', open: '<|START_THINKING|>', close: '<|END_THINKING|>' },
  { kind: 'call', open: '<|START_ACTION|>', close: '<|END_ACTION|>' },
  // Granite, LFM, Apertus and OpenThinker
  { kind: 'call', open: '<|tool_call|>' },
  { kind: 'call', open: '<|tool_call_start|>', close: '<|tool_call_end|>' },
  { kind: 'reasoning', open: '<|inner_prefix|>', close: '<|inner_suffix|>' },
  { kind: 'reasoning', open: '<|begin_of_thought|>', close: '<|end_of_thought|>' },
];

/** What ends reasoning, besides a closing tag. The last two are gpt-oss's, with and without its control tokens. */
export const REASONING_ENDS = [
  ...SPANS.flatMap(({ kind, close }) => (kind === 'reasoning' && close ? close : [])),
  '<|channel|>final<|message|>',
  'assistantfinal',
];

/** How a tool call or its result reads when a provider has flattened it to text. */
export const LABELS = ['Tool Call:', 'Tool Result for ID', 'Historical context:'];
