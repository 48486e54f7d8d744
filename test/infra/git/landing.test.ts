import { expect, test } from 'vitest';
import { FIRST_COMMIT, setUp as setUpCopy, sh } from './support.js';

const setUp = (script = FIRST_COMMIT) => setUpCopy(script, { confined: false });

const WITH_REMOTE = `${FIRST_COMMIT}; git init -q --bare ../far.git; git remote add origin ../far.git; git push -qu origin main`;

test('it is checked on the newest base, again if that moves, and lands once however often it is tried', async () => {
  const { copy, root, landNow } = await setUp();
  sh(copy.work, 'sed -i s/^1$/one/ a.txt');
  sh(root, 'sed -i s/^20$/twenty/ a.txt; git commit -qa --amend -m Rewritten');
  const checked: string[] = [];
  const check = async (commit: string) => {
    checked.push(await copy.history.git.run('grep', '-h', '[a-z]', commit, '--', 'a.txt'));
    if (checked.length === 1) sh(root, 'sed -i s/^10$/ten/ a.txt; git commit -qam Meanwhile');
  };
  const result = await landNow({ id: 'same', check });
  expect(checked).toEqual(['one\ntwenty', 'one\nten\ntwenty']);
  sh(root, 'git revert --no-edit HEAD');
  expect(await landNow({ id: 'same', check })).toEqual(result);
  expect(sh(root, 'git log --format=%s')).toBe('Revert "Fix"\nFix\nMeanwhile\nRewritten');
});

test('a conflict, markers that are left, and a failed check leave the checkout as it was', async () => {
  const { copy, root, base, landNow } = await setUp();
  sh(copy.work, 'echo mine >b.txt');
  expect(await landNow({ check: async () => 'broken' })).toMatchObject({ kind: 'failed', tip: base, output: 'broken' });
  const tip = sh(root, 'echo theirs >b.txt; git commit -qam Theirs; git rev-parse HEAD');
  const conflict = { kind: 'conflict', tip, tree: expect.any(String), paths: ['b.txt'], against: 'main' };
  const result = await landNow();
  expect(result).toEqual(conflict);
  await copy.restore({ base: tip, files: result.tree });
  expect(sh(copy.work, 'git status -s; cat b.txt')).toMatch(
    /^ M b.txt\n<{7} newest-base.*\ntheirs\n={7}\nmine\n>{7} your-change/,
  );
  expect(await landNow({ base: tip })).toEqual(conflict);
  expect(sh(root, 'git status -s; git rev-parse HEAD')).toBe(tip);
  sh(copy.work, 'echo theirs >b.txt');
  expect(await landNow({ base: tip })).toEqual({ kind: 'empty', tip, tree: sh(root, 'git write-tree') });
});

test('uncommitted work stays as it is, and is never overwritten', async () => {
  const { copy, root, base, landNow } = await setUp(`${FIRST_COMMIT}; git config merge.autoStash true`);
  sh(copy.work, 'echo mine | tee b.txt new.txt');
  const state = () => sh(root, 'git status -s --ignored; git diff HEAD; cat new.txt || :');
  for (const inTheWay of [
    'echo x >b.txt',
    'echo x >b.txt; git add .',
    'rm b.txt',
    'echo x >new.txt',
    'echo new.txt | tee new.txt .git/info/exclude',
  ]) {
    sh(root, inTheWay);
    const before = state();
    await expect(landNow()).rejects.toThrow(/Commit or stash what is in the way.*(b|new)\.txt/s);
    expect([state(), sh(root, 'git rev-parse HEAD')]).toEqual([before, base]);
    sh(root, 'git reset -q --hard; git clean -qfx');
  }
  sh(root, 'echo staged >>a.txt; git add a.txt; echo unstaged >>a.txt; touch untracked');
  expect(await landNow()).toMatchObject({ kind: 'landed' });
  expect(sh(root, 'git status -s; cat b.txt')).toBe('MM a.txt\n?? untracked\nmine');
});

test('a branch that is not checked out moves alone', async () => {
  const { copy, root, landNow } = await setUp(`${FIRST_COMMIT}; git switch -qc other`);
  sh(copy.work, 'echo mine >b.txt');
  await landNow();
  expect(sh(root, 'git status -sb; cat b.txt; git show main:b.txt')).toBe('## other\nb\nmine');
});

test('a file that belongs in LFS is refused, and others land beside it', async () => {
  const { copy, landNow } = await setUp(`echo '*.psd filter=lfs' >.gitattributes; ${FIRST_COMMIT}`);
  sh(copy.work, 'echo mine | tee b.txt logo.psd');
  await expect(landNow()).rejects.toThrow('logo.psd is stored through a git filter');
  sh(copy.work, 'rm logo.psd');
  expect(await landNow()).toMatchObject({ kind: 'landed' });
});

test('a push leaves the checkout alone, can be repeated and added to, and says why it was rejected', async () => {
  const { copy, root, base, landNow } = await setUp(`${WITH_REMOTE}; git push -q origin main:heddle/1-fix`);
  sh(copy.work, 'echo mine >b.txt');
  const push = { name: 'heddle/1-fix' };
  const first = await landNow({ id: 'same', push });
  expect(first).toMatchObject({ kind: 'pushed', tip: base, branch: { name: 'heddle/1-fix-2' } });
  expect(await landNow({ id: 'same', push })).toEqual(first);
  const again = { push: { ...push, earlier: first.kind === 'pushed' && first.branch } };
  expect(await landNow(again)).toMatchObject({ kind: 'empty' });
  sh(copy.work, 'echo more >>b.txt');
  sh(root, "printf '#!/bin/sh\\necho Frozen today; exit 1' >../far.git/hooks/update; chmod +x ../far.git/hooks/update");
  await expect(landNow(again)).rejects.toThrow(/The push was rejected. Make `git push` work.*Frozen today/s);
  sh(root, 'rm ../far.git/hooks/update');
  const reviews = [
    'git -C ../far.git branch -f heddle/1-fix-2 $(git -C ../far.git commit-tree -m Review -p heddle/1-fix-2 heddle/1-fix-2:)',
  ];
  await landNow({ ...again, id: 'reviewed', check: async () => void sh(root, reviews.pop() ?? ':') });
  expect(await landNow({ ...again, id: 'reviewed' })).toMatchObject({ review: { name: 'heddle/1-fix-2' } });
  expect(sh(root, 'git -C ../far.git log --format=%s heddle/1-fix-2; git log --format=%s; git status -s')).toBe(
    'Fix\nReview\nFix\nFirst\nFirst',
  );
  sh(root, 'mv ../far.git ../gone.git');
  await expect(landNow(again)).rejects.toThrow('The remote could not be read. Make `git fetch` work');
});
