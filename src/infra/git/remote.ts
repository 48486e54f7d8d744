import { messageOf, Refusal } from '../../base/errors.js';
import type { Git, ObjectId } from './git.js';

const HEADS = 'refs/heads/';
const fixFor = (command: string): string =>
  `Make \`git ${command}\` work in the checkout for the bot's user, with no prompt, then land again.`;

/** The remote that a branch of the checkout belongs to. */
export class Remote {
  private constructor(
    private readonly git: Git,
    private readonly name: string,
    readonly address: string,
  ) {}

  /** `git` runs in the checkout. */
  static async of(git: Git, branch: string): Promise<Remote> {
    const upstream = await git.run('for-each-ref', '--format=%(upstream:remotename)', HEADS + branch);
    // A dot stands for the checkout itself.
    const name = upstream && upstream !== '.' ? upstream : 'origin';
    const address = await git.ask('config', `remote.${name}.url`);
    if (!address) throw new Refusal('The checkout has no remote. Run `git remote add origin URL`, then land again.');
    return new Remote(git, name, address);
  }

  /** Its branches that fit these patterns, by name. The checkout gets their commits, and none of its refs moves. */
  async fetch(...patterns: string[]): Promise<Map<string, ObjectId>> {
    const { git, name } = this;
    try {
      const refs = await git.refsOf(name, ...patterns.map((pattern) => HEADS + pattern));
      const options = [
        '--quiet',
        '--no-tags',
        '--no-prune',
        '--no-write-fetch-head',
        '--no-recurse-submodules',
        '--refmap=',
      ];
      if (refs.size > 0) await git.run('fetch', ...options, name, ...refs.keys());
      return new Map([...refs].map(([ref, commit]) => [ref.slice(HEADS.length), commit]));
    } catch (error) {
      throw new Refusal(`The remote could not be read. ${fixFor('fetch')} ${messageOf(error)}`);
    }
  }

  /** Returns false if the branch there is no longer at `expected`. */
  async push(branch: string, commit: ObjectId, expected: ObjectId | undefined): Promise<boolean> {
    try {
      await this.git.run('push', '--quiet', '--no-follow-tags', this.name, `${commit}:${HEADS}${branch}`);
      return true;
    } catch (error) {
      if ((await this.fetch(branch)).get(branch) !== expected) return false;
      throw new Refusal(`The push was rejected. ${fixFor('push')} ${messageOf(error)}`);
    }
  }
}

/** The page that opens a pull request, for a remote on the web. It holds none of the remote's credentials. */
export function pullRequestUrl(remote: string, onto: string, branch: string): string | undefined {
  const written = remote.includes('://') ? remote : `ssh://${remote.replace(':', '/')}`;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (!remote.includes(':') || !url?.hostname) return undefined;
  const origin = url.protocol.startsWith('http') ? url.origin : `https://${url.hostname}`;
  const project = origin + url.pathname.replace(/(\.git)?\/?$/, '');
  const [target, source] = [onto, branch].map((name) => encodeURIComponent(name).replaceAll('%2F', '/'));
  if (url.hostname.includes('gitlab')) {
    return `${project}/-/merge_requests/new?merge_request%5Bsource_branch%5D=${source}&merge_request%5Btarget_branch%5D=${target}`;
  }
  if (url.hostname === 'bitbucket.org') return `${project}/pull-requests/new?source=${source}&dest=${target}`;
  return `${project}/compare/${target}...${source}?expand=1`;
}
