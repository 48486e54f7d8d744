import { execFile } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../base/errors.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Config } from '../config/config.js';
import { isInside } from './paths.js';
import { type Environment, findProgram, hostEnvironment } from './processes.js';

export type SandboxProbe = { works: true } | { works: false; reason: string; fix: string };

/** The part of the host that every sandboxed command sees. */
export interface HostView {
  /** For bubblewrap. */
  args: string[];
  /** The value of PATH inside. */
  path: string;
}

/** A folder of the host's, and where it appears in the sandbox. */
export interface Mount {
  source: string;
  at: string;
}

const ISOLATION = ['--unshare-all', '--die-with-parent', '--new-session', '--cap-drop', 'ALL'];
const SYSTEM_FOLDERS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix/store'];
const SYSTEM_PATH = ['/usr/local/bin', '/usr/bin', '/bin'];
/** The rest of /etc stays out, since it holds the host's keys and passwords. */
const NEEDED_IN_ETC =
  /^(alternatives|ld\.so\.cache|ld-musl.*|passwd|group|hosts|nsswitch\.conf|resolv\.conf|localtime|os-release|fonts|java.*|crypto-policies)$/;
const CERTIFICATES = ['/etc/ssl/certs', '/etc/pki/tls/certs', '/etc/pki/ca-trust', '/etc/ca-certificates'];
/** Where a Node from outside the system folders (nvm, say) appears. */
const NODE_FOLDER = '/node';

/** Tries a real sandbox, since having bubblewrap is not enough: many hosts forbid user namespaces. */
export async function probeSandbox(env: Environment = process.env): Promise<SandboxProbe> {
  if (process.platform !== 'linux') {
    return { works: false, reason: 'bubblewrap runs only on Linux', fix: 'Run Heddle on Linux or in a Linux VM.' };
  }
  const options = { env: hostEnvironment(env), timeout: 20_000 };
  const missing = ['bwrap', 'prlimit', 'bash'].find((program) => !findProgram(program, options.env));
  if (missing) {
    const fix = 'Install the packages bubblewrap, util-linux and bash (apt-get install bubblewrap), then restart.';
    return { works: false, reason: `${missing === 'bwrap' ? 'bubblewrap' : missing} is not installed`, fix };
  }
  const run = promisify(execFile);
  try {
    if (!(await run('bwrap', ['--help'], options)).stdout.includes('--ro-bind-fd')) {
      return { works: false, reason: 'bubblewrap is too old', fix: 'Update the bubblewrap package, then restart.' };
    }
    await run('bwrap', [...hostView(env, []).args, 'prlimit', '--core=0', 'bash', '-c', ':'], options);
    return { works: true };
  } catch (error) {
    return {
      works: false,
      reason: `bubblewrap can't start (${oneLine((error as { stderr?: string }).stderr || messageOf(error), 200)})`,
      fix: 'Allow unprivileged user namespaces, then restart. docs/sandbox.md says how, for Ubuntu, Debian and Docker.',
    };
  }
}

/** Everything that holds a key, a setting or what people said. */
export function privatePaths(config: Config): string[] {
  return [
    config.stateDir,
    config.file,
    join(dirname(config.file), '.env'),
    ...(config.hooks ? [config.hooks] : []),
    ...[...config.agentsById.values()].map((agent) => join(agent.agentDir, 'auth-profiles.json')),
    join(dirname(dirname(process.execPath)), 'etc/npmrc'),
  ];
}

/** The host's programs, read-only, with any of the `hidden` paths that lie among them covered up. */
export function hostView(env: Environment, hidden: string[]): HostView {
  const args = [...ISOLATION, '--proc', '/proc', '--dev', '/dev'];
  const mounts: Mount[] = [];
  const mount = (source: string, at = source): void => {
    if (existsSync(source)) mounts.push({ source: realpathSync(source), at });
  };
  const isVisible = (path: string): boolean => [...SYSTEM_FOLDERS, ...packages].some((at) => isInside(at, path));

  const hostPath = (env.PATH ?? '').split(':');
  const packages = new Set(hostPath.flatMap((folder) => /^\/opt\/[^/]+/.exec(folder) ?? []));
  for (const folder of SYSTEM_FOLDERS) {
    const isLink = lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink();
    if (isLink) args.push('--symlink', readlinkSync(folder), folder);
    else mount(folder);
  }
  const etc = readdirSync('/etc').filter((name) => NEEDED_IN_ETC.test(name));
  for (const path of [...packages, ...etc.map((name) => `/etc/${name}`), ...CERTIFICATES]) mount(path);

  let nodeBin = dirname(process.execPath);
  if (!isVisible(nodeBin)) {
    // Not the whole prefix, which may be somebody's home.
    // A Node that is built as a shared library, as conda's is, needs the other libraries beside it too.
    const isShared = (process.config.variables as { node_shared?: boolean }).node_shared;
    for (const part of [isShared ? 'lib' : 'lib/node_modules', 'include/node']) {
      mount(join(nodeBin, '..', part), join(NODE_FOLDER, part));
    }
    mount(nodeBin, join(NODE_FOLDER, 'bin'));
    nodeBin = join(NODE_FOLDER, 'bin');
  }

  for (const { source, at } of mounts) args.push('--ro-bind', source, at);
  const secrets = hidden.filter(existsSync).map((path) => realpathSync(path));
  for (const secret of new Set(secrets)) {
    if (secrets.some((other) => other !== secret && isInside(other, secret))) continue;
    for (const { source, at } of mounts.filter((each) => isInside(each.source, secret))) {
      const seenAt = join(at, relative(source, secret));
      if (statSync(secret).isDirectory()) args.push('--tmpfs', seenAt, '--remount-ro', seenAt);
      else args.push('--dev-bind', '/dev/null', seenAt);
    }
  }
  return { args, path: [...new Set([nodeBin, ...hostPath.filter(isVisible), ...SYSTEM_PATH])].join(':') };
}
