// A small repository with a fault in it, for trying Diff, Undo and Land.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Agent, Config } from '../../infra/config/config.js';
import { Git } from '../../infra/git/git.js';
import { HEDDLE } from '../../infra/git/history.js';

export const DEMO_AGENT = 'demo-shop';
export const WRONG_LINE = 'sum += item.price;';
export const RIGHT_LINE = 'sum += item.price * item.quantity;';

const FILES = {
  'AGENTS.md': 'Keep changes small. `node test.js` must pass.\n',
  'cart.js': `exports.total = (items) => {
  let sum = 0;
  for (const item of items) {
    ${WRONG_LINE}
  }
  return sum;
};
`,
  'test.js': `const { total } = require('./cart.js');

require('node:assert').equal(total([{ price: 3, quantity: 2 }]), 6);
`,
};

/** Adds an agent that works on a new repository in `folder`, and lets the main agent hand it work. */
export async function withDemoRepository(config: Config, folder: string): Promise<Config> {
  const main = config.agentsById.get('main');
  if (!main || main.runtime) return config;
  await mkdir(folder);
  for (const [name, text] of Object.entries(FILES)) await writeFile(join(folder, name), text);
  const git = new Git(folder, { PATH: config.env.PATH });
  await git.run('init', '--initial-branch=main');
  await git.run('add', '.');
  await git.run('-c', `user.name=${HEDDLE.name}`, '-c', `user.email=${HEDDLE.email}`, 'commit', '-m', 'Add the cart');
  const shop: Agent = {
    ...main,
    id: DEMO_AGENT,
    description: 'Works on the repository of a small shop',
    workspace: folder,
    repo: { isolate: true, check: 'node test.js', land: 'merge' },
  };
  const allowAgents = [...(main.subagents.allowAgents ?? ['main']), DEMO_AGENT];
  const agents = [...config.agentsById.values(), { ...main, subagents: { ...main.subagents, allowAgents } }, shop];
  return { ...config, agentsById: new Map(agents.map((agent) => [agent.id, agent])) };
}
