import { execFileSync } from 'node:child_process';
import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Checkout } from '../../../src/infra/git/checkout.js';
import { Copy } from '../../../src/infra/git/copy.js';
import { land } from '../../../src/infra/git/landing.js';
import { hostView, probeSandbox } from '../../../src/infra/workspace/sandbox.js';
import { scratchFolder } from '../workspace/support.js';

export const GIT_ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'Olive',
  GIT_AUTHOR_EMAIL: 'olive@example.test',
  GIT_COMMITTER_NAME: 'Olive',
  GIT_COMMITTER_EMAIL: 'olive@example.test',
};
const view = (await probeSandbox()).works ? hostView(process.env, []) : undefined;

export const sh = (cwd: string, script: string) =>
  execFileSync('bash', ['--norc', '-ec', script], { cwd, env: GIT_ENV, encoding: 'utf8', stdio: 'pipe' }).trimEnd();

export const FIRST_COMMIT = `git init -qb main; seq 1 20 >a.txt; echo b >b.txt; echo 'build/' >.gitignore
git add -A; git commit -qm First`;

/** A checkout that `script` makes, in `base`/repo. */
export function makeCheckout(script = FIRST_COMMIT) {
  const base = realpathSync(scratchFolder());
  const root = join(base, 'repo');
  mkdirSync(root);
  sh(root, script);
  return { base, root };
}

/** The tests through the bot run git in the sandbox too, so one about git alone can do without. */
export async function setUp(script = FIRST_COMMIT, { confined = true } = {}) {
  const { base: folder, root } = makeCheckout(script);
  const checkout = await Checkout.open(root, GIT_ENV);
  const copyAt = (name: string) =>
    new Copy(
      join(folder, name),
      checkout,
      { own: `heddle/${name}`, onto: 'main' },
      GIT_ENV,
      confined ? view : undefined,
    );
  const base = await checkout.head();
  const copy = copyAt('1-fix');
  await copy.create(base);
  let landings = 0;
  const landNow = async (more = {}) => {
    const files = await copy.saveFiles(base);
    const check = async () => undefined;
    return land(copy, { id: `l${landings++}`, base, files, onto: 'main', message: 'Fix', at: 1.7e12, check, ...more });
  };
  return { folder, root, checkout, base, copy, copyAt, landNow };
}
