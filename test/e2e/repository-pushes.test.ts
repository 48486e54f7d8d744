import { describe, expect, test } from 'vitest';
import { FIRST_COMMIT, sh } from '../infra/git/support.js';
import type { Line } from '../support/play.js';
import { exec, onRepository, tell, write } from '../support/repository.js';
import { noSandbox } from '../tools/shell/support.js';

/** The checkout is never pulled. A colleague works in another clone of its remote. */
async function withRemote(fix: Line[], check?: string) {
  const script = `${FIRST_COMMIT}; git clone -q --bare . ../far.git; git remote add origin ../far.git
    git clone -q ../far.git ../colleague; touch private.txt; git add .; git commit -qm Unpushed`;
  const scene = await onRepository({ fix }, { repo: { land: 'push', check } }, script);
  const agent = await scene.begin('fix');
  let pushes = 0;
  async function push() {
    await agent.land();
    await expect.poll(() => scene.posts('is pushed as', agent.thread).length).toBe(++pushes);
  }
  const colleague = (script: string) => sh(`${scene.root}/../colleague`, `git fetch -q; ${script}`);
  return { scene, agent, push, colleague };
}

describe.skipIf(noSandbox)('a push, when the remote has moved', () => {
  test("is checked on the remote's newest commit, takes no unpushed commit along, and goes on after a merge", async () => {
    const { scene, agent, push, colleague } = await withRemote(
      [write('b.txt', 'one\n'), 'fix done', write('b.txt', 'two\n'), 'Again.'],
      'test -e theirs.txt',
    );
    colleague('touch theirs.txt; git add .; git commit -qm Theirs; git push -q');
    await push();
    expect(colleague('git log --format=%s origin/heddle/1-fix')).toBe('fix\nTheirs\nFirst');
    colleague('git merge -q --squash origin/heddle/1-fix; git commit -qm Squashed; git push -q');
    await agent.say('go on', 'Again.');
    await push();
    expect(colleague('git log --format=%s origin/heddle/1-fix-2; git show origin/heddle/1-fix-2:b.txt')).toBe(
      'fix\nSquashed\nTheirs\nFirst\ntwo',
    );
    expect(scene.git('git status -s; git log --format=%s')).toBe('Unpushed\nFirst');
  });

  test("builds on a reviewer's commits, and a conflict with them goes back to the sub-agent", async () => {
    const { agent, push, colleague } = await withRemote([
      write('b.txt', 'one\n'),
      'fix done',
      write('b.txt', 'two\n'),
      'Again.',
      exec('cat b.txt; echo both >b.txt'),
      tell,
    ]);
    await push();
    colleague(
      'git switch -q heddle/1-fix; echo review | tee b.txt c.txt; git add .; git commit -qm Review; git push -q',
    );
    await agent.say('go on', 'Again.');
    await agent.land();
    await agent.sees('conflicts with `heddle/1-fix` in `b.txt`');
    await agent.sees(/Saw: <{7} newest-base.*\nreview\n={7}\ntwo/);
    colleague('touch d.txt; git add .; git commit -qm More; git push -q');
    await push();
    expect(colleague('git merge -q --ff-only; git log --format=%s; cat b.txt c.txt d.txt')).toBe(
      'fix\nMore\nReview\nfix\nFirst\nboth\nreview',
    );
    expect(await agent.slash('diff')).toContain('`d.txt`');
    expect(await agent.slash('land')).toContain('nothing to land');
  });
});
