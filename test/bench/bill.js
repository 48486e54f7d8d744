// `npm run bench:bill`, and the end of `npm run bench`: the bytes that the model is sent. Load does not change them.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { printTable, Rig } from './rig.js';

const QUESTIONS = 200;
const STEPS = 100;
const CACHED_PRICE = 0.1;

const call = (name, args) => ({ calls: [{ name, args }] });
const isChild = ({ system }) => system.startsWith('You are a sub-agent');
const hasResults = ({ messages }) => messages.some(({ role }) => role === 'result');
const asksForSummary = ({ system, latest }) => system.startsWith('Summarise') || latest.includes('[system] Summarise');
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** A request in the order in which providers cache it. */
const prefixForm = ({ body }) => Buffer.from(JSON.stringify([body.tools, body.messages]));

function sharedBytes(one, other) {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}

/** Runs a case as an operator, and returns each request's size with the longest start that an earlier one had. */
async function measure(script, act, settings) {
  const rig = await Rig.open('heddle', settings);
  await rig.launch();
  const channel = rig.discord.addChannel(rig.guild, 'case');
  const requests = [];
  rig.model.script = (request) => {
    const form = prefixForm(request);
    const repeated = Math.max(0, ...requests.map((earlier) => sharedBytes(form, earlier.form)));
    requests.push({
      form,
      repeated,
      bytes: request.bytes,
      isChild: isChild(request),
      isSummary: asksForSummary(request),
    });
    return asksForSummary(request) ? 'What has happened so far. '.repeat(80) : script(request);
  };
  await act((text, awaited) => {
    rig.discord.say(rig.discord.owner, channel, `<@${rig.discord.botId}> ${text}`);
    return rig.answered(channel, awaited);
  });
  await rig.close();
  return requests;
}

const sent = (requests) => sum(requests.map(({ bytes }) => bytes));
const repeated = (requests) => sum(requests.map((request) => request.repeated));
const share = (requests) => (100 * repeated(requests)) / sent(requests);

const answer = ({ latest }) => `Answer ${/Question (\d+)/.exec(latest)[1]}: `.padEnd(600, 'It depends on the case. ');
async function askMany(ask, count) {
  for (let n = 1; n <= count; n++) await ask(`Question ${n}: how does this part of the project work?`, `Answer ${n}:`);
}
const channel = await measure(answer, (ask) => askMany(ask, QUESTIONS));

/** Writes a file of 3 KB, reads it, edits it and searches it, over and over. */
function codingStep(step) {
  const path = `src/part${Math.floor(step / 4)}.js`;
  const content = Array.from({ length: 60 }, (_, i) => `export const value${i} = compute(${i}, 'of ${path}');`).join(
    '\n',
  );
  const steps = [
    call('write', { path, content }),
    call('read', { path }),
    call('edit', { path, oldText: 'value7 =', newText: 'seventh =' }),
    call('grep', { pattern: 'value[12]', path }),
  ];
  return steps[step % 4];
}
function codingJob(window) {
  let step = 0;
  const script = (request) => {
    if (!isChild(request))
      return hasResults(request) ? 'NO_REPLY' : call('sessions_spawn', { task: 'Build it.', deliver: 'direct' });
    return step < STEPS ? codingStep(step++) : 'All built.';
  };
  return measure(script, (ask) => ask('build it', 'All built.'), { window }).then((all) =>
    all.filter((one) => one.isChild || one.isSummary),
  );
}
const [roomy, tight] = [await codingJob(128_000), await codingJob(32_000)];
const summaries = tight.filter(({ isSummary }) => isSummary);

/** Anthropic's cache: it keeps prefixes that end at a mark, from when the answer begins, and looks 20 blocks back. */
function markedCache() {
  const kept = new Set();
  return async ({ body: { tools, system, messages } }) => {
    const blocks = [...tools, ...system, ...messages.flatMap(({ content }) => content)];
    const texts = blocks.map((block) => JSON.stringify({ ...block, cache_control: undefined }));
    const prefixes = texts.map((_, i) => texts.slice(0, i + 1).join());
    const marks = blocks.flatMap((block, i) => (block.cache_control ? i : []));
    const hit = marks.flatMap((i) => prefixes.slice(Math.max(0, i - 19), i + 1)).findLast((prefix) => kept.has(prefix));
    await sleep(200);
    for (const i of marks) kept.add(prefixes[i]);
    return (100 * (hit?.length ?? 0)) / prefixes.at(-1).length;
  };
}

/** For each of two forks that start together, and one that starts a turn later, the share that it read from the cache. */
async function forkShares() {
  const read = markedCache();
  const shares = [];
  const forks = (...tasks) => ({
    calls: tasks.flatMap((task) => call('sessions_spawn', { task, context: 'fork', deliver: 'direct' }).calls),
  });
  const script = async (request) => {
    const { latest } = request;
    const cached = await read(request);
    if (isChild(request)) {
      shares.push(cached);
      return `Looked ${shares.length}.`;
    }
    if (latest.includes('Question')) return answer(request);
    if (latest.includes('look into a third')) return forks('third');
    return latest.includes('look into both') ? forks('one', 'other') : 'NO_REPLY';
  };
  const act = async (ask) => {
    await askMany(ask, 10);
    await ask('look into both', 'Looked 2.');
    await ask('look into a third', 'Looked 3.');
  };
  await measure(script, act, { api: 'anthropic-messages' });
  return shares;
}
const [firstFork, secondFork, laterFork] = await forkShares();

const mcp = { servers: { crm: { command: process.execPath, args: [join(import.meta.dirname, 'many-tools.js')] } } };
const hi = (config) =>
  measure(
    () => 'Hello.',
    (ask) => ask('hi', 'Hello.'),
    { config },
  );
const [plain, withMcp] = [await hi({}), await hi({ mcp })];

printTable(
  ['', 'Heddle', 'Target'],
  [
    [
      `${QUESTIONS} questions in a channel: largest request (KB)`,
      Math.max(...channel.map(({ bytes }) => bytes)) / 1e3,
      'at most 50',
    ],
    ['Sent in all (MB)', sent(channel) / 1e6, 'at most 7.5'],
    [
      'With a repeated prefix billed at a tenth (MB)',
      (sent(channel) - repeated(channel) * (1 - CACHED_PRICE)) / 1e6,
      'at most 1.2',
    ],
    [`A job of ${STEPS} steps, in a window of 128,000: repeated prefix (%)`, share(roomy), 'at least 90'],
    ['In a window of 32,000 (%)', share(tight), 'at least 90'],
    [`Its ${summaries.length} requests for a summary (%)`, share(summaries), ''],
    ["A fork's first request: read from a cache like Anthropic's (%)", firstFork, ''],
    ['That of a fork that starts with it (%)', secondFork, ''],
    ['That of a fork a turn later (%)', laterFork, ''],
    ['"hi" (KB)', sent(plain) / 1e3, ''],
    ['"hi" with 200 MCP tools (KB)', sent(withMcp) / 1e3, ''],
  ],
);
