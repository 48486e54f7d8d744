// An MCP server on stdio with 200 tools of an ordinary size.
import { createInterface } from 'node:readline';

const VERBS = 'list get create update delete search close export assign archive'.split(' ');
const THINGS = (
  'invoice contact deal ticket project report order product payment refund ' +
  'task note meeting campaign lead account contract quote shipment survey'
).split(' ');

const text = (description) => ({ type: 'string', description });
const tools = THINGS.flatMap((thing) =>
  VERBS.map((verb) => ({
    name: `${verb}_${thing}`,
    description: `Use this to ${verb} one ${thing} or several in the signed-in workspace. It returns each record with its owner and its history.`,
    inputSchema: {
      type: 'object',
      properties: {
        id: text(`The id of the ${thing}, as an earlier call returned it`),
        owner: text('The address of the person who is responsible for it'),
        fields: text('The fields to return, with commas between them'),
        cursor: text('Where the page before this one ended'),
      },
    },
  })),
);

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'crm', version: '1' },
  }),
  'tools/list': () => ({ tools }),
  'tools/call': ({ name, arguments: args }) => ({
    content: [{ type: 'text', text: `${name} ${JSON.stringify(args)}` }],
  }),
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: methods[method]?.(params) ?? {} }));
}
