import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { FIRST_COMMIT } from '../infra/git/support.js';
import { HOUR, hurry } from '../support/crash.js';
import { allText } from '../support/play.js';
import { exec, onRepository, tell, write } from '../support/repository.js';
import { noSandbox } from '../tools/shell/support.js';

describe.skipIf(noSandbox)('work in a copy is not lost, and is what people are told', () => {
  test('work on another branch or in a stash is named by the diff, and outlives an undo and the copy', async () => {
    const script = `git switch -qc fix/b; echo side >b.txt; git commit -qam Side; git switch -q -
      for text in older stashed; do echo $text >a.txt; git stash -q; done`;
    const scene = await onRepository({ fix: [exec(script), 'fix done', exec('git stash clear'), 'Cleared.'] });
    const fix = await scene.begin('fix');
    await fix.say('go on', 'Cleared.');
    await fix.slash('undo');
    expect(await fix.slash('diff')).toMatch(/no changes.\n.*not on.*`fix\/b`, `stash`, `stash-1`/);
    await fix.slash('unfocus');
    await hurry(scene, HOUR / 2, () => scene.git("git branch --list '*-stash-1'") || undefined);
    expect(scene.git('git show heddle/1-fix-{fix-b:b.txt,stash:a.txt,stash-1:a.txt}')).toBe('side\nstashed\nolder');
  });

  test('the files of a repository inside it are undone and landed, and its other branches outlive the copy', async () => {
    const script = `git clone -q --depth 1 file:///workspace clone; mkdir clone/build; touch clone/build/ignored
      git init -qb main app; cd app; git init -q deep; git init -q empty; echo 1 | tee x deep/y; git add x
      git commit -qm X; git switch -qc idea; echo idea >x; git commit -qam Idea; git switch -q main
      echo older | tee x new; git stash -qu; echo latest >x; git stash -q`;
    const scene = await onRepository({ fix: [exec(script), 'fix done', write('app/x', 'undone'), 'Again.'] });
    const fix = await scene.begin('fix');
    await fix.say('go on', 'Again.');
    expect(await fix.slash('undo')).toContain('`app/x`');
    expect(await fix.slash('diff')).toMatch(/plain files.*`app`, `app\/deep`, `clone`/);
    await fix.slash('land');
    await fix.sees('has landed');
    expect(scene.git('git ls-files app clone; cat app/x')).toBe(
      'app/deep/y\napp/x\nclone/.gitignore\nclone/a.txt\nclone/b.txt\n1',
    );
    await fix.slash('discard');
    await fix.sees('no change to discard');
    const kept = 'heddle/1-fix-app-{idea:x,stash:x,stash-1:x,stash-1-untracked:new}';
    expect(scene.git(`git branch --list 'heddle/*' | wc -l | xargs; git show ${kept}`)).toBe(
      '4\nidea\nlatest\nolder\nolder',
    );
  });

  test('work in a submodule is named by the diff, never lands as a pointer to nowhere, and outlives the copy', async () => {
    // The submodules are at a commit of the checkout itself, so that the sandbox can clone them.
    const submodules = `${FIRST_COMMIT}; for name in lib same unused; do mkdir $name
      git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$name
      git config -f .gitmodules submodule.$name.path $name; git config -f .gitmodules submodule.$name.url /workspace
      done; git add .gitmodules; git commit -qm Submodules`;
    const script = `git -c protocol.file.allow=always submodule -q update --init lib same; echo new >unused/new.txt
      echo outer >b.txt; cd lib; echo inner >b.txt; git commit -qam "Mend lib"; echo unsaved >c.txt`;
    const scene = await onRepository({ fix: [exec(script)] }, {}, submodules);
    const fix = await scene.begin('fix');
    expect(await fix.slash('diff')).toMatch(/in 1 file.*Left out, as work in a submodule[^`]*`lib`, `unused`\n/s);
    await fix.slash('land');
    await fix.sees('has landed');
    expect(scene.git('git show --format= --name-only')).toBe('b.txt');
    await fix.slash('discard');
    await fix.sees('branches `heddle/1-fix-lib`, `heddle/1-fix-unused`.');
    await expect.poll(scene.copies).toEqual([]);
    expect(scene.git('git show --format=%s --name-only heddle/1-fix-lib; git show heddle/1-fix-unused:new.txt')).toBe(
      'Mend lib\n\nb.txt\nc.txt\nnew',
    );
  });

  test('the message and modes are shown, and a late Discard leaves a landing a landing', async () => {
    const script = 'git switch -qc mine; chmod +x a.txt; ln -s a.txt c.txt; git add .; git commit -qm "Run a"';
    const scene = await onRepository(
      { fix: [exec(script), 'fix done', exec('git commit -q --amend -m Other'), 'Amended.', 'Anew.'] },
      {},
      `${FIRST_COMMIT}; git switch -qc topic`,
    );
    const fix = await scene.begin('fix');
    const diff = await scene.command(scene.owner, 'diff', {}, fix.thread);
    expect(textOf(diff)).toMatch(/`a.txt` \(executable\)\n`c.txt` \+1 \(new, link\).*message: `Run a`.*→ `topic`/s);
    await fix.say('amend it', 'Amended.');
    const again = await scene.press(diff, 'Land');
    expect(textOf(again)).toMatch(/changed since you saw it.*message: `Other`/s);
    await scene.press(again, 'Land');
    await scene.card('Landed on `topic`');
    await scene.press(diff, 'Discard');
    await fix.sees(/no change to discard.*\n🛬 Landed on `topic`/);
    expect(scene.git('git switch -q main; git branch -qD topic; git branch')).toBe('* main');
    await fix.say('go on', 'Anew.');
    expect((await scene.request('fix', 5)).system).toContain('made from main');
  });

  test("a conflict keeps the sub-agent's version of a binary file, and lends it no operator's rights", async () => {
    const scene = await onRepository({
      one: [exec("printf '\\0one' >b.txt")],
      two: [write('b.txt', 'two'), 'two done', 'Chose.', exec('git show heddle/before-landing:b.txt'), tell],
    });
    const [one, two] = [await scene.begin('one'), await scene.begin('two', 'two done', scene.alice)];
    await one.land();
    await one.sees('has landed');
    await two.land();
    await two.sees('Chose.');
    expect((await scene.run('two')).requester.id).toBe(scene.alice.id);
    await two.slash('undo');
    scene.discord.say(scene.owner, two.thread, 'take yours');
    await two.sees('Saw: two');
    expect(allText(await scene.request('two', 4))).toMatch(/conflicts in these files:\nb.txt.*before-landing/s);
  });
});
