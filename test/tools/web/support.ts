import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import type { ExternalToolset, ToolContext } from '../../../src/core/turns/tool.js';
import { resolveConfig } from '../../../src/infra/config/load.js';

export function configOf(raw: unknown, env = {}) {
  return resolveConfig(raw, '/tmp/heddle.json5', { PATH: process.env.PATH, HOME: process.env.HOME, ...env });
}

export function recordingLog() {
  const lines: any[] = [];
  return { lines, log: pino({}, { write: (line: string) => lines.push(JSON.parse(line)) }) };
}

/** A loopback server that lasts for one test. */
export async function site(listener: (...args: Parameters<RequestListener>) => unknown) {
  const seen = { connections: 0, paths: [] as string[] };
  const server = createServer((...args) => void listener(...args))
    .on('connection', () => seen.connections++)
    .on('request', (request) => seen.paths.push(request.url ?? ''));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { server, seen, port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}` };
}

export function serving(type: string, body: string | Uint8Array, headers = {}): RequestListener {
  return (_, response) => response.writeHead(200, { 'content-type': type, ...headers }).end(body);
}

/** Calls a tool as a turn does. */
export async function call(set: ExternalToolset, name: string, args: unknown, context: Partial<ToolContext> = {}) {
  const tool = (await set.tools()).find((each) => each.name === name);
  if (!tool) throw new Error(`No tool ${name}`);
  const whole = { scope: 'run', signal: new AbortController().signal, ...context } as ToolContext;
  const output = await tool.run(tool.schema.parse(args), whole);
  return typeof output === 'string' ? { text: output } : output;
}

/** A process that has exited and that nobody has collected counts as gone. */
export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  } catch {
    return false;
  }
}
