import { Refusal } from '../src/base/errors.js';
import { oneLine, plural } from '../src/base/text/shorten.js';
import { type Choice, choice, defineCommand, name, required } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { endLeftovers, fitting, killable, OFFERED, suggestionFor } from '../src/core/commands/targets.js';
import { stopLandings } from '../src/core/copies/stop-landing.js';
import { link, mention, titleOf } from '../src/core/delivery/markup.js';
import { runOf } from '../src/core/sessions/create.js';
import type { InTurn } from '../src/core/subagents/control.js';

type KillScope = 'here' | 'server' | undefined;

export const scope = choice('Here, or the whole server (moderators)', ['here', 'server']);

async function offerHere(typed: string, context: CommandContext): Promise<Choice[]> {
  const choices = (await fitting(typed, context)).map(async (session) => ({
    name: await suggestionFor(context, session),
    value: session.lastRunId ?? session.id,
  }));
  return Promise.all(choices);
}

async function offerServer(typed: string, context: CommandContext): Promise<Choice[]> {
  const { store } = context.core;
  const whereIs = (id: string): string => (id === context.tree ? 'here' : 'elsewhere');
  const choices: Choice[] = [];
  for (const { id, sessionKey, requester, treeId } of await context.serverRuns()) {
    const session = await store.sessions.get(sessionKey);
    const note = `, ${whereIs(treeId)}, for ${requester.name}`;
    if (session) choices.push({ name: await suggestionFor(context, session, note), value: id });
  }
  for (const {
    turn,
    session: { treeId },
  } of await context.serverTurns()) {
    choices.push({
      name: oneLine(`A turn (${whereIs(treeId)}, for ${turn.requester.name})`, 100),
      value: turn.id,
    });
  }
  return choices.filter((one) => one.name.toLowerCase().includes(typed.toLowerCase()));
}

/** Each value is the id of one run or turn, which means the same whatever scope is chosen afterwards. */
async function suggest(typed: string, context: CommandContext, given: Record<string, string>): Promise<Choice[]> {
  const choices = await (given.scope === 'server' ? offerServer(typed, context) : offerHere(typed, context));
  // Enter takes the first suggestion, which must never stop everything.
  if (choices.length === 0 || !'all'.startsWith(typed.toLowerCase())) return choices;
  return [...choices.slice(0, OFFERED - 1), { name: 'all', value: 'all' }];
}

async function killAll(context: CommandContext, where: KillScope): Promise<string> {
  const { store, control } = context.core;
  const isWide = where === 'server';
  const turns = isWide ? await context.serverTurns() : [];
  const { ids, others: otherRuns } = await killable(
    context,
    await (isWide ? context.serverRuns() : context.liveRuns()),
  );
  const landings = await stopLandings(context, ({ origin, treeId }) =>
    isWide ? origin.guildId === context.place.guildId : context.trees.includes(treeId),
  );
  const others = otherRuns + landings.others;
  if (ids.length + turns.length + landings.stopped === 0) {
    throw new Refusal(others ? `Nothing was stopped.${others}` : 'No run is under way.');
  }
  return store.transaction(isWide ? 'everything' : { tree: context.tree }, async (tx) => {
    const runs = await control.kill(tx, ids, context.person.id, { quiet: isWide });
    const stoppedTurns = await control.stopTurns(tx, turns, context.person.id);
    const what = [
      (runs > 0 || stoppedTurns + landings.stopped === 0) && plural(runs, 'run'),
      stoppedTurns > 0 && plural(stoppedTurns, 'turn'),
      landings.stopped > 0 && plural(landings.stopped, 'landing'),
    ];
    return `⏹️ Stopped ${what.filter(Boolean).join(' and ')}.${others}`;
  });
}

async function killTurn(context: CommandContext, { session, turn }: InTurn): Promise<string> {
  const { core, person } = context;
  const stopped = await core.store.transaction({ tree: context.tree }, (tx) =>
    core.control.stopTurns(tx, [{ session, turn }], person.id),
  );
  if (stopped === 0) throw new Refusal('That turn has already ended, so there was nothing to stop.');
  return `⏹️ Stopped the turn of ${mention(turn.requester.id)} in ${link(session.origin.id)}.`;
}

async function killRun(context: CommandContext, named: string, where: KillScope): Promise<string> {
  const { store, control } = context.core;
  const session = await context.target(named, where);
  const label = (await context.mayName(session)) ? titleOf(session.child) : `#${session.child?.number}`;
  const title = context.trees.includes(session.treeId) ? label : `${label} in ${link(session.origin.id)}`;
  // A run's own id never means a later run of the same sub-agent.
  const run = (await store.runs.get(named)) ?? (await runOf(store, session));
  if (run && !(await context.mayKill(run))) {
    throw new Refusal(`${title} is not yours to stop. Ask ${mention(run.requester.id)} or a moderator.`);
  }
  // A message that came during a landing has a run, which waits for it.
  const landing = await stopLandings(context, ({ key }) => key === session.key);
  if (!run && landing.stopped > 0) return `⏹️ Stopped the landing of ${title}.`;
  if (!run && landing.others) throw new Refusal(`Nothing was stopped.${landing.others}`);
  const stopped = run
    ? await store.transaction({ tree: context.tree }, (tx) => control.kill(tx, [run.id], context.person.id))
    : 0;
  if (stopped > 0) return `⏹️ Stopped ${plural(stopped, 'run')}: ${title}${stopped > 1 ? ' and all below it' : ''}.`;
  if (!run && (await endLeftovers(context, session)))
    return `⏹️ ${title} was idle. Whatever it had left running is stopped.`;
  const status = (await store.runs.get(run?.id ?? session.lastRunId ?? ''))?.status;
  throw new Refusal(`${title} has already ended (${status}), so there was nothing to stop.`);
}

export const kill = defineCommand({
  name: 'subagents kill',
  description: 'Stop a run and all that it started',
  options: { target: required(name('A run\'s number, label or id, or "all"', suggest)), scope },
  example: '1',
  answer: 'public',
  isPrivateWith: (given) => given.scope === 'server',
  forModerators: true,
  async run({ target, scope: where }, context) {
    const named = target.toLowerCase().replaceAll('\0', '');
    if (named === 'all') return killAll(context, where);
    const inTurn = where === 'server' && (await context.serverTurns()).find(({ turn }) => turn.id === named);
    return inTurn ? killTurn(context, inTurn) : killRun(context, named, where);
  },
});
