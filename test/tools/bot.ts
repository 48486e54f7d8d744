import { expect } from 'vitest';
import { buttonsOf, type Channel, textOf, type User } from '../../src/stand-ins/discord/stand-in.js';
import type { Script } from '../../src/stand-ins/model/server.js';
import { call, hasResults, type Scene } from '../support/scene.js';

/** Words that have an `obedient` model call a tool. */
export const order = (tool: string, args: object = {}) => `use ${tool} ${JSON.stringify(args)}`;

/** Calls the tool of the last `order` that it was given, and then says what came of it. */
export const obedient: Script = (request) => {
  if (hasResults(request)) return `Result: ${request.messages.findLast(({ role }) => role === 'result')?.text}`;
  const [, tool, args = ''] = [...request.latest.matchAll(/(?:^|\] )use (\w+) (\{.*\})$/gm)].at(-1) ?? [];
  return tool ? call(tool, JSON.parse(args)) : 'Nothing to do.';
};

/** Presses a button on the first message that has it, and returns that message's text. */
export async function press(scene: Scene, user: User, label: string, channel: Channel = scene.general) {
  const ask = await scene.discord.waitFor(() => scene.posts('', channel).find((one) => buttonsOf(one).includes(label)));
  const text = textOf(ask);
  await scene.discord.click(user, ask, label).reply();
  await expect.poll(() => buttonsOf(ask)).not.toContain(label);
  return text;
}

/** Has the assistant call a tool for somebody, and returns the result as the model saw it. */
export async function use(
  scene: Scene,
  user: User,
  tool: string,
  args: object = {},
  { channel = scene.general, button = '' } = {},
) {
  const before = scene.model.requests.length;
  scene.mention(user, order(tool, args), channel);
  if (button) await press(scene, user, button, channel);
  const results = () => scene.model.requests.slice(before).find(hasResults)?.messages;
  await expect.poll(results).toBeDefined();
  return results()?.findLast(({ role }) => role === 'result')?.text ?? '';
}
