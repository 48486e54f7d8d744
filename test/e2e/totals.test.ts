import fc from 'fast-check';
import { expect, test } from 'vitest';
import { buttonsOf, textOf } from '../../src/stand-ins/discord/stand-in.js';
import { HOUR, MINUTE } from '../support/crash.js';
import { allText } from '../support/play.js';
import { call, never, Scene } from '../support/scene.js';
import { lastWords, slash, spawnInThread } from '../support/talk.js';

const MOVES = ['spawn', 'talk', 'talk', 'work', 'fail', 'park', 'send', 'stop', 'resume', 'expire', 'restart'] as const;
const move = fc.record({ kind: fc.constantFrom(...MOVES), which: fc.nat(2), byBob: fc.boolean() });
const stories = fc.sample(fc.array(move, { minLength: 18, maxLength: 18 }), { seed: 14, numRuns: 3 });
const STATUS_ON_CARD = {
  success: 'Done',
  error: 'Failed',
  killed: 'Stopped',
  'answered, task cut short earlier': 'Answered',
};

test.each(stories.map((story, i) => [i, story] as const))(
  'at rest, card, list and info agree with each other and with the bill (story %i)',
  async (_, story) => {
    const billed = new Map<string, number>();
    const scene = await Scene.open({
      config: {
        session: { threadBindings: { idleHours: 1 } },
        limits: { messagesPerMinute: 1000 },
        models: { silenceSeconds: 86_400 },
      },
      script(request) {
        const job = /job\d+/.exec(allText(request).split('Your own task follows').at(-1) ?? '')?.[0];
        if (!job) return never();
        const words = request.messages.at(-1)?.role === 'result' ? '' : lastWords(request);
        if (words === 'fail') return { status: 402, message: 'No credit' };
        billed.set(job, (billed.get(job) ?? 0) + 7);
        const usage = { input: 5, output: 2 };
        if (words === 'park') return { ...call('ask_user', { question: 'Well?' }), usage };
        return words === 'work' ? { ...call('glob', { pattern: '*' }), usage } : { text: 'ok', usage };
      },
    });
    const { alice, bob, discord } = scene;
    const threads = [await spawnInThread(scene, 'job0 task')];
    const cardOf = (i: number) => scene.posts(`#${i + 1} job${i}`).find(({ embeds }) => embeds.length > 0)!;
    for (const { kind, which, byBob } of story) {
      await scene.settled();
      const i = which % threads.length;
      const [thread, person] = [threads[i]!, byBob ? bob : alice];
      if (kind === 'spawn') threads.push(await spawnInThread(scene, `job${threads.length} task`));
      else if (kind === 'send') await slash(scene, person, 'subagents send', { target: `${i + 1}`, message: 'more' });
      else if (kind === 'stop') await slash(scene, alice, 'subagents kill', { target: `${i + 1}` });
      else if (kind === 'expire') scene.clock.advance(2 * HOUR);
      else if (kind === 'restart') await scene.restart();
      else if (kind === 'resume') {
        if (buttonsOf(cardOf(i)).includes('Resume')) await discord.click(alice, cardOf(i), 'Resume').reply();
      } else {
        const { id } = scene.mention(person, kind, thread);
        await expect.poll(() => scene.app?.core.store.receipts.get(id)).toBeDefined();
      }
    }
    await scene.settled();
    const stillLive = async () => {
      scene.clock.advance(20 * MINUTE);
      await scene.settled();
      return scene.app!.core.store.runs.live();
    };
    await expect.poll(stillLive).toEqual([]);

    for (const i of threads.keys()) {
      const info = await slash(scene, bob, 'subagents info', { target: `${i + 1}` });
      const [, status = '', time] = /Status: ([a-z, ]+)[^]*Runtime: (.*)/.exec(info) ?? [];
      const totals = `${time} · ${billed.get(`job${i}`) ?? 0} tokens`;
      expect(info).toContain(`Usage: ${billed.get(`job${i}`) ?? 0} tokens`);
      expect(info).toContain(`Owner: <@${alice.id}>`);
      const list = await slash(scene, bob, 'subagents list', {}, threads[i]);
      expect(list).toContain(`job${i} task** · <@${alice.id}> · ${status} · ${totals}`);
      await expect
        .poll(() => (scene.clock.advance(1000), textOf(cardOf(i))))
        .toMatch(new RegExp(`\\*\\*${STATUS_ON_CARD[status]}\\*\\*.*<@${alice.id}>[^]*\n${totals}`));
      await expect.poll(() => scene.posts('', threads[i]).filter(({ embeds }) => embeds.length > 0)).toEqual([]);
    }
  },
);
