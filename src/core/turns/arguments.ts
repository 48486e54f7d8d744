import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import type { ToolSpec } from '../../infra/models/types.js';
import type { Tool } from './tool.js';

/** The part of JSON Schema that says which type a value has. */
interface Shape {
  type?: string | string[];
  anyOf?: Shape[];
  oneOf?: Shape[];
  properties?: Record<string, Shape>;
  items?: Shape;
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function readJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function hasType(value: unknown, type: string): boolean {
  if (type === 'array') return Array.isArray(value);
  if (type === 'object') return isRecord(value);
  if (type === 'null') return value === null;
  return typeof value === (type === 'integer' ? 'number' : type);
}

/** What a value may have been meant as: `"300"` as 300, `"True"` as true, 3 as `"3"`, and one item as a list of it. */
function readingsOf(value: unknown): unknown[] {
  if (value === null) return [value];
  if (typeof value === 'object') return isRecord(value) ? [value, [value]] : [value];
  if (typeof value !== 'string') return [value, JSON.stringify(value), [value]];
  const read = readJson(value) ?? readJson(value.toLowerCase());
  // Some models encode a value twice.
  return [value, typeof read === 'string' ? readJson(read) : read, ...(value.startsWith('[') ? [] : [[value]])];
}

/** Gives a value its declared type where that is plain. A value that has a declared type already keeps it. */
export function coerce(value: unknown, shape: Shape | undefined): unknown {
  const choices = shape?.anyOf ?? shape?.oneOf ?? (shape ? [shape] : []);
  if (choices.some((choice) => !choice.type)) return value;
  for (const reading of readingsOf(value)) {
    const fitting = choices.filter(({ type = [] }) => [type].flat().some((one) => hasType(reading, one)));
    if (fitting.length === 0) continue;
    const { items, properties = {} } = fitting.length === 1 ? (fitting[0] as Shape) : {};
    if (Array.isArray(reading)) return reading.map((item) => coerce(item, items));
    if (!isRecord(reading)) return reading;
    return Object.fromEntries(Object.entries(reading).map(([key, item]) => [key, coerce(item, properties[key])]));
  }
  return value;
}

/** Checks what a model wrote. An optional argument that is `null` or `""` counts as absent. */
export function parseArguments(tool: Tool, { parameters }: ToolSpec, input: string): unknown {
  const refuse = (problem: string): never => {
    throw new Refusal(`Invalid arguments for ${tool.name}: ${problem}\nIt takes: ${JSON.stringify(parameters)}`);
  };
  let args = readJson(input.trim() || '{}') ?? refuse('they are not valid JSON.');
  if (typeof args === 'string') args = readJson(args) ?? args;
  if (!tool.parameters && isRecord(args)) {
    const required = (parameters.required ?? []) as string[];
    const given = Object.entries(args).filter(([key, value]) => required.includes(key) || (value ?? '') !== '');
    args = Object.fromEntries(given);
  }
  const parsed = tool.schema.safeParse(coerce(args, parameters));
  return parsed.success ? parsed.data : refuse(z.prettifyError(parsed.error));
}
