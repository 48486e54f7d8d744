import { existsSync } from 'node:fs';
import { setTimeout as pause } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { messageOf, Refusal } from '../../base/errors.js';
import { cutMiddle } from '../../base/text/shorten.js';
import type { Agent, Config } from '../../infra/config/config.js';
import type { Copy } from '../../infra/git/copy.js';
import type { JobRequest } from '../../infra/store/copy-record.js';
import type { Session, SessionKey } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Workspace } from '../../infra/workspace/workspace.js';
import type { Workspaces } from '../../infra/workspace/workspaces.js';
import { titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access } from '../policy/access.js';
import { mayRead } from '../policy/privacy.js';
import type { Archive } from '../sessions/archive.js';
import { bringNamedFiles, copyFolderOver, foldersNamedIn, takeFromShared } from '../sessions/attachments.js';
import { outputFolder } from '../sessions/create.js';
import type { Inbox } from '../sessions/inbox.js';
import type { Transcript } from '../sessions/transcript.js';
import type { Workbenches } from '../sessions/workbenches.js';
import type { Claim } from '../turns/claim.js';
import type { PromptSection } from '../turns/prompts.js';
import { type CopyFolders, copyFolder, type Measurement, measure, workspaceOf } from './folders.js';
import { readInstructions } from './guide.js';
import { baseOf, type CopyOwner, copyOwner, isolatedCheckout, ownsCopy, startJob } from './record.js';
import type { RunScript } from './scripts.js';
import { code, describeCopy, describeSharedCheckout, SHARED_FOLDER } from './wording.js';

interface Parts {
  store: Store;
  transcript: Transcript;
  inbox: Inbox;
  outbox: Outbox;
  archive: Archive;
  access: Access;
  workspaces: Workspaces;
  workbenches: Workbenches;
  folders: CopyFolders;
  runScript: RunScript;
  config: Config;
  log: Logger;
}

const UNDO_DEPTH = 20;
const LONGEST_POLL_MS = 500;
const OUTPUT_CHARS = 4000;

/** Gives turns and commands the copy that they work on. What changes a copy as a whole is a job: see `jobs.ts`. */
export class Copies {
  private readonly byFolder = new LRUCache<string, Workspace>({ max: 1000 });

  /** The sessions that have been given what version 0.1.0 saved for them in a shared folder. */
  private readonly supplied = new LRUCache<string, true>({ max: 10_000 });

  constructor(private readonly parts: Parts) {}

  /** Where a turn works, with the files that it has just been told of. */
  async workspaceFor(claim: Claim, agent: Agent): Promise<Workspace> {
    const { workspaces, transcript } = this.parts;
    const managed = await workspaces.managed(claim.session);
    const workspace = await this.folderFor(claim, agent, managed);
    if (workspace === managed) return workspace;
    const entries = await transcript.read(claim.session);
    if (workspace.own && !this.supplied.get(claim.session.id)) {
      const shared = await workspaces.configured(workspace.root);
      for (const folder of foldersNamedIn(entries)) await takeFromShared(shared, managed, folder);
      this.supplied.set(claim.session.id, true);
    }
    await bringNamedFiles(entries, managed, workspace);
    return workspace;
  }

  /** A copy is first made ready, and saved so that the run can be undone. */
  private async folderFor(claim: Claim, agent: Agent, managed: Workspace): Promise<Workspace> {
    const { workspaces, access, folders, config } = this.parts;
    const { session, turn, signal } = claim;
    const key = session.copy ? session.key : session.sharesCopyOf;
    if (!key) {
      if (!agent.workspace) return managed;
      const isReadOnly = Boolean(isolatedCheckout(agent)) && !access.isOperator(turn.requester);
      return (await workspaces.configured(agent.workspace)).viewFor(managed, { isReadOnly });
    }
    const owner = await this.made(key, signal);
    const folder = copyFolder(config.stateDir, owner);
    const workspace = this.byFolder.get(folder) ?? workspaceOf(await folders.open(owner));
    this.byFolder.set(folder, workspace);
    if (key !== session.key) return workspace;
    if (owner.copy.state === 'made') await this.setUp(claim, owner, agent, workspace);
    if (owner.copy.undo.at(-1)?.runId !== owner.runId) await this.saveUndoPoint(claim, owner);
    return workspace;
  }

  readonly promptSection: PromptSection = async ({ session, agent, workspace }) => {
    const { store, config } = this.parts;
    const key = session.copy ? session.key : session.sharesCopyOf;
    if (!key) {
      const root = isolatedCheckout(agent);
      if (root && !session.child) return describeSharedCheckout(root, !workspace.isReadOnly);
      return workspace.own && SHARED_FOLDER;
    }
    const owner = await copyOwner(store, key);
    return describeCopy(owner, await readInstructions(copyFolder(config.stateDir, owner)));
  };

  /** Before a run's answer is stored, so that the card shows the change with it. The answer does not depend on this. */
  async beforeAnswer({ session }: Claim, workspace: Workspace): Promise<void> {
    const { workspaces } = this.parts;
    if (session.child && workspace.own) {
      await takeFromShared(await workspaces.configured(workspace.root), workspace.own, outputFolder(session));
    }
    if (!session.copy) return;
    await copyFolderOver(workspace, await workspaces.managed(session), outputFolder(session));
    await this.look(await copyOwner(this.parts.store, session.key), { offer: true }).catch((error: unknown) =>
      this.parts.log.warn({ err: error, sessionKey: session.key }, 'a copy could not be measured'),
    );
  }

  open(session: CopyOwner): Promise<Copy> {
    return this.parts.folders.open(session);
  }

  /** Measures a copy, and notes the result for its card. With `offer`, its parent gets the work as a branch. */
  async look(session: CopyOwner, { offer = false } = {}): Promise<Measurement & { copy: Copy }> {
    const { store, folders } = this.parts;
    const copy = await folders.open(session);
    const measured = await measure(copy, session.copy);
    if (offer) await this.offerToParent(session, copy, measured);
    await store.transaction({ tree: session.treeId }, async (tx) => {
      const now = await copyOwner(tx, session.key);
      // Otherwise a later look is sure to follow.
      if (now.epoch !== session.epoch || now.copy.job || now.copy.base !== session.copy.base) return;
      if (offer) now.copy.measuredRunId = now.lastRunId;
      if (now.copy.change?.files === measured.change.files) return;
      now.copy.change = measured.change;
      await this.parts.outbox.refreshCard(tx, now);
    });
    return { ...measured, copy };
  }

  /** The sub-agent, once its copy has no job left. */
  async settled(key: SessionKey, signal?: AbortSignal): Promise<CopyOwner> {
    for (let waitMs = 10; ; waitMs = Math.min(waitMs * 1.3, LONGEST_POLL_MS)) {
      const session = await copyOwner(this.parts.store, key);
      if (!session.copy.job) return session;
      await pause(waitMs, undefined, { signal });
    }
  }

  /** The same, with its copy on disk. One that was freed is made again, with the work that was kept. */
  async made(key: SessionKey, signal?: AbortSignal): Promise<CopyOwner> {
    const { store, archive, config } = this.parts;
    for (let hasAsked = false; ; hasAsked = true) {
      const session = await this.settled(key, signal);
      if (session.copy.state !== 'absent' && existsSync(copyFolder(config.stateDir, session))) return session;
      if (hasAsked && session.copy.fault) {
        throw new Refusal(`${titleOf(session.child)} could not get a copy of the repository. ${session.copy.fault}`);
      }
      await store.transaction({ tree: session.treeId }, async (tx) => {
        const now = await copyOwner(tx, key);
        if (now.copy.job || now.copy.state !== session.copy.state) return;
        startJob(tx, now, { kind: 'make' });
        // So that it is freed again in time.
        await archive.restore(tx, now);
        archive.schedule(tx, now);
      });
    }
  }

  /** Before a copy's files are replaced, so that nothing writes to them meanwhile. */
  endProcesses(tx: Transaction, session: Session): void {
    this.parts.workbenches.end(tx, session, 'your copy of the repository had to be updated');
  }

  /** Leaves word, with no turn, of what a person has done with a child's change. */
  async tellParent(tx: Transaction, { child }: CopyOwner, { by, place }: JobRequest, what: string): Promise<void> {
    const [parent] = child.parentId ? await tx.sessions.idsBetween(child.parentId, child.parentId) : [];
    const text = `[system] The change of #${child.number} ${JSON.stringify(child.label)} ${what}.`;
    if (parent) this.parts.inbox.note(tx, parent, { text, person: by, place });
  }

  /** A failure is told, and the work goes on: the sub-agent may be able to mend it, or not need it. */
  private async setUp(claim: Claim, owner: CopyOwner, agent: Agent, workspace: Workspace): Promise<void> {
    const { runScript, transcript, outbox } = this.parts;
    const { parentKey, kept, pushed } = owner.copy;
    const source = agent.repo.setup;
    const request = { agent, workspace, signal: claim.signal, isTrusted: !(parentKey ?? kept ?? pushed) };
    const failure = source && (await runScript({ ...request, source }).catch(messageOf));
    claim.signal.throwIfAborted();
    await claim.commit(async (tx, session, turn) => {
      if (ownsCopy(session)) session.copy.state = 'ready';
      if (!failure) return;
      const text = `[system] The setup command \`${source}\` failed in your copy:\n${cutMiddle(failure, OUTPUT_CHARS)}`;
      transcript.append(tx, session, { type: 'input', from: 'note', text });
      const notice = `-# ⚠️ ${code(source)} (repo.setup) failed for ${titleOf(session.child)}, which goes on without it. Its log has the output.`;
      await outbox.say(tx, turn.audience ?? turn.place, { text: notice }, { sessionKey: session.key });
    });
  }

  /** A copy that can't be saved can still be worked in, and so be mended. */
  private async saveUndoPoint(claim: Claim, owner: CopyOwner): Promise<void> {
    const { folders, log } = this.parts;
    const copy = await folders.open(owner);
    const checkpoint = await copy.checkpoint(baseOf(owner.copy)).catch((error: unknown) => {
      log.warn({ err: error, sessionKey: owner.key }, 'a copy could not be saved');
      return undefined;
    });
    await claim.commit((_tx, { copy: record, runId, firstSeq }) => {
      if (!record || !runId || !checkpoint) return;
      record.undo = [...record.undo, { runId, checkpoint, fromSeq: record.runSeq, firstSeq }].slice(-UNDO_DEPTH);
      record.redo = [];
    });
  }

  private async offerToParent(session: CopyOwner, copy: Copy, { checkpoint }: Measurement): Promise<void> {
    const { store, folders } = this.parts;
    const parent = await store.sessions.get(session.copy.parentKey ?? '');
    if (!ownsCopy(parent) || parent.copy.state === 'absent' || !mayRead(parent, session)) return;
    const commit = await copy.asCommit(checkpoint, { message: session.child.label, at: session.activeAt });
    await (await folders.open(parent)).offer(session.copy.branch, commit, copy);
  }
}
