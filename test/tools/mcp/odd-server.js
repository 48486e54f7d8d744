// An MCP server that lists one tool per page, changes its list, hangs, fails and dies on request.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const names = ['hang', 'grow', 'die', 'fail', 'state', 'odd name.v2'];
const state = { pids: [process.pid, spawn('sleep', ['60']).pid], hanging: 0, cancelled: 0 };
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
console.log('A banner that is not JSON');

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const reply = (result) => send({ id, result });
  if (method === 'initialize') {
    const { protocolVersion } = params;
    reply({
      protocolVersion,
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: 'odd', version: '1' },
    });
  } else if (method === 'tools/list') {
    const page = Number(params?.cursor ?? 0);
    const tools = [
      { name: names[page], inputSchema: { type: 'object', properties: { 'StartTime<': { type: 'string' } } } },
    ];
    reply({ tools, nextCursor: page + 1 < names.length ? String(page + 1) : undefined });
  } else if (method === 'notifications/cancelled') {
    state.cancelled++;
  } else if (method === 'tools/call') {
    if (params.name === 'die') process.exit(3);
    if (params.name === 'grow') {
      names.push('added');
      send({ method: 'notifications/tools/list_changed' });
    }
    if (params.name === 'hang') state.hanging++;
    else if (params.name === 'fail') send({ id, error: { code: -32602, message: 'No such loom' } });
    else reply({ content: [], structuredContent: { ...state, called: params.name, args: params.arguments } });
  }
}
