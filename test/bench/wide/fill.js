// Fills a stopped bot's store, through the bot's own records, with what years of use in one server would leave.
import { randomUUID } from 'node:crypto';
import { pino } from 'pino';
import { openCore } from '../../../dist/src/app/app.js';
import { systemClock } from '../../../dist/src/base/clock.js';
import { createSubAgent, topLevelSession } from '../../../dist/src/core/sessions/create.js';
import { startRun } from '../../../dist/src/core/sessions/runs.js';
import { setTodos } from '../../../dist/src/core/sessions/todos.js';
import { resolveConfig } from '../../../dist/src/infra/config/load.js';
import { noteQuotedPerson } from '../../../dist/src/infra/store/quoted-people.js';

const BATCH = 5000;
const DAY_MS = 86_400_000;
const CHANNELS = 500;
const MESSAGES_IN_VIEW = 41;

/** Each kind of thing has a range of ids. */
const idOf = (kind, number) => String(BigInt(kind) * 10n ** 17n + BigInt(number));
const personOf = (number) => ({ id: idOf(4, number), name: `person ${number}`, roles: [] });

export async function withCore({ config, configFile }, work) {
  const core = await openCore(resolveConfig(config, configFile, {}), systemClock, pino({ level: 'silent' }));
  try {
    return await work(core);
  } finally {
    core.models.close();
    await core.store.close();
  }
}

function addExchange(tx, { transcript }, session, i) {
  const question = { type: 'input', from: 'message', text: `An earlier question, number ${i}` };
  const answer = { type: 'assistant', model: 'mock/a', parts: [{ type: 'text', text: `Its answer, ${i}` }] };
  transcript.append(tx, session, question, session.child.owner.id);
  transcript.append(tx, session, answer);
}

/** A sub-agent that has ended, with its run, its transcript, its card and the receipt of its request. */
async function addSubAgent(tx, core, { place, owner, child, i }) {
  const now = Date.now();
  const parent = await topLevelSession(tx, now, 'main', place);
  const conversation = await tx.conversations.ensure(place, now);
  const path = `:subagent:${randomUUID()}`;
  const identity = { key: `agent:main${path}`, agentId: 'main', treeId: place.id, origin: place };
  const own = { path, owner, number: ++conversation.numbered, label: `old task ${i}`, parentId: parent.id };
  const session = createSubAgent(tx, now, identity, { ...child, ...own });
  const ended = { status: 'success', live: false, endedAt: now, result: 'Done.' };
  // A delegation is not counted against a cap. That search would go through every run of the batch.
  const run = await startRun(tx, core, session, {
    requester: owner,
    place,
    deliver: 'direct',
    delegated: true,
    ...ended,
  });
  run.delegated = undefined;
  session.runId = undefined;
  session.archivedAt = now;
  session.cardKey = `card:${run.id}`;
  addExchange(tx, core, session, i);
  const [messageId, sessionKey] = [idOf(2, i), session.key];
  const sent = { pending: false, provisional: true, kept: true, revision: 1, partsDone: 1, failures: 0, notBefore: 0 };
  const body = { kind: 'card', runId: run.id };
  tx.outbox.put({ key: session.cardKey, place, seq: i, sessionKey, body, messageIds: [messageId], ...sent });
  tx.sent.put({ messageId, conversationId: place.id, postKey: session.cardKey, sessionKey });
  tx.receipts.put({ key: messageId, at: now });
  return session;
}

/** A thread that is archived in Discord and still bound, with its todos and spend. */
async function addThread(tx, { bindings }, session, i) {
  const { origin, child, key, treeId } = session;
  session.archivedAt = undefined;
  const thread = { ...origin, id: idOf(3, i), kind: 'thread', parentId: origin.id };
  await bindings.bind(tx, session, thread, child.owner.id, { idleMs: 365 * DAY_MS, maxAgeMs: 0 });
  setTodos(tx, session, ['[x] Read it', '[x] Answer']);
  noteQuotedPerson(tx, treeId, child.owner.id);
  const day = new Date(Date.now() - ((i / 10) % 60) * DAY_MS).toISOString().slice(0, 10);
  const { guildId } = origin;
  const subjects = [`person:${child.owner.id}`, `member:${guildId}:${child.owner.id}`, `session:${guildId}:${key}`];
  for (const subject of subjects) tx.usage.put({ day, subject, tokens: 1 + ((i * 7919) % 50_000), usd: 0 });
}

/** A person who was let in, with a schedule and a note. */
function addRegular(tx, { schedules }, { origin: place, treeId, child: { owner } }, i) {
  const at = Date.now() + 365 * DAY_MS;
  const schedule = {
    id: i.toString(16).padStart(8, '0'),
    treeId,
    sessionKey: `agent:main:discord:channel:${treeId}`,
    place,
    person: owner,
    task: `Remind me of ${i}`,
    label: `Remind me of ${i}`,
    timing: { kind: 'at', at },
    modes: { work: 'build', permission: 'auto' },
  };
  schedules.plan(tx, schedule, at);
  tx.notes.put({ key: `${treeId}:memory`, entries: [['hours', 'We are open from 9 to 5.', owner]] });
  tx.access.put({ guildId: place.guildId, effect: 'allow', subject: { kind: 'person', id: owner.id }, by: owner.id });
}

/** Makes #1, which answers when the bot starts. Only the end of its transcript is in the model's view. */
async function addLongTranscript(core, place, person, messages) {
  const session = await core.store.transaction('everything', async (tx) => {
    const parent = await topLevelSession(tx, Date.now(), 'main', place);
    const { session: long } = await core.spawner.spawn(tx, { task: 'ping 0', label: 'long', parent, person, place });
    for (let i = 0; i < messages / 2; i++) addExchange(tx, core, long, i);
    core.transcript.append(tx, long, { type: 'input', from: 'message', text: 'ping 0' });
    long.firstSeq = Math.max(0, long.nextSeq - MESSAGES_IN_VIEW);
    return long;
  });
  await core.files.write(session.id);
  return session;
}

/** Nine sessions in ten are archived ones of `place`. The tenth has a thread in another channel. */
export function fill(rig, place, person, sessions) {
  return withCore(rig, async (core) => {
    await core.store.query('pragma cache_size = -4000000', []);
    await core.store.query('pragma wal_autocheckpoint = 500000', []);
    const { child } = await addLongTranscript(core, place, person, sessions / 10);

    for (let start = 0; start < sessions; start += BATCH) {
      await core.store.transaction('everything', async (tx) => {
        for (let i = start; i < Math.min(start + BATCH, sessions); i++) {
          const hasThread = i % 10 === 0;
          const where = hasThread ? { ...place, id: idOf(1, Math.floor(i / 100) % CHANNELS) } : place;
          const session = await addSubAgent(tx, core, { place: where, owner: personOf(Math.floor(i / 100)), child, i });
          if (hasThread) await addThread(tx, core, session, i);
          if (i % 100 === 0) addRegular(tx, core, session, i);
        }
      });
    }
  });
}
