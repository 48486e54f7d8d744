// Judges a round by what Discord shows and what the commands wrote. It never looks into the bot's store.
import { readFileSync } from 'node:fs';
import { textOf } from '../../dist/src/stand-ins/discord/stand-in.js';
import { SPAWNING } from './crowd.js';
import { tokensIn } from './mind.js';

const WORDS = ['answer', 'tail', 'result', 'step', 'lost', 'refused'];
const RETIRED = /made no progress/;
/** All else that the bot may say: why a message waits, and a forum post's first line. */
const HARMLESS = /^(-# ⏳|⏳[^]*when the model is back|Started from|thinking thought\.|and so on|so on|on and)/;
const STOPPED = /Stopped the work of/;
const SHUT_OUT = /haven't been let in/;

const jobOf = (text) => /\bm\d+\b/.exec(text)?.[0];

/** Gives `faults` as [kind, text, job id], and what was counted. */
export function check({ discord, crowd, guest, mind, ledger, sinceId }) {
  const faults = [];
  const posts = [...discord.channels.values()]
    .filter(({ lastMessageId = 0 }) => BigInt(lastMessageId) > BigInt(sinceId))
    .flatMap(({ history }) => history.slice(history.findLastIndex(({ id }) => BigInt(id) <= BigInt(sinceId)) + 1))
    .filter(({ author, interaction, type }) => author === discord.bot && !interaction && [0, 19].includes(type));
  const cards = posts.filter(({ embeds }) => embeds.length > 0);
  const said = posts.filter(({ embeds }) => embeds.length === 0);
  const threads = crowd.threads;
  const effects = readFileSync(ledger, 'utf8').split('\n').filter(Boolean);
  const saying = (word, id) =>
    said.flatMap((post) => tokensIn(post.content, word).flatMap((each) => (each === id ? post : [])));

  function expectOne(what, found, id, place, { optional = false } = {}) {
    if (found.length > 1)
      faults.push(['doubled', `${found.length} of ${what} ${id}: ${found.map((each) => each.id).join(', ')}`, id]);
    if (found.length === 0 && !optional) faults.push(['lost', `no ${what} ${id} in ${place?.name}`, id]);
    const stray = found.find(({ channel }) => channel && channel !== place);
    if (stray) faults.push(['misplaced', `${what} ${id} is in ${stray.channel.name}, and not in ${place?.name}`, id]);
  }

  const counts = { messages: 0, results: 0, threads: threads.length, effects: effects.length, 'threads given up': 0 };
  for (const { id, kind, place } of crowd.jobs.values()) {
    // The bot takes back a thread that it has told the requester it could not make in time.
    const optional = place.archived || place.deleted;
    counts.messages++;
    if (kind === 'shut out') continue;
    for (const word of ['answer', 'tail']) expectOne(word, saying(word, id), id, place, { optional });
    if (!SPAWNING.includes(kind)) continue;
    const own = threads.filter(({ name }) => jobOf(name) === id);
    const card = cards.filter(({ embeds }) => jobOf(embeds[0].title) === id);
    if (saying('refused', id).some(({ content }) => content.includes('within 10 seconds'))) {
      counts['threads given up']++;
      if (own.length + card.length > 0) faults.push(['left', `a thread or card of the refused ${id}`, id]);
      continue;
    }
    if (kind === 'thread') expectOne('thread', own, id, place);
    expectOne('card', card, id, place);
    const ends = kind === 'endless' ? /Stopped|Lost/ : /Done|Lost/;
    if (card.some((each) => !ends.test(textOf(each)))) faults.push(['left', `the card of ${id} shows no end`, id]);
    const isLost = (run) =>
      saying('lost', run).length > 0 || said.some(({ content }) => RETIRED.test(content) && jobOf(content) === run);
    if (kind === 'endless') {
      const notices = said.filter(({ content }) => STOPPED.test(content));
      expectOne('notice of the stop of', notices, id, place, { optional: isLost(id) });
      continue;
    }
    for (const run of kind === 'nested' ? [id, `${id}a`, `${id}b`] : [id]) {
      counts.results += saying('result', run).length;
      expectOne('result', saying('result', run), run, kind === 'thread' ? own[0] : place, {
        optional: isLost(id) || isLost(run),
      });
      expectOne('notice of loss', saying('lost', run), run, place, { optional: true });
    }
  }

  const aboutAccess = (channel) => (channel === guest.place ? [STOPPED, SHUT_OUT] : []);
  const lastAnswered = new Map();
  for (const { id: messageId, channel, content } of said) {
    const ids = WORDS.flatMap((word) => tokensIn(content, word));
    const about = `${messageId} in ${channel.name}: ${JSON.stringify(content.slice(0, 200))}`;
    if (/thinking(?! thought\.)/.test(content)) faults.push(['left', `a preview, ${about}`, messageId]);
    else if (ids.length === 0 && ![RETIRED, HARMLESS, ...aboutAccess(channel)].some((words) => words.test(content)))
      faults.push(['stray', about, messageId]);
    if (ids.some((id) => !crowd.jobs.has(id.replace(/[ab]$/, ''))))
      faults.push(['doubled', `from an earlier round, ${about}`]);
    for (const id of tokensIn(content, 'answer').filter((each) => !mind.overtaken.has(each))) {
      const before = lastAnswered.get(channel) ?? 'm0';
      if (Number(id.slice(1)) < Number(before.slice(1)))
        faults.push(['order', `${id} was answered after ${before}`, id]);
      lastAnswered.set(channel, id);
    }
  }
  for (const { name } of threads) if (!crowd.jobs.has(jobOf(name))) faults.push(['left', `the thread ${name}`]);
  for (const id of new Set([...effects, ...mind.confirmed])) {
    const times = effects.filter((each) => each === id).length;
    if (times > 1 || !crowd.jobs.has(id.replace(/[ab]$/, '')))
      faults.push(['repeated', `the effect ${id} happened again`, id]);
    if (times === 0) faults.push(['lost', `the effect ${id} was reported, and did not happen`, id]);
  }
  counts.tombstones = said.reduce(
    (sum, { content }) => sum + Number(RETIRED.test(content)) + tokensIn(content, 'lost').length,
    0,
  );
  return { faults, counts };
}
