import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { Refusal } from '../../base/errors.js';
import type { Skills, SkillUser } from '../../core/skills/skills.js';
import type { Need, ToolContext } from '../../core/turns/tool.js';
import type { Config } from '../../infra/config/config.js';
import { remove } from '../../infra/workspace/remove.js';
import { probeSandbox, type SandboxProbe } from '../../infra/workspace/sandbox.js';
import { scratchFolder } from '../../infra/workspace/workspaces.js';
import { ShellCommand } from './command.js';
import { Disk } from './disk.js';
import { type Launched, launchInSandbox, launchOnHost, type ShellScript } from './launch.js';

export const DEFAULT_TIMEOUT_SECONDS = 600;
export const MAX_TIMEOUT_SECONDS = 24 * 60 * 60;
/** Linux takes 128 KiB in one argument. */
const MAX_SCRIPT_BYTES = 100_000;
const MAX_BACKGROUND = 8;
const REMEMBERED = 32;

/** What a command needs to know of whoever runs it. */
type ShellCaller = Pick<ToolContext, 'agent' | 'workspace' | 'scope' | 'signal'> & SkillUser;

interface ShellScope {
  disk: Disk;
  /** Every command that is starting or running. */
  live: Set<Promise<ShellCommand>>;
  background: Map<string, ShellCommand>;
  backgroundRunning: number;
}

/** Decides where commands run, and keeps them by the scope that owns them. */
export class Shell {
  private readonly scopes = new Map<string, ShellScope>();
  private probed?: Promise<SandboxProbe>;

  constructor(
    private readonly config: Config,
    private readonly log: Logger,
    private readonly skills?: Skills,
  ) {}

  async needs({ agent: { sandbox } }: ToolContext, network = false): Promise<Need | undefined> {
    if (sandbox.mode === 'off') return undefined;
    const probe = await this.probe();
    if (!probe.works) {
      const reason = `it would run on the host with no sandbox: ${probe.reason}`;
      return sandbox.mode === 'auto' ? { from: 'operator', reason, grant: 'host' } : undefined;
    }
    return network && !sandbox.network
      ? { from: 'operator', reason: 'it asks for the network', grant: 'network' }
      : undefined;
  }

  async run(
    script: ShellScript,
    context: ShellCaller,
    timeoutSeconds = DEFAULT_TIMEOUT_SECONDS,
  ): Promise<{ text: string; isError: boolean }> {
    const command = await this.start(script, context, timeoutSeconds);
    try {
      await command.wait(context.signal);
    } catch (error) {
      await command.stop('the turn was stopped');
      throw error;
    }
    return command.report();
  }

  /** Returns the id that `find` takes. */
  async runInBackground(
    script: ShellScript,
    context: ToolContext,
    timeoutSeconds = MAX_TIMEOUT_SECONDS,
  ): Promise<string> {
    if (context.delegated) throw new Refusal("A delegated task can't leave a command running. Leave out background.");
    const scope = this.scopeOf(context);
    if (scope.backgroundRunning >= MAX_BACKGROUND) {
      throw new Refusal(`${MAX_BACKGROUND} commands are in the background already. Kill one, or wait for it.`);
    }
    scope.backgroundRunning++;
    const starting = this.start(script, context, timeoutSeconds);
    void settled(starting).then(() => scope.backgroundRunning--);
    // Random, so that an id from before a restart never names another command.
    const id = randomUUID().slice(0, 8);
    scope.background.set(id, await starting);
    for (const [old, command] of scope.background) {
      if (scope.background.size > REMEMBERED && !command.running) scope.background.delete(old);
    }
    return id;
  }

  find(id: string, context: ToolContext): ShellCommand {
    const background = this.scopes.get(context.scope)?.background;
    const command = background?.get(id);
    if (command) return command;
    throw new Refusal(
      'That process is gone: processes end at a stop, after 30 idle minutes, at a restart, and on a move to another worker. ' +
        `Start it again if it is needed. Known ids: ${[...(background?.keys() ?? [])].join(', ') || 'none'}.`,
    );
  }

  /** Ends the scope's commands, and removes its home and /tmp. */
  async release(name: string): Promise<void> {
    await this.stop(name);
    await remove(scratchFolder(this.config.stateDir, name)).catch((error: unknown) =>
      this.log.warn({ err: error }, "A sandbox's home folder could not be removed"),
    );
  }

  /** Ends every command. The folders stay, for the runs that go on after a restart. */
  async close(): Promise<void> {
    await Promise.all([...this.scopes.keys()].map((name) => this.stop(name)));
  }

  /** Ends the scope's commands, and keeps its folders. */
  async stop(name: string): Promise<void> {
    const scope = this.scopes.get(name);
    if (!scope) return;
    this.scopes.delete(name);
    await Promise.allSettled([...scope.live].map(async (command) => (await command).stop('its run ended')));
    await scope.disk.idle();
  }

  private start(script: ShellScript, context: ShellCaller, timeoutSeconds: number): Promise<ShellCommand> {
    const { disk, live } = this.scopeOf(context);
    // Leaves room for the notes, so that the turn has nothing more to cut.
    const keptBytes = Math.max(100, this.config.limits.toolOutputChars - 400);
    const starting = this.launch(script, context, disk).then(
      (launched) => new ShellCommand(launched, timeoutSeconds, keptBytes),
    );
    live.add(starting);
    void settled(starting).then(() => live.delete(starting));
    return starting;
  }

  private async launch(
    script: ShellScript,
    { agent, session, workspace, signal }: ShellCaller,
    disk: Disk,
  ): Promise<Launched> {
    const text = [script.source, ...(script.args ?? [])].join(' ');
    if (Buffer.byteLength(text) > MAX_SCRIPT_BYTES || text.includes('\0')) {
      throw new Refusal(`A command takes up to ${MAX_SCRIPT_BYTES} bytes and no NUL. Write long text to a file first.`);
    }
    const probe = agent.sandbox.mode === 'off' ? undefined : await this.probe();
    signal.throwIfAborted();
    // A list of hosts holds even for a command that asks for the whole network.
    const network = agent.sandbox.network || script.network;
    if (probe?.works) {
      const readOnly = [...(script.readOnly ?? []), ...((await this.skills?.mounts({ agent, session })) ?? [])];
      return launchInSandbox({ ...script, network, readOnly }, workspace, disk, this.config);
    }
    if (probe && agent.sandbox.mode === 'require') {
      throw new Refusal(`Commands here need the sandbox, but ${probe.reason}. For an operator: ${probe.fix}`);
    }
    return launchOnHost(script, workspace, this.config);
  }

  private probe(): Promise<SandboxProbe> {
    this.probed ??= probeSandbox(this.config.env).then((probe) => {
      if (!probe.works) this.log.warn(`There is no sandbox: ${probe.reason}. ${probe.fix}`);
      return probe;
    });
    return this.probed;
  }

  private scopeOf({ scope: name, workspace, signal }: ShellCaller): ShellScope {
    signal.throwIfAborted();
    const scope = this.scopes.get(name) ?? {
      disk: new Disk(workspace, scratchFolder(this.config.stateDir, name), this.config.limits.workspaceBytes),
      live: new Set(),
      background: new Map(),
      backgroundRunning: 0,
    };
    this.scopes.set(name, scope);
    return scope;
  }
}

/** Resolves when a command has failed to start, or is over. */
function settled(starting: Promise<ShellCommand>): Promise<void> {
  return starting.then((command) => command.done).catch(() => {});
}
