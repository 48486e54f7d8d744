import { Refusal } from '../src/base/errors.js';
import { plural } from '../src/base/text/shorten.js';
import { defineCommand, name, required } from '../src/core/commands/command.js';
import { type CommandContext, filterAsync } from '../src/core/commands/command-context.js';
import { endLeftovers, killable, latestRun } from '../src/core/commands/targets.js';
import { stopLandings } from '../src/core/copies/stop-landing.js';
import { mention } from '../src/core/delivery/markup.js';
import { cardKey } from '../src/core/delivery/outbox.js';
import { turnsOf } from '../src/core/sessions/open-calls.js';
import type { Run, Session, Turn } from '../src/infra/store/records.js';

interface StopOptions {
  isMeant?: (turn: Turn) => boolean;
  /** What has been stopped already: voice notes, and landings. */
  held?: number;
  landings?: { stopped: number; others: string };
}

/** Stops what the caller may of these runs and of a top-level session's turns, and says what that came to. */
async function stopWork(
  context: CommandContext,
  runs: Run[],
  session: Session | undefined,
  { isMeant = () => true, held = 0, landings = { stopped: 0, others: '' } }: StopOptions,
): Promise<string> {
  const turns = session && !session.child ? turnsOf(session).filter(isMeant) : [];
  const stoppable = await filterAsync(turns, async ({ requester }) => context.owns(requester) || context.moderates());
  const { ids, others } = await killable(context, runs);
  const stopped = await context.core.store.transaction({ tree: context.tree }, (tx) =>
    context.core.control.stop(tx, { session, turnIds: stoppable.map(({ id }) => id), runs: ids }, context.person.id),
  );
  const what = [
    stopped.turn && 'the current turn',
    stopped.runs > 0 && plural(stopped.runs, 'run'),
    landings.stopped > 0 && plural(landings.stopped, 'landing'),
    held > 0 && `${plural(held, 'message')} that I was still listening to`,
  ].filter(Boolean);
  const notes = `${others}${landings.others}${stoppable.length === 0 && turns.length > 0 ? ' The current turn is not yours to stop.' : ''}`;
  if (what.length === 0 && notes) throw new Refusal(`Nothing was stopped.${notes}`);
  if (what.length > 0) return `⏹️ Stopped ${what.join(' and ')}.${notes}`;
  return (await endLeftovers(context, session)) ? '⏹️ Stopped whatever it had left running.' : 'Nothing was running.';
}

export const stop = defineCommand({
  name: 'stop',
  description: "Stop this conversation's turn and its runs",
  options: {},
  answer: 'public',
  forModerators: true,
  async run(_, context) {
    const { bound, remembered, place, core } = context;
    const held = await core.voiceNotes.stop(
      ({ message, person }) => message.place.id === place.id && (context.owns(person) || context.moderates()),
    );
    const own = bound ?? (remembered?.thread ? undefined : remembered);
    // In a sub-agent's thread, the other runs of the channel are somebody else's business.
    const isHere = ({ id, lineage, treeId, place: asked }: Run): boolean =>
      treeId === place.id || asked.id === place.id || [id, ...lineage].includes(own?.runId ?? '');
    const landings = await stopLandings(
      context,
      ({ key, treeId }, job) => key === own?.key || treeId === place.id || job.place.id === place.id,
    );
    return stopWork(context, (await context.liveRuns()).filter(isHere), await context.session(), { held, landings });
  },
});

async function runsOnCard(context: CommandContext, key: string): Promise<Run[]> {
  const live = await context.liveRuns();
  const shown = (await context.sessionsOf(live)).filter((session) => session.cardKey === key);
  return live.filter(({ id }) => shown.some(({ runId }) => runId === id));
}

/** The "Stop all" button of a card that several sub-agents share. */
export const stopCard = defineCommand({
  name: 'stop-card',
  description: 'Stop all the sub-agents of a card',
  options: { run: required(name("Its first run's id")) },
  answer: 'public',
  forModerators: true,
  hidden: true,
  async run({ run: firstRunId }, context) {
    return stopWork(context, await runsOnCard(context, cardKey(firstRunId)), undefined, {});
  },
});

/** "Stop this run", in the menu of any of the bot's messages. */
export const stopMessage = defineCommand({
  name: 'stop-message',
  description: 'Stop this run',
  options: { message: required(name("The message's id")) },
  answer: 'secret',
  forModerators: true,
  hidden: true,
  async run({ message }, context) {
    const { store, access } = context.core;
    const sent = await store.sent.get(message);
    const session =
      sent?.conversationId === context.place.id ? await store.sessions.get(sent.sessionKey ?? '') : undefined;
    if (!session)
      throw new Refusal("That message belongs to no run. Pick a run's card or one of its answers, or use `/stop`.");
    const run = session.child && (await latestRun(context, session));
    const personId = sent?.personId ?? run?.requester.id ?? session.turn?.requester.id;
    const isCard = sent?.postKey.startsWith(cardKey(''));
    const below = isCard
      ? await runsOnCard(context, sent?.postKey ?? '')
      : (await store.runs.liveUnder(session.key)).filter(({ requester }) => requester.id === personId);
    const isTheirs = ({ requester }: Turn): boolean => !isCard && requester.id === personId;
    const text = await stopWork(context, run ? [run] : below, turnsOf(session).some(isTheirs) ? session : undefined, {
      isMeant: isTheirs,
    });
    const mayBlock = personId && personId !== context.person.id && context.place.guildId && (await context.moderates());
    if (!mayBlock || (await access.operatorIds(store)).includes(personId)) return text;
    const block = {
      label: 'Block them for 24 hours',
      command: `/access deny ${personId} 24h`,
      style: 'danger',
    } as const;
    return { text: `${text} That message was for ${mention(personId)}.`, buttons: [block] };
  },
});
