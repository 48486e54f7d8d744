import {
  type APIInteraction,
  ApplicationCommandOptionType,
  ApplicationCommandType,
  ChannelType,
  type Client,
  ComponentType,
  InteractionType,
  MessageFlags,
  PermissionsBitField,
  type RawFile,
  RESTJSONErrorCodes,
  InteractionResponseType as Response,
  Routes,
  TextInputStyle,
} from 'discord.js';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { Clock } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { retry } from '../../base/retry.js';
import { shorten } from '../../base/text/shorten.js';
import type { CommandAnswer, Commands, Invocation } from '../../core/commands/commands.js';
import { DeliveryFault } from '../../core/delivery/adapter.js';
import type { Caller } from '../../core/policy/access.js';
import type { Place } from '../../infra/store/records.js';
import { MESSAGE_COMMAND } from './definitions.js';
import { codeOf, faultOf } from './faults.js';
import { personOf } from './inbound.js';
import { pagesOf } from './layout.js';
import { type Places, unlessRefused } from './places.js';

interface Parts {
  client: Client;
  places: Places;
  commands: Commands;
  owners: Promise<Set<string>>;
  clock: Clock;
  log: Logger;
}

interface GivenOption {
  type: ApplicationCommandOptionType;
  name: string;
  value?: string | number | boolean;
  focused?: boolean;
  options?: GivenOption[];
}

/** A quicker answer costs one request and can be public. Discord waits 3 seconds. */
const DEFER_AFTER_MS = 800;
/** As many as fit in those 3 seconds. */
const TRIES = 4;
const FIELD = 'text';
const OUTDATED: CommandAnswer = {
  text: 'I no longer have that command. Restart Discord to see the current ones.',
  isPrivate: true,
};

const isEphemeral = ({ flags = 0 }: { flags?: number }): boolean => (flags & MessageFlags.Ephemeral) !== 0;

/** Slash commands, buttons, forms and autocomplete. Each is acknowledged in time, and ends in something visible. */
export class Interactions {
  /** The gateway may repeat an event. */
  private readonly seen = new LRUCache<string, true>({ max: 5000 });

  constructor(private readonly parts: Parts) {}

  async handle(interaction: APIInteraction): Promise<void> {
    const { commands } = this.parts;
    if (this.seen.has(interaction.id)) return;
    this.seen.set(interaction.id, true);
    const invocation = this.invocationOf(interaction);
    if (interaction.type === InteractionType.ApplicationCommandAutocomplete) {
      const focused = optionsOf(interaction.data).options.find((option) => option.focused);
      // Where the bot can't look, there is nothing to suggest.
      const caller = await this.callerOf(interaction).catch(unlessRefused);
      const choices =
        invocation && focused && caller
          ? await commands.complete(invocation.command, focused.name, String(focused.value), caller, invocation.given())
          : [];
      const fitting = choices.filter(({ name, value }) => name.length <= 100 && value.length <= 100);
      await this.callBack(interaction, Response.ApplicationCommandAutocompleteResult, { choices: fitting });
      return;
    }
    if (!invocation) return this.answer(interaction, Promise.resolve(OUTDATED));
    const isButton = interaction.type === InteractionType.MessageComponent;
    const lacking = isButton && commands.missing(invocation);
    if (lacking) return this.askFor(interaction, interaction.data.custom_id, invocation, lacking[1].description);
    const answer = this.callerOf(interaction).then((caller) => commands.run(invocation, caller, true));
    // A card shows what became of it, so the presser alone needs telling.
    const isQuiet = isButton && (interaction.message.embeds.length > 0 || isEphemeral(interaction.message));
    await this.answer(interaction, isQuiet ? answer.then((given) => ({ ...given, isPrivate: true })) : answer);
  }

  private invocationOf(interaction: APIInteraction): Invocation | undefined {
    const { commands } = this.parts;
    switch (interaction.type) {
      case InteractionType.MessageComponent:
        return commands.named(interaction.data.custom_id);
      case InteractionType.ModalSubmit: {
        const pressed = commands.named(interaction.data.custom_id);
        const fields = interaction.data.components.flatMap((row) =>
          'component' in row ? [row.component] : 'components' in row ? row.components : [],
        );
        const value = fields.flatMap((field) => ('value' in field ? String(field.value) : []))[0] ?? '';
        const [name = FIELD] = (pressed && commands.missing(pressed)) ?? [];
        return pressed && { command: pressed.command, given: () => ({ ...pressed.given(), [name]: value }) };
      }
      case InteractionType.ApplicationCommand:
      case InteractionType.ApplicationCommandAutocomplete: {
        const { data } = interaction;
        if (data.type === ApplicationCommandType.Message)
          return commands.named(`/${MESSAGE_COMMAND} ${data.target_id}`);
        const { name, options } = optionsOf(data);
        const command = commands.all.find((other) => other.name === name);
        return (
          command && {
            command,
            given: () => Object.fromEntries(options.map((option) => [option.name, String(option.value)])),
          }
        );
      }
      default:
        return undefined;
    }
  }

  private async callerOf({ member, user, guild_id: guildId, channel }: APIInteraction): Promise<Caller> {
    const { places, owners } = this.parts;
    const [who, id] = [member?.user ?? user, channel?.id];
    if (!who || !id) throw new Error('an interaction came without its user or its channel');
    const explain = (error: unknown): never => {
      if (channel?.type !== ChannelType.PrivateThread || codeOf(error) !== RESTJSONErrorCodes.MissingAccess)
        throw error;
      throw new DeliveryFault('refused', 'I am not in this private thread. Mention me here, then try again.');
    };
    const place: Place = guildId ? await places.placeOf(id).catch(explain) : { id, kind: 'direct', personId: who.id };
    return places.caller(personOf(who, member, await owners, guildId), place);
  }

  /** A form must be the first response, so it can't be deferred. */
  private async askFor(
    interaction: APIInteraction,
    customId: string,
    invocation: Invocation,
    label: string,
  ): Promise<void> {
    let title: string;
    try {
      title = await this.parts.commands.formTitle(invocation, await this.callerOf(interaction));
    } catch (error) {
      return this.answer(interaction, Promise.resolve({ text: messageOf(error), isPrivate: true }));
    }
    const input = { type: ComponentType.TextInput, custom_id: FIELD, style: TextInputStyle.Paragraph, required: true };
    const components = [{ type: ComponentType.Label, label: shorten(label, 45), component: input }];
    await this.callBack(interaction, Response.Modal, {
      custom_id: customId,
      title: shorten(title, 45),
      components,
    });
  }

  private async answer(interaction: APIInteraction, coming: Promise<CommandAnswer>): Promise<void> {
    const isPageTurn =
      interaction.type === InteractionType.MessageComponent && interaction.data.custom_id.includes(' --page ');
    const inPlace = isPageTurn && isEphemeral(interaction.message);
    let deferred: Promise<boolean> | undefined;
    const timer = setTimeout(() => {
      deferred = inPlace
        ? this.callBack(interaction, Response.DeferredMessageUpdate)
        : this.callBack(interaction, Response.DeferredChannelMessageWithSource, { flags: MessageFlags.Ephemeral });
      deferred.catch(() => {});
    }, DEFER_AFTER_MS);
    const answer = await coming.catch(
      (error: unknown): CommandAnswer => ({ text: `⚠️ I could not do that: ${messageOf(error)}`, isPrivate: true }),
    );
    const [page] = pagesOf({ ...answer, footer: mutedIn(interaction) ?? answer.footer }, false, { asOne: true });
    const files = await page?.files();
    clearTimeout(timer);
    if (deferred) {
      if (!(await deferred)) return;
      const route = Routes.webhookMessage(interaction.application_id, interaction.token);
      await this.deliver(() => this.parts.client.rest.patch(route, { body: page?.body, files, auth: false }));
    } else if (inPlace) await this.callBack(interaction, Response.UpdateMessage, page?.body, files);
    else {
      const flags = (page?.body.flags ?? 0) | (answer.isPrivate ? MessageFlags.Ephemeral : 0);
      await this.callBack(interaction, Response.ChannelMessageWithSource, { ...page?.body, flags }, files);
    }
  }

  private callBack({ id, token }: APIInteraction, type: Response, data?: object, files?: RawFile[]): Promise<boolean> {
    const route = Routes.interactionCallback(id, token);
    return this.deliver(() => this.parts.client.rest.post(route, { body: { type, data }, files, auth: false }));
  }

  /**
   * Says whether the response arrived. The command has run by now, and somebody who sees no answer would run it again.
   * Discord takes one response to an interaction, so one of unknown outcome can simply be repeated.
   */
  private async deliver(request: () => Promise<unknown>): Promise<boolean> {
    const { clock, log } = this.parts;
    try {
      await retry({ clock, signal: new AbortController().signal }, request, (error, failures) => {
        if (failures === TRIES || faultOf(error).kind !== 'passing') throw error;
      });
      return true;
    } catch (error) {
      const fault = faultOf(error);
      if (codeOf(fault) === RESTJSONErrorCodes.InteractionHasAlreadyBeenAcknowledged) return true;
      if (fault.kind !== 'passing' && codeOf(fault) !== RESTJSONErrorCodes.UnknownInteraction) throw error;
      log.warn({ reason: fault.message }, 'the answer to a command did not reach Discord in time');
      return false;
    }
  }
}

/** Discord offers commands even where the bot may not write, and whatever they start would go unheard. */
function mutedIn({ guild_id: guildId, channel, app_permissions: granted }: APIInteraction): string | undefined {
  const send = channel && 'thread_metadata' in channel ? 'SendMessagesInThreads' : 'SendMessages';
  if (!guildId || new PermissionsBitField(BigInt(granted)).has(['ViewChannel', send])) return undefined;
  return "⚠️ I can't post here, so results won't show. I need View Channel and Send Messages (in threads too).";
}

function optionsOf(data: { name: string; options?: GivenOption[] }): { name: string; options: GivenOption[] } {
  const [first] = data.options ?? [];
  const isSubcommand = first?.type === ApplicationCommandOptionType.Subcommand;
  return isSubcommand
    ? { name: `${data.name} ${first.name}`, options: first.options ?? [] }
    : { name: data.name, options: data.options ?? [] };
}
