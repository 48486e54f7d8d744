import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { servePage } from '../../src/playground/page-server.js';
import { setScene } from '../../src/playground/scene.js';
import { StandIn } from '../../src/stand-ins/discord/stand-in.js';

const PLAIN = { examples: [], parseCommand: () => ({}) };

async function served() {
  const discord = await StandIn.start();
  const scene = setScene(discord);
  const page = await servePage(scene, { ...PLAIN, port: 0 });
  onTestFinished(async () => {
    await page.close();
    await discord.close();
  });
  const send = async (path, options = {}, body?) => {
    const [response] = await once(request(page.url, { path, ...options }).end(body), 'response');
    return response;
  };
  const act = async (as, action, headers: object = { origin: page.url }) => {
    const response = await send(`/actions?as=${as}`, { method: 'POST', headers }, JSON.stringify(action));
    return { status: response.statusCode, ...JSON.parse(await text(response)) };
  };
  const view = async (as) => {
    const response = await send(`/events?as=${as}`);
    let event = '';
    for await (const chunk of response) if ((event += chunk).endsWith('\n\n')) break;
    return JSON.parse(event.slice('data: '.length));
  };
  const say = (words, files: object[] = []) => ({ kind: 'say', channelId: scene.tasks.id, text: words, files });
  return { ...scene, scene, page, send, act, view, say };
}

test('another site can neither read the page nor act on it', async () => {
  const { discord, tasks, page, send, act, say } = await served();
  const rebound = `rebound.example:${new URL(page.url).port}`;
  expect((await send('/events?as=operator', { headers: { host: rebound } })).statusCode).toBe(403);
  expect((await send('/events?as=operator', { headers: { origin: 'https://other.example' } })).statusCode).toBe(403);
  for (const headers of [
    {},
    { origin: 'null' },
    { origin: 'http://127.0.0.1:1' },
    { host: rebound, origin: `http://${rebound}` },
  ]) {
    expect((await act('operator', say('hi'), headers)).status).toBe(403);
  }
  expect(discord.messages(tasks)).toEqual([]);
  expect((await act('operator', say('hi'), { host: 'localhost:9000', origin: 'http://localhost:9000' })).status).toBe(
    200,
  );
});

test('serves its own files alone, under a strict policy', async () => {
  const { send } = await served();
  const { statusCode, headers } = await send('/');
  expect([statusCode, headers['content-type']]).toEqual([200, 'text/html; charset=utf-8']);
  expect(headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
  for (const path of ['/tsconfig.json', '/../scene.ts', '/..%2fscene.js', '/nothing.js']) {
    expect((await send(path)).statusCode).toBe(404);
  }
});

test('a typed name becomes a mention, and a file comes back only as a download', async () => {
  const { discord, tasks, page, send, act, view, say } = await served();
  await send('/uploads?id=1', { method: 'POST', headers: { origin: page.url, 'content-type': 'text/html' } }, '<p>');
  await act('member', say('@heddle mail a@Rosa.example', [{ id: '1', name: 'a.html' }]));
  expect(discord.messages(tasks)[0].content).toBe(`<@${discord.botId}> mail a@Rosa.example`);
  const [message] = (await view('operator')).channels.find(({ id }) => id === tasks.id).messages;
  expect(message.files[0].kind).toBe('text');
  const file = await send(message.files[0].url);
  expect(file.headers).toMatchObject({
    'content-type': 'application/octet-stream',
    'content-disposition': 'attachment',
  });
  expect(await text(file)).toBe('<p>');
});

test('each person sees only their own DM and the private threads that they may', async () => {
  const { discord, tasks, people, view } = await served();
  discord.addThread(tasks, 'secret', { private: true, by: people.operator });
  const names = async (as) => (await view(as)).channels.map(({ name }) => name);
  expect(await names('member')).toEqual(['general', 'tasks', 'Heddle']);
  expect(await names('moderator')).toEqual(['general', 'tasks', 'Heddle', 'secret']);
});

test('bad input gets its reason', async () => {
  const { scene, page, send, act, say } = await served();
  const large = await send('/uploads?id=1', { method: 'POST', headers: { origin: page.url } }, Buffer.alloc(11e6));
  expect(await text(large)).toContain('larger than 10 MiB');
  expect((await act('member', say('hi', [{ id: '1', name: 'a.zip' }]))).error).toContain('a.zip did not arrive');
  expect((await act('admin', say('hi'))).error).toContain('"operator"|"member"|"moderator"');
  expect((await act('member', say('x'.repeat(4001)))).error).toContain('4000 characters');
  expect((await act('member', { ...say('hi'), channelId: '1' })).error).toContain('Reload the page');
  await expect(servePage(scene, { ...PLAIN, port: Number(new URL(page.url).port) })).rejects.toThrow('another port');
});
