import { Refusal } from '../src/base/errors.js';
import { parseDuration } from '../src/base/text/duration.js';
import { plural } from '../src/base/text/shorten.js';
import { among, defineCommand, name, required, someone } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { mention, timestamp } from '../src/core/delivery/markup.js';
import type { AccessRule } from '../src/infra/store/records.js';
import type { Transaction } from '../src/infra/store/store.js';
import { ruleKey } from '../src/infra/store/tables.js';

const shared = { answer: 'private', forModerators: true, forManagers: true } as const;

/** Returns the server's id. */
async function requireRank(context: CommandContext, rank: 'moderator' | 'manager' | 'operator'): Promise<string> {
  const { guildId } = context.place;
  if (!guildId) throw new Refusal('`/access` is about a server, so use it in one.');
  if (context.isOperator) return guildId;
  if (rank === 'moderator' && (await context.moderates())) return guildId;
  if (rank !== 'operator' && (await context.caller.rightsIn(context.place)).manageServer) return guildId;
  const wanted = { moderator: 'a moderator', manager: 'somebody with Manage Server', operator: 'an operator' };
  throw new Refusal(`Only ${wanted[rank]} can do that.`);
}

function change(
  tx: Transaction,
  { core: { log }, person }: CommandContext,
  rule: Omit<AccessRule, 'by'>,
  holds: boolean,
): void {
  if (holds) tx.access.put({ ...rule, by: person.id });
  else tx.access.delete(ruleKey(rule));
  tx.afterCommit(() => log.info({ action: 'access', by: person.id, ...rule, holds }, 'audit'));
}

const nameOf = ({ kind, id }: AccessRule['subject']): string =>
  ({ person: mention(id), role: `<@&${id}>`, server: 'everybody' })[kind];

const allow = defineCommand({
  name: 'access allow',
  description: 'Let a person or a role in (operators)',
  options: {
    user: someone('user', 'A person'),
    role: someone('role', 'A role'),
    duration: name('For how long; "off" takes it back'),
  },
  ...shared,
  async run({ user, role, duration }, context) {
    const guildId = await requireRank(context, 'operator');
    const id = user ?? role;
    if (!id || (user && role)) throw new Refusal('Name either a user or a role.');
    const subject = { kind: user ? 'person' : id === guildId ? 'server' : 'role', id } as const;
    const forMs = duration === undefined ? undefined : parseDuration(duration);
    const until = forMs && context.core.clock.now() + forMs;
    await context.core.store.transaction('shared', (tx) =>
      change(tx, context, { guildId, subject, effect: 'allow', until }, forMs !== 0),
    );
    if (forMs === 0) return `${nameOf(subject)} is no longer let in by \`/access\`.`;
    await context.core.store.transaction('shared', (tx) =>
      change(tx, context, { guildId, subject, effect: 'deny' }, false),
    );
    return `${nameOf(subject)} is let in${until ? ` until ${timestamp(until, 'f')}` : ''}.`;
  },
});

const deny = defineCommand({
  name: 'access deny',
  description: 'Block a person for a time, and stop their work (moderators)',
  options: {
    user: required(someone('user', 'Who')),
    duration: name('24h unless you say; "off" lifts the block', (typed) => among(['1h', '24h', '7d', 'off'], typed)),
  },
  ...shared,
  async run({ user, duration = '24h' }, context) {
    const { store, access, control, schedules, clock } = context.core;
    const guildId = await requireRank(context, 'moderator');
    if ((await access.operatorIds(store)).includes(user)) throw new Refusal("An operator can't be blocked.");
    const forMs = parseDuration(duration);
    const rule = {
      guildId,
      subject: { kind: 'person', id: user },
      effect: 'deny',
      until: clock.now() + forMs,
    } as const;
    return store.transaction('everything', async (tx) => {
      change(tx, context, rule, forMs > 0);
      if (forMs === 0) return `${mention(user)} is no longer blocked.`;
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
    description: `${holds ? 'Serve only operators in this server' : 'End a pause'} (Manage Server)`,
    options: {},
    ...shared,
    async run(_, context) {
      const guildId = await requireRank(context, 'manager');
      await context.core.store.transaction('shared', (tx) =>
        change(tx, context, { guildId, subject: { kind: 'server', id: guildId }, effect: 'pause' }, holds),
      );
      return holds ? '⏸️ Paused: only operators are served here until `/access resume`.' : '▶️ Resumed.';
    },
  }),
);

const list = defineCommand({
  name: 'access list',
  description: 'Who is let in, and who is blocked (moderators)',
  options: {},
  ...shared,
  answer: 'secret',
  async run(_, context) {
    const { store, config, clock } = context.core;
    const guildId = await requireRank(context, 'moderator');
    const guild = config.channels.discord.guilds[guildId];
    const listed = [
      ...(guild?.users ?? []).map(mention),
      ...(guild?.roles ?? []).map((id) => nameOf({ kind: 'role', id })),
    ];
    const where = guild?.channels
      ? `, in ${Object.keys(guild.channels)
          .map((id) => `<#${id}>`)
          .join(' ')}`
      : '';
    const byConfig = guild
      ? `✅ By the config: ${guild.users || guild.roles ? listed.join(' ') : 'everybody'}${where}`
      : [];
    const rules = (await store.access.onServer(guildId)).filter(({ until }) => !until || until > clock.now());
    const rows = rules.map(({ effect, subject, by, until }) => {
      const what = { allow: `✅ ${nameOf(subject)}`, deny: `⛔ ${nameOf(subject)}`, pause: '⏸️ Paused' }[effect];
      return `${what}, by ${mention(by)}${until ? ` until ${timestamp(until, 'f')}` : ''}`;
    });
    return { text: '', lines: ['✅ Operators, always', byConfig, rows].flat() };
  },
});

export const access = [allow, deny, ...pauses, list];
