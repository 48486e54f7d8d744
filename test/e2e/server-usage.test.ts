import { expect, test, vi } from 'vitest';
import type { App } from '../../src/app/app.js';
import { topSpenders } from '../../src/core/policy/spend-report.js';
import { Scene } from '../support/scene.js';
import { HOUR, lastWords, slash, typed } from '../support/talk.js';

const DAY = 24 * HOUR;

test('/usage shows the cached share, and moderators who and what spent the most, as far as they can see', async () => {
  const scene = await Scene.open({
    script: (request) => ({ text: `echo: ${lastWords(request)}`, usage: { input: 100, cached: 300, output: 10 } }),
  });
  const { discord, general, guild, alice, bob, mod, owner } = scene;
  const staff = discord.addChannel(guild, 'staff');
  discord.overwrite(staff, mod, { deny: ['ViewChannel'] });
  const ask = async (...args: Parameters<typeof typed>) => [await typed(...args), await scene.settled()];

  await ask(scene, bob, 'too long ago');
  scene.clock.advance(DAY);
  await ask(scene, bob, 'on the first day');
  scene.clock.advance(29 * DAY);
  await slash(scene, alice, 'subagents spawn', { task: 'one', label: 'In the open' });
  await slash(scene, alice, 'subagents spawn', { task: 'two', label: 'Secret' }, staff);
  await Promise.all([scene.sees('echo: one'), scene.sees('echo: two', staff)]);
  await ask(scene, owner, 'hello');
  await ask(scene, alice, 'not on the server', discord.dm(alice));

  expect(await slash(scene, alice, 'usage')).toMatch(/\*\*330 tokens\*\*[^]*75% of your input/);
  expect(await slash(scene, alice, 'usage', { scope: 'server' })).toContain('for moderators');
  expect(await typed(scene, mod, '/usage server')).toContain('from the slash menu');

  const answer = await slash(scene, mod, 'usage', { scope: 'server' });
  const [budget, today, month] = answer.split('### ');
  expect(budget).toContain('220 tokens used');
  expect(today).toMatch(/^Today: 330 tokens\n75% of the input/);
  expect(today).toContain(`- <@${alice.id}> · 220 tokens\n- <@${owner.id}> · 110 tokens\n**On what**`);
  expect(today).toContain(`**#1 In the open** of <@${alice.id}> in <#${general.id}> · 110 tokens`);
  expect(today).toContain("Work in a place that you can't view · 110 tokens");
  expect(month).toMatch(/^Last 30 days: 440 tokens/);
  expect(month).toContain(`<@${bob.id}> · 110 tokens`);
  expect(month).toContain(`**On what**\n- The conversation in <#${general.id}> · 220 tokens`);
  expect(answer).not.toMatch(new RegExp(`Secret|${staff.id}`));
  expect(await slash(scene, owner, 'usage', { scope: 'server' })).toContain('Secret');
});

test('the biggest spenders get exact totals from the same few rows, however many others there are', async () => {
  const scene = await Scene.open();
  const { store, budgets } = (scene.app as App).core;
  const days = budgets.lastDays(2);
  const add = (day: string, id: string, tokens: number) => ({ day, subject: `member:1:${id}`, tokens, usd: 0 });
  const crowd = (from: number, count: number) =>
    days.flatMap((day) => Array.from({ length: count }, (_, i) => add(day, `p${from + i}`, 1000 - from - i)));
  const rowsRead = async (rows: ReturnType<typeof add>[]) => {
    await store.transaction('shared', (tx) => rows.forEach((row) => tx.usage.put(row)));
    const query = vi.spyOn(store.driver, 'query');
    const [first] = await topSpenders(store, days, 'member:1', 3);
    expect(first).toMatchObject({ id: 'big', tokens: 9001 });
    const results = query.mock.results.filter((_, i) => query.mock.calls[i]?.[0].includes('"usage"'));
    const found = await Promise.all(results.map(({ value }) => value));
    query.mockRestore();
    return found.flat().length;
  };

  const few = await rowsRead([add(days[0]!, 'big', 9000), add(days[1]!, 'big', 1), ...crowd(0, 30)]);
  expect(few).toBeGreaterThan(0);
  expect(await rowsRead(crowd(30, 900))).toBe(few);
});

test('spend in many conversations at once is ranked by its sum', async () => {
  const scene = await Scene.open({ script: () => ({ text: 'Hello.', usage: { input: 100, output: 0 } }) });
  const { discord, guild, alice, bob } = scene;
  await typed(scene, bob, 'one');
  await typed(scene, bob, 'two');
  await Promise.all([1, 2, 3, 4, 5, 6].map((n) => typed(scene, alice, 'hi', discord.addChannel(guild, `c${n}`))));
  const { store, budgets } = (scene.app as App).core;
  const top = await store.usage.topOf(`${budgets.lastDays(1)[0]}:member:${guild.id}`, 1);
  expect(top).toMatchObject([{ subject: `member:${guild.id}:${alice.id}`, tokens: 600, input: 600 }]);
});
