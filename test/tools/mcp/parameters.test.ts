import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MODEL_APIS } from '../../../src/infra/config/schema.js';
import { toArguments, toParameters } from '../../../src/tools/mcp/parameters.js';
import { setUp } from '../../infra/models/support.js';

const ODD = {
  $ref: '#/definitions/Query',
  definitions: {
    Query: {
      properties: { 'StartTime<': { type: 'STRING', format: 'date' }, filter: { $ref: '#/definitions/Filter' } },
      required: ['StartTime<', 'absent'],
    },
    Filter: { type: 'object', properties: { 'a b': true, not: { $ref: '#/definitions/Filter' } }, required: true },
  },
};

test('references are written out, and names that were mended are given back', () => {
  const { properties, required } = toParameters(ODD) as any;
  const [start = ''] = Object.keys(properties);
  const [inner = ''] = Object.keys(properties.filter.properties);
  expect(properties).toEqual({
    [start]: { type: 'string', description: '(format: date)' },
    filter: { type: 'object', properties: { [inner]: {}, not: {} } },
  });
  expect(required).toEqual([start]);
  expect(toArguments({ [start]: 'x', filter: { not: { [inner]: [inner] } } }, ODD)).toEqual({
    'StartTime<': 'x',
    filter: { not: { 'a b': [inner] } },
  });
});

test('the parts of an allOf are merged', () => {
  const allOf = [{ properties: { a: { const: 1 } }, required: ['a'] }, { properties: { b: { type: 'any' } } }];
  expect(toParameters({ allOf, required: ['b'] })).toEqual({
    type: 'object',
    properties: { a: { enum: [1] }, b: {} },
    required: ['a', 'b'],
  });
});

test.each(MODEL_APIS)('%s takes an odd schema', async (api) => {
  const { call, server } = await setUp(api, () => 'ok');
  await call({ tools: [{ name: 'odd', description: 'Odd', parameters: toParameters(ODD) }] });
  expect(JSON.stringify(server.requests[0]?.body)).toContain('StartTime_');
});

test('any names come back as they were, and stay apart', () => {
  const names = fc.uniqueArray(fc.oneof(fc.string({ maxLength: 80, size: 'max' }), fc.constantFrom('a<', 'a>', 'a_')));
  fc.assert(
    fc.property(names, (own) => {
      const schema = { properties: Object.fromEntries(own.map((name) => [name, { description: `of ${name}` }])) };
      const shown = Object.entries<any>(toParameters(schema).properties as object);
      for (const [name] of shown) expect(name).toMatch(/^[\w.-]{1,64}$/);
      const args = Object.fromEntries(shown.map(([name, { description }]) => [name, description.slice(3)]));
      expect(toArguments(args, schema)).toEqual(Object.fromEntries(own.map((name) => [name, name])));
    }),
    { seed: 3, numRuns: 60 },
  );
});
