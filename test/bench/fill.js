// Fills a stopped bot's store, through the bot's own records, with what years of use would leave.
import { randomUUID } from 'node:crypto';
import { pino } from 'pino';
import { openCore } from '../../dist/src/app/app.js';
import { systemClock } from '../../dist/src/base/clock.js';
import { createSession } from '../../dist/src/core/sessions/create.js';
import { startRun } from '../../dist/src/core/sessions/runs.js';
import { resolveConfig } from '../../dist/src/infra/config/load.js';

const BATCH = 1000;

/** Copies the session bound to `thread`: archived ones into its own channel, and bound ones into other channels. */
export async function fill(rig, thread, { sessions, bindings, messages }) {
  const core = await openCore(resolveConfig(rig.config, rig.configFile, {}), systemClock, pino({ level: 'silent' }));
  const { store, transcript } = core;
  const { sessionKey } = await store.bindings.get(thread.id);
  const { child, origin, agentId } = await store.sessions.get(sessionKey);
  const say = (tx, session, i) => {
    transcript.append(tx, session, { type: 'input', from: 'message', text: `An earlier question, number ${i}` });
    transcript.append(tx, session, {
      type: 'assistant',
      model: 'mock/a',
      parts: [{ type: 'text', text: `Its answer, ${i}` }],
    });
  };

  for (let start = 0; start < sessions; start += BATCH) {
    await store.transaction('everything', async (tx) => {
      for (let i = start; i < start + BATCH; i++) {
        const [isBound, now] = [i < bindings, Date.now()];
        const place = isBound ? { ...origin, id: String(10n ** 17n + BigInt(i % 500)) } : origin;
        const conversation = await tx.conversations.ensure(place, now);
        const session = createSession(tx, now, {
          key: `agent:${agentId}:subagent:${randomUUID()}`,
          agentId,
          treeId: place.id,
          origin: place,
          child: {
            ...child,
            number: ++conversation.numbered,
            label: `old task ${i}`,
            parentId: isBound ? undefined : child.parentId,
          },
        });
        const ended = { status: 'success', live: false, endedAt: now, result: 'Done.' };
        await startRun(tx, core, session, { requester: child.owner, place, deliver: 'direct', ...ended });
        Object.assign(session, { runId: undefined, archivedAt: isBound ? undefined : now });
        say(tx, session, i);
        tx.receipts.put({ key: String(2n * 10n ** 17n + BigInt(i)), at: now });
        const bound = { ...place, id: String(3n * 10n ** 17n + BigInt(i)), kind: 'thread', parentId: place.id };
        if (isBound) await core.bindings.bind(tx, session, bound, child.owner.id);
      }
    });
  }
  await store.transaction('everything', async (tx) => {
    const session = await tx.sessions.get(sessionKey);
    for (let i = 0; i < messages / 2; i++) say(tx, session, i);
  });
  core.models.close();
  await store.close();
}
