// The scripted model. It works out what to do from the transcript alone, so whatever the bot loses or doubles there
// shows in Discord. A message says `ask-m7`, its answer `answer-m7`, a child's task `task-m7`, its result `result-m7`.
import { setTimeout as delay } from 'node:timers/promises';

/** Long enough for the bot to post a preview. */
const SLOW_MS = 1000;
const FILLER = 'and so on '.repeat(150);

export const tokensIn = (text, word) =>
  [...text.matchAll(new RegExp(`\\b${word}-(m\\d+[ab]?)\\b`, 'g'))].map(([, id]) => id);

/** What a parent is told of a follow-up to one of its sub-agents. */
const UPDATE = /#\d+ "m\d+" was told: [^]*?<\/result>/g;
const OVERHEARD = /^\[overheard\].*(?:\n>.*)*/gm;
const RESUMED = 'Your task has been resumed';

const withoutFork = (text) => text.replace(/\[background\][^]*\[end of background[^\]]*\]/, '');
const withoutContext = (text) => withoutFork(text).replace(UPDATE, '').replace(OVERHEARD, '');
const timesIn = (text, words) => text.split(words).length - 1;
const keepBusy = (step) => ({ name: 'exec', args: { command: `sleep 1; echo ${step}` } });
const spawn = (id, more) => ({ name: 'sessions_spawn', args: { task: `task-${id}`, label: id, ...more } });

/** A fork's background comes as one message for each row, where its API does not join them. */
function withWholeBackground(messages) {
  const end = messages.findIndex(({ role, text }) => role === 'user' && text.includes('[end of background'));
  if (end < 1) return messages;
  const text = messages
    .slice(0, end + 1)
    .map((message) => message.text)
    .join('\n');
  return [{ ...messages[0], text }, ...messages.slice(end + 1)];
}

/** The messages of turns that are set aside. Such a turn is back when its waiting calls are written again. */
function asksSetAside(messages) {
  const waitingOn = new Map();
  let [current, calls] = [[], []];
  let waiting = current;
  for (const { role, text, callId, calls: made } of messages) {
    if (role === 'user') current.push(...tokensIn(withoutContext(text), 'ask'));
    if (role === 'assistant') {
      calls = made;
      current = current.filter((id) => !tokensIn(text, 'answer').includes(id));
      for (const { args } of calls) current.push(...(waitingOn.get(JSON.stringify(args))?.splice(0) ?? []));
      waiting = current;
    }
    if (role === 'result' && text.startsWith('Not done yet')) {
      waitingOn.set(JSON.stringify(calls.find(({ id }) => id === callId).args), waiting);
      current = [];
    }
  }
  return [...waitingOn.values()].flat();
}

export class Mind {
  /** Effects whose call the bot reported as finished. */
  confirmed = new Set();
  /** Messages whose turn waited for a delegation while later ones were answered. */
  overtaken = new Set();
  /** Tasks whose result a parent has read. */
  reported = new Set();
  #tries = new Map();

  constructor({ jobs, ledger, dice, journal, storm, guest, outage }) {
    Object.assign(this, { jobs, ledger, dice, journal, storm, guest, outage });
  }

  forget() {
    this.confirmed.clear();
    this.overtaken.clear();
    this.reported.clear();
    this.#tries.clear();
  }

  async reply(request) {
    const { calls, text, id } = this.#decide(request.system, withWholeBackground(request.messages));
    const key = JSON.stringify([calls, text]);
    const { dice, journal, storm, outage } = this;
    outage.modelCalled();
    if (outage.status) {
      journal.note(`model is down: ${key.replaceAll(FILLER, '…')}`);
      storm.modelCalled();
      return { status: outage.status };
    }
    const tries = (this.#tries.get(key) ?? 0) + 1;
    this.#tries.set(key, tries);
    const fails = storm.raging && tries <= 2 && dice.percent(12);
    journal.note(`model try ${tries}${fails ? ', failing' : ''}: ${key.replaceAll(FILLER, '…')}`);
    storm.modelCalled();
    if (fails) {
      journal.count('model faults');
      if (tries > 1 || dice.percent(50)) return { status: dice.pick([429, 500, 503]), retryAfter: 0 };
      return { text: 'thinking', calls, cut: calls ? 'arguments' : 'text', cutBy: dice.pick(['drop', 'end', 'error']) };
    }
    await delay(dice.below(40));
    // Only the first try is slow: a model that always took longer than the bot lives could never answer.
    if (!storm.raging || tries > 1 || !dice.percent(20)) return { calls, text };
    async function* chunks() {
      yield 'thinking ';
      await delay(SLOW_MS, undefined, { signal: request.signal });
      yield `thought. ${text ?? `step-${id}`}`;
    }
    return { calls, chunks: chunks() };
  }

  #decide(system, messages) {
    const textOf = (role, from = 0, clean = withoutContext) =>
      messages
        .slice(from)
        .flatMap((each) => (each.role === role ? clean(each.text) : []))
        .join('\n');
    const [heard, said] = [textOf('user'), textOf('assistant')];
    const [task] = system.startsWith('You are a sub-agent') ? tokensIn(heard, 'task') : [];
    const asks = tokensIn(heard, 'ask');
    const announced = (text) => [...text.matchAll(/task #\d+ "(m\d+[ab]?)"\nstatus: (\w+)\n<result>\n([^<]*)/g)];
    this.#refuseRepeats('message', asks);
    const updates = textOf('user', 0, withoutFork).match(UPDATE) ?? [];
    this.#refuseRepeats('answer to the follow-up', tokensIn(updates.join('\n'), 'answer'));
    const succeeded = announced(heard).flatMap(([, id, status]) => (status === 'success' ? id : []));
    for (const id of succeeded) this.reported.add(id);
    this.#refuseRepeats('result', succeeded);
    this.#refuseRepeats(
      'announce',
      announced(heard).map(([, id]) => id),
      (id) => 1 + (this.jobs.get(id)?.resumes.size ?? 0),
    );

    for (const id of asks.filter((each) => this.jobs.get(each)?.kind === 'shut out'))
      this.journal.fault('access', `the model was given ${id}, which came after its author had lost access`, id);
    if (this.jobs.get(task)?.kind === 'endless') return this.#goOn(task, messages.length);

    const aside = asksSetAside(messages);
    for (const id of aside) this.overtaken.add(id);
    const open = asks.filter((id) => !tokensIn(said, 'answer').includes(id) && !aside.includes(id));
    const setback = this.#setbackOf(task, heard);
    const isAtTask = task && setback !== 'ended';
    const wanted = [...(isAtTask ? this.#callsOfTask(task) : []), ...open.flatMap((id) => this.#callsOfAsk(id))];
    const resultOf = ({ args }) => {
      const made = messages
        .flatMap((each) => each.calls)
        .findLast((call) => JSON.stringify(call.args) === JSON.stringify(args));
      return made && messages.findLast(({ callId }) => callId === made.id).text;
    };
    const calls = wanted.filter((call) => resultOf(call) === undefined);
    if (calls.length > 0) return { calls, id: /m\d+[ab]?/.exec(JSON.stringify(calls[0].args))[0] };

    const words = [];
    for (const call of wanted) {
      const [[id], result] = [/m\d+[ab]?/.exec(JSON.stringify(call.args)), resultOf(call)];
      if (call.name === 'exec' && !result.includes('[recovery]')) this.confirmed.add(id);
      if (call.name === 'delegate_task') words.push(result.includes('status unknown') ? `lost-${id}` : result);
      if (call.name === 'sessions_spawn' && !result.includes('accepted')) words.push(`refused-${id} (${result})`);
    }
    const resumes = timesIn(heard, RESUMED);
    if (setback === 'stop') {
      this.jobs.get(task).hangsAt = resumes;
      return { calls: [keepBusy(messages.length)], id: task };
    }
    if (setback === 'fail') {
      const args = { result: `failure${resumes}-${task}`, failed: true };
      return { calls: [{ name: 'submit_result', args }], id: task };
    }
    // What a failed turn was to relay, the bot has posted itself.
    const failedAt = task ? -1 : messages.findLastIndex(({ text }) => text.includes('The turn failed'));
    const reports = announced(
      textOf('user', failedAt + 1)
        .split('The turn failed')
        .at(-1),
    );
    const hasSaid = (word, id) => tokensIn(said, word).includes(id);
    for (const [, id, status, result] of reports) {
      const { kind, setbacks } = this.jobs.get(id) ?? {};
      if (['thread', 'direct', 'endless'].includes(kind) || (status === 'killed' && setbacks?.includes('stop')))
        continue;
      const word = status === 'unknown' ? 'lost' : (/failure\d/.exec(result)?.[0] ?? 'result');
      if (!hasSaid(word, id)) words.push(word === 'lost' ? `lost-${id}` : result.trim());
    }
    if (this.jobs.get(task)?.kind === 'nested' && reports.length < 2)
      return { calls: [{ name: 'sessions_yield', args: { until: 'all' } }], id: task };
    if (isAtTask && !hasSaid('result', task)) words.push(`result-${task}`);
    for (const id of open) {
      const isLong =
        this.jobs.get(id)?.kind === 'long' &&
        open.findIndex((o) => this.jobs.get(o)?.kind === 'long') === open.indexOf(id);
      words.push(isLong ? `answer-${id}\n\n${FILLER}\n\n${FILLER}\n\ntail-${id}` : `answer-${id} tail-${id}`);
    }
    return { text: words.join('\n') || 'NO_REPLY', id: task };
  }

  /** What is to happen to a task now: `fail`, `stop` or nothing. It has `ended` while it waits for Resume. */
  #setbackOf(task, heard) {
    const job = this.jobs.get(task);
    if (!job) return undefined;
    this.#refuseRepeats('Resume of', Array(timesIn(heard, RESUMED)).fill(task), () => job.resumes.size);
    if (job.setbacks.length === 0) return undefined;
    job.stops = Math.max(job.stops, timesIn(heard, 'The run ended (killed)'));
    if (heard.lastIndexOf('The run ended (') > heard.lastIndexOf(RESUMED)) return 'ended';
    return job.setbacks[timesIn(heard, RESUMED)];
  }

  #refuseRepeats(what, ids, allowed = () => 1) {
    for (const id of new Set(ids)) {
      if (ids.filter((each) => each === id).length <= allowed(id)) continue;
      if (this.#tries.has(`${what} ${id}`)) continue;
      this.#tries.set(`${what} ${id}`, 1);
      this.journal.fault('doubled', `the model was given the ${what} ${id} once too often`, id);
    }
  }

  /** The guest's run works until it is stopped. */
  #goOn(id, step) {
    if (!this.guest.isOverdue) return { calls: [keepBusy(step)], id };
    this.journal.fault('access', `${id} still ran a minute after its requester had lost access`, id);
    return { text: `result-${id}`, id };
  }

  #effect(id) {
    return { name: 'exec', args: { command: `echo ${id} >> '${this.ledger}'; sleep 0.05` } };
  }

  #callsOfAsk(id) {
    const calls = {
      effect: [this.#effect(id)],
      relay: [spawn(id)],
      nested: [spawn(id)],
      trio: [spawn(id), spawn(`${id}a`), spawn(`${id}b`)],
      direct: [spawn(id, { deliver: 'direct' })],
      endless: [spawn(id, { deliver: 'direct' })],
      thread: [spawn(id, { thread: true })],
      delegate: [{ name: 'delegate_task', args: { prompt: `task-${id}` } }],
    };
    return calls[this.jobs.get(id)?.kind] ?? [];
  }

  #callsOfTask(id) {
    const kind = this.jobs.get(id)?.kind;
    if (kind === 'nested') return [spawn(`${id}a`), spawn(`${id}b`)];
    return kind === 'delegate' || id.endsWith('b') ? [] : [this.#effect(id)];
  }
}
