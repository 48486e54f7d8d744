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
import { requireOpenTo } from '../src/core/policy/privacy.js';
import { asTree } from '../src/core/subagents/cards.js';
import { spawnableAgents } from '../src/core/subagents/spawn-options.js';
import { THINKING_LEVELS } from '../src/infra/config/schema.js';
import type { Place, Session } from '../src/infra/store/records.js';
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
    const { store } = context.core;
    const live = await context.sessionsOf(
      where === 'server' ? await context.serverRuns() : await store.runs.liveIn(context.tree),
    );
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

/** Starts a further run of a session, whose answer is posted in `place`. */
async function followUp(context: CommandContext, session: Session, place: Place, message: string): Promise<void> {
  const { core, person } = context;
  await core.access.require(core.store, person, place, agentNamed(core.config, session.agentId));
  await core.store.transaction({ tree: context.tree }, (tx) =>
    core.control.send(tx, session, { text: withAuthorAndTime(person, core.clock.now(), message), person, place }),
  );
}

const send = defineCommand({
  name: 'subagents send',
  description: 'Send a run a follow-up; the answer comes back here',
  options: { target: target(), message: required(text('What to tell it')) },
  answer: 'private',
  async run({ target: named, message }, context) {
    const { place } = context;
    const session = await context.namedTarget(named);
    if (!context.isOperator && !isOpenTo(session.origin, place) && context.bound?.key !== session.key) {
      throw new Refusal(
        `That run belongs to ${link(session.origin.id)}, and its answers stay there. Send it from there.`,
      );
    }
    requireOwnPlace(context, session);
    requireOpenTo(session, place);
    await followUp(context, session, place, message);
    return `Sent to ${titleOf(session.child)}${session.runId ? ', which gets to it after its current run' : ''}.`;
  },
});

const steer = defineCommand({
  name: 'subagents steer',
  description: 'Redirect a run while it works',
  options: { target: target(), message: required(text('Your guidance')) },
  answer: 'private',
  async run({ target: named, message }, context) {
    const session = await context.namedTarget(named);
    const run = await latestRun(context, session);
    if (run && !context.owns(run.requester))
      throw new Refusal(`Only ${mention(run.requester.id)} or an operator can steer that run.`);
    requireOwnPlace(context, session);
    await context.core.store.transaction({ tree: context.tree }, (tx) =>
      context.core.control.steer(tx, session, context.person, message, context.place),
    );
    return `Steered ${titleOf(session.child)}.`;
  },
});

/** The Resume button of a run that did not succeed. */
const carryOn = defineCommand({
  name: 'continue',
  description: 'Have a run go on from where it ended',
  options: { target: target() },
  answer: 'private',
  hidden: true,
  async run({ target: named }, context) {
    const session = await context.namedTarget(named);
    const run = await latestRun(context, session);
    if (session.runId) throw new Refusal(`${titleOf(session.child)} is at work already.`);
    if (run && !context.owns(run.requester))
      throw new Refusal(`Only ${mention(run.requester.id)} or an operator can resume that run.`);
    const place = session.privateTo ?? session.thread ?? session.origin;
    await followUp(context, session, place, 'Continue from where you left off.');
    const where = place.id === context.place.id ? '' : ` in ${link(place.id)}`;
    // The further run has no card of its own.
    const stop = { label: 'Stop', command: `/subagents kill ${session.id}`, style: 'danger' } as const;
    return { text: `▶️ Resumed ${titleOf(session.child)}${where}.`, buttons: [stop] };
  },
});

export const subagents = [list, spawn, kill, send, steer, carryOn];
