import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { ScriptedReply, ScriptedRequest } from '../../src/stand-ins/model/server.js';
import { play, spawn, subagents, together, wait } from '../support/play.js';
import { call, gate, isChild, never } from '../support/scene.js';

// `SEEDS=500 npx vitest run test/e2e/run-states.test.ts` searches further.
const seeds = Array.from({ length: Number(process.env.SEEDS ?? 4) }, (_, i) => i + Number(process.env.FIRST_SEED ?? 1));

function dice(seed: number) {
  const rolls = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: 3000 });
  let next = 0;
  return <T>(...choices: T[]) => choices[(rolls[next++ % rolls.length] ?? 0) % choices.length] as T;
}

test.each(seeds)(
  'random work leaves one status for each run, each result used once, and no slot (seed %i)',
  async (seed) => {
    const [person, model] = [dice(seed), dice(-seed)];
    const slots = person(1, 2, 3, 8);
    const limits = { maxSpawnDepth: person(1, 2, 3, 4, 5, 5), maxConcurrent: slots, maxRunsPerUser: 30 };
    const scene = await play({}, subagents(limits, { limits: { messagesPerMinute: 1000 } }));
    const { store } = scene.core();
    const endings: string[] = [];
    store.listen((signal) => signal.kind === 'run-ended' && endings.push(`${signal.runId} ${signal.status}`));

    const held: (() => void)[] = [];
    let [results, spawned, movesLeft] = [0, 0, 100];
    const target = (roll: typeof model) => String(Math.max(1, spawned + roll(0, 0, -1, -2, -3, -5, -8)));
    const child = () =>
      spawn('work', {
        deliver: model('relay', 'relay', 'direct', 'parent'),
        runTimeoutSeconds: model(0, 0, 5),
        thread: model(false, false, false, true),
      });
    const answer = (request: ScriptedRequest) => (isChild(request) ? `<R${++results}>` : 'NO_REPLY');
    const move = (request: ScriptedRequest): ScriptedReply => {
      if (movesLeft-- <= 0) return answer(request);
      if (request.tools.includes('sessions_spawn') && request.latest.startsWith('work') && model(true, true, false)) {
        return model(child(), together(child(), wait()), together(child(), child(), wait('all')));
      }
      const leading = [
        child(),
        together(child(), child(), wait(model('any', 'all'))),
        together(child(), wait()),
        model(wait('any'), wait('all'), call('delegate_task', { prompt: 'look' })),
        call('subagents', { action: model('steer', 'kill'), target: target(model), message: 'turn left' }),
        call('sessions_send', { target: target(model), message: 'more' }),
      ];
      const own = [
        answer(request),
        answer(request),
        model<ScriptedReply>('NO_REPLY', { status: 400 }, answer(request)),
      ];
      return model(...own, ...(request.tools.includes('sessions_spawn') ? leading : []));
    };
    scene.model.script = async (request) => {
      if (movesLeft > 0 && model(true, false, false, false)) await new Promise<void>((resolve) => held.push(resolve));
      return move(request);
    };

    const openThreads = () => scene.discord.threads(scene.general).filter(({ archived }) => !archived);
    for (let step = 0; step < 30; step++) {
      const who = person(scene.alice, scene.alice, scene.bob, scene.owner);
      const where = person(scene.general, scene.general, person(scene.general, ...openThreads()));
      const slash = (words: string, values?: object) => () => scene.slash(who, words, values, where);
      const talk = () => scene.mention(who, 'go', where);
      const release = () => held.shift()?.();
      await person<() => unknown>(
        talk,
        talk,
        talk,
        release,
        release,
        release,
        () => scene.clock.advance(11_000),
        slash('subagents spawn', { task: 'work' }),
        slash('subagents kill', { target: target(person) }),
        slash('subagents steer', { target: target(person), message: 'turn right' }),
        slash('subagents send', { target: target(person), message: 'more' }),
        slash(person('stop', 'stop', 'new')),
      )();
      // The bot gets on with its work between people's moves, for more or less long.
      for (let turns = person(0, 1, 3); turns > 0; turns--) await scene.slash(who, 'usage');
      spawned = (await store.conversations.get(scene.general.id))?.numbered ?? 0;
    }
    movesLeft = 0;
    const unfinished = async (tx) => {
      for (const release of held.splice(0)) release();
      const left: unknown[] = await tx.runs.live();
      for await (const session of tx.sessions.all()) {
        if (session.state !== 'idle' || session.turn || session.runId || session.unrelayed.length > 0)
          left.push(session);
      }
      for await (const item of tx.inbox.all()) if (!item.updates) left.push(item);
      for await (const due of tx.deadlines.all()) if (due.kind === 'timeout' || due.kind === 'route') left.push(due);
      return left;
    };
    await expect.poll(() => store.transaction('everything', unfinished)).toEqual([]);
    await scene.settled();

    const runs = await scene.runs();
    expect(endings.sort()).toEqual(runs.map(({ id, status }) => `${id} ${status}`).sort());
    const heard: string[] = [];
    for await (const entry of store.transcript.all()) {
      if (entry.type === 'result' || (entry.type === 'input' && entry.from === 'announce')) heard.push(entry.text);
    }
    const places = [scene.general, ...scene.discord.threads(scene.general)];
    for (const run of runs) {
      const { result, parent, deliver, lineage, hasThread } = run;
      if (!result) continue;
      const about = JSON.stringify(run);
      expect(heard.filter((text) => text.includes(result)).length, about).toBe(parent ? 1 : 0);
      const posts = places.flatMap((place) => scene.posts(result, place)).length;
      const isForPeople = hasThread || (lineage.length === 0 && deliver !== 'parent' && deliver !== 'call');
      expect(isForPeople ? [1] : [0, 1], about).toContain(posts);
    }

    const [full, before] = [gate<void>(), scene.model.requests.length];
    scene.model.script = () => (scene.model.requests.length - before === slots && full.open(), never());
    const fresh = () => scene.discord.addChannel(scene.guild, 'fresh');
    for (let slot = 0; slot < slots; slot++)
      await scene.slash(scene.owner, 'subagents spawn', { task: 'work' }, fresh());
    await full.opened;
  },
);
