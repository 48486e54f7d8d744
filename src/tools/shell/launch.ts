import { type FileHandle, mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import { removeGitRedirect } from '../../infra/workspace/git-guard.js';
import { isInside } from '../../infra/workspace/paths.js';
import { FIRST_PASSED_FD, hostEnvironment, type ProcessGroup, startProcess } from '../../infra/workspace/processes.js';
import { hostView, type Mount, privatePaths } from '../../infra/workspace/sandbox.js';
import { OWN_FOLDER, READ_ONLY, SANDBOX_ROOT, type Workspace } from '../../infra/workspace/workspace.js';
import type { Disk } from './disk.js';
import { resourceLimits, watchSandbox } from './limits.js';
import { namelessFile, pinsFor } from './pins.js';
import { PROXY_SOCKET, PROXY_VARIABLES, START_RELAY } from './relay.js';

/** A bash script, with its arguments as `$1` and up. */
export interface ShellScript {
  source: string;
  args?: string[];
  /** The whole network, or only these hosts. */
  network?: boolean | string[];
  /** Further folders to see in the sandbox. One that is missing is passed over. */
  readOnly?: Mount[];
}

/** A started script. Its input is empty, and all that it prints comes on `stdout`. */
export interface Launched {
  group: ProcessGroup;
  /** Resolves when it is over and tidied up after, with the limit that stopped it if one did. */
  finished: Promise<string | undefined>;
  /** Why hosts that it asked for could not be reached. */
  networkFaults?: Set<string>;
}

const HOME = '/home/heddle';

const COMMAND_VARIABLES = {
  TERM: 'dumb',
  NO_COLOR: '1',
  GIT_TERMINAL_PROMPT: '0',
  GIT_EDITOR: 'true',
  GIT_AUTHOR_NAME: 'Heddle',
  GIT_AUTHOR_EMAIL: 'heddle@localhost',
  GIT_COMMITTER_NAME: 'Heddle',
  GIT_COMMITTER_EMAIL: 'heddle@localhost',
};

const SANDBOX_VARIABLES = {
  HOME,
  LANG: 'C.UTF-8',
  npm_config_update_notifier: 'false',
  // No signing key is in reach, and other users' files all seem to belong to "nobody".
  GIT_CONFIG_COUNT: '2',
  GIT_CONFIG_KEY_0: 'commit.gpgSign',
  GIT_CONFIG_VALUE_0: 'false',
  GIT_CONFIG_KEY_1: 'safe.directory',
  GIT_CONFIG_VALUE_1: '*',
};

/**
 * Closes the descriptors from `$1` up, which the bot may have inherited from whatever started it. The output goes
 * through `cat` because scripts write to /dev/stderr, which works on a real pipe and not on Node's sockets.
 */
const ENTER_SANDBOX = `
for path in /proc/self/fd/*; do fd=\${path##*/}; ((fd < $1)) || exec {fd}>&-; done
set -o pipefail
bwrap "\${@:2}" </dev/null 2>&1 | cat`;

/** The sandbox's first process. Bubblewrap's own would still hold the host's /proc open as the command starts. */
const INIT = 'exec 3>&2 2>/dev/null; bash "$@" 2>&3 3>&-; exit';

/** Without `--norc`, bash takes Node's socket on its input for a remote login and reads ~/.bashrc. */
function bash(source: string, args: string[] = []): string[] {
  return ['--norc', '-c', source, 'bash', ...args];
}

/** Of a conversation's own files, a shared folder has links only to attachments and outputs. */
const UNLINKED_PATH = /(?<![\w/~])(\.\/)?\.heddle\/(?!attachments|outputs)[\p{L}\p{N}_.-]/u;

export async function launchOnHost(script: ShellScript, workspace: Workspace, config: Config): Promise<Launched> {
  if (workspace.isReadOnly) throw new Refusal(`With no sandbox, a command could change anything. ${READ_ONLY}`);
  if (workspace.own && UNLINKED_PATH.test(script.source)) {
    await workspace.own.makeFolder(OWN_FOLDER);
    const path = JSON.stringify(join(workspace.own.root, OWN_FOLDER));
    throw new Refusal(`With no sandbox, a command finds this conversation's ${OWN_FOLDER}/ at ${path}. Use that path.`);
  }
  const cwd = await workspace.realRoot();
  // The state folder may lie in a checkout, which git must not take for that of a workspace in it.
  const ceiling = isInside(config.stateDir, workspace.root) ? { GIT_CEILING_DIRECTORIES: dirname(cwd) } : {};
  const env = { ...hostEnvironment(config.env), ...COMMAND_VARIABLES, ...ceiling };
  const args = bash('exec bash "$@" </dev/null 2>&1', bash(script.source, script.args));
  const group = startProcess({ command: 'bash', args, cwd, env });
  return { group, finished: group.exited.then(() => undefined) };
}

export async function launchInSandbox(
  script: ShellScript,
  workspace: Workspace,
  disk: Disk,
  config: Config,
): Promise<Launched> {
  const root = await workspace.realRoot();
  const { gitMounts, isReadOnly } = workspace;
  const [home, tmp] = [join(disk.scratch.root, 'home'), join(disk.scratch.root, 'tmp')];
  for (const folder of [home, tmp]) await mkdir(folder, { recursive: true, mode: 0o700 });
  const roomBytes = await disk.roomBytes();
  const view = hostView(config.env, privatePaths(config));
  const pins = await pinsFor(workspace, disk.scratch.root);
  const info = await namelessFile(disk.scratch.root);
  const proxy = Array.isArray(script.network)
    ? new (await import('./host-proxy.js')).HostProxy(script.network, config.tools.web.allowHosts, config.env)
    : undefined;
  try {
    await proxy?.listen(disk.scratch.root);
    const init = proxy ? `${START_RELAY}; ${INIT}` : INIT;
    const variables = { ...COMMAND_VARIABLES, ...SANDBOX_VARIABLES, ...(proxy && PROXY_VARIABLES), PATH: view.path };
    const files = [info, ...pins.map((pin) => pin.file)];
    const fdOf = (file: FileHandle): string => String(FIRST_PASSED_FD + files.indexOf(file));
    const bwrap = [
      view.args,
      script.network === true ? ['--share-net'] : [],
      proxy ? ['--ro-bind', proxy.socketPath, PROXY_SOCKET] : [],
      [...(script.readOnly ?? []), ...(gitMounts ?? [])].flatMap(({ source, at }) => ['--ro-bind-try', source, at]),
      ['--bind', home, HOME, '--bind', tmp, '/tmp', '--bind', tmp, '/dev/shm'],
      [isReadOnly ? '--ro-bind' : '--bind', root, SANDBOX_ROOT],
      pins.flatMap(({ option, file, at }) => [option, fdOf(file), at]),
      // These two live in memory, where no limit would count what is written.
      ['--remount-ro', '/', '--remount-ro', '/dev'],
      ['--chdir', SANDBOX_ROOT, '--info-fd', fdOf(info)],
      Object.entries(variables).flatMap((pair) => ['--setenv', ...pair]),
      ['--as-pid-1', 'prlimit', ...resourceLimits(roomBytes), 'bash', ...bash(init, bash(script.source, script.args))],
    ].flat();
    const group = startProcess({
      command: 'bash',
      args: bash(ENTER_SANDBOX, [String(FIRST_PASSED_FD + files.length), ...bwrap]),
      // The command inherits this, and with it the mark by which its group is ended.
      env: { PATH: hostEnvironment(config.env).PATH },
      descriptors: files.map((file) => file.fd),
    });
    const finished = watchSandbox(group, info, disk).finally(() =>
      Promise.all([info.close(), proxy?.close(), removeGitRedirect(root)]),
    );
    return { group, finished, networkFaults: proxy?.faults };
  } catch (error) {
    await Promise.all([info.close(), proxy?.close()]);
    throw error;
  } finally {
    // Not awaited: the caller must be reading before a quick command exits, or Node drops its output.
    for (const { file } of pins) void file.close();
  }
}
