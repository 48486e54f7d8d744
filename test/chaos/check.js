// Judges a round by what Discord shows and what the commands wrote. It never looks into the bot's store.
import { readFileSync } from 'node:fs';
import { shownOn } from './cards.js';
import { jobOf, SPAWNING } from './crowd.js';
import { tokensIn } from './mind.js';

const WORDS = ['answer', 'tail', 'result', 'step', 'lost', 'refused', 'failure\\d'];
const RETIRED = /made no progress/;
/** All else that the bot may say: why a message waits, and a forum post's first line. */
const HARMLESS = /^(-# ⏳|⏳[^]*when the model is back|Started from|thinking thought\.|and so on|so on|on and)/;
const STOPPED = /Stopped the work of/;
const SHUT_OUT = /haven't been let in/;

const TASK = /^📋 \*\*Task\*\*/;
const WAS_STOPPED = /^⏹️ .* was stopped by/;

/** Gives `faults` as [kind, text, job id], the cards, and what was counted. */
export function check({ discord, crowd, guest, mind, ledger, sinceId }) {
  const faults = [];
  const posts = [...discord.channels.values()]
    .filter(({ lastMessageId = 0 }) => BigInt(lastMessageId) > BigInt(sinceId))
    .flatMap(({ history }) => history.slice(history.findLastIndex(({ id }) => BigInt(id) <= BigInt(sinceId)) + 1))
    .filter(({ author, interaction, type }) => author === discord.bot && !interaction && [0, 19].includes(type));
  const drawn = posts.filter(({ embeds }) => embeds.length > 0);
  const cards = drawn.filter(({ channel }) => channel.owner !== discord.bot).flatMap(shownOn);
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

  /** Only a loss that people were told of excuses another end. */
  function expectCard(id, place, end, isLost) {
    const own = cards.filter((card) => card.id === id);
    expectOne(
      'card',
      own.map(({ message }) => message),
      id,
      place,
    );
    for (const { status, stop, resume } of own) {
      const isTrue = status === end || (isLost && ['Lost', 'Answered'].includes(status));
      if (!isTrue || stop || Boolean(resume) === (status === 'Done'))
        faults.push(['untrue', `the card of ${id} says ${status}, with ${stop ?? resume ?? 'no Stop or Resume'}`, id]);
    }
  }

  function expectSetbacks({ id, kind, setbacks, stops }, home, isLost) {
    for (const [index, setback] of setbacks.entries()) {
      if (setback !== 'fail') continue;
      expectOne(`failure ${index} of`, saying(`failure${index}`, id), id, home, { optional: isLost });
    }
    if (setbacks.length > 0 && ['relay', 'trio'].includes(kind) && !mind.reported.has(id))
      faults.push(['lost', `the parent of the resumed ${id} never got its result`, id]);
    // Outside a thread, the card is notice enough for an owner who pressed Stop.
    const wanted = kind === 'thread' ? stops : 0;
    const notices = said.filter(({ content }) => WAS_STOPPED.test(content) && jobOf(content) === id);
    if (notices.length !== wanted)
      faults.push([
        notices.length > wanted ? 'doubled' : 'lost',
        `${notices.length} notices of ${stops} stops of ${id}`,
        id,
      ]);
    if (notices.some(({ channel }) => channel !== home))
      faults.push(['misplaced', `a notice of the stop of ${id}`, id]);
  }

  const counts = {
    'follow-ups': 0,
    setbacks: 0,
    messages: 0,
    results: 0,
    threads: threads.length,
    effects: effects.length,
    'threads given up': 0,
  };
  for (const job of crowd.jobs.values()) {
    const { id, kind, place } = job;
    // The bot takes back a thread that it has told the requester it could not make in time.
    const optional = place.archived || place.deleted;
    counts.messages++;
    if (place.owner === discord.bot) counts['follow-ups']++;
    if (kind === 'shut out') continue;
    for (const word of ['answer', 'tail']) expectOne(word, saying(word, id), id, place, { optional });
    if (!SPAWNING.includes(kind)) continue;
    const own = threads.filter(({ name }) => jobOf(name) === id);

    if (saying('refused', id).some(({ content }) => content.includes('within 10 seconds'))) {
      counts['threads given up']++;
      if (own.length > 0 || cards.some((card) => card.id === id))
        faults.push(['left', `a thread or card of the refused ${id}`, id]);
      continue;
    }
    const home = kind === 'thread' ? own[0] : place;
    if (kind === 'thread') expectOne('thread', own, id, place);
    const tasks = saying('task', id).filter(({ content }) => TASK.test(content));
    expectOne('task message', tasks, id, own[0] ?? 'a thread', { optional: kind !== 'thread' });
    const isLost = (run) =>
      saying('lost', run).length > 0 ||
      said.some(({ content }) => RETIRED.test(content) && new RegExp(`\\b${run}\\b`).test(content));
    const family = [id, `${id}a`, `${id}b`];
    for (const run of kind === 'trio' ? family : [id])
      expectCard(run, place, kind === 'endless' ? 'Stopped' : 'Done', isLost(run) && !job.setbacks.length);
    expectSetbacks(job, home, isLost(id));
    counts.setbacks += job.setbacks.length;
    if (kind === 'endless') {
      const notices = said.filter(({ content }) => STOPPED.test(content));
      expectOne('notice of the stop of', notices, id, place, { optional: isLost(id) });
      continue;
    }
    for (const run of ['nested', 'trio'].includes(kind) ? family : [id]) {
      counts.results += saying('result', run).length;
      const isResumed = run === id && job.setbacks.length > 0;
      const optional = !isResumed && (isLost(run) || (kind === 'nested' && isLost(id)));
      expectOne('result', saying('result', run), run, home, { optional });
      expectOne('notice of loss', saying('lost', run), run, place, { optional: true });
    }
  }

  const aboutAccess = (channel) => (channel === guest.place ? [STOPPED, SHUT_OUT] : []);
  const lastAnswered = new Map();
  for (const { id: messageId, channel, content } of said) {
    const words = TASK.test(content) ? ['task'] : WORDS;
    const ids = WAS_STOPPED.test(content) ? [jobOf(content) ?? ''] : words.flatMap((word) => tokensIn(content, word));
    const about = `${messageId} in ${channel.name}: ${JSON.stringify(content.slice(0, 200))}`;
    if (/thinking(?! thought\.)/.test(content)) faults.push(['left', `a preview, ${about}`, messageId]);
    else if (ids.length === 0 && ![RETIRED, HARMLESS, ...aboutAccess(channel)].some((each) => each.test(content)))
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
  for (const { id, channel } of drawn.filter(({ channel }) => channel.owner === discord.bot))
    faults.push(['left', `a status message, ${id} in ${channel.name}`, jobOf(channel.name)]);
  for (const { id } of cards)
    if (!SPAWNING.includes(crowd.jobs.get(id.replace(/[ab]$/, ''))?.kind))
      faults.push(['stray', `a card of ${id}`, id]);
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
  return { faults, cards, counts };
}
