import { z } from 'zod';
import { Refusal } from '../base/errors.js';
import type { Modal } from '../stand-ins/discord/message-schemas.js';
import { findMessage } from '../stand-ins/discord/messages.js';
import type { Interaction, Message, User } from '../stand-ins/discord/stand-in.js';
import { type CommandParser, optionValues, parseLine } from './command-options.js';
import type { Action, Draft, ModalView, Outcome } from './page/view.js';
import { ephemerals } from './page-view.js';
import type { Scene } from './scene.js';

const MAX_FILES = 10;

const values = z.record(z.string(), z.string());
const draft = z.object({
  text: z.string(),
  edits: z.record(z.string(), z.object({ name: z.string(), value: z.string() })),
});
const onCommand = { channelId: z.string(), words: z.string() };
const onMessage = { channelId: z.string(), messageId: z.string() };

export const actionSchema: z.ZodType<Action> = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('say'),
    channelId: z.string(),
    text: z.string(),
    replyTo: z.string().optional(),
    files: z.array(z.object({ id: z.string(), name: z.string().min(1).max(255) })),
  }),
  z.object({ kind: z.literal('parse'), line: z.string() }),
  z.object({ kind: z.literal('complete'), ...onCommand, option: z.string(), typed: z.string() }),
  z.object({ kind: z.literal('command'), ...onCommand, values, draft }),
  z.object({ kind: z.literal('click'), ...onMessage, customId: z.string() }),
  z.object({ kind: z.literal('menu'), ...onMessage, name: z.string() }),
  z.object({ kind: z.literal('dismiss'), ...onMessage }),
  z.object({ kind: z.literal('submit'), modalId: z.string(), values }),
]);

function gone(what: string): never {
  throw new Refusal(`That ${what} is no longer there. Reload the page.`);
}

function modalView(id: string, { title, custom_id: customId, components }: Modal): ModalView {
  const inputs = components.flatMap(({ label, component, components: row }) => {
    const input = component ?? row?.[0];
    if (!input?.custom_id) return [];
    const { custom_id, placeholder = '', value = '', required = true } = input;
    return { id: custom_id, label: label ?? input.label ?? '', placeholder, value, required, long: input.style === 2 };
  });
  return { id, customId, title, inputs };
}

async function outcomeOf({ drafts }: Scene, interaction: Interaction, typed?: Draft): Promise<Outcome> {
  if (typed) drafts.set(interaction.id, typed);
  const { modal, choices } = await interaction.acknowledged();
  return {
    modal: modal && modalView(interaction.id, modal),
    choices: choices?.map(({ name, value }) => ({ name, value: String(value) })),
    posted: interaction.messages.length > 0,
  };
}

/** Turns each `@name` of somebody in the scene into a mention. */
function withMentions({ discord, people }: Scene, text: string): string {
  const mentionable = [discord.bot, ...Object.values(people)];
  return text.replace(/(?<![\w<])@(\w+)/g, (typed, name: string) => {
    const found = mentionable.find((each) => each.name.toLowerCase() === name.toLowerCase());
    return found ? `<@${found.id}>` : typed;
  });
}

/** Does in the stand-in what somebody did on the page. */
export async function act(scene: Scene, parse: CommandParser, user: User, action: Action): Promise<Outcome> {
  const { discord } = scene;
  if (action.kind === 'parse') return { values: parseLine(scene, parse, action.line) };
  if (action.kind === 'submit') {
    const opener = [...discord.interactions.values()].find((each) => each.id === action.modalId && each.user === user);
    const typed = { text: Object.values(action.values).join('\n'), edits: {} };
    return outcomeOf(scene, discord.submit(opener ?? gone('form'), action.values), typed);
  }
  const channel = discord.channels.get(action.channelId) ?? gone('channel');
  const privately = (id: string): Message | undefined =>
    ephemerals(scene, user, channel).find((each) => each.id === id);
  const message = (id: string): Message => findMessage(channel, id) ?? privately(id) ?? gone('message');
  switch (action.kind) {
    case 'say': {
      if (action.files.length > MAX_FILES) throw new Refusal(`A message holds ${MAX_FILES} files. Send them in parts.`);
      const attachments = action.files.map(({ id, name }) => {
        const upload = scene.uploads.get(id);
        if (!upload) throw new Refusal(`${name} did not arrive. Remove it, and attach it again.`);
        return { name, ...upload };
      });
      const replyTo = action.replyTo ? message(action.replyTo) : undefined;
      discord.say(user, channel, withMentions(scene, action.text), { attachments, replyTo });
      return { posted: true };
    }
    case 'complete':
      return outcomeOf(scene, discord.autocomplete(user, channel, action.words, { [action.option]: action.typed }));
    case 'command': {
      const options = optionValues(scene, action.words, action.values);
      const typed = Object.keys(options).length > 0 ? action.draft : undefined;
      return outcomeOf(scene, discord.command(user, channel, action.words, options), typed);
    }
    case 'click':
      return outcomeOf(scene, discord.click(user, message(action.messageId), action.customId));
    case 'menu':
      return outcomeOf(scene, discord.messageCommand(user, message(action.messageId), action.name));
    case 'dismiss':
      discord.deleteMessage(privately(action.messageId) ?? gone('message'));
      return {};
  }
}
