import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { FIRST_COMMIT, makeCheckout } from '../infra/git/support.js';
import { HOUR, hurry } from '../support/crash.js';
import { allText, play, spawn, together, wait } from '../support/play.js';
import { exec, onRepository, tell, write } from '../support/repository.js';
import { call, never } from '../support/scene.js';
import { noSandbox } from '../tools/shell/support.js';

describe.skipIf(noSandbox)('a copy for each sub-agent', () => {
  test('it knows where it is, is set up, has all of git, and lands what was shown, checked, with credit', async () => {
    const repo = { setup: 'mkdir build; touch build/ready', check: 'test -e build/ready && grep -q fixed b.txt' };
    const scene = await onRepository(
      {
        fix: [
          exec('ls build; git branch -m mine; git config a.b c; git branch; echo fixed | tee b.txt AGENTS.md'),
          tell,
          exec('echo more >>b.txt; git commit -qam "Mend b"'),
          'Added.',
        ],
      },
      { repo },
      `echo 'Use tabs.' >CLAUDE.md; ln -s CLAUDE.md AGENTS.md; ${FIRST_COMMIT}; echo unsaved >>a.txt`,
    );
    const fix = await scene.begin('fix', 'Saw: ready\n  main\n* mine');
    const card = await scene.card('+2 −2 in 2 files');
    expect(scene.git('git status -s; git branch')).toBe(' M a.txt\n* main');
    const diff = await scene.press(card, 'Diff', scene.bob);
    expect(textOf(diff)).toContain('`CLAUDE.md` +1 −1\n`b.txt` +1 −1\n```diff\n# CLAUDE.md\n-Use tabs.\n+fixed');
    expect(diff.attachments).toMatchObject([{ name: 'heddle-1-fix.diff' }]);
    expect(textOf(await scene.press(diff, 'Land', scene.bob))).toContain('Only operators');

    const first = await scene.press(card, 'Land');
    expect(textOf(first)).toContain('This is what would land');
    await fix.say('add a line', 'Added.');
    expect((await scene.request('fix', 4)).system).toMatch(
      /"repo", on the branch heddle\/1-fix.*AGENTS.md\nUse tabs\./s,
    );
    const second = await scene.press(first, 'Land');
    expect(textOf(second)).toMatch(/changed since you saw it.*\n.*\+3 −2 in 2 files/);
    await scene.press(second, 'Land');
    await scene.sees('has landed on `main`');
    await scene.card('Landed on `main` as');
    expect(scene.git("git status -s; git log --format='%an: %s'; cat b.txt")).toBe(
      ` M a.txt\nowner: Mend b\nOlive: First\nfixed\nmore`,
    );
    expect(textOf(await scene.press(second, 'Land'))).toContain('nothing to land');
    expect(await fix.slash('undo')).toContain('git revert');
  });

  test('a conflict, and a check that fails only on the combined result, go back to the sub-agent', async () => {
    const scene = await onRepository(
      {
        one: [exec('echo one >b.txt; touch 1.lock')],
        two: [
          exec('echo two >b.txt; touch 2.lock'),
          'two done',
          exec('cat b.txt; echo both >b.txt'),
          tell,
          exec('rm 2.lock'),
          'Mended.',
        ],
      },
      { repo: { check: 'ls *.lock; test $(ls *.lock | wc -l) = 1' } },
    );
    const [one, two] = [await scene.begin('one'), await scene.begin('two')];
    expect(await scene.slash(scene.owner, 'land')).toContain('Give the number of one');
    await one.land();
    await one.sees('has landed');
    await two.land();
    await two.sees('conflicts with `main` in `b.txt`');
    await two.sees(/Saw: <{7} newest-base.*\none\n={7}\ntwo/);
    await two.land();
    await two.sees(/failed the check.*1\.lock\n2\.lock/s);
    await two.sees('Mended.');
    expect((await scene.request('two', 5)).latest).toContain('2.lock');
    expect(scene.git('git status -s; cat b.txt')).toBe('one');
    await two.land();
    await two.sees('has landed');
    expect(scene.git('git log --format=%s; cat b.txt')).toBe('two\none\nFirst\nboth');
  });

  test('undo takes back files, commits and memory, again and again, and Redo returns them', async () => {
    const scene = await onRepository({
      fix: [
        write('b.txt', 'first\n'),
        'fix done',
        exec('echo second >b.txt; git commit -qam Second'),
        'Second done.',
        together(exec('rm a.txt'), call('memory_read'), call('memory_write', { name: 'a', text: 'is gone' })),
        never,
        exec('cat b.txt; git log --format=%s; ls'),
        tell,
      ],
    });
    const fix = await scene.begin('fix');
    await fix.say('do the second', 'Second done.');
    scene.discord.say(scene.owner, fix.thread, 'do the third');
    await scene.request('fix', 6);
    expect(await fix.slash('undo')).toContain('is at work');
    await fix.slash('stop');
    await scene.card('+1 −21 in 2 files');
    expect(await fix.slash('undo', scene.bob)).toContain('Only the owner');
    expect(await fix.slash('undo')).toMatch(
      /do the third.*`a.txt` −20.*Not taken back: files that git ignores; what commands did outside the copy; the effects of `memory_write`;/s,
    );
    const redone = await scene.command(scene.owner, 'undo', {}, fix.thread);
    await scene.press(redone, 'Redo');
    expect(scene.git(`git -C ${scene.stateDir}/copies/*/1/work log -1 --format=%s`)).toBe('Second');
    await fix.slash('undo');
    const last = await scene.command(scene.owner, 'undo', {}, fix.thread);
    expect(textOf(last)).toContain('It has no changes now');
    expect(await fix.slash('undo')).toContain('no turn left');
    expect(textOf(await scene.press(last, 'Redo'))).toContain('+1 −1 in 1 file');
    await scene.restart();
    await fix.say('look', 'Saw: first\nFirst\na.txt\nb.txt');
    const seen = allText(await scene.request('fix', 7));
    expect(seen).toContain('fix done');
    expect(seen).not.toMatch(/second|third/i);
    expect(textOf(await scene.press(last, 'Redo'))).toContain('nothing to redo');
  });

  test('archiving keeps work as a branch that can still land, and discarding keeps none', async () => {
    const scene = await onRepository({
      keep: [write('b.txt', 'kept\n')],
      drop: [exec('echo stashed >b.txt; git stash -q; echo dropped >a.txt')],
    });
    await scene.slash(scene.owner, 'subagents spawn', { task: 'keep' });
    await scene.sees('keep done');
    const drop = await scene.begin('drop');
    await drop.slash('discard');
    const [, rescue = ''] = /`(git branch rescued-2 \w+)`/.exec(textOf(await drop.sees('Discarded the change'))) ?? [];
    await hurry(scene, HOUR / 2, () => scene.posts('It is kept as the branch `heddle/1-keep`')[0]);
    await expect.poll(scene.copies).toEqual([]);
    expect(
      scene.git(`git branch; git show heddle/1-keep:b.txt; ${rescue}; git show rescued-2:a.txt rescued-2^2:b.txt`),
    ).toBe('  heddle/1-keep\n* main\nkept\ndropped\nstashed');
    expect(await scene.slash(scene.owner, 'diff', { target: '#1' })).toContain('+kept');
    await scene.slash(scene.owner, 'land', { target: '#1' });
    await scene.sees('has landed');
    expect(scene.git("cat b.txt; git branch --list 'heddle/*'")).toBe('kept');
  });

  test('a delegation shares the copy, and a child has its own, which its parent merges', async () => {
    const scene = await onRepository({
      lead: [
        call('delegate_task', { prompt: 'helper', mode: 'plan' }),
        spawn('part'),
        wait(),
        exec('ls; git add -A; git commit -qm Mine; git merge -q --no-edit heddle/3-part; cat b.txt'),
        tell,
      ],
      helper: [write('shared.txt', 'shared\n')],
      part: [exec('cp shared.txt b.txt')],
    });
    await scene.begin('lead', 'Saw: a.txt\nb.txt\nshared.txt\nshared\n');
    expect((await scene.request('lead', 4)).latest).toContain('change: +1 −1 in 1 file, on the branch heddle/3-part');
    expect(scene.copies()).toEqual(['1', '3']);
    expect(scene.git('git status -s')).toBe('');
  });

  test("a member's own turn only reads the checkout, and an operator's may change it", async () => {
    const scene = await onRepository({
      main: [write('b.txt', 'member'), tell, write('b.txt', 'operator'), 'Written.'],
    });
    scene.ask();
    await scene.sees(/Saw: .*Spawn a sub-agent/);
    expect(scene.git('git status -s')).toBe('');
    scene.mention(scene.owner, 'write');
    await scene.sees('Written.');
    expect(scene.git('cat b.txt')).toBe('operator');
  });

  test("the repository's skills are those of the base commit, also behind a link", async () => {
    const skill = `mkdir -p .agents/skills/release .claude; ln -s ../.agents/skills .claude/skills
      printf -- '---\\nname: release\\ndescription: Cuts a release\\n---\\nTag it first.' >.agents/skills/release/SKILL.md`;
    const fix = [exec('rm -r .agents; ls /skills'), call('skill', { name: 'release' }), tell];
    const scene = await onRepository({ fix }, {}, `${skill}; ${FIRST_COMMIT}`);
    await scene.begin('fix', 'Tag it first.');
    const { system, latest } = await scene.request('fix', 2);
    expect(system.match(/release: Cuts a release/g)).toHaveLength(1);
    expect(latest).toContain('release\n[Exit code 0.]');
  });

  test("attachments reach another agent's child, and are no part of its change", async () => {
    const { root } = makeCheckout();
    const list = [
      { id: 'main', subagents: { allowAgents: ['coder'] } },
      { id: 'coder', workspace: root },
    ];
    const fix = [exec('cat .heddle/attachments/*/*.log; ls .heddle/attachments/*; git status -s'), tell];
    const scene = await play(
      { main: [spawn('fix', { agentId: 'coder', deliver: 'direct' })], fix },
      { agents: { list } },
    );
    const png = await sharp({ create: { width: 2, height: 2, channels: 3, background: 'red' } })
      .png()
      .toBuffer();
    const attachments = [
      { name: 'shot.png', data: png },
      { name: 'crash.log', data: 'boom\n' },
    ];
    scene.discord.say(scene.owner, scene.general, `<@${scene.discord.botId}> see this`, { attachments });
    await scene.sees('Saw: boom\ncrash.log\nshot.png\n[Exit code 0.]');
    const [task] = (await scene.request('fix')).messages;
    expect(task).toMatchObject({
      text: expect.stringContaining('/shot.png'),
      images: [expect.stringContaining('image/png')],
    });
    expect(existsSync(join(root, '.heddle'))).toBe(false);
  });

  test('repo.isolate: false shares the folder', async () => {
    const scene = await onRepository({ fix: [write('b.txt', 'shared')] }, { repo: { isolate: false } });
    const fix = await scene.begin('fix', 'fix done', scene.alice);
    expect(scene.git('cat b.txt')).toBe('shared');
    expect(await fix.slash('diff')).toContain('has no copy');
  });

  test('a push goes out with a link, and no commits or no branch are refused with the fix', async () => {
    const remote = `git init -qb main; git init -q --bare ../far.git; git remote add origin git@github.com:me/app.git
      git config url.$PWD/../far.git.insteadOf git@github.com:me/app.git`;
    const scene = await onRepository({ fix: [write('b.txt', 'fixed\n')] }, { repo: { land: 'push' } }, remote);
    const fix = await scene.begin('fix', 'Make a first commit');
    scene.git('echo b >b.txt; git add .; git commit -qm First; git checkout -q --detach');
    await fix.say('try again', 'fix done');
    expect(await fix.land()).toContain('git switch BRANCH');
    scene.git('git switch -q main');
    await fix.slash('land');
    await fix.sees('https://github.com/me/app/compare/main...heddle/1-fix');
    expect(scene.git('git -C ../far.git show heddle/1-fix:b.txt; cat b.txt')).toBe('fixed\nb');
  });

  test('a harness works in a copy, and forgets what is undone', async () => {
    const { root } = makeCheckout();
    const args = [resolve(import.meta.dirname, '../support/acp-agent.js')];
    const runtime = { type: 'acp', command: process.execPath, args, cwd: root };
    const list = [
      { id: 'main', subagents: { allowAgents: ['*'] } },
      { id: 'outside', runtime },
    ];
    const scene = await play({}, { agents: { list } });
    await scene.slash(scene.owner, 'subagents spawn', { task: 'apples', agent: 'outside', thread: true });
    const thread = await scene.thread();
    await scene.sees(/echo: .*heddle\/1-apples.*apples/s, thread);
    scene.discord.say(scene.owner, thread, 'pears');
    await scene.sees(/echo: .*pears/, thread);
    // This harness keeps its sessions in its working folder.
    expect(await scene.slash(scene.owner, 'undo', {}, thread)).toContain('`.acp-sessions/');
    scene.discord.say(scene.owner, thread, 'plums');
    const answer = textOf(await scene.sees(/echo: .*plums/s, thread));
    expect(answer).toContain('apples');
    expect(answer).not.toContain('pears');
    expect(existsSync(join(root, '.acp-sessions'))).toBe(false);
  });
});
