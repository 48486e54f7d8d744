// One odd schema makes a model API refuse every request, whichever tool the model would have called. So a schema is
// rebuilt from the keywords that all of them take. Its server still checks the arguments against the whole of it.

import { createHash } from 'node:crypto';
import { z } from 'zod';

type Schema = Record<string, unknown>;

/** References are written out, which has to end somewhere if they form a circle or multiply. */
const MAX_DEPTH = 12;
const MAX_REFERENCES = 200;
const TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];
const PLAIN_NAME = /^[\w.-]{1,64}$/;

const optional = <Shape extends z.ZodType>(shape: Shape): z.ZodCatch<z.ZodOptional<Shape>> =>
  shape.optional().catch(undefined);
const record = z.record(z.string(), z.unknown());
const list = z.array(z.unknown());
/** What can go on as it is, if it is well formed. */
const simpleKeywords = z.object({
  description: optional(z.string()),
  enum: optional(list.min(1)),
  default: z.unknown().optional(),
  minimum: optional(z.number()),
  maximum: optional(z.number()),
});

const asSchema = (value: unknown): Schema => record.safeParse(value).data ?? {};
const asList = (value: unknown): unknown[] => list.safeParse(value).data ?? [];

/** A name that an API would refuse is mended, and ends in a hash that keeps it apart. */
function plainName(name: string): string {
  if (PLAIN_NAME.test(name)) return name;
  return `${name.replace(/\W/g, '_').slice(0, 55)}_${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}

/** A tool's schema as every model API takes it. None takes a union at the top, so those branches are merged. */
export function toParameters(inputSchema: Schema): Schema {
  const { anyOf, enum: _enum, ...top } = new Rebuilder(inputSchema).rebuild(inputSchema, 0, []);
  const properties = [...asList(anyOf), top].flatMap((part) => Object.entries(asSchema(asSchema(part).properties)));
  return { ...top, type: 'object', properties: Object.fromEntries(properties) };
}

/** Gives the arguments back the names that `toParameters` changed. */
export function toArguments(args: Schema, inputSchema: Schema): Schema {
  const names = new Map<string, string>();
  JSON.stringify(inputSchema, (name, value) => {
    if (!PLAIN_NAME.test(name)) names.set(plainName(name), name);
    return value;
  });
  return JSON.parse(JSON.stringify(args), (_, value) => {
    if (value?.constructor !== Object) return value;
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [names.get(name) ?? name, inner]));
  });
}

class Rebuilder {
  private references = 0;

  constructor(private readonly root: Schema) {}

  /** `within` holds the references that are being written out. */
  rebuild(node: unknown, depth: number, within: string[]): Schema {
    if (depth > MAX_DEPTH) return {};
    const { $ref, allOf, ...own } = asSchema(node);
    if (typeof $ref === 'string') {
      const isFollowed = !within.includes($ref) && this.references++ < MAX_REFERENCES;
      return this.rebuild({ ...(isFollowed && this.follow($ref)), ...own }, depth, [...within, $ref]);
    }
    const inner = (child: unknown): Schema => this.rebuild(child, depth + 1, within);
    const parts = [...asList(allOf).map(inner), this.rebuildOwn(own, inner)];
    const merged: Schema = Object.assign({}, ...parts);
    if (!merged.properties) return merged;
    const properties = Object.fromEntries(parts.flatMap((part) => Object.entries(asSchema(part.properties))));
    const named = [
      ...parts.flatMap((part) => asList(part.required)),
      ...asList(own.required).map(String).map(plainName),
    ];
    const required = Object.keys(properties).filter((name) => named.includes(name));
    return { ...merged, properties, ...(required.length > 0 && { required }) };
  }

  private rebuildOwn(node: Schema, inner: (child: unknown) => Schema): Schema {
    const simple = simpleKeywords.parse(node);
    const schema: Schema = { ...simple };
    const named = [node.type].flat().map((type) => String(type).toLowerCase());
    const types = TYPES.filter((type) => named.includes(type));
    schema.type = types.length > 1 ? types : types[0];
    if ('const' in node) schema.enum = [node.const];
    // Each API knows other formats and another dialect of patterns, and a model reads them as well in words.
    const hints = ['format', 'pattern'].flatMap((key) =>
      typeof node[key] === 'string' ? `(${key}: ${node[key]})` : [],
    );
    schema.description = [simple.description ?? [], hints].flat().join(' ') || undefined;
    const choices = [...asList(node.anyOf), ...asList(node.oneOf)];
    if (choices.length > 0) schema.anyOf = choices.map(inner);
    if (types.includes('array')) {
      const items = node.prefixItems ?? node.items;
      schema.items = inner(Array.isArray(items) ? { anyOf: items } : items);
    }
    if (node.properties) {
      const properties = Object.entries(asSchema(node.properties));
      schema.properties = Object.fromEntries(properties.map(([name, child]) => [plainName(name), inner(child)]));
    }
    const more = node.additionalProperties;
    if (more !== undefined) schema.additionalProperties = typeof more === 'boolean' ? more : inner(more);
    return Object.fromEntries(Object.entries(schema).filter(([, value]) => value !== undefined));
  }

  /** A reference to anywhere but this schema leads to nothing. */
  private follow(reference: string): Schema {
    const [start, ...steps] = reference.split('/');
    if (start !== '#') return {};
    let found: unknown = this.root;
    for (const step of steps) found = (found as Schema | undefined)?.[step.replaceAll('~1', '/').replaceAll('~0', '~')];
    return asSchema(found);
  }
}
