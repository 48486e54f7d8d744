/** How much of a text's end is looked at. */
const LONGEST_CALL = 200_000;

/** `{"name": "read", "arguments": …}`, alone or in a list, as Llama and Qwen Coder write it. */
const AS_JSON =
  /^(?:\[\s*)?\{\s*(?:"type":\s*"function",\s*)?(?:"function":\s*\{\s*)?"name":\s*"(?<name>[\w-]+)",\s*"(?:arguments|parameters)":/;
/** `[read(path="a")]` as Llama 4 writes it, and `read[ARGS]{…}` or `read{…}` as Mistral does once its mark is gone. */
const AS_CODE = /^(?:\[(?=[\w-]+\((?:\w+=|\)))|(?=[\w-]+(?:\[ARGS\])?\{"))(?<name>[\w-]+)/;
/** Gemma 3's own fence. */
const TOOL_FENCE = /^```tool_(?:code|call)\b/;
const WHOLE_FENCE = /^```(?:json|xml)?[ \t]*\n(?<inside>(?:(?!```)[^])*)```$/;
/** Where a call could start, and where a fence opens or closes. */
const LINE_START = /^(?:```|[[{]|[\w-]+[[{])/gm;

/**
 * Drops a call of one of these tools that a model wrote at the end of its text, with no mark around it. A call in a
 * fence is an example, unless that is all there is.
 */
export function withoutBareCall(text: string, toolNames: string[]): string {
  if (text.length > LONGEST_CALL) return text;
  const isCall = (start: string): boolean =>
    [AS_JSON, AS_CODE].some((form) => toolNames.includes(form.exec(start)?.groups?.name ?? ''));
  const trimmed = text.trim();
  if (isCall(WHOLE_FENCE.exec(trimmed)?.groups?.inside?.trim() ?? '')) return '';
  // Words after a call make it something that the model speaks of.
  if (!/(?:[}\]]|```)$/.test(trimmed)) return text;
  let isFenced = false;
  for (const { 0: start, index } of trimmed.matchAll(LINE_START)) {
    const rest = trimmed.slice(index);
    if (!isFenced && (TOOL_FENCE.test(rest) || isCall(rest))) return trimmed.slice(0, index);
    if (start === '```') isFenced = !isFenced;
  }
  return text;
}
