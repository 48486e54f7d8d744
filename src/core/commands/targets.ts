import { oneLine, plural } from '../../base/text/shorten.js';
import type { Run, Session } from '../../infra/store/records.js';
import { link, mention, titleOf } from '../delivery/markup.js';

import { statusWords, subAgentOf, totalsOf } from '../subagents/standing.js';
import { candidatesIn } from '../subagents/targets.js';
import { iconOf } from '../subagents/wording.js';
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
      value: isHome && session.treeId === context.tree ? `#${session.child?.number}` : session.id,
    })),
  );
}

/** The option that names a run. */
export const target = (): Option<string> & { required: true } => required(name("A run's number, label or id", offer));

/** A session's run, or its last one. */
export async function latestRun({ core }: CommandContext, session: Session): Promise<Run | undefined> {
  return (await subAgentOf(core.store, session))?.run;
}

/** One line of a list. */
export async function rowFor(context: CommandContext, session: Session): Promise<string> {
  const subAgent = await subAgentOf(context.core.store, session);
  if (!subAgent) return titleOf(session.child);
  const facts = [
    mention(subAgent.session.child.owner.id),
    statusWords(subAgent),
    totalsOf(subAgent, context.core.clock.now()),
  ];
  const thread = session.thread?.kind === 'thread' ? [link(session.thread.id)] : [];
  return `${iconOf(subAgent)} ${[titleOf(session.child), ...facts, ...thread].join(' · ')}`;
}

/** Ends an idle sub-agent's background commands and pages, if it has any and the caller may. */
export async function endLeftovers(context: CommandContext, session: Session | undefined): Promise<boolean> {
  const { store, control } = context.core;
  if (!session?.workbench || !(context.owns(session.child.owner) || (await context.moderates(session.origin)))) {
    return false;
  }
  return store.transaction({ tree: session.treeId }, (tx) => control.endWorkbench(tx, session));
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
