import { z } from 'zod';
import { Refusal } from '../base/errors.js';
import type { OptionValue } from '../stand-ins/discord/commands.js';
import type { Modal } from '../stand-ins/discord/message-schemas.js';
import { findMessage } from '../stand-ins/discord/messages.js';
import type { Interaction, Message, User } from '../stand-ins/discord/stand-in.js';
import type { Action, ModalView, Outcome } from './page/view.js';
import { ephemerals, leavesOf, valuesOf } from './page-view.js';
import type { Scene } from './scene.js';

const values = z.record(z.string(), z.string());
const onMessage = { channelId: z.string(), messageId: z.string() };

export const actionSchema: z.ZodType<Action> = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('say'),
    channelId: z.string(),
    text: z.string(),
    replyTo: z.string().optional(),
    files: z
      .array(z.object({ name: z.string().min(1).max(255), type: z.string().regex(/^[\w./+-]*$/), base64: z.string() }))
      .max(10),
  }),
  z.object({
    kind: z.literal('command'),
    channelId: z.string(),
    words: z.string(),
    values,
    focused: z.string().optional(),
  }),
  z.object({ kind: z.literal('click'), ...onMessage, customId: z.string() }),
  z.object({ kind: z.literal('menu'), ...onMessage, name: z.string() }),
  z.object({ kind: z.literal('dismiss'), ...onMessage }),
  z.object({ kind: z.literal('submit'), modalId: z.string(), values }),
]);

function gone(what: string): never {
  throw new Refusal(`That ${what} is no longer there. Reload the page.`);
}

function modalView(id: string, { title, components }: Modal): ModalView {
  const inputs = components.flatMap(({ label, component, components: row }) => {
    const input = component ?? row?.[0];
    if (!input?.custom_id) return [];
    const { custom_id, placeholder = '', value = '', required = true } = input;
    return { id: custom_id, label: label ?? input.label ?? '', placeholder, value, required, long: input.style === 2 };
  });
  return { id, title, inputs };
}

async function outcomeOf(interaction: Interaction): Promise<Outcome> {
  const { modal, choices } = await interaction.acknowledged();
  return {
    modal: modal && modalView(interaction.id, modal),
    choices: choices?.map(({ name, value }) => ({ name, value: String(value) })),
  };
}

/** The page sends every option as text. */
function typed(
  scene: Scene,
  { words, values: texts, focused }: Action & { kind: 'command' },
): Record<string, OptionValue> {
  const options = leavesOf(scene.discord.commands).find((leaf) => leaf.words === words)?.options ?? [];
  const filled = Object.entries(texts).filter(([name, text]) => text !== '' && name !== focused);
  const entries = filled.map(([name, text]): [string, OptionValue] => {
    const type = options.find((option) => option.name === name)?.type ?? 3;
    const isNumber = (type === 4 || type === 10) && Number.isFinite(Number(text));
    return [name, isNumber ? Number(text) : (valuesOf(scene, type)[text] ?? text)];
  });
  return Object.fromEntries(focused ? [...entries, [focused, texts[focused] ?? '']] : entries);
}

/** Does in the stand-in what somebody did on the page. */
export async function act(scene: Scene, user: User, action: Action): Promise<Outcome> {
  const { discord } = scene;
  if (action.kind === 'submit') {
    const opener = [...discord.interactions.values()].find((each) => each.id === action.modalId && each.user === user);
    return outcomeOf(discord.submit(opener ?? gone('form'), action.values));
  }
  const channel = discord.channels.get(action.channelId) ?? gone('channel');
  const privately = (id: string): Message | undefined =>
    ephemerals(scene, user, channel).find((each) => each.id === id);
  const message = (id: string): Message => findMessage(channel, id) ?? privately(id) ?? gone('message');
  switch (action.kind) {
    case 'say': {
      const mentionable = [discord.bot, ...Object.values(scene.people)];
      const text = action.text.replace(/(?<![\w<])@(\w+)/g, (typedName, name: string) => {
        const found = mentionable.find((each) => each.name.toLowerCase() === name.toLowerCase());
        return found ? `<@${found.id}>` : typedName;
      });
      const attachments = action.files.map(({ name, type, base64 }) => ({
        name,
        contentType: type || undefined,
        data: Buffer.from(base64, 'base64'),
      }));
      discord.say(user, channel, text, { attachments, replyTo: action.replyTo ? message(action.replyTo) : undefined });
      return {};
    }
    case 'command':
      return outcomeOf(
        discord[action.focused ? 'autocomplete' : 'command'](user, channel, action.words, typed(scene, action)),
      );
    case 'click':
      return outcomeOf(discord.click(user, message(action.messageId), action.customId));
    case 'menu':
      return outcomeOf(discord.messageCommand(user, message(action.messageId), action.name));
    case 'dismiss':
      discord.deleteMessage(privately(action.messageId) ?? gone('message'));
      return {};
  }
}
