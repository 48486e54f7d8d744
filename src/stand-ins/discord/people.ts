import { Refusal } from '../../base/errors.js';
import { type Command, fillOptions, named, type OptionValue } from './commands.js';
import { INTERACTION_TYPES, Interaction } from './interaction.js';
import { type Component, type Embed, flatten } from './message-schemas.js';
import { edit, MAX_FILE_BYTES, post, remove, removeInBulk, store, touch } from './messages.js';
import type { Channel, Message, Poll, User } from './model.js';
import { can, need, needSend, needView, permissionsIn } from './permissions.js';
import { wireChannel, wireMember, wireMembership, wireMessage, wireRole, wireUser } from './wire.js';
import { type ThreadOptions, World } from './world.js';

const ACKNOWLEDGE_MS = 3000;

interface SayOptions {
  replyTo?: Message;
  /** Whether a reply pings the author of `replyTo`, as it does unless switched off. */
  pingReply?: boolean;
  forward?: Message;
  /** A sticker's name. */
  sticker?: string;
  /** A poll, or only its question. */
  poll?: Poll | string;
  /** Only bots and webhooks can send these. */
  embeds?: Embed[];
  components?: Component[];
  attachments?: { name: string; data: Buffer | string; contentType?: string; seconds?: number }[];
  /** Discord's number, to make a system message. */
  type?: number;
  flags?: number;
  webhookId?: string;
}

/** What people do. Whatever Discord would not let them do throws. */
export abstract class People extends World {
  /** By token, oldest first. */
  readonly interactions = new Map<string, Interaction>();
  protected readonly timers = new Set<() => void>();

  /** Whether the bot is connected to the gateway. */
  abstract get online(): boolean;

  say(user: User, channel: Channel, text: string, options: SayOptions = {}): Message {
    const { pingReply = true, attachments = [], poll, ...draft } = options;
    if (!draft.webhookId) needSend(user, channel);
    if (text.length > 4000) throw new Refusal('A message holds 4000 characters at most. Send it in parts.');
    return post(this, user, channel, {
      ...(draft.forward && { flags: 16_384 }),
      ...draft,
      poll: typeof poll === 'string' ? { question: poll, answers: { Yes: 0, No: 0 } } : poll,
      content: text.trim(),
      attachments: store(
        this,
        attachments.map((file) => ({ ...file, data: Buffer.from(file.data) })),
      ),
      allowedMentions: { parse: ['users', 'roles', 'everyone'], replied_user: pingReply },
    });
  }

  /** A voice message is one audio file, with no text. */
  speak(user: User, channel: Channel, data: Buffer | string, seconds: number, replyTo?: Message): Message {
    const attachments = [{ name: 'voice-message.ogg', contentType: 'audio/ogg', data, seconds }];
    return this.say(user, channel, '', { attachments, flags: 8192, replyTo });
  }

  editMessage(message: Message, text: string): void {
    edit(this, message, { content: text });
  }

  deleteMessage(message: Message): void {
    remove(this, message);
  }

  /** As a moderator's bot clears a channel: with one event for all. */
  purge(messages: [Message, ...Message[]]): void {
    removeInBulk(this, messages);
  }

  pin(message: Message): void {
    touch(this, message, { pinned: true });
  }

  /** Discord adds a link's preview a moment after the message. */
  unfurl(message: Message, embed: Embed): void {
    touch(this, message, { embeds: [embed] });
  }

  /** A thread that is made from a message starts with an empty one, which refers to it. */
  override addThread(parent: Channel, name: string, options: ThreadOptions = {}): Channel {
    const thread = super.addThread(parent, name, options);
    if (options.from)
      post(this, thread.owner ?? this.owner, thread, { type: 21, replyTo: options.from, allowedMentions: {} });
    return thread;
  }

  /** What "Copy Message Link" gives. */
  linkTo({ id, channel }: Message): string {
    return `https://discord.com/channels/${channel.guild?.id ?? '@me'}/${channel.id}/${id}`;
  }

  /** Runs a slash command, such as `'subagents kill'`. Users, roles and channels are passed as themselves. */
  command(user: User, channel: Channel, words: string, values: Record<string, OptionValue> = {}): Interaction {
    return this.slash(user, channel, words, values);
  }

  /** Asks for suggestions for the last of `values`. */
  autocomplete(user: User, channel: Channel, words: string, values: Record<string, OptionValue>): Interaction {
    return this.slash(user, channel, words, values, Object.keys(values).at(-1));
  }

  /** Picks a command from a message's menu. */
  messageCommand(user: User, message: Message, name: string): Interaction {
    const { id, type } = this.usable(user, message.channel, 3, name);
    const resolved = { messages: { [message.id]: wireMessage(this, message, true) } };
    const interaction = new Interaction(this, 'command', user, message.channel, name);
    return this.begin(interaction, { id, type, name, target_id: message.id, resolved });
  }

  /** Clicks a button by its label or custom id, or picks `values` in a select. */
  click(user: User, message: Message, labelOrCustomId: string, values?: string[]): Interaction {
    needView(user, message.channel);
    if (message.deleted || (message.ephemeral && message.interaction?.user !== user)) {
      throw new Refusal(`${user.name} cannot see that message.`);
    }
    const enabled = flatten(message.components).filter((each) => each.custom_id && !each.disabled);
    const { custom_id = '', type } =
      enabled.find((each) => each.custom_id === labelOrCustomId) ??
      named(
        enabled.map((each) => ({ ...each, name: each.label ?? '' })),
        labelOrCustomId,
        'enabled button',
      );
    const interaction = new Interaction(this, 'click', user, message.channel, custom_id, message);
    return this.begin(interaction, { custom_id, component_type: type, values });
  }

  /** Fills in the modal that `opener` was answered with: by custom id or label, or with one text for its only input. */
  submit(opener: Interaction, values: Record<string, string> | string): Interaction {
    const modal = opener.answer?.modal;
    if (!modal) throw new Refusal(`"${opener.name}" has opened no modal. Wait for its modal() first.`);
    const fill = (input: Component, label = input.label ?? ''): object => {
      const given = typeof values === 'string' ? values : (values[input.custom_id ?? ''] ?? values[label]);
      const value = given ?? input.value ?? '';
      const [least, most] = [input.min_length || 1, input.max_length ?? 4000];
      if ((value || input.required !== false) && (value.length < least || value.length > most)) {
        throw new Refusal(`"${label}" takes ${least} to ${most} characters.`);
      }
      return { type: input.type, custom_id: input.custom_id, value };
    };
    const components = modal.components.map(({ type, label, component, components: inputs }) => ({
      type,
      component: component && fill(component, label),
      components: inputs?.map((input) => fill(input)),
    }));
    const interaction = new Interaction(this, 'submit', opener.user, opener.channel, modal.custom_id, opener.source);
    return this.begin(interaction, { custom_id: modal.custom_id, components });
  }

  private usable(user: User, channel: Channel, type: number, name: string): Command {
    if (type === 1) needSend(user, channel);
    else needView(user, channel);
    need(user, channel, 'UseApplicationCommands');
    if (channel.archived) throw new Refusal('Commands do not work in an archived thread. Send a message first.');
    const offered = this.commands.filter((command) => {
      if (command.type !== type || command.contexts?.includes(channel.guild ? 0 : 1) === false) return false;
      if (command.default_member_permissions === null || !channel.guild) return true;
      const needed = BigInt(command.default_member_permissions);
      return needed === 0n ? can(user, channel, 'Administrator') : (permissionsIn(channel, user) & needed) === needed;
    });
    return named(offered, name, 'command');
  }

  private slash(
    user: User,
    channel: Channel,
    words: string,
    values: Record<string, OptionValue>,
    focused?: string,
  ): Interaction {
    const [name = '', ...path] = words.replace(/^\//, '').split(' ');
    const { id, type, options = [] } = this.usable(user, channel, 1, name);
    const data = { id, type, name, options: fillOptions(options, path, values, focused) };
    const interaction = new Interaction(this, focused ? 'autocomplete' : 'command', user, channel, words);
    return this.begin(interaction, { ...data, resolved: this.resolve(channel, Object.values(values)) });
  }

  private resolve(channel: Channel, values: OptionValue[]): object | undefined {
    const resolved: Record<string, Record<string, object>> = {};
    for (const value of values) {
      if (typeof value !== 'object') continue;
      const add = (kind: string, json: object): void => {
        resolved[kind] = { ...resolved[kind], [value.id]: json };
      };
      if ('history' in value) add('channels', wireChannel(value, this.bot));
      else if ('permissions' in value) add('roles', wireRole(value, this.bot));
      else {
        add('users', wireUser(value));
        const permissions = String(permissionsIn(channel, value));
        if (channel.guild?.members.has(value)) add('members', { ...wireMembership(channel.guild, value), permissions });
      }
    }
    return Object.keys(resolved).length > 0 ? resolved : undefined;
  }

  private begin(interaction: Interaction, data: object): Interaction {
    const { id, token, kind, user, channel, source } = interaction;
    const { guild } = channel;
    const permissions = String(permissionsIn(channel, user));
    const heard = this.online;
    this.interactions.set(token, interaction);
    const cancel = this.clock.after(ACKNOWLEDGE_MS, () => {
      this.timers.delete(cancel);
      if (interaction.answer) return;
      interaction.expired = true;
      if (heard && this.online) this.violations.push(`${kind} "${interaction.name}": not acknowledged within 3 s`);
      this.changed();
    });
    this.timers.add(cancel);
    const payload = {
      id,
      token,
      data,
      type: INTERACTION_TYPES[kind],
      version: 1,
      application_id: this.botId,
      channel_id: channel.id,
      channel: { ...wireChannel(channel, this.bot), permissions },
      message: source && wireMessage(this, source, true),
      app_permissions: String(permissionsIn(channel, this.bot)),
      attachment_size_limit: MAX_FILE_BYTES,
      authorizing_integration_owners: { 0: guild?.id ?? '0' },
      context: guild ? 0 : 1,
      entitlements: [],
      locale: 'en-US',
      ...(guild
        ? { guild_id: guild.id, guild_locale: 'en-US', member: { ...wireMember(guild, user), permissions } }
        : { user: wireUser(user) }),
    };
    this.dispatch({ name: 'INTERACTION_CREATE', guild, intent: 0, data: () => payload });
    this.changed();
    return interaction;
  }
}
