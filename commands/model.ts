import { Refusal } from '../src/base/errors.js';
import { agentNamed } from '../src/core/bindings/routing.js';
import { among, choice, defineCommand, name } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { mention, titleOf } from '../src/core/delivery/markup.js';
import type { ModeSubject } from '../src/core/policy/modes.js';
import { modelNamed, modelsOf, thinkingOf } from '../src/core/sessions/model-choice.js';
import { usualModels, usualThinking } from '../src/core/subagents/spawn-options.js';
import type { Agent } from '../src/infra/config/config.js';
import { THINKING_LEVELS } from '../src/infra/config/schema.js';
import type { ModelChoice } from '../src/infra/store/records.js';
import type { Transaction } from '../src/infra/store/store.js';

const DEFAULT = 'default';
const OFFERED = 15;

/** Why the caller may not change the model here, if they may not. A direct conversation is its person's own. */
async function objection(context: CommandContext): Promise<string | undefined> {
  const owner = context.bound?.child?.owner;
  const isOwn = owner ? context.owns(owner) : !context.place.guildId;
  if (isOwn || (await context.moderates())) return undefined;
  if (owner) return `Only ${mention(owner.id)}, a moderator or an operator can change this sub-agent's model.`;
  return (
    'Only a moderator or an operator can change the model of a conversation that everybody shares. ' +
    'To pick one for yourself, use `/subagents spawn` with `model` and `thread`.'
  );
}

/** Changes what is named and leaves the rest. With `fromDefault`, the rest goes back to what the config gives. */
async function save(
  tx: Transaction,
  context: CommandContext,
  agent: Agent,
  wanted: ModelChoice,
  fromDefault: boolean,
): Promise<ModeSubject> {
  const { audit, outbox, config } = context.core;
  const topLevel = await context.topLevel(tx);
  const session = (context.bound && (await tx.sessions.get(context.bound.key))) ?? topLevel;
  const { child } = session;
  if (child) {
    const models = fromDefault ? usualModels(agent, topLevel) : child.models;
    const thinking = fromDefault ? usualThinking(config, agent, topLevel) : child.thinking;
    child.models = wanted.models ?? [...models];
    child.thinking = wanted.thinking ?? thinking;
    await outbox.refreshCard(tx, session);
  } else {
    const kept = fromDefault ? undefined : session.modelChoice;
    session.modelChoice = { models: wanted.models ?? kept?.models, thinking: wanted.thinking ?? kept?.thinking };
  }
  const now = { model: modelsOf(session, agent)[0], thinking: thinkingOf(session, agent) };
  audit.record(tx, { action: 'model', by: context.person.id, sessionKey: session.key, ...now });
  return session;
}

function describe(session: ModeSubject, agent: Agent): string {
  const [primary, ...fallbacks] = modelsOf(session, agent).map((one) => `\`${one}\``);
  const thinking = thinkingOf(session, agent);
  const fallingBack = fallbacks.length > 0 ? `, falling back to ${fallbacks.join(', ')}` : '';
  return `${primary}${fallingBack}${thinking ? `, with thinking **${thinking}**` : ''}`;
}

export const model = defineCommand({
  name: 'model',
  description: "Show or change the model of this thread's sub-agent, or of this conversation",
  options: {
    name: name('Which model; "default" goes back to the usual one', (typed, { core }) =>
      among([...core.models.names(), DEFAULT], typed),
    ),
    thinking: choice('How hard it thinks', THINKING_LEVELS),
  },
  answer: 'public',
  forModerators: true,
  async run({ name: named, thinking }, context) {
    const { store, models, config } = context.core;
    await context.requireView();
    const subject = await context.subject();
    const agent = agentNamed(config, subject.agentId);
    const who = subject.child ? titleOf(subject.child) : 'This conversation';
    if (agent.runtime) return `${who} works through an outside harness, which picks its own model.`;
    const refusal = await objection(context);
    if (!named && !thinking) {
      const offered = [...models.names().slice(0, OFFERED), DEFAULT].map((one) => `\`${one}\``).join(', ');
      return { text: `${who} uses ${describe(subject, agent)}.`, footer: refusal ?? `\`/model\` takes: ${offered}` };
    }
    if (refusal) throw new Refusal(refusal);

    const fromDefault = named?.toLowerCase() === DEFAULT;
    const chosen = named && !fromDefault ? [modelNamed(models, named, context.isOperator)] : undefined;
    const changed = await store.transaction({ tree: context.tree }, (tx) =>
      save(tx, context, agent, { models: chosen, thinking }, fromDefault),
    );
    return `🧠 ${who} now uses ${describe(changed, agent)}. It keeps all that has been said.`;
  },
});
