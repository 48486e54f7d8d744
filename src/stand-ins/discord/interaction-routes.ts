import { z } from 'zod';
import { choiceList } from './commands.js';
import { fail, invalid, parse } from './errors.js';
import { INTERACTION_TYPES, type Interaction, type InteractionAnswer } from './interaction.js';
import { type MessageBody, messageBody, modalBody } from './message-schemas.js';
import { allowedIn, compose, type Draft, edit, post, remove } from './messages.js';
import { FLAGS, type Message, timeOf } from './model.js';
import type { Call, Routes } from './route.js';
import { wireMessage } from './wire.js';
import type { World } from './world.js';

const TOKEN_LIFE_MS = 15 * 60_000;
const RESPONSE_TYPES = { command: [4, 5, 9], click: [4, 5, 6, 7, 9], autocomplete: [8], submit: [4, 5, 6, 7] };

const callbackBody = z.discriminatedUnion('type', [
  z.object({ type: z.literal([4, 7]), data: messageBody }),
  z.object({ type: z.literal([5, 6]), data: z.object({ flags: z.literal([0, 64]).nullish() }).nullish() }),
  z.object({ type: z.literal(8), data: z.object({ choices: choiceList }) }),
  z.object({ type: z.literal(9), data: modalBody }),
]);

/** `interactions` is by token. None of these routes depends on the bot's rights in the channel. */
export function interactionRoutes(world: World, interactions: ReadonlyMap<string, Interaction>): Routes {
  const wire = (message: Message): object => wireMessage(world, message, true);

  function send(interaction: Interaction, draft: Draft, flags: number | null | undefined): Message {
    const { id, kind, user, name, channel } = interaction;
    if (channel.deleted) fail('unknownChannel');
    const hidden = (flags ?? 0) & FLAGS.ephemeral;
    const message = post(world, world.bot, channel, {
      ...draft,
      type: kind === 'command' ? 20 : 19,
      flags: (draft.flags ?? 0) | hidden,
      ephemeral: hidden !== 0,
      webhookId: world.botId,
      interaction: { id, user, type: INTERACTION_TYPES[kind], name: kind === 'command' ? name : undefined },
    });
    interaction.messages.push(message);
    return message;
  }

  function create(call: Call, interaction: Interaction, body: MessageBody): Message {
    const draft = { ...compose(world, body, call.files), allowedMentions: allowedIn(world, body, call.name, true) };
    return send(interaction, draft, body.flags);
  }

  function update(call: Call, message: Message | undefined, body: MessageBody): Message {
    if (!message || message.deleted || message.channel.deleted) fail('unknownMessage');
    if (message.channel.archived && !message.ephemeral) fail('archived');
    edit(world, message, compose(world, body, call.files, message), allowedIn(world, body, call.name, true));
    return message;
  }

  function respond(call: Call, interaction: Interaction): InteractionAnswer {
    const { type, data } = parse(callbackBody, call.body);
    if (!RESPONSE_TYPES[interaction.kind].includes(type) || ((type === 6 || type === 7) && !interaction.source)) {
      invalid('type', `Type ${type} cannot answer this interaction.`);
    }
    switch (type) {
      case 4:
      case 7: {
        const original = type === 4 ? create(call, interaction, data) : update(call, interaction.source, data);
        return { type, original, settled: original };
      }
      case 5:
        return { type, original: send(interaction, { flags: FLAGS.loading }, data?.flags) };
      case 6:
        return { type, original: interaction.source };
      case 8:
        return { type, choices: data.choices };
      case 9:
        return { type, modal: data };
    }
  }

  function webhookOf({ params: [id, token = ''] }: Call): { interaction: Interaction; answer: InteractionAnswer } {
    const interaction = interactions.get(token);
    if (id !== world.botId || !interaction?.answer) fail('unknownWebhook');
    if (world.clock.now() - timeOf(interaction.id) > TOKEN_LIFE_MS) fail('expiredToken');
    return { interaction, answer: interaction.answer };
  }

  function messageOf(call: Call): Message {
    const { interaction, answer } = webhookOf(call);
    const id = call.params[2];
    const message = [answer.original, ...interaction.messages].find((each, i) =>
      id === '@original' ? i === 0 : each?.id === id,
    );
    return message && !message.deleted ? message : fail('unknownMessage');
  }

  return {
    'POST /interactions/:id/:token/callback'(call) {
      const interaction = interactions.get(call.params[1] ?? '');
      if (!interaction || interaction.id !== call.params[0] || interaction.expired) fail('unknownInteraction');
      if (interaction.answer) fail('alreadyAcknowledged');
      interaction.answer = respond(call, interaction);
      if (call.query.with_response !== 'true') return undefined;
      const { type, original } = interaction.answer;
      return {
        interaction: {
          id: interaction.id,
          type: INTERACTION_TYPES[interaction.kind],
          response_message_id: original?.id,
          response_message_loading: type === 5,
          response_message_ephemeral: original?.ephemeral,
        },
        resource: { type, message: original && wire(original) },
      };
    },
    'POST /webhooks/:id/:token'(call) {
      const { interaction, answer } = webhookOf(call);
      const body = parse(messageBody, call.body);
      // A follow-up straight after deferring fills the placeholder, and is as visible as that was.
      const fills = answer.type === 5 && !answer.settled && !answer.original?.deleted;
      const message = fills ? update(call, answer.original, body) : create(call, interaction, body);
      answer.settled ??= message;
      return wire(message);
    },
    'GET /webhooks/:id/:token/messages/:id': (call) => wire(messageOf(call)),
    'PATCH /webhooks/:id/:token/messages/:id'(call) {
      const message = update(call, messageOf(call), parse(messageBody, call.body));
      webhookOf(call).answer.settled ??= message;
      return wire(message);
    },
    'DELETE /webhooks/:id/:token/messages/:id': (call) => remove(world, messageOf(call)),
  };
}
