import { execFileSync, spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import type { RequestListener } from 'node:http';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { findChromium } from '../../../src/tools/browser/chromium.js';
import { browserTools } from '../../../src/tools/browser/toolset.js';
import { FakeClock } from '../../support/fake-clock.js';
import { startProxy } from '../../support/proxy.js';
import { call, configOf, isRunning, recordingLog, serving, site } from '../web/support.js';

async function browserAt(listener: RequestListener) {
  const page = await site(listener);
  const clock = new FakeClock();
  const { log, lines } = recordingLog();
  const tools = browserTools(configOf({ tools: { web: { allowHosts: [page.host] } } }), log, clock);
  onTestFinished(() => tools.close?.());
  const step = (args: object, context = {}) => call(tools, 'browser', args, context);
  const open = (path = '/', context = {}) => step({ action: 'open', url: page.url + path }, context);
  return { ...page, tools, clock, lines, step, open };
}

function refOf({ text }: { text: string }, element: string) {
  return text.match(new RegExp(`${element}.*\\[ref=(\\w+)\\]`))?.[1];
}

/** The Chromium that `parent` started comes first, then the rest of its process group. */
function chromiumOf(parent: number) {
  const rows = execFileSync('ps', ['-Aww', '-o', 'pid=,ppid=,pgid=,args='], { encoding: 'utf8', maxBuffer: 2 ** 26 })
    .split('\n')
    .map((row) => row.trim().split(/\s+/));
  const leader = rows.find((row) => Number(row[1]) === parent && row.includes('--remote-debugging-pipe'))?.[0];
  return leader ? [leader, ...rows.filter((row) => row[2] === leader).map(([pid]) => pid)].map(Number) : [];
}

test('without Chromium, the answer says how to get it', async () => {
  const tools = browserTools(configOf({ tools: { browser: { executablePath: '/missing' } } }), recordingLog().log);
  await expect(call(tools, 'browser', { action: 'open', url: 'http://localhost' })).rejects.toThrow(
    /Chromium was not found.*tools.browser.executablePath/,
  );
});

describe('with Chromium', () => {
  const missing = !findChromium(configOf({})) && !process.env.HEDDLE_SKIP_NOTHING;
  if (missing) process.stderr.write('Skipping the browser tests: Chromium is not installed.\n');
  beforeEach(({ skip }) => skip(missing, 'Chromium is not installed'));

  test('fills in a form, follows a new tab, goes back and takes a screenshot', async () => {
    const form = `<form action="/sent"><input name="q" aria-label="Name">
      <select name="s" aria-label="Size"><option>S<option>L</select></form>`;
    const sent = `<a href="/" target="_blank" onclick="return confirm('Sure?')">Again</a>`;
    const { open, step, seen, url } = await browserAt((request, response) =>
      serving('text/html', request.url === '/' ? form : sent)(request, response),
    );
    const page = await open();
    await step({ action: 'select', ref: refOf(page, 'combobox'), text: 'L' });
    await step({ action: 'type', ref: refOf(page, 'textbox'), text: 'Ada' });
    const result = await step({ action: 'press', text: 'Enter' });
    expect(seen.paths).toContain('/sent?q=Ada&s=L');
    const tab = await step({ action: 'click', ref: refOf(result, 'link') });
    expect(tab.text).toContain('[Accepted a dialog: Sure?]');
    expect(tab.text).toContain('textbox "Name"');
    expect((await step({ action: 'back' })).text).toContain(`At ${url}/sent`);
    await expect(step({ action: 'click', ref: 'e999' })).rejects.toThrow('fresh refs');
    await expect(step({ action: 'click' })).rejects.toThrow('"click" needs "ref"');
    const { images } = await step({ action: 'screenshot' });
    expect(Buffer.from(images?.[0].data ?? []).toString('hex', 0, 2)).toBe('ffd8');
  });

  test('a page reaches no address that web_fetch would refuse', async () => {
    const closed = await site(serving('text/plain', 'private'));
    const udp = createSocket('udp4').on('message', () => closed.seen.connections++);
    await once(udp.bind(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void udp.close());
    const html = `<img src="${closed.url}"><iframe src="/out"></iframe><script>
      const socket = (host) => new Promise((done) => {
        Object.assign(new WebSocket('ws://' + host), { onopen: () => done('open'), onerror: () => done('refused') });
      });
      const get = (url) => fetch(url, { mode: 'no-cors' }).then(() => 'open', () => 'refused');
      const worker = new Worker(URL.createObjectURL(new Blob(['(' + get + ')("${closed.url}").then(postMessage)'])));
      const peer = new RTCPeerConnection({ iceServers: [{ urls: 'stun:127.0.0.1:${udp.address().port}' }] });
      peer.createDataChannel('x');
      peer.setLocalDescription();
      Promise.all([
        socket(location.host), socket('${closed.host}'), get('/out'), get('http://localhost:${closed.port}'),
        new Promise((done) => (worker.onmessage = ({ data }) => done(data))),
      ]).then((results) => document.body.append('Results: ' + results));</script>`;
    const { open, step, server } = await browserAt((request, response) => {
      if (request.url === '/out') response.writeHead(302, { location: closed.url }).end();
      else serving('text/html', html)(request, response);
    });
    new WebSocketServer({ server });
    await open();
    expect((await step({ action: 'wait', text: 'Results:' })).text).toContain(
      'Results: open,refused,refused,refused,refused',
    );
    await expect(open('/out')).rejects.toThrow('127.0.0.1 is not a public address');
    const mapped = `http://[::ffff:127.0.0.1]:${closed.port}`;
    await expect(step({ action: 'open', url: mapped })).rejects.toThrow('not a public address');
    await expect(step({ action: 'open', url: import.meta.url })).rejects.toThrow('Only web addresses');
    expect(closed.seen.connections).toBe(0);
  });

  test('HTTP and HTTPS each go through their own proxy, whatever the port', async () => {
    const { port } = await site(serving('text/html', 'Behind the proxy'));
    const [plain, secure] = [await startProxy({ 'wiki.test:8080': port }), await startProxy({})];
    const env = { HTTP_PROXY: plain.url, HTTPS_PROXY: secure.url };
    const tools = browserTools(configOf({ tools: { web: { allowHosts: ['wiki.test'] } } }, env), recordingLog().log);
    onTestFinished(() => tools.close?.());
    const open = (url: string) => call(tools, 'browser', { action: 'open', url });
    expect((await open('http://wiki.test:8080')).text).toContain('Behind the proxy');
    await expect(open('https://wiki.test:8443')).rejects.toThrow(/the proxy at \S+ answered 403/);
    await expect(open(`http://localhost:${port}`)).rejects.toThrow('not a public address');
    expect(new Set(plain.asked)).toEqual(new Set(['wiki.test:8080']));
    expect(new Set(secure.asked)).toEqual(new Set(['wiki.test:8443']));
  });

  test('each scope has its own cookies until it is released, and the last one takes Chromium with it', async () => {
    const { open, step, tools, clock } = await browserAt((request, response) =>
      serving('text/html', `Cookie ${request.headers.cookie}`, { 'set-cookie': 'a=1' })(request, response),
    );
    await open();
    expect((await open()).text).toContain('Cookie a=1');
    expect((await open('/', { scope: 'other' })).text).toContain('Cookie undefined');
    await tools.release?.('run');
    await expect(step({ action: 'read' })).rejects.toThrow('No page is open');
    expect((await step({ action: 'read' }, { scope: 'other' })).text).toContain('Cookie undefined');
    const pids = chromiumOf(process.pid);
    expect(pids).not.toEqual([]);
    clock.advance(30 * 60_000);
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  });

  test('gets over a huge page, a script that never ends and a crash of Chromium', async () => {
    const pages = { '/huge': `<p hidden>${'<i></i>'.repeat(31_000)}</p>Start`, '/spin': '<script>for(;;);</script>' };
    const { open, seen, clock, lines } = await browserAt((request, response) =>
      serving('text/html', pages[request.url] ?? 'Fine')(request, response),
    );
    expect((await open('/huge')).text).toMatch(/\[Cut: the page is too large.*\nStart/);
    const spinning = expect(open('/spin', { scope: 'other' })).rejects.toThrow('did not respond in 60 s');
    await expect.poll(() => seen.paths).toContain('/spin');
    clock.advance(60_000);
    await spinning;
    process.kill(chromiumOf(process.pid)[0], 'SIGKILL');
    await expect.poll(() => lines.at(-1)?.msg).toContain('Chromium exited');
    expect((await open()).text).toContain('Fine');
  });

  test('no Chromium is left when the bot is killed', async () => {
    const { url, host } = await site(serving('text/html', 'Fine'));
    const built = new URL('../../../dist/src', import.meta.url).href;
    const script = `
      import { browserTools } from '${built}/tools/browser/toolset.js';
      const [browser] = browserTools(JSON.parse(process.argv[1]), { warn() {} }).tools();
      console.log(await browser.run({ action: 'open', url: '${url}' }, { signal: new AbortController().signal }));`;
    const config = JSON.stringify(configOf({ tools: { web: { allowHosts: [host] } } }));
    const bot = spawn(process.execPath, ['--input-type=module', '-e', script, config], { stdio: [0, 'pipe', 2] });
    onTestFinished(() => void bot.kill('SIGKILL'));
    await once(bot.stdout, 'data');
    const pids = chromiumOf(bot.pid);
    expect(pids).not.toEqual([]);
    bot.kill('SIGKILL');
    await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  });
});
