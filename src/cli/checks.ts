// The checks of `heddle doctor`, some of which `heddle init` makes too.

import { requirePrice } from '../app/config-check.js';
import { systemClock } from '../base/clock.js';
import { Refusal } from '../base/errors.js';
import { plural } from '../base/text/shorten.js';
import { type Bot, type ChannelRights, inspectBot } from '../channels/discord/inspect.js';
import { TERMINAL } from '../channels/terminal/adapter.js';
import { ruleAgainst, stagesFor, unknownToolNames } from '../core/policy/tool-policy.js';
import { toolNamesIn } from '../core/turns/tool.js';
import type { Agent, Config } from '../infra/config/config.js';
import { Models } from '../infra/models/models.js';
import { probeSandbox } from '../infra/workspace/sandbox.js';
import { findChromium } from '../tools/browser/chromium.js';
import { launchOf } from '../tools/harnesses/presets.js';
import { inertToolsets } from '../tools/toolsets.js';
import { plainLog } from './log.js';

/** With a `warn` the bot works, but not as well as it could. */
export interface Finding {
  level: 'ok' | 'warn' | 'fail';
  text: string;
}

const CHANNELS_NAMED = 5;

export const ok = (text: string): Finding => ({ level: 'ok', text });
export const warn = (text: string): Finding => ({ level: 'warn', text });
export const fail = (text: string): Finding => ({ level: 'fail', text });

/** Makes a finding of a `Refusal`. */
export async function attempt(check: () => Promise<Finding[]>, prefix = ''): Promise<Finding[]> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof Refusal) return [fail(prefix + error.message)];
    throw error;
  }
}

export async function checkDiscord(config: Config): Promise<Finding[]> {
  const bot = await inspectBot(config);
  return [
    ok(`The token of ${bot.name} works, and the Message Content intent is on.`),
    ok(`Invite link: ${bot.invite}`),
    ...(await attempt(() => checkServers(config, bot))),
  ];
}

async function checkServers({ channels: { discord }, bindings }: Config, bot: Bot): Promise<Finding[]> {
  const servers = await bot.servers();
  const findings = Object.keys(discord.guilds)
    .filter((id) => !servers.some((server) => server.id === id))
    .map((id) => warn(`channels.discord.guilds names ${id}, which the bot is not in. Invite it, or mend the id.`));
  if (servers.length === 0) findings.push(warn('The bot is in no server. Open the invite link to add it to one.'));
  for (const { id, name } of servers) {
    const listed = Object.keys(discord.guilds[id]?.channels ?? {});
    const named = [...listed, ...bindings.flatMap(({ match }) => match.channelId ?? [])];
    const channels = await bot.channelsOf(id);
    const unknown = listed.filter((channelId) => !channels.some((channel) => channel.id === channelId));
    findings.push(...unknown.map((channelId) => warn(`${name} has no text channel ${channelId}. Mend the id.`)));
    // A channel that is hidden from the bot is meant to be, unless the config names it.
    const meant = channels.filter((channel) => named.includes(channel.id) || !channel.lacks.includes('View Channel'));
    findings.push(...checkChannels(name, meant, named));
  }
  return findings;
}

function checkChannels(server: string, channels: ChannelRights[], named: string[]): Finding[] {
  if (channels.length === 0) return [warn(`${server}: the bot sees no channel. Give its role View Channel.`)];
  const groups = new Map<string, ChannelRights[]>();
  for (const channel of channels) {
    const lacks = channel.lacks.join(', ');
    groups.set(lacks, [...(groups.get(lacks) ?? []), channel]);
  }
  return [...groups].map(([lacks, group]) => {
    if (!lacks) return ok(`${server}: the bot has every permission it needs in ${plural(group.length, 'channel')}.`);
    const names = group.slice(0, CHANNELS_NAMED).map(({ name }) => `#${name}`);
    const more = group.length > names.length ? ` and ${group.length - names.length} more` : '';
    const history = lacks.includes('Read Message History')
      ? ' Until then, delivery there is at least once, and messages sent while the bot is down are missed.'
      : '';
    const isMute = /View Channel|Send Messages(?! In)/.test(lacks) && group.some(({ id }) => named.includes(id));
    const fix = "Allow that for its role, in the server's or the channel's settings.";
    return (isMute ? fail : warn)(`${server}: in ${names.join(', ')}${more} the bot lacks ${lacks}. ${fix}${history}`);
  });
}

/** A model that could not be checked, because its provider did not answer, is a warning. */
export async function checkModel(config: Config, agentId: string, name: string): Promise<Finding[]> {
  const warnings: string[] = [];
  const log = plainLog({ ...config, logLevel: 'warn' }, (text) => warnings.push(text));
  const models = new Models(config, systemClock, log);
  // Only what reading the auth profiles logged is kept. The examination tells its own findings.
  log.level = 'silent';
  try {
    await requirePrice({ config, models }, name);
    warnings.push(...(await models.examine(agentId, name)));
    if (warnings.length > 0) return warnings.map((text) => warn(`Agent ${agentId}: ${text}`));
    const window = await models.contextWindow(agentId, name);
    const price = (await models.lacksPrice(name)) ? ' Its price is unknown, so only its tokens are counted.' : '';
    const found = `${name} is there, and its provider accepts its key. Its window is ${window} tokens.${price}`;
    return [ok(`Agent ${agentId}: ${found}`)];
  } finally {
    models.close();
  }
}

export async function checkAgent(config: Config, agent: Agent): Promise<Finding[]> {
  const { id, runtime, model, subagents } = agent;
  if (runtime) return [ok(`Agent ${id}: ${launchOf(agent, config, config.stateDir).command} is installed.`)];
  if (model.length === 0)
    return [fail(`Agent ${id} has no model. Set a key such as ANTHROPIC_API_KEY, or run \`heddle init\`.`)];
  const names = [...new Set([...model, ...(subagents.model ?? [])])];
  return (await Promise.all(names.map((name) => attempt(() => checkModel(config, id, name), `Agent ${id}: `)))).flat();
}

export async function checkSandbox({ agentsById, env }: Config): Promise<Finding[]> {
  const modes = [...agentsById.values()].flatMap(({ runtime, sandbox }) => (runtime ? [] : sandbox.mode));
  if (modes.every((mode) => mode === 'off')) return [];
  const probe = await probeSandbox(env);
  if (probe.works) return [ok('The sandbox works.')];
  const isRequired = modes.includes('require');
  const effect = isRequired ? 'an agent that requires it runs no command' : "each command needs an operator's approval";
  return [(isRequired ? fail : warn)(`There is no sandbox, so ${effect}: ${probe.reason}. ${probe.fix}`)];
}

export async function checkTools(config: Config): Promise<Finding[]> {
  const findings = unknownToolNames(
    config,
    toolNamesIn(
      inertToolsets(
        config,
        plainLog(config, () => {}),
      ),
    ),
  ).map((name) => warn(`The config names a tool "${name}", and there is none. /tools lists them.`));
  const mayBrowse = [...config.agentsById.values()].some((agent) => {
    const subject = { agent, models: agent.model, place: TERMINAL, isOperator: true, workMode: agent.workMode };
    return !agent.runtime && !ruleAgainst(stagesFor(config, subject), { name: 'browser' });
  });
  if (!mayBrowse) return findings;
  const chromium = findChromium(config);
  const fix = 'Install it (apt install chromium), or set tools.browser.executablePath.';
  return [
    ...findings,
    chromium ? ok(`The browser is ${chromium}.`) : fail(`The browser is allowed, but Chromium was not found. ${fix}`),
  ];
}
