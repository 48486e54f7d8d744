import { Refusal } from '../src/base/errors.js';
import { agentNamed, rulesFor } from '../src/core/bindings/routing.js';
import {
  among,
  boolean,
  choice,
  defineCommand,
  name,
  required,
  slashOnly,
  text,
} from '../src/core/commands/command.js';
import { type CommandContext, filterAsync } from '../src/core/commands/command-context.js';
import { latestRun, rowFor, target } from '../src/core/commands/targets.js';
import { link, mention, titleOf } from '../src/core/delivery/markup.js';
import { withAuthorAndTime } from '../src/core/intake/compose.js';
import { isOpenTo } from '../src/core/policy/access.js';
import { isBarred } from '../src/core/policy/barred.js';
import { requireOpenTo } from '../src/core/policy/privacy.js';
import { onlyModeratorsRestart } from '../src/core/sessions/runs.js';
import { resumable } from '../src/core/subagents/resumer.js';

import { spawnableAgents } from '../src/core/subagents/spawn-options.js';
import { asTree } from '../src/core/subagents/tree-order.js';
import { THINKING_LEVELS } from '../src/infra/config/schema.js';
import type { Session } from '../src/infra/store/records.js';
import type { Transaction } from '../src/infra/store/store.js';
import { kill, scope } from './subagents-kill.js';

const LISTED = 60;

const list = defineCommand({
  name: 'subagents list',
  description: "This conversation's runs",
  options: { scope },
  answer: 'private',
  forModerators: true,
  async run({ scope: where }, context) {
    if (where === 'server' && !context.isPrivate) throw slashOnly('subagents list');
    const live = await context.sessionsOf(where === 'server' ? await context.serverRuns() : await context.liveRuns());
    const recent = where === 'server' ? [] : await context.listed(LISTED);
    const all = new Map(
      [...(await filterAsync(live, (session) => context.mayName(session))), ...recent].map((s) => [s.key, s]),
    );
    const sessions = [...all.values()].sort(
      (a, b) => b.createdAt - a.createdAt || (b.child?.number ?? 0) - (a.child?.number ?? 0),
    );
    const turns = (where === 'server' ? await context.serverTurns() : []).map(({ turn, session }) => {
      const state = session.state === 'running' && turn === session.turn ? 'running' : 'waiting';
      return `💬 A turn · ${mention(turn.requester.id)} · ${state} · in ${link(session.origin.id)}`;
    });
    if (sessions.length + turns.length === 0) return 'No runs here. Start one with `/subagents spawn`.';
    const rows = asTree(sessions).map(async ({ session, indent }) => {
      const origin = where === 'server' ? ` · in ${link(session.origin.id)}` : '';
      return indent + (await rowFor(context, session)) + origin;
    });
    const more = recent.length === LISTED ? ['-# Older runs are left out. Their numbers and labels still work.'] : [];
    return { text: '', lines: [...(await Promise.all(rows)), ...turns, ...more] };
  },
});

const spawn = defineCommand({
  name: 'subagents spawn',
  example: 'compare three CI services',
  description: 'Start a sub-agent',
  options: {
    task: required(text('What it should do')),
    agent: name('Which agent', (typed, { core, agentId, person }) =>
      among(
        spawnableAgents(core, agentNamed(core.config, agentId), person, false).map(({ id }) => id),
        typed,
      ),
    ),
    model: name('Which model', (typed, { core }) => among(core.models.names(), typed)),
    thinking: choice('How hard it thinks', THINKING_LEVELS),
    label: name('A short name for it'),
    thread: boolean('Give it a thread of its own'),
  },
  answer: 'private',
  async run({ agent: agentId, thread: wanted, ...options }, context) {
    const { store, spawner, threads, config } = context.core;
    const { person, place } = context;
    const thread = wanted ?? rulesFor(config, place).autoThread;
    await context.requireSpawnable();
    let warnings = '';
    const start = async (tx: Transaction): Promise<Session> => {
      const { session, receipt } = await spawner.spawn(tx, {
        ...options,
        agentId,
        thread,
        person,
        place,
        parent: await context.topLevel(tx),
      });
      warnings = receipt.warnings?.map((warning) => `\n${warning}`).join('') ?? '';
      return session;
    };
    const session = await (thread
      ? threads.whenOpened(context.tree, start)
      : store.transaction({ tree: context.tree }, start));
    return `Started ${titleOf(session.child)}${session.thread ? ` in ${link(session.thread.id)}` : ''}.${warnings}`;
  },
});

/** Words from a private thread would shut everybody else out of a run, which only `/focus` may do. */
function requireOwnPlace({ place, bound }: CommandContext, session: Session): void {
  if (!place.private || [session.origin.id, session.privateTo?.id].includes(place.id) || bound?.key === session.key)
    return;
  throw new Refusal(
    `That run belongs to ${link(session.origin.id)}, and this thread is private. Use \`/focus\` first, or write there.`,
  );
}

const send = defineCommand({
  name: 'subagents send',
  example: '1 which is cheapest?',
  description: 'Send a run a follow-up; the answer comes back here',
  options: { target: target(), message: required(text('What to tell it')) },
  answer: 'private',
  async run({ target: named, message }, context) {
    const { store, access, control, config, clock } = context.core;
    const { person, place } = context;
    const session = await context.namedTarget(named);
    if (!context.isOperator && !isOpenTo(session.origin, place) && context.bound?.key !== session.key) {
      throw new Refusal(
        `That run belongs to ${link(session.origin.id)}, and its answers stay there. Send it from there.`,
      );
    }
    requireOwnPlace(context, session);
    requireOpenTo(session, place);
    await access.require(store, person, place, agentNamed(config, session.agentId));
    const item = { text: withAuthorAndTime(person, clock.now(), message), person, place };
    await store.transaction({ tree: context.tree }, (tx) => control.send(tx, session, item));
    return `Sent to ${titleOf(session.child)}${session.runId ? ', which gets to it after its current run' : ''}.`;
  },
});

const steer = defineCommand({
  name: 'subagents steer',
  example: '1 skip the paid ones',
  async formTitle(given, context) {
    const { child } = await context.namedTarget(given.target ?? '');
    return `Steer #${child?.number} ${child?.label}`;
  },
  description: 'Redirect a run while it works',
  options: { target: target(), message: required(text('Your guidance')) },
  answer: 'private',
  async run({ target: named, message }, context) {
    const session = await context.namedTarget(named);
    const run = await latestRun(context, session);
    // Guidance runs with the rights of the run, so even the owner can't give it to an operator's follow-up.
    if (run && !context.owns(run.requester))
      throw new Refusal(`Only ${mention(run.requester.id)} or an operator can steer that run.`);
    requireOwnPlace(context, session);
    await context.core.store.transaction({ tree: context.tree }, (tx) =>
      context.core.control.steer(tx, session, context.person, message, context.place),
    );
    const place = session.turn?.audience ?? session.thread ?? run?.place ?? context.place;
    return `Steered ${titleOf(session.child)}. What it says next shows ${place.id === context.place.id ? 'here' : `in ${link(place.id)}`}.`;
  },
});

/** The Resume button of a run that did not succeed. */
const carryOn = defineCommand({
  name: 'continue',
  description: 'Have a run go on from where it ended',
  options: { target: target() },
  answer: 'private',
  hidden: true,
  forModerators: true,
  async run({ target: named }, context) {
    const { store, access, resumer, config } = context.core;
    const { person } = context;
    const session = await context.namedTarget(named);
    const runId = (await store.runs.get(named))?.id ?? session.lastRunId ?? '';
    const { task } = await resumable(store, runId);
    const moderates = await context.moderates(task.place);
    if (!moderates && (isBarred(access, session, person) || task.byModerator)) {
      throw new Refusal(onlyModeratorsRestart(session));
    }
    if (!moderates && !(await context.controls(task))) {
      throw new Refusal(`Only ${mention(task.requester.id)} or a moderator can resume that run.`);
    }
    // A member's task goes on with that member's rights, and nobody gets an operator's by pressing a button.
    const isForAnother = moderates && task.requester.id !== person.id && !access.isOperator(task.requester);
    const requester = isForAnother ? task.requester : person;
    await access.require(store, requester, task.place, agentNamed(config, session.agentId));
    await store.transaction({ tree: session.treeId }, (tx) => resumer.resume(tx, runId, requester, moderates));
    const place = session.privateTo ?? session.thread ?? session.origin;
    return `▶️ Resumed ${titleOf(session.child)}${place.id === context.place.id ? '' : ` in ${link(place.id)}`}.`;
  },
});

export const subagents = [list, spawn, kill, send, steer, carryOn];
