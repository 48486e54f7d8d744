import { oneLine, plural } from '../../base/text/shorten.js';
import type { Run, Session } from '../../infra/store/records.js';
import { link, mention, spendOf, titleOf } from '../delivery/markup.js';
import { runOf } from '../sessions/create.js';
import { candidatesIn } from '../subagents/targets.js';
import { ICONS, runtimeOf } from '../subagents/wording.js';
import { type Choice, name, type Option, required } from './command.js';
import { type CommandContext, filterAsync } from './command-context.js';

export const OFFERED = 25;

/** The sub-agents of this conversation that fit what has been typed so far. */
export async function fitting(typed: string, context: CommandContext): Promise<Session[]> {
  const { store } = context.core;
  const text = typed.toLowerCase();
  const recent = (await context.listed(OFFERED)).filter(({ child }) =>
    `#${child?.number} ${child?.label}`.toLowerCase().includes(text),
  );
  const found = text ? (await candidatesIn(store, context.tree, text)).map(({ session }) => session) : [];
  const older = await filterAsync(
    found,
    async (session) => session.treeId === context.tree && context.mayName(session),
  );
  return [...new Map([...recent, ...older].map((session) => [session.key, session])).values()];
}

/** How a run reads among suggestions. `note` says whose or where it is. */
export async function suggestionFor(context: CommandContext, session: Session, note = ''): Promise<string> {
  const { child } = session;
  return oneLine(`#${child?.number} ${child?.label} (${(await latestRun(context, session))?.status}${note})`, 100);
}

export async function offer(typed: string, context: CommandContext): Promise<Choice[]> {
  // A number means something else in another conversation.
  const isHome = context.tree !== context.place.parentId || context.bound?.treeId === context.tree;
  return Promise.all(
    (await fitting(typed, context)).map(async (session) => ({
      name: await suggestionFor(context, session),
      value: isHome ? `#${session.child?.number}` : session.id,
    })),
  );
}

/** The option that names a run. */
export const target = (): Option<string> & { required: true } => required(name("A run's number, label or id", offer));

/** A session's run, or its last one. */
export async function latestRun({ core }: CommandContext, session: Session): Promise<Run | undefined> {
  return (await runOf(core.store, session)) ?? core.store.runs.get(session.lastRunId ?? '');
}

/** One line of a list. */
export async function rowFor(context: CommandContext, session: Session): Promise<string> {
  const run = await latestRun(context, session);
  if (!run) return titleOf(session.child);
  const facts = [
    mention(run.requester.id),
    run.status,
    runtimeOf(run, context.core.clock.now()),
    spendOf(run.treeUsage),
  ];
  const thread = session.thread?.kind === 'thread' ? [link(session.thread.id)] : [];
  return `${ICONS[run.status]} ${[titleOf(session.child), ...facts, ...thread].join(' · ')}`;
}

/** Sorts runs into those that the caller may stop, and says how many of the others stay. */
export async function killable(context: CommandContext, runs: Run[]): Promise<{ ids: string[]; others: string }> {
  const live = runs.filter(({ endedAt }) => endedAt === undefined);
  const ids = (await filterAsync(live, (run) => context.mayKill(run))).map(({ id }) => id);
  const left = live.filter(
    ({ id, lineage }) => !ids.includes(id) && !lineage.some((above) => ids.includes(above)),
  ).length;
  return { ids, others: left > 0 ? ` ${plural(left, 'run was', 'runs were')} not yours to stop.` : '' };
}
