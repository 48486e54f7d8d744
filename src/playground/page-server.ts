import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer, json } from 'node:stream/consumers';
import { z } from 'zod';
import { messageOf, Refusal } from '../base/errors.js';
import { MAX_FILE_BYTES } from '../stand-ins/discord/messages.js';
import { type CommandParser, OptionRefusal } from './command-options.js';
import type { Outcome, Persona } from './page/view.js';
import { act, actionSchema } from './page-actions.js';
import { type About, isImage, viewer } from './page-view.js';
import type { Scene } from './scene.js';

const REDRAW_MS = 40;
const TYPES: Record<string, string> = {
  html: 'text/html',
  css: 'text/css',
  js: 'text/javascript',
  svg: 'image/svg+xml',
};
const HEADERS = new Map(
  Object.entries({
    'content-security-policy':
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
      "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    'cross-origin-resource-policy': 'same-origin',
    'referrer-policy': 'same-origin',
    'x-content-type-options': 'nosniff',
    'cache-control': 'no-store',
  }),
);

const personaSchema = z.enum(['operator', 'member', 'moderator']);

/**
 * Host stops a site whose name has been pointed at loopback; Origin stops any other site's scripts and forms. The port
 * is left open, so that a forwarded one works.
 */
function isOwnPage({ method, headers: { host = '', origin } }: IncomingMessage): boolean {
  if (!/^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/.test(host)) return false;
  return origin === `http://${host}` || (origin === undefined && method === 'GET');
}

function answer(response: ServerResponse, status: number, outcome: Outcome): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(outcome));
}

const refuse = (response: ServerResponse, status: number, error: string): void => answer(response, status, { error });

/** A refusal is an ordinary outcome, and no fault of the request. */
function asOutcome(error: unknown): Outcome {
  if (!(error instanceof Refusal)) throw error;
  return { error: error.message, field: error instanceof OptionRefusal ? error.option : undefined };
}

/** Serves the chat page on loopback: its files, a stream of what one person sees, and that person's actions. */
export async function servePage(
  scene: Scene,
  { port, parseCommand, ...about }: About & { port: number; parseCommand: CommandParser },
): Promise<{ url: string; close(): Promise<void> }> {
  const viewOf = viewer(scene, about);

  function stream(persona: Persona, response: ServerResponse): void {
    let shown = '';
    let timer: NodeJS.Timeout | undefined;
    const draw = (): void => {
      timer = undefined;
      // A tab that has fallen behind gets only the latest view, once it has caught up.
      if (response.writableNeedDrain) return;
      const view = JSON.stringify(viewOf(persona));
      if (view !== shown) response.write(`data: ${view}\n\n`);
      shown = view;
    };
    const stop = scene.discord.onChange(() => {
      timer ??= setTimeout(draw, REDRAW_MS);
    });
    response.on('drain', draw).on('close', () => {
      stop();
      clearTimeout(timer);
    });
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    draw();
  }

  async function upload(id: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    scene.uploads.set(id, { data: await buffer(request), contentType: request.headers['content-type'] });
    answer(response, 200, {});
  }

  async function perform(persona: Persona, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const action = actionSchema.parse(await json(request));
    answer(response, 200, await act(scene, parseCommand, scene.people[persona], action).catch(asOutcome));
  }

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    response.setHeaders(HEADERS);
    if (!isOwnPage(request)) return refuse(response, 403, 'The playground answers only its own page, on localhost.');
    const { pathname, searchParams } = new URL(request.url ?? '/', 'http://localhost');
    const persona = (): Persona => personaSchema.parse(searchParams.get('as'));
    if (request.method === 'POST') {
      if (!(Number(request.headers['content-length']) <= MAX_FILE_BYTES)) {
        return refuse(response, 413, `It is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB, the most that Discord takes.`);
      }
      if (pathname === '/uploads') return upload(z.string().parse(searchParams.get('id')), request, response);
      if (pathname === '/actions') return perform(persona(), request, response);
    }
    if (pathname === '/events') return stream(persona(), response);

    const file = scene.discord.attachments.get(pathname.replace('/files/', ''));
    if (file) {
      // A model wrote this, so it must never be opened as a page of this origin.
      response.setHeader('content-type', (isImage(file) && file.contentType) || 'application/octet-stream');
      return void response.setHeader('content-disposition', 'attachment').end(file.data);
    }
    const [name, extension = ''] =
      /^\/[a-z-]+\.(html|css|js|svg)$/.exec(pathname === '/' ? '/index.html' : pathname) ?? [];
    const content = name && (await readFile(new URL(`./page${name}`, import.meta.url)).catch(() => undefined));
    if (!content) return refuse(response, 404, 'There is no such file.');
    response.writeHead(200, { 'content-type': `${TYPES[extension]}; charset=utf-8` }).end(content);
  }

  const server = createServer((request, response) => {
    route(request, response).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else refuse(response, 400, error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error));
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error: unknown) => {
    throw new Refusal(`The playground cannot use port ${port} (${messageOf(error)}). Choose another port.`);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
