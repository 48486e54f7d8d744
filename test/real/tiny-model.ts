// Writes a one-layer model whose weights are a lookup table: the last token alone decides the next. It picks one of
// its answers at random, says it and stops. All else that a server does with it is real.

import { readFileSync, writeFileSync } from 'node:fs';

/** The commonest tokens of a real vocabulary give nearly true counts, and a small file. */
const MERGES = 16_000;
/** Each token of an answer takes one dimension. */
const WIDTH = 64;
const PIECES = 3;
const GGUF = { u32: 4, i32: 5, f32: 6, bool: 7, string: 8, array: 9 };

const u32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value: number) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const string = (text: string) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);
const padding = (length: number) => Buffer.alloc((32 - (length % 32)) % 32);
const field = {
  count: (value: number) => [u32(GGUF.u32), u32(value)],
  float: (value: number) => [u32(GGUF.f32), Buffer.from(Float32Array.of(value).buffer)],
  flag: (value: boolean) => [u32(GGUF.bool), Buffer.of(Number(value))],
  text: (value: string) => [u32(GGUF.string), string(value)],
  texts: (values: string[]) => [
    u32(GGUF.array),
    u32(GGUF.string),
    u64(values.length),
    Buffer.concat(values.map(string)),
  ],
  numbers: (values: number[]) => [u32(GGUF.array), u32(GGUF.i32), u64(values.length), Buffer.concat(values.map(u32))],
};

/** GPT-2's vocabulary spells each byte as a printable letter. */
let unprintables = 0;
const LETTERS = Array.from({ length: 256 }, (_, byte) =>
  String.fromCharCode((byte > 32 && byte < 127) || (byte > 160 && byte !== 173) ? byte : 256 + unprintables++),
);
const spell = (text: string) => Array.from(Buffer.from(text), (byte) => LETTERS[byte]).join('');

/** The first strings of a list in a GGUF file. */
function readTexts(file: Buffer, key: string, count: number) {
  // After the key come the two types and the list's length.
  let at = file.indexOf(string(key)) + string(key).length + 16;
  return Array.from({ length: count }, () => {
    const start = at + 8;
    at = start + Number(file.readBigUInt64LE(at));
    return file.toString('utf8', start, at);
  });
}

/** Adds an answer to the vocabulary as a few tokens that are its alone, and returns their ids. */
function addAnswer(tokens: string[], answer: string) {
  const ids: number[] = [];
  const isTaken = (text: string) => tokens.includes(spell(text));
  for (let rest = answer; rest; ) {
    let length = Math.ceil(answer.length / PIECES);
    while (
      length < rest.length &&
      (isTaken(rest.slice(0, length)) || isTaken(rest.slice(length)) || rest.length - length < 4)
    )
      length++;
    if (isTaken(rest.slice(0, length))) throw new Error(`No new token ends the answer ${answer}`);
    ids.push(tokens.push(spell(rest.slice(0, length))) - 1);
    rest = rest.slice(length);
  }
  return ids;
}

/** Returns the first token of each answer, by which `logit_bias` can choose it. */
export function writeTinyModel(path: string, vocabulary: string, answers: string[], trainedWindow = 131_072) {
  const source = readFileSync(vocabulary);
  const tokens = readTexts(source, 'tokenizer.ggml.tokens', 256 + MERGES);
  const chains = answers.map((answer) => addAnswer(tokens, answer));
  const types = [...tokens.map(() => 1), 3, 3];
  const first = tokens.push('<|tiny_bos|>') - 1;
  const last = tokens.push('<|tiny_eos|>') - 1;

  const embedding = new Float32Array(tokens.length * WIDTH);
  const output = new Float32Array(tokens.length * WIDTH);
  for (const id of tokens.keys()) embedding[id * WIDTH] = 1;
  let dimension = 0;
  for (const [number, ids] of chains.entries()) {
    // Nearly equal, since a sampler may order a tie either way.
    output[ids[0]! * WIDTH] = (100 + number / 100) / Math.sqrt(WIDTH);
    for (const [at, id] of ids.entries()) {
      if (++dimension >= WIDTH) throw new Error('Too many answers for the width of the model');
      embedding[id * WIDTH] = 0;
      embedding[id * WIDTH + dimension] = 1;
      output[(ids[at + 1] ?? last) * WIDTH + dimension] = 1000 / Math.sqrt(WIDTH);
    }
  }

  const norms = ['output_norm', 'blk.0.attn_norm', 'blk.0.ffn_norm'];
  const idle = ['attn_q', 'attn_k', 'attn_v', 'attn_output', 'ffn_gate', 'ffn_up', 'ffn_down'];
  const tensors = [
    { name: 'token_embd', shape: [WIDTH, tokens.length], values: embedding },
    { name: 'output', shape: [WIDTH, tokens.length], values: output },
    ...norms.map((name) => ({ name, shape: [WIDTH], values: new Float32Array(WIDTH).fill(1) })),
    ...idle.map((name) => ({ name: `blk.0.${name}`, shape: [WIDTH, WIDTH], values: new Float32Array(WIDTH * WIDTH) })),
  ];
  const fields = Object.entries({
    'general.architecture': field.text('llama'),
    'general.name': field.text('tiny'),
    'general.file_type': field.count(0),
    'llama.context_length': field.count(trainedWindow),
    'llama.embedding_length': field.count(WIDTH),
    'llama.block_count': field.count(1),
    'llama.feed_forward_length': field.count(WIDTH),
    'llama.attention.head_count': field.count(1),
    'llama.attention.head_count_kv': field.count(1),
    'llama.rope.dimension_count': field.count(WIDTH),
    'llama.attention.layer_norm_rms_epsilon': field.float(1e-6),
    'llama.vocab_size': field.count(tokens.length),
    'tokenizer.ggml.model': field.text('gpt2'),
    'tokenizer.ggml.pre': field.text('qwen2'),
    'tokenizer.ggml.tokens': field.texts(tokens),
    'tokenizer.ggml.token_type': field.numbers(types),
    'tokenizer.ggml.merges': field.texts(readTexts(source, 'tokenizer.ggml.merges', MERGES)),
    'tokenizer.ggml.bos_token_id': field.count(first),
    'tokenizer.ggml.eos_token_id': field.count(last),
    'tokenizer.ggml.add_bos_token': field.flag(false),
  });
  // Every tensor's size is a multiple of the alignment.
  let offset = 0;
  const directory = tensors.flatMap(({ name, shape, values }) => {
    const entry = [string(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(offset)];
    offset += values.byteLength;
    return entry;
  });
  const head = Buffer.concat([
    Buffer.from('GGUF'),
    u32(3),
    u64(tensors.length),
    u64(fields.length),
    ...fields.flatMap(([key, value]) => [string(key), ...value]),
    ...directory,
  ]);
  writeFileSync(
    path,
    Buffer.concat([head, padding(head.length), ...tensors.map(({ values }) => Buffer.from(values.buffer))]),
  );
  return chains.map((ids) => ids[0]!);
}
