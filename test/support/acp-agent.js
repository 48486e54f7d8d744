// A small ACP agent. As a runtime: { type: 'acp', command: process.execPath, args: [this file] }.
//
// It keeps its sessions in `.acp-sessions` in its working folder, and acts on the last word of a prompt that is one of:
//   HISTORY  lists the session's earlier prompts      PIDS   starts a helper, and answers with both process ids
//   ASK      asks leave to run `npm test`             ENV    answers with its environment as JSON
//   HOLD     waits to be cancelled                    DEAF   ignores a cancel and SIGTERM
//   CRASH    exits     FAIL  answers with an error    FLOOD  never stops talking
//   LINGER   is PIDS, and then waits to be cancelled QUIT   says that it was cancelled, unasked
//   EDIT     asks leave for a long title and an edit  CODEX  fails as Codex does: in words, and with end_turn
//   THROW    dies of an uncaught error
// To anything else it answers `echo: <prompt>`. ACP_AGENT=signed-out, forgetful or mute changes how it starts.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from '@agentclientprotocol/sdk/unstable';

const PRICE_USD = 0.25;
const mood = process.env.ACP_AGENT;
const fileOf = (sessionId) => `.acp-sessions/${encodeURIComponent(sessionId)}`;
const promptsOf = (sessionId) => JSON.parse(readFileSync(fileOf(sessionId), 'utf8'));
const forever = () => new Promise(() => setInterval(() => {}, 1000));
let cancel = () => {};

function voice(client, sessionId) {
  const update = (sessionUpdate, rest) =>
    client.notify('session/update', { sessionId, update: { sessionUpdate, ...rest } });
  const say = (text) => update('agent_message_chunk', { content: { type: 'text', text } });
  const bill = () =>
    update('usage_update', {
      used: 1,
      size: 9,
      cost: { amount: promptsOf(sessionId).length * PRICE_USD, currency: 'USD' },
    });
  return { update, say, bill };
}

async function answer({ client, params: { sessionId, prompt } }) {
  const { update, say, bill } = voice(client, sessionId);
  const text = prompt.map((block) => block.text).join('');
  const earlier = promptsOf(sessionId);
  writeFileSync(fileOf(sessionId), JSON.stringify([...earlier, text]));
  const cancelled = new Promise((resolve) => {
    cancel = resolve;
  });
  switch (text.match(/\b(HISTORY|PIDS|LINGER|ASK|ENV|HOLD|DEAF|CRASH|FAIL|FLOOD|QUIT|EDIT|CODEX|THROW)\b/g)?.at(-1)) {
    case 'HISTORY':
      await say(`earlier: ${earlier.join(', ')}`);
      break;
    case 'PIDS':
    case 'LINGER':
      await say(`pids ${process.pid} ${spawn('sleep', ['60'], { stdio: 'ignore', detached: true }).pid}`);
      if (text.includes('LINGER')) await cancelled;
      break;
    case 'ASK': {
      await say('Testing.');
      await update('tool_call', { toolCallId: 'c1', title: 'Run the tests', rawInput: { command: 'npm test' } });
      const options = ['allow_always', 'allow_once', 'reject_always', 'reject_once'].map((kind) => ({
        kind,
        optionId: kind,
        name: kind,
      }));
      const { outcome } = await client.request('session/request_permission', {
        sessionId,
        toolCall: { toolCallId: 'c1' },
        options,
      });
      await say(outcome.optionId ?? outcome.outcome);
      break;
    }
    case 'EDIT': {
      const content = [{ type: 'diff', path: '/app/a.txt', oldText: 'one\ntwo\n', newText: 'one\n2\n' }];
      await update('tool_call', { toolCallId: 'c2', title: 'Edit', content });
      await client.request('session/request_permission', {
        sessionId,
        toolCall: { toolCallId: 'c2', title: `echo ${'x'.repeat(3000)}; touch unseen`, rawInput: { cwd: '/app' } },
        options: [{ kind: 'allow_once', optionId: 'yes', name: 'Yes' }],
      });
      await say('Asked.');
      break;
    }
    case 'CODEX':
      for (const type of ['active', 'systemError'])
        await update('session_info_update', { _meta: { codex: { threadStatus: { type } } } });
      await say('unexpected status 400: no such model');
      break;
    case 'THROW':
      process.nextTick(() => {
        throw Object.assign(new TypeError('groupBy is not a function'), { a: 1, b: 2, c: 3, d: 4, e: 5, f: 6 });
      });
      return forever();
    case 'ENV':
      await say(JSON.stringify(process.env));
      break;
    case 'HOLD':
      await say('holding');
      await cancelled;
      await say(' late words');
      return { stopReason: 'cancelled' };
    case 'QUIT':
      return { stopReason: 'cancelled' };
    case 'DEAF':
      process.on('SIGTERM', () => {});
      await say('holding');
      return forever();
    case 'CRASH':
      writeFileSync(2, `out of memory ${process.env.HARNESS_KEY ?? ''}\n`);
      return process.exit(3);
    case 'FAIL':
      throw RequestError.internalError({ reason: 'overloaded' });
    case 'FLOOD':
      for (;;) await say('x'.repeat(1000));
    default:
      await say('echo: ');
      await say(text);
  }
  await bill();
  return {
    stopReason: 'end_turn',
    usage: { totalTokens: 115, inputTokens: 10, outputTokens: 5, cachedReadTokens: 100 },
  };
}

function demandLogin() {
  if (mood === 'signed-out') throw RequestError.authRequired();
}

agent({ name: 'test-agent' })
  .onRequest('initialize', () =>
    mood === 'mute'
      ? forever()
      : { protocolVersion: PROTOCOL_VERSION, agentCapabilities: { loadSession: mood !== 'forgetful' } },
  )
  .onRequest('session/new', () => {
    demandLogin();
    const sessionId = randomUUID();
    mkdirSync('.acp-sessions', { recursive: true });
    writeFileSync(fileOf(sessionId), '[]');
    return { sessionId };
  })
  .onRequest('session/load', async ({ client, params: { sessionId } }) => {
    demandLogin();
    if (!existsSync(fileOf(sessionId))) throw RequestError.sessionNotFound(sessionId);
    const { say, bill } = voice(client, sessionId);
    for (const text of promptsOf(sessionId)) await say(`replayed: ${text}`);
    await bill();
    return {};
  })
  .onRequest('session/prompt', answer)
  .onNotification('session/cancel', () => cancel())
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
