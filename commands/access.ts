import { Refusal } from '../src/base/errors.js';
import { parseDuration } from '../src/base/text/duration.js';
import { plural } from '../src/base/text/shorten.js';
import { channelOf, directTo } from '../src/core/bindings/routing.js';
import { among, defineCommand, name, required, SERVER_ROWS, someone } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { link, mention, timestamp } from '../src/core/delivery/markup.js';
import type { AccessRule } from '../src/infra/store/records.js';
import type { Transaction } from '../src/infra/store/store.js';
import { ruleKey } from '../src/infra/store/tables.js';

const shared = { answer: 'private', forModerators: true, forManagers: true, needsServer: true } as const;

/** These commands run only in a server. */
const serverOf = ({ place }: CommandContext): string => place.guildId as string;

/** Sets or lifts a rule, and says whether it was in force before. */
async function change(
  tx: Transaction,
  { core: { audit, clock }, person, place }: CommandContext,
  rule: Omit<AccessRule, 'by'>,
  holds: boolean,
): Promise<boolean> {
  const old = await tx.access.get(ruleKey(rule));
  const held = old !== undefined && (old.until ?? Infinity) > clock.now();
  if (holds) tx.access.put({ ...rule, by: person.id });
  else if (old) tx.access.delete(ruleKey(rule));
  if (holds || held) {
    const text = noticeOf(mention(person.id), rule, holds);
    await audit.report(tx, { action: 'access', by: person.id, ...rule, holds }, { place, text });
  }
  return held;
}

const nameOf = ({ kind, id }: AccessRule['subject']): string =>
  ({ person: mention(id), role: `<@&${id}>`, server: 'everybody' })[kind];

function noticeOf(by: string, { effect, subject, until }: Omit<AccessRule, 'by'>, holds: boolean): string {
  const whom = nameOf(subject);
  const end = until ? ` until ${timestamp(until, 'f')}` : '';
  switch (effect) {
    case 'allow':
      return holds ? `✅ ${by} let ${whom} in${end}.` : `🚪 ${by} no longer lets ${whom} in.`;
    case 'deny':
      return holds ? `⛔ ${by} blocked ${whom}${end}.` : `✅ ${by} lifted the block on ${whom}.`;
    case 'pause':
      return holds ? `⏸️ ${by} paused me in this server.` : `▶️ ${by} ended the pause.`;
  }
}

const allow = defineCommand({
  name: 'access allow',
  description: 'Let a person or a role in',
  options: {
    user: someone('user', 'A person'),
    role: someone('role', 'A role'),
    duration: name('For how long; "off" takes it back'),
  },
  example: '@name 7d',
  ...shared,
  rank: 'operator',
  async run({ user, role, duration }, context) {
    const guildId = serverOf(context);
    const id = user ?? role;
    if (!id || (user && role)) throw new Refusal('Name either a user or a role.');
    // A server's own id is its @everyone role.
    const group = role === guildId ? 'server' : 'role';
    const subject = { kind: user ? 'person' : group, id } as const;
    const forMs = duration === undefined ? undefined : parseDuration(duration);
    const until = forMs && context.core.clock.now() + forMs;
    return context.core.store.transaction('shared', async (tx) => {
      const held = await change(tx, context, { guildId, subject, effect: 'allow', until }, forMs !== 0);
      if (forMs === 0 && held) return `${nameOf(subject)} is no longer let in by \`/access\`.`;
      if (forMs === 0) return `${nameOf(subject)} was not let in by \`/access\`, so nothing has changed.`;
      await change(tx, context, { guildId, subject, effect: 'deny' }, false);
      return `${nameOf(subject)} is let in${until ? ` until ${timestamp(until, 'f')}` : ''}.`;
    });
  },
});

const deny = defineCommand({
  name: 'access deny',
  description: 'Block a person for a time, and stop their work',
  options: {
    user: required(someone('user', 'Who')),
    duration: name('24h unless you say; "off" lifts the block', (typed) => among(['1h', '24h', '7d', 'off'], typed)),
  },
  example: '@name 1h',
  ...shared,
  rank: 'moderator',
  async run({ user, duration = '24h' }, context) {
    const { store, access, control, schedules, outbox, clock } = context.core;
    const guildId = serverOf(context);
    const forMs = parseDuration(duration);
    if (forMs > 0 && user === context.person.id) throw new Refusal("You can't block yourself.");
    if (forMs > 0 && (await access.operatorIds(store)).includes(user))
      throw new Refusal("An operator can't be blocked.");
    const rule = {
      guildId,
      subject: { kind: 'person', id: user },
      effect: 'deny',
      until: clock.now() + forMs,
    } as const;
    return store.transaction('everything', async (tx) => {
      const held = await change(tx, context, rule, forMs > 0);
      if (forMs === 0 && held) return `${mention(user)} is no longer blocked.`;
      if (forMs === 0) return `${mention(user)} was not blocked, so nothing has changed.`;
      const text =
        `⛔ A moderator has blocked you from using me in the server of ${link(channelOf(context.place))} until ` +
        `${timestamp(rule.until, 'f')}. Any work and schedules that you had there have ended.`;
      // As a provisional post, it is dropped if they take no direct messages.
      await outbox.say(tx, directTo(user), { text }, { provisional: true, kept: false });
      const stopped = await control.stopPerson(tx, guildId, user, context.person.id);
      const removed = await schedules.removeAllOf(tx, guildId, user, context.person.id);
      const sentences = [
        `⛔ ${mention(user)} is blocked until ${timestamp(rule.until, 'f')}.`,
        stopped > 0 && `Stopped ${plural(stopped, 'run')}.`,
        removed > 0 && `Removed ${plural(removed, 'schedule')}.`,
      ];
      return sentences.filter(Boolean).join(' ');
    });
  },
});

const pauses = [true, false].map((holds) =>
  defineCommand({
    name: `access ${holds ? 'pause' : 'resume'}`,
    description: holds ? 'Serve only operators in this server' : 'End a pause',
    options: {},
    ...shared,
    rank: 'manager',
    async run(_, context) {
      const guildId = serverOf(context);
      const held = await context.core.store.transaction('shared', (tx) =>
        change(tx, context, { guildId, subject: { kind: 'server', id: guildId }, effect: 'pause' }, holds),
      );
      if (held === holds) return held ? 'I was paused here already.' : 'I was not paused here, so nothing has changed.';
      return holds ? '⏸️ Paused: only operators are served here until `/access resume`.' : '▶️ Resumed.';
    },
  }),
);

const list = defineCommand({
  name: 'access list',
  description: 'Who is let in, and who is blocked',
  options: { user: someone('user', 'Leave out the rules about other people') },
  ...shared,
  rank: 'moderator',
  answer: 'secret',
  async run({ user }, context) {
    const { store, config, clock } = context.core;
    const guildId = serverOf(context);
    const guild = config.channels.discord.guilds[guildId];
    const listed = [
      ...(guild?.users ?? []).map(mention),
      ...(guild?.roles ?? []).map((id) => nameOf({ kind: 'role', id })),
    ];
    const where = guild?.channels ? `, in ${Object.keys(guild.channels).map(link).join(' ')}` : '';
    const who = guild?.users || guild?.roles ? listed.join(' ') : 'everybody';
    const byConfig = guild ? `✅ By the config: ${who}${where}` : [];
    const stored = await (user ? store.access.bearingOn(guildId, user) : store.access.onServer(guildId, SERVER_ROWS));
    const footer = !user && stored.length === SERVER_ROWS ? 'There may be more. Name a user to see theirs.' : undefined;
    const rules = stored.filter(({ until }) => !until || until > clock.now());
    const rows = rules.map(({ effect, subject, by, until }) => {
      const what = { allow: `✅ ${nameOf(subject)}`, deny: `⛔ ${nameOf(subject)}`, pause: '⏸️ Paused' }[effect];
      return `${what}, by ${mention(by)}${until ? ` until ${timestamp(until, 'f')}` : ''}`;
    });
    return { text: '', lines: ['✅ Operators, always', byConfig, rows].flat(), footer };
  },
});

export const access = [allow, deny, ...pauses, list];
