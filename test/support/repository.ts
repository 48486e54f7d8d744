import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Message, User } from '../../src/stand-ins/discord/stand-in.js';
import { FIRST_COMMIT, makeCheckout, sh } from '../infra/git/support.js';
import { hurry } from './crash.js';
import { type Line, play, resultsOf } from './play.js';
import { call } from './scene.js';

export const exec = (command: string) => call('exec', { command });
export const write = (path: string, content: string) => call('write', { path, content });
export const tell: Line = (request) => `Saw: ${resultsOf(request).join()}`;

/** The main agent works on a checkout. */
export async function onRepository(
  lines: Record<string, Line[]>,
  agent: object = {},
  script = FIRST_COMMIT,
  contextWindow?: number,
) {
  const { root } = makeCheckout(script);
  const list = [{ id: 'main', workspace: root, ...agent }];
  const scene = await play(lines, {
    agents: { list, defaults: { subagents: { maxSpawnDepth: 2 } } },
    models: { providers: { mock: { models: [{ id: 'a', contextWindow }] } } },
  });
  let threads = 0;
  /** Starts a sub-agent in a thread, and waits for its answer. */
  async function begin(part: string, answer = `${part} done`, user: User = scene.owner) {
    await scene.slash(user, 'subagents spawn', { task: part, thread: true });
    const thread = await scene.thread(threads++);
    await scene.sees(answer, thread);
    const slash = (words: string, by = scene.owner) => scene.slash(by, words, {}, thread);
    const sees = (text: string | RegExp) => scene.sees(text, thread);
    const say = (text: string, reply: string) => (scene.discord.say(user, thread, text), sees(reply));
    const land = async () => (await slash('diff'), slash('land'));
    return { thread, slash, sees, say, land };
  }
  const press = async (message: Message, label: string, by = scene.owner) =>
    scene.discord.click(by, message, label).reply();
  /** The card that has this text, without the wait between a card's edits. */
  const card = async (text: string) => (await hurry(scene, 200, () => scene.posts(text)[0]), scene.sees(text));
  const copies = () => readdirSync(join(scene.stateDir, 'copies', scene.general.id));
  return Object.assign(scene, { root, begin, press, card, copies, git: (script: string) => sh(root, script) });
}
