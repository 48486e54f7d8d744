import { once } from 'node:events';
import { createServer, request as forward, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { RealServer } from './servers.js';

export interface Chat {
  messages: { role: string; content: string | null; tool_calls?: { function: { name: string } }[] }[];
}

/**
 * Stands between the bot and a real server, and tells the tiny model which of its answers to give. It changes nothing
 * else. `refusals` has every chat request that the server did not take.
 */
export async function prompter(real: RealServer, pick: (chat: Chat) => number | Promise<number>) {
  const refusals: string[] = [];
  async function pass(request: IncomingMessage, response: ServerResponse) {
    const { url = '', method } = request;
    const isChat = /\/chat(\/completions)?$/.test(url);
    let body = await text(request);
    if (isChat) body = JSON.stringify(real.choose(JSON.parse(body), await pick(JSON.parse(body))));
    const onward = forward(real.url + url, { method, agent: false }, (answer) => {
      if (isChat && answer.statusCode !== 200) answer.on('data', (chunk) => refusals.push(String(chunk)));
      pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers), () => {});
    });
    onward.on('error', (error) => response.destroy(error)).end(body);
  }
  const server = createServer((request, response) => void pass(request, response)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, refusals };
}
