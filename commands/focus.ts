import { Refusal } from '../src/base/errors.js';
import { agentNamed } from '../src/core/bindings/routing.js';
import { requireBindings } from '../src/core/bindings/settings.js';
import { defineCommand } from '../src/core/commands/command.js';
import { offer, target } from '../src/core/commands/targets.js';
import { link, mention, titleOf } from '../src/core/delivery/markup.js';
import { isOpenTo } from '../src/core/policy/access.js';
import { requireOpenTo } from '../src/core/policy/privacy.js';
import type { SubAgentSession } from '../src/infra/store/records.js';
import type { Transaction } from '../src/infra/store/store.js';

export const focus = defineCommand({
  name: 'focus',
  example: '1',
  description: 'Talk to a run in this thread, or in a new one',
  options: {
    target: { ...target(), complete: async (typed, context) => offer(typed, await context.orChannel(typed)) },
  },
  answer: 'public',
  async run({ target: named }, context) {
    const { store, threads, access, config } = context.core;
    const { person, place, binding } = context;
    requireBindings(config);
    if (place.kind === 'terminal') throw new Refusal('The terminal has no threads. Use `/subagents send`.');
    const { key, child, origin, agentId, thread: own } = await (await context.orChannel(named)).target(named);
    if (place.kind === 'channel' && own?.kind === 'thread' && isOpenTo(own, place)) {
      return `🧵 ${titleOf(child)} has a thread already: ${link(own.id)}.`;
    }
    if (child && !context.owns(child.owner))
      throw new Refusal(`Only ${mention(child.owner.id)} or an operator can focus that run.`);
    if (!context.isOperator && !isOpenTo(origin, place)) {
      throw new Refusal(
        `That run belongs to ${link(origin.id)}. Only an operator can bring it to where other people can read it.`,
      );
    }
    if (binding && context.bound && binding.boundBy !== person.id && !(await context.moderates())) {
      throw new Refusal(`${mention(binding.boundBy)} bound this thread, so only they or a moderator can change that.`);
    }
    await access.require(store, person, place, agentNamed(config, agentId));
    const fresh = async (tx: Transaction): Promise<SubAgentSession> => {
      const session = await tx.sessions.get(key);
      if (!session?.child || session.state === 'held')
        throw new Refusal('That run has yet to start. Try again in a moment.');
      // What somebody has said in their own direct conversation is theirs to take elsewhere.
      if (session.privateTo?.personId === person.id && session.privateTo.id !== place.id) {
        session.privateTo = undefined;
      }
      requireOpenTo(session, place);
      return session;
    };
    if (place.kind !== 'channel') {
      await store.transaction({ tree: context.tree }, async (tx) =>
        threads.focus(tx, await fresh(tx), place, person.id),
      );
      const text = `🧵 Messages here now go to ${titleOf(child)}. \`/unfocus\` ends that.`;
      const note = 'Once it is spoken to here, it answers only here.';
      return { text, footer: (place.private || place.kind === 'direct') && place.id !== origin.id ? note : undefined };
    }
    const { thread } = await threads.whenOpened(context.tree, async (tx) => {
      const session = await fresh(tx);
      await threads.order(tx, session, place, person);
      return session;
    });
    return `🧵 Talk to ${titleOf(child)} in ${link(thread?.id ?? place.id)}.`;
  },
});

export const unfocus = defineCommand({
  name: 'unfocus',
  description: "Stop sending this thread's messages to its sub-agent",
  options: {},
  answer: 'public',
  forModerators: true,
  async run(_, context) {
    const { store, bindings, config, audit } = context.core;
    const { binding, bound, person, place } = context;
    if (!binding) {
      if (await store.transaction({ tree: context.tree }, (tx) => bindings.forgetLapsed(tx, place.id)))
        return 'Unbound: a mention here starts afresh.';
      requireBindings(config);
      throw new Refusal('Nothing is bound here. `/focus` binds a thread to a run.');
    }
    if (bound) await context.requireBindingRights(binding, 'unfocus this thread');
    await store.transaction({ tree: context.tree }, async (tx) => {
      await bindings.unbind(tx, place.id);
      audit.record(tx, { action: 'unfocus', by: person.id, sessionKey: binding.sessionKey });
    });
    if (!bound) return 'Unbound.';
    const text = `Unbound: messages here no longer go to ${titleOf(bound.child)}. It keeps what it knows.`;
    return { text, buttons: [{ label: 'Focus again', command: `/focus ${bound.id}` }] };
  },
});

/** The Resume button of an expiry notice. */
export const resume = defineCommand({
  name: 'resume',
  description: 'Bind this thread again to the session that it had',
  options: {},
  answer: 'public',
  hidden: true,
  async run(_, context) {
    const { store, threads, access, config } = context.core;
    const { person, place } = context;
    requireBindings(config);
    if (context.binding) throw new Refusal('It has been resumed already. Just write here.');
    const session = await threads.lapsedIn(store, place);
    if (!session || !(await context.views(session))) {
      throw new Refusal('There is nothing to resume here: the session has moved or is gone. Use `/focus`.');
    }
    requireOpenTo(session, place);
    await access.require(store, person, place, agentNamed(config, session.agentId));
    await store.transaction({ tree: context.tree }, (tx) => threads.resume(tx, place));
    return `🧵 Messages here go to ${titleOf(session.child)} again.`;
  },
});
