import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FIRST_COMMIT } from '../infra/git/support.js';
import { killAndRestart } from '../support/crash.js';
import { allText } from '../support/play.js';
import { exec, onRepository, tell, write } from '../support/repository.js';
import { noSandbox } from '../tools/shell/support.js';

describe.skipIf(noSandbox)('a copy, when things go wrong', () => {
  test('landings take turns, outlive a crash in their check, and hold back a message that comes meanwhile', async () => {
    const scene = await onRepository(
      {
        one: [write('one.txt', ''), 'one done', exec('git status -s; git log --format=%s'), tell],
        two: [write('two.txt', '')],
      },
      { repo: { check: 'touch begun; until test -e go; do sleep 0.02; done' } },
    );
    const [one, two] = [await scene.begin('one'), await scene.begin('two')];
    const inCheck = (n: number, name: string) =>
      join(scene.stateDir, 'copies', scene.general.id, `${n}-check/work`, name);
    const begun = (n: number) => expect.poll(() => existsSync(inCheck(n, 'begun'))).toBe(true);
    await one.land();
    await begun(1);
    await (scene.database ? scene.restart() : killAndRestart(scene));
    await begun(1);
    await two.land();
    for (const words of ['land', 'undo', 'discard']) expect(await one.slash(words)).toContain('is being landed');
    const answered = one.say('look', 'Saw: one\nFirst');
    expect(await one.slash('diff')).toContain('`one.txt`');
    expect(scene.copies()).toEqual(['1', '1-check', '2']);
    writeFileSync(inCheck(1, 'go'), '');
    await begun(2);
    expect(existsSync(inCheck(2, 'one.txt'))).toBe(true);
    writeFileSync(inCheck(2, 'go'), '');
    await Promise.all([answered, two.sees('has landed')]);
    expect(scene.git('git status -s; git log --format=%s')).toBe('two\none\nFirst');
  });

  test('a stop ends a check, or a wait for one, and the change can still land', async () => {
    const scene = await onRepository(
      { one: [write('one.txt', '')], two: [write('two.txt', '')] },
      { repo: { check: 'test -e two.txt || { touch begun; sleep 600; }' } },
    );
    const [one, two] = [await scene.begin('one'), await scene.begin('two')];
    await one.land();
    await expect
      .poll(() => existsSync(join(scene.stateDir, 'copies', scene.general.id, '1-check/work/begun')))
      .toBe(true);
    await two.land();
    expect(await one.slash('stop', scene.bob)).toContain('1 landing was not yours to stop');
    expect(await scene.slash(scene.owner, 'subagents kill', { target: '2' })).toContain('Stopped the landing');
    await two.sees(/was not landed.*stopped it/);
    expect(await two.slash('stop')).toContain('Nothing was running');
    expect(await one.slash('stop')).toContain('Stopped 1 landing');
    await one.sees(/was not landed.*stopped it/);
    expect(scene.copies()).toEqual(['1', '2']);
    await one.slash('land');
    expect(await scene.slash(scene.owner, 'subagents kill', { target: 'all' })).toContain('Stopped 1 landing');
    await two.slash('land');
    await two.sees('has landed');
    expect(scene.git('git log --format=%s')).toBe('two\nFirst');
  });

  test('a failed setup is told to both, and uncommitted work in the way is named', async () => {
    const scene = await onRepository(
      { fix: [write('b.txt', 'mine')] },
      { repo: { setup: 'echo no such package; false' } },
    );
    const fix = await scene.begin('fix');
    await fix.sees('(repo.setup) failed');
    expect((await scene.request('fix')).latest).toContain('no such package');
    scene.git('echo unsaved >b.txt');
    await fix.land();
    await fix.sees(/was not landed.*Commit or stash.*b\.txt/s);
    expect(scene.git('cat b.txt; git checkout -q b.txt')).toBe('unsaved');
    await fix.slash('land');
    await fix.sees('has landed');
  });

  test('undoing a turn takes back a summary that was made during it', async () => {
    const long = (word: string) => `${word} ${'filler '.repeat(2500)}`;
    const scene = await onRepository(
      {
        fix: [long('apples'), ...Array.from({ length: 4 }, () => write('b.txt', long('pears')))],
        summariser: Array(9).fill('fix, in brief'),
      },
      {},
      FIRST_COMMIT,
      24_000,
    );
    const fix = await scene.begin('fix', 'apples');
    await fix.say('go on', 'fix done');
    expect(allText(await scene.request('fix', 6))).toContain('in brief');
    await fix.slash('undo');
    scene.discord.say(scene.owner, fix.thread, 'and now?');
    const seen = allText(await scene.request('fix', 7));
    expect(seen).toContain('apples');
    expect(seen).not.toMatch(/in brief|pears|go on/);
  });

  test('what is left running cannot write behind an undo', async () => {
    const loop = {
      calls: [{ name: 'exec', args: { command: 'while :; do date +%N >noise; done', background: true } }],
    };
    const scene = await onRepository({ fix: [loop, exec('until test -e noise; do :; done')] });
    const fix = await scene.begin('fix');
    expect(await fix.slash('undo')).toContain('It has no changes now');
    expect(await fix.slash('diff')).toContain('has no changes');
  });
});
