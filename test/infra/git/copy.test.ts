import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Checkout } from '../../../src/infra/git/checkout.js';
import { pullRequestUrl } from '../../../src/infra/git/remote.js';
import { FIRST_COMMIT, GIT_ENV, makeCheckout, setUp, sh } from './support.js';

const LISTING = "find . -path ./.git -prune -o -printf '%y %m %p %l\\n' -type f -exec md5sum {} + | sort";
const WORK = { message: 'Work', at: 1.7e12 };

test('a checkpoint puts back files, links, modes, commits and branches, and so does the one after', async () => {
  const { copy, base } = await setUp(`mkdir d e; echo 1 | tee d/x e/x f; ${FIRST_COMMIT}`);
  const state = () => sh(copy.work, `${LISTING}; git status -sb; git log --all --format=%s%d`);
  const [before, first] = [state(), await copy.checkpoint(base)];
  expect(before).toContain('## heddle/1-fix\nFirst (HEAD -> heddle/1-fix, main)');
  sh(
    copy.work,
    `rm -r d e f; echo 2 >d; ln -s /etc e; mkdir f; echo 2 >f/y; chmod +x b.txt; git mv a.txt 'ä "1".txt'
    echo 3 >$'\\xff\\n:x'; git add -A; git commit -qm Second; git branch -m other; echo 4 >>b.txt`,
  );
  const [after, second] = [state(), await copy.checkpoint(base)];
  expect(await copy.history.changes(base, second.files)).toEqual(
    expect.arrayContaining([
      { path: 'ä "1".txt', from: 'a.txt', kind: 'changed', added: 0, removed: 0, binary: false },
      { path: 'b.txt', kind: 'changed', added: 1, removed: 0, binary: false, nature: 'executable' },
      { path: 'e', kind: 'added', added: 1, removed: 0, binary: false, nature: 'link' },
      { path: 'd/x', kind: 'deleted', added: 0, removed: 1, binary: false },
    ]),
  );
  await copy.restore(first);
  expect(state()).toBe(before);
  await copy.restore(second);
  expect(state()).toBe(after);
});

test('ignored files stay out, a repository may replace a file, and a patch makes the same tree', async () => {
  const { copy, base, root } = await setUp(
    `${FIRST_COMMIT}; mkdir build; echo 1 >build/kept; git add -f .; git commit -qm B`,
  );
  sh(copy.work, 'mkdir late; echo 1 >late/x');
  await copy.checkpoint(base);
  sh(copy.work, "echo 2 | tee build/kept build/new; echo late >>.gitignore; printf 'a\\0b' >bin");
  sh(copy.work, 'rm b.txt; git init -q b.txt; touch b.txt/x');
  const { files } = await copy.checkpoint(base);
  expect((await copy.history.changes(base, files)).map(({ path }) => path)).toEqual([
    '.gitignore',
    'b.txt',
    'b.txt/x',
    'bin',
    'build/kept',
  ]);
  writeFileSync(join(root, '../change.diff'), await copy.history.patch(base, files, 1e6));
  expect(sh(root, 'git apply --index ../change.diff; git write-tree')).toBe(files);
  sh(copy.work, 'seq 1 900000 >long');
  const cut = await copy.history.patch(base, (await copy.checkpoint(base)).files, 1000);
  expect(cut.length).toBeGreaterThan(1000);
  expect(cut.length).toBeLessThan(3e6);
});

test("the host obeys none of a copy's hooks, settings, attributes or filters, even with no sandbox", async () => {
  const { copy, base, root, folder, landNow } = await setUp(FIRST_COMMIT, { confined: false });
  const mark = `touch ${folder}/ran`;
  sh(root, `git config core.hooksPath hooks`);
  sh(
    copy.work,
    `git init -q lib; (cd lib; echo 1 >x; git add x; git commit -qm x); git add lib 2>&1; git commit -qm Lib; echo 2 >lib/x
    mkdir hooks .git/hooks; for hook in post-merge post-checkout post-index-change reference-transaction; do
      printf '#!/bin/sh\\n${mark}' | tee hooks/$hook .git/hooks/$hook; chmod +x hooks/* .git/hooks/*; done
    for at in . lib; do echo '* filter=x -diff merge=union' >$at/.gitattributes
      for key in core.fsmonitor filter.x.clean filter.x.smudge diff.external uploadpack.packObjectsHook; do
        git -C $at config $key '${mark}'; done; done; echo changed >b.txt`,
  );
  const now = await copy.checkpoint(base);
  expect(String(await copy.history.patch(base, now.files, 1e6))).toContain('+changed');
  await copy.asCommit(now, WORK);
  expect(await copy.innerRepositories(now)).toMatchObject([{ path: 'lib' }]);
  await copy.restore({ base, files: now.files });
  expect(await landNow()).toMatchObject({ kind: 'landed' });
  expect(existsSync(join(folder, 'ran'))).toBe(false);
});

test('a .git that has become a link leads the host nowhere', async () => {
  const { copy, base, folder } = await setUp(FIRST_COMMIT, { confined: false });
  const first = await copy.checkpoint(base);
  sh(copy.work, 'mkdir ../../other; touch ../../other/mine; rm -rf .git; ln -s ../../other .git; echo 2 >b.txt');
  expect(await copy.checkpoint(base)).toMatchObject({ git: undefined });
  await copy.restore(first);
  await copy.restore({ base, files: first.files });
  expect(readdirSync(join(folder, 'other'))).toEqual(['mine']);
  expect(sh(copy.work, 'cat b.txt')).toBe('b');
});

test("a child starts from its parent's files, which can merge its branch", async () => {
  const { copy, base, copyAt } = await setUp();
  sh(copy.work, 'echo parent >b.txt; git commit -qam Parent');
  const start = await copy.asCommit(await copy.checkpoint(base), WORK);
  const child = copyAt('2-part');
  await child.create(start, copy);
  sh(child.work, 'echo child >>b.txt');
  await copy.offer('heddle/2-part', await child.asCommit(await child.checkpoint(start), WORK), child);
  await child.remove();
  expect(sh(copy.work, 'git merge -q heddle/2-part; cat b.txt; git log --format=%s')).toBe(
    'parent\nchild\nWork\nParent\nFirst',
  );
});

test("kept work becomes a branch, and never replaces somebody else's", async () => {
  const { copy, base, checkout, root } = await setUp(`${FIRST_COMMIT}; git branch heddle/1-fix`);
  sh(copy.work, 'echo 2 >b.txt');
  const commit = await copy.asCommit(await copy.checkpoint(base), WORK);
  const keep = () => checkout.keep('heddle/1-fix', commit, copy.ledger);
  expect([await keep(), await keep()]).toEqual(Array(2).fill({ name: 'heddle/1-fix-2', commit }));
  await copy.remove();
  expect(sh(root, 'git fsck --no-progress; git show heddle/1-fix:b.txt heddle/1-fix-2:b.txt')).toBe('b\n2');
});

test.each([
  [
    'a linked worktree',
    `mkdir ../main; cd ../main; ${FIRST_COMMIT}; git checkout -qd; git worktree add -q ../repo main`,
  ],
  [
    'a shallow clone',
    `mkdir ../far; cd ../far; ${FIRST_COMMIT}; git commit -qm 2 --allow-empty; git clone -q --depth 1 file://$PWD ../repo`,
  ],
  ['SHA-256', `export GIT_DEFAULT_HASH=sha256; ${FIRST_COMMIT}`],
  [
    'a submodule',
    `mkdir ../lib; (cd ../lib; ${FIRST_COMMIT}); ${FIRST_COMMIT}; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm Lib`,
  ],
])('a checkout with %s can be copied and landed on', async (_, script) => {
  const { copy, root, landNow } = await setUp(script);
  expect(sh(copy.work, 'git log >/dev/null; git status -s; echo 2 >b.txt')).toBe('');
  expect(await landNow()).toMatchObject({ kind: 'landed' });
  expect(sh(root, 'git status -s; git show --format=%s --name-only; cat b.txt')).toBe('Fix\n\nb.txt\n2');
});

test('no commits, no git and borrowed objects are refused with the fix', async () => {
  const { root } = makeCheckout('git init -q');
  await expect((await Checkout.open(root, GIT_ENV)).head()).rejects.toThrow('Make a first commit');
  await expect(Checkout.open(root, { PATH: root })).rejects.toThrow(
    'Git is not installed. An operator must install it',
  );
  sh(root, 'git clone -q --shared . ../borrower');
  await expect(Checkout.open(join(root, '../borrower'), GIT_ENV)).rejects.toThrow('Clone it again without');
});

test.each([
  ['git@github.com:me/app.git', 'https://github.com/me/app/compare/main...heddle/1-x?expand=1'],
  ['https://me:token@github.com/me/app', 'https://github.com/me/app/compare/main...heddle/1-x?expand=1'],
  [
    'ssh://git@bitbucket.org:22/me/app.git',
    'https://bitbucket.org/me/app/pull-requests/new?source=heddle/1-x&dest=main',
  ],
  ['/srv/git/app.git', undefined],
  ['../app.git', undefined],
  ['file:///srv/app.git', undefined],
])('the pull request page of %s', (remote, url) => {
  expect(pullRequestUrl(remote, 'main', 'heddle/1-x')).toBe(url);
});
