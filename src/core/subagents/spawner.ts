import { randomUUID } from 'node:crypto';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { cleanHistory } from '../../base/text/clean.js';
import { cutMiddle, shorten } from '../../base/text/shorten.js';
import type { Config } from '../../infra/config/config.js';
import { UNKNOWN_WINDOW } from '../../infra/models/facts.js';
import type { Models } from '../../infra/models/models.js';
import type { Run, Session } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { planCopy } from '../copies/record.js';
import type { Outbox } from '../delivery/outbox.js';
import { type Access, isOpenTo } from '../policy/access.js';
import type { MemberWords } from '../policy/member-words.js';
import { withAttachments } from '../sessions/attachments.js';
import { createSubAgent, lineageBelow } from '../sessions/create.js';
import { backgroundOf } from '../sessions/fork-background.js';
import { newestThatFit, quotedRows } from '../sessions/history.js';
import type { Inbox } from '../sessions/inbox.js';
import { marked, withoutMarkers } from '../sessions/markers.js';
import { applyOmissions } from '../sessions/omissions.js';
import { requireRoomForRun, startRun, WHEN_CAPPED } from '../sessions/runs.js';
import { setState } from '../sessions/states.js';
import { messageCharsFor } from '../turns/request.js';
import type { Toolbox } from '../turns/toolbox.js';
import { giveCard } from './card-choice.js';
import { resolveSpawn, type SpawnRequest } from './spawn-options.js';
import type { Threads } from './threads.js';

interface Parts {
  inbox: Inbox;
  outbox: Outbox;
  threads: Threads;
  access: Access;
  memberWords: MemberWords;
  models: Models;
  toolbox: Toolbox;
  config: Config;
  clock: Clock;
}

/** What `sessions_spawn` returns. */
export interface SpawnReceipt {
  status: 'accepted';
  runId: string;
  childSessionKey: string;
  number: number;
  model?: string;
  context: 'isolated' | 'fork';
  warnings?: string[];
}

const FORKED_ENTRIES = 300;
const MAX_DELEGATIONS = 20;
const SHOWN_TASK_CHARS = 1200;
const AUTHOR_AND_TIME = /^\[[^\]]* UTC\] /;

export const harnessKey = (treeId: string, harnessId: string): string => `harness:${treeId}:${harnessId}`;

const delegationsIn = (runs: Run[]): number => runs.filter(({ delegated }) => delegated).length;

/** Starts children. Caps are checked in the transaction that uses them up, and a refusal comes before any write. */
export class Spawner {
  constructor(private readonly parts: Parts) {}

  /** With a thread, the child is held until that exists. */
  async spawn(tx: Transaction, request: SpawnRequest): Promise<{ session: Session; run: Run; receipt: SpawnReceipt }> {
    const { inbox, outbox, threads, access, config, clock } = this.parts;
    const { parent, person, place, delegate, thread, callRef } = request;
    const { agent, child, fork, warnings } = resolveSpawn(this.parts, request);
    await access.require(tx, person, place, agent);
    const siblings = await tx.runs.liveUnder(parent.key);
    await this.requireRoom(tx, request, siblings);
    const poolIsFull = delegate && delegationsIn(siblings) >= config.agents.defaults.delegate.maxConcurrent;
    const harnessId = agent.runtime && (await this.harnessToResume(tx, request));

    const conversation = await tx.conversations.ensure({ ...parent.origin, id: parent.treeId }, clock.now());
    // What is asked for in a more private place must not reach the parent's transcript.
    const detached = !callRef && !isOpenTo(place, parent.origin);
    const own = `:subagent:${randomUUID()}`;
    const key = `agent:${agent.id}${parent.child?.path ?? ''}${own}`;
    const session = createSubAgent(
      tx,
      clock.now(),
      { key, agentId: agent.id, treeId: parent.treeId, origin: place },
      {
        ...child,
        path: (parent.child?.path ?? '') + own,
        number: ++conversation.numbered,
        parentId: detached ? undefined : parent.id,
      },
    );
    session.harnessId = harnessId;
    planCopy(tx, session, parent, agent, Boolean(delegate));
    if (thread || poolIsFull) setState(session, 'held');
    // A task that a model wrote, or a fork, carries all that the parent has read.
    if (callRef || fork) {
      session.privateTo = parent.privateTo;
      session.hasMemberWords = await this.parts.memberWords.inViewOf(tx, parent);
    }
    const run = await startRun(tx, this.parts, session, {
      parent: detached ? undefined : { key: parent.key, id: parent.id },
      lineage: await lineageBelow(tx, parent),
      requester: person,
      place,
      source: request.source ?? 'subagent',
      deliver: delegate ? 'call' : (request.deliver ?? (thread || !callRef ? 'direct' : 'relay')),
      requestId: callRef && parent.turn?.requestId,
      hasThread: thread,
      round: callRef ? (parent.turn?.round ?? 0) + 1 : undefined,
      ...(delegate && { delegated: true, callRef }),
    });

    const background = fork && (await this.background(tx, parent, child.models, warnings));
    if (background) await inbox.add(tx, session, { kind: 'background', text: background, person, place, wakes: false });
    const task = request.stamp ? marked(request.stamp, request.task) : withoutMarkers(request.task);
    await inbox.add(tx, session, {
      kind: 'task',
      ...(callRef ? await withAttachments(tx, parent, task) : { text: task, images: request.images }),
      person,
      place,
      wakes: true,
    });
    if (callRef && parent.turn && !delegate) parent.turn.hasSpawned = true;
    await giveCard(tx, outbox, session, run, request);

    const receipt: SpawnReceipt = {
      status: 'accepted',
      runId: run.id,
      childSessionKey: session.key,
      number: conversation.numbered,
      model: child.models[0],
      context: fork ? 'fork' : 'isolated',
      warnings: warnings.length > 0 ? warnings : undefined,
    };
    if (thread)
      await threads.order(tx, session, place, person, {
        runId: run.id,
        task: shorten(
          cleanHistory(request.task.replace(AUTHOR_AND_TIME, ''), this.parts.models.secrets()),
          SHOWN_TASK_CHARS,
        ),
        reportsFailure: request.reportsFailure,
        caller: callRef ? { key: parent.key, callRef, receipt } : undefined,
      });
    return { session, run, receipt };
  }

  private async requireRoom(tx: Transaction, request: SpawnRequest, siblings: Run[]): Promise<void> {
    const { config } = this.parts;
    const { parent, person, place, delegate, callRef } = request;
    const { subagents, delegate: pool } = config.agents.defaults;
    // Each of these turns is short, and an operator has no daily budget, so nothing else would end such a loop.
    const rounds = callRef ? (parent.turn?.round ?? 0) : 0;
    if (rounds >= config.budget.maxSteps) {
      const cause = `${rounds} rounds of sub-agents have followed one request, which is the limit (budget.maxSteps).`;
      throw new Refusal(`${cause} Say where things stand, and wait for a person.`);
    }
    if (delegate) {
      const delegations = delegationsIn(siblings);
      if (delegations < Math.max(MAX_DELEGATIONS, pool.maxConcurrent)) return;
      throw new Refusal(`${delegations} delegations are under way. ${WHEN_CAPPED}`);
    }
    const own = siblings.filter(({ delegated, requester }) => !delegated && requester.id === person.id).length;
    if (own >= subagents.maxChildrenPerAgent) {
      throw new Refusal(
        `You have ${own} sub-agents at work here, which is the limit (maxChildrenPerAgent). ${WHEN_CAPPED}`,
      );
    }

    await requireRoomForRun(tx, this.parts, person, place);
  }

  private async harnessToResume(
    tx: Transaction,
    { resumeSessionId: named, parent, person }: SpawnRequest,
  ): Promise<string | undefined> {
    const { access } = this.parts;
    if (!named) return undefined;
    // An announce gives our id for the session, not the harness's.
    const [ours] = await tx.sessions.idsBetween(named, named);
    const id = ours?.harnessId ?? named;
    if (access.isOperator(person) || (await tx.settings.get(harnessKey(parent.treeId, id)))) return id;
    throw new Refusal(
      'This conversation did not start that session, so only an operator can resume it. Leave resumeSessionId out.',
    );
  }

  /** The parent's transcript as text, so that it has no open calls and no other model's reasoning. */
  private async background(
    tx: Transaction,
    parent: Session,
    childModels: string[],
    warnings: string[],
  ): Promise<string | undefined> {
    const { models } = this.parts;
    const maxChars = messageCharsFor(models.find(childModels[0] ?? '')?.contextWindow ?? UNKNOWN_WINDOW) - 500;
    const recent = await tx.transcript.before(parent.id, parent.nextSeq, FORKED_ENTRIES);
    const spawning =
      Object.keys(parent.turn?.calls ?? {}).length > 0 && recent.findLast(({ type }) => type === 'assistant');
    const entries = applyOmissions(recent).filter(
      ({ seq }) => seq >= parent.firstSeq && (!spawning || seq < spawning.seq),
    );
    const all = quotedRows(entries, models.secrets(), true).map(
      ({ role, text }) => `${role}: ${cutMiddle(text, Math.floor(maxChars / 2))}`,
    );
    const lines = newestThatFit(all, maxChars);
    if (lines.length < all.length || recent.length === FORKED_ENTRIES) {
      warnings.push(`The fork was trimmed to its last ${lines.length} messages, to fit the child's window.`);
    }
    return lines.length > 0 ? backgroundOf(lines) : undefined;
  }
}
