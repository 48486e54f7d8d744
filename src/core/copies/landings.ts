import pLimit, { type LimitFunction } from 'p-limit';
import { unlessAborted } from '../../base/clock.js';
import { codeBlock } from '../../base/text/markdown.js';
import { cutMiddle, oneLine } from '../../base/text/shorten.js';
import type { Agent, Config } from '../../infra/config/config.js';
import { BEFORE_LANDING, type Checkpoint, type Copy } from '../../infra/git/copy.js';
import type { ObjectId } from '../../infra/git/git.js';
import type { Signature } from '../../infra/git/history.js';
import { type LandingResult, land } from '../../infra/git/landing.js';
import type { LandJob } from '../../infra/store/copy-record.js';
import type { Person } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { agentNamed } from '../bindings/routing.js';
import { mention, titleOf } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Access } from '../policy/access.js';
import { type Audit, anonymously } from '../policy/audit.js';
import type { Inbox } from '../sessions/inbox.js';
import { marked } from '../sessions/markers.js';
import type { Copies } from './copies.js';
import { CHECK_SUFFIX, type CopyFolders, workspaceOf } from './folders.js';
import { baseOf, type CopyOwner, type JobResult } from './record.js';
import type { RunScript } from './scripts.js';
import { code, pathOf, shortId, statOf } from './wording.js';

interface Parts {
  inbox: Inbox;
  outbox: Outbox;
  access: Access;
  copies: Copies;
  folders: CopyFolders;
  runScript: RunScript;
  config: Config;
  audit: Audit;
}

const OUTPUT_FOR_MODEL = 8000;
const OUTPUT_FOR_PEOPLE = 600;
const PATHS_NAMED = 5;

function signatureOf({ id, name }: Person): Signature {
  const plain = oneLine(name.replace(/[<>]/g, ''), 80);
  return { name: /[\p{L}\p{N}]/u.test(plain) ? plain : id, email: `${id}@discord.invalid` };
}

const trailer = (key: string, { name, email }: Signature): string => `${key}: ${name} <${email}>`;

/** Lands changes, one at a time for each repository, and tells people and the sub-agent how it went. */
export class Landings {
  private readonly queues = new Map<string, LimitFunction>();

  constructor(private readonly parts: Parts) {}

  async land(session: CopyOwner, job: LandJob, signal: AbortSignal): Promise<JobResult> {
    const { folders, config } = this.parts;
    const { child, copy: record } = session;
    const agent = agentNamed(config, session.agentId);
    const copy = await folders.open(session);
    const base = baseOf(record);
    await copy.keepBeforeLanding({ base, files: job.files }, job);
    const author = signatureOf(child.owner);
    const trailers = [trailer('Requested-by', author), trailer('Landed-by', signatureOf(job.by))];
    const result = await this.inTurn(copy, signal, () =>
      land(copy, {
        ...job,
        base,
        author,
        message: `${job.message}\n\n${trailers.join('\n')}`,
        push: agent.repo.land === 'push' ? { name: record.branch, earlier: record.pushed } : undefined,
        check: (commit) => this.check(session, copy, commit, agent, job.by, signal),
      }),
    );
    const to = await followBranch(copy, base, job, result);
    // A branch that kept this work would invite somebody to merge it again.
    const isDone = result.kind !== 'conflict' && result.kind !== 'failed';
    if (isDone && record.kept) await copy.checkout.drop(record.kept);
    return async (tx, now) => {
      this.parts.copies.endProcesses(tx, now);
      now.copy.job = { kind: 'restore', to };
      now.copy.onto = job.onto;
      now.copy.redo = [];
      if (result.review && now.copy.pushed) {
        // The copy has the others' commits now. After an undo, the next push would revert them.
        now.copy.pushed.commit = result.review.commit;
        now.copy.undo = [];
      }
      await this.report(tx, now, job, result, agent);
    };
  }

  /** A landing that is stopped leaves the queue. It still runs, as far as its check, since a crash may have hidden its end. */
  private async inTurn<T>({ checkout }: Copy, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const queue = this.queues.get(checkout.objects) ?? pLimit(1);
    this.queues.set(checkout.objects, queue);
    let working: Promise<T> | undefined;
    const start = (): Promise<T> => (working ??= work());
    await unlessAborted<T>(signal, (resolve, reject) => void queue(start).then(resolve, reject)).catch(() => {});
    return start();
  }

  /** In a new copy, so that nothing which is not part of the change can make the check pass. */
  private async check(
    session: CopyOwner,
    source: Copy,
    commit: ObjectId,
    agent: Agent,
    by: Person,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { folders, runScript, access } = this.parts;
    const { setup, check } = agent.repo;
    signal.throwIfAborted();
    if (!check) return undefined;
    const copy = await folders.open(session, CHECK_SUFFIX);
    try {
      await copy.create(commit, source);
      const request = { agent, workspace: workspaceOf(copy), isTrusted: access.isOperator(by), signal };
      for (const command of setup ? [setup, check] : [check]) {
        const output = await runScript({ ...request, source: command });
        signal.throwIfAborted();
        if (output !== undefined) return `$ ${command}\n${output}`;
      }
      return undefined;
    } finally {
      await copy.remove();
    }
  }

  private async report(
    tx: Transaction,
    session: CopyOwner,
    job: LandJob,
    result: LandingResult,
    { repo }: Agent,
  ): Promise<void> {
    const { inbox, outbox, access, copies, audit } = this.parts;
    const { key, child, copy } = session;
    const { by, place } = job;
    const title = titleOf(child);
    const onto = code(job.onto);
    const say = (text: string): Promise<void> => outbox.say(tx, place, { text, ping: by.id }, { sessionKey: key });
    const done = async (what: string, text: string): Promise<void> => {
      copy.undo = [];
      copy.message = undefined;
      copy.discarded = undefined;
      copy.kept = undefined;
      inbox.note(tx, session, { text: `[system] Your change ${what}.`, person: by, place });
      await copies.tellParent(tx, session, job, what);
      await say(text);
    };
    const sendBack = async (text: string, cause: string, task: string): Promise<void> => {
      copy.message = job.message;
      await say(text);
      // Pressing Land does not lend an operator's rights to what somebody else has told the sub-agent.
      const person = access.isOperator(by) ? child.owner : by;
      const added = result.review ? ` and what others added to ${result.review.name}` : '';
      const where = `Your copy now has your change${added}, uncommitted, on top of the newest ${job.onto}.`;
      // A note is no part of the turn, so it stays true and in view if that is undone.
      const note = marked('system', `${by.name} tried to land your change. ${where} ${cause}`);
      inbox.note(tx, session, { text: note, person, place });
      await inbox.add(tx, session, { text: marked('system', task), person, place, kind: 'send', wakes: true });
    };
    const facts = [copy.change && statOf(copy.change), repo.check && `${code(repo.check)} passed`]
      .filter(Boolean)
      .join(' · ');
    const back = `${onto} is as it was. It has gone back to the sub-agent: land again once that has answered.`;
    const did = result.kind === 'landed' || result.kind === 'pushed' ? result.kind : 'could not land';
    const notice = { place, text: `📦 ${mention(by.id)} ${did} the change of ${anonymously(session)}.` };
    await audit.report(tx, { action: 'land', by: by.id, sessionKey: key, result: result.kind }, notice);

    switch (result.kind) {
      case 'landed':
        copy.landed = result.tip;
        return done(
          `has landed on ${job.onto} as ${result.tip.slice(0, 7)}`,
          `🛬 ${title} has landed on ${onto} as ${shortId(result.tip)}.\n${facts}`,
        );
      case 'pushed': {
        const { branch, url } = result;
        copy.pushed = { ...branch, url, files: result.tree };
        const next = url ? `[Open a pull request](<${url}>)` : `Open a pull request from it into ${onto}.`;
        return done(
          `has been pushed as ${branch.name}`,
          `🛬 ${title} is pushed as ${code(branch.name)}.\n${facts}\n${next}`,
        );
      }
      case 'empty':
        return done(`was in ${job.onto} already`, `${title} had nothing to land: ${onto} has that change already.`);
      case 'conflict': {
        const { paths } = result;
        const named = paths.slice(0, PATHS_NAMED).map(pathOf).join(', ') + (paths.length > PATHS_NAMED ? ', …' : '');
        return sendBack(
          `⚠️ ${title} conflicts with ${code(result.against)} in ${named}. ${back}`,
          `It conflicts in these files:\n${cutMiddle(paths.join('\n'), OUTPUT_FOR_MODEL)}\nA file without markers is binary, ` +
            `or was deleted on one side. Your version is on the branch ${BEFORE_LANDING}.`,
          'Resolve the conflicts so that what both sides meant is kept, with no markers left. Check the result, and ' +
            'say what you chose.',
        );
      }
      case 'failed':
        return sendBack(
          `⚠️ ${title} failed the check on top of ${onto}. ${back}\n${codeBlock(cutMiddle(result.output, OUTPUT_FOR_PEOPLE))}`,
          `The check failed on that, in a fresh copy without your ignored files:\n${cutMiddle(result.output, OUTPUT_FOR_MODEL)}`,
          'Mend what made the check fail, and say what it was. Do not weaken the check.',
        );
    }
  }
}

/** The state that puts the copy on the branch's newest commit, with whatever of its change is not in that. */
async function followBranch(copy: Copy, base: ObjectId, job: LandJob, result: LandingResult): Promise<Checkpoint> {
  const { history } = copy;
  // A command in the background may have changed files since they were shown.
  const files = await copy.saveFiles(base).catch(() => job.files);
  if (files === job.files) return { base: result.tip, files: result.tree };
  const shown = await history.commit(job.files, [base], job);
  return { base: result.tip, files: (await history.combine(shown, files, result.tree)).tree };
}
