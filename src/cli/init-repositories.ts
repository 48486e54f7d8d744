// The part of `heddle init` that gives channels a repository each.
import { basename } from 'node:path';
import { log, select } from '@clack/prompts';
import { Refusal } from '../base/errors.js';
import type { Bot } from '../channels/discord/inspect.js';
import { printable } from '../channels/terminal/text.js';
import type { ConfigDraft } from '../infra/config/draft.js';
import { absolute } from '../infra/config/load.js';
import { Checkout, isCheckout } from '../infra/git/checkout.js';
import { checkSandbox } from './checks.js';
import { agrees, answered, askLine, report, succeeds } from './prompts.js';

async function freeChannels(draft: ConfigDraft, bot: Bot): Promise<{ value: string; label: string }[]> {
  const taken = new Set(draft.config.bindings.map(({ match }) => match.channelId));
  const options: { value: string; label: string }[] = [];
  for (const server of await bot.servers()) {
    for (const { id, name } of await bot.channelsOf(server.id)) {
      if (!taken.has(id)) options.push({ value: id, label: printable(`#${name} in ${server.name}`) });
    }
  }
  return options;
}

/** An agent for operators only, named after the folder. */
async function addAgent(draft: ConfigDraft, workspace: string): Promise<{ id: string; at: number }> {
  const { agents, agentsById, env } = draft.config;
  if (!isCheckout(workspace)) throw new Refusal(`${workspace} is no git checkout. Clone the repository there first.`);
  await (await Checkout.open(workspace, env)).head();
  const name = basename(workspace)
    .toLowerCase()
    .replace(/[^\w-]+/g, '-')
    .slice(0, 36);
  let id = name;
  for (let n = 2; agentsById.has(id); n++) id = `${name}-${n}`;
  const at = agents.list.length;
  draft.set([['agents', 'list', at], { id, description: `Works on ${basename(workspace)}`, workspace, allowFrom: [] }]);
  return { id, at };
}

async function addRepository(draft: ConfigDraft, channelId: string): Promise<void> {
  let agent: { id: string; at: number } | undefined;
  while (!agent) {
    const path = await askLine("The checkout's folder (leave empty to skip)");
    if (!path) return;
    await succeeds(async () => (agent = await addAgent(draft, absolute(path, process.cwd(), process.env))));
  }
  const entry = ['agents', 'list', agent.at];
  draft.set([
    ['bindings', draft.config.bindings.length],
    { agentId: agent.id, match: { channelId }, autoThread: true },
  ]);
  const setup = await askLine('A command that makes a new copy ready, such as "npm ci" (or leave empty)');
  if (setup) draft.set([[...entry, 'repo', 'setup'], setup]);
  for (let isSet = !setup; !isSet; ) {
    const hosts = await askLine('The hosts that it may reach, such as "registry.npmjs.org" (or leave empty)');
    isSet = !hosts || (await succeeds(() => draft.set([[...entry, 'sandbox', 'network'], hosts.split(/[\s,]+/)])));
  }
  const check = await askLine('A command that must pass before a change lands, such as "npm test" (or leave empty)');
  if (check) draft.set([[...entry, 'repo', 'check'], check]);
}

export async function offerRepositories(draft: ConfigDraft, bot: Bot): Promise<void> {
  let question = 'Give a channel a repository? Each mention there then gets a thread and a copy to work in.';
  let added = 0;
  for (; await agrees(question); question = 'Give another channel a repository?') {
    const options = await freeChannels(draft, bot);
    if (options.length === 0) {
      log.info('The bot sees no channel that is free. Add it to a server, or make a channel.');
      continue;
    }
    await addRepository(draft, await answered(select({ message: 'Which channel?', options, maxItems: 12 })));
    added += 1;
  }
  if (added > 0) report(await checkSandbox(draft.config));
}
