import { statSync } from 'node:fs';
import { intro, log, multiselect, outro, password, select, text } from '@clack/prompts';
import { Refusal } from '../base/errors.js';
import { PORTAL } from '../channels/discord/application.js';
import { type Bot, inspectBot } from '../channels/discord/inspect.js';
import { printable } from '../channels/terminal/text.js';
import { ConfigDraft } from '../infra/config/draft.js';
import { absolute } from '../infra/config/load.js';
import { builtInProviders } from '../infra/config/providers.js';
import { attempt, checkAgent, checkSandbox, type Finding } from './checks.js';
import { commandLine } from './command-line.js';
import { offerRepositories } from './init-repositories.js';
import { agrees, answered, askLine, askWord, report, succeeds } from './prompts.js';

async function connect(draft: ConfigDraft): Promise<Bot> {
  const { env, channels } = draft.config;
  const { token } = channels.discord;
  const isInConfig = token && ![env.DISCORD_TOKEN, env.DISCORD_BOT_TOKEN].some((value) => value?.includes(token));
  if (!token) {
    log.step(`Make an application at ${PORTAL}\nUnder Bot, turn on Message Content Intent and press Reset Token.`);
  }
  for (let wantsToken = !token; ; ) {
    if (wantsToken) draft.variables.DISCORD_TOKEN = await askWord('Bot token', password);
    let bot: Bot | undefined;
    await succeeds(async () => (bot = await inspectBot(draft.config)));
    if (bot) return bot;
    if (isInConfig) throw new Refusal(`The token is set in ${draft.file}. Mend that, and run this again.`);
    const options = [
      { value: true, label: 'Give another token' },
      { value: false, label: 'Check again' },
    ];
    wantsToken = await answered(select({ message: 'What next?', options }));
  }
}

async function chooseModel(draft: ConfigDraft): Promise<void> {
  const { agents, agentsById, models } = draft.config;
  const works = async (): Promise<boolean> => {
    const check = (): Promise<Finding[]> => {
      const main = draft.config.agentsById.get('main');
      return main ? checkAgent(draft.config, main) : Promise.resolve([]);
    };
    return report(await attempt(check));
  };
  const main = agentsById.get('main');
  if ((main?.runtime ?? main?.model[0]) && (await works())) return;
  const [configured] = agents.list.find(({ id }) => id === 'main')?.model ?? agents.defaults.model ?? [];
  const options = [...builtInProviders].map(([value, { title }]) => ({ value, label: title }));
  do {
    const id = configured?.split('/')[0] ?? (await answered(select({ message: 'Model provider', options })));
    const provider = builtInProviders.get(id);
    if (!provider || main?.runtime || (configured && (models.providers[id]?.apiKey ?? provider.keyOptional)))
      throw new Refusal(`The model is set in ${draft.file}. Mend that, and run this again.`);
    if (!provider.keyOptional)
      draft.variables[provider.keyNames[0]] = await askWord(`${provider.title} key, from ${provider.keyUrl}`, password);
    if (!configured) draft.variables.HEDDLE_MODEL = `${id}/${await askWord('Model', text, provider.defaultModel)}`;
  } while (!(await works()));
}

async function letServersIn(draft: ConfigDraft, bot: Bot): Promise<void> {
  log.step(`Add the bot to a server with this link:\n${bot.invite}`);
  if (!(await agrees('It serves only you so far. Let everybody in a server use it, at your expense?'))) return;
  let servers = await bot.servers();
  while (servers.length === 0) {
    if (!(await agrees('It is in no server yet. Open the link first. Look again?', true))) return;
    servers = await bot.servers();
  }
  // A server that the config has already may be narrowed there, which must stay.
  const options = servers
    .filter(({ id }) => !draft.config.channels.discord.guilds[id])
    .map(({ id, name }) => ({ value: id, label: printable(name) }));
  if (options.length === 0) return log.info('The config already names every server that it is in.');
  const ids = await answered(multiselect({ message: 'Which? Space picks one.', options, required: false }));
  for (const id of ids) draft.set([['channels', 'discord', 'guilds', id], {}]);
}

async function offerSearch(draft: ConfigDraft): Promise<void> {
  if (draft.config.tools.web.search) return;
  const options = [
    { value: 'none', label: 'Not now' },
    { value: 'brave', label: 'Brave Search', hint: 'needs a key' },
    { value: 'searxng', label: 'SearXNG', hint: 'your own server' },
  ];
  const provider = await answered(select({ message: 'Web search', options }));
  const set = (choices: object): void => draft.set([['tools', 'web', 'search'], { provider, ...choices }]);
  if (provider === 'brave') {
    draft.variables.BRAVE_API_KEY = await askWord('Brave key, from https://brave.com/search/api', password);
    set({ apiKey: '${BRAVE_API_KEY}' });
  }
  for (let isSet = provider !== 'searxng'; !isSet; ) {
    const baseUrl = await askWord('Its address', text);
    isSet = await succeeds(() => set({ baseUrl }));
  }
}

function addCoder(draft: ConfigDraft, workspace: string): void {
  if (!statSync(workspace, { throwIfNoEntry: false })?.isDirectory()) throw new Refusal(`${workspace} is no folder.`);
  const { agents, agentsById } = draft.config;
  const allowed = agentsById.get('main')?.subagents.allowAgents ?? ['main'];
  const found = agents.list.findIndex(({ id }) => id === 'main');
  const mainAt = found < 0 ? agents.list.length : found;
  const coder = { id: 'coder', description: 'Reads and changes the local checkout', workspace, allowFrom: [] };
  draft.set(
    [['agents', 'list', mainAt, 'id'], 'main'],
    [['agents', 'list', mainAt, 'subagents', 'allowAgents'], allowed.includes('*') ? allowed : [...allowed, 'coder']],
    [['agents', 'list', Math.max(agents.list.length, mainAt + 1)], coder],
  );
}

async function offerCoder(draft: ConfigDraft): Promise<void> {
  if (draft.config.agentsById.has('coder')) return;
  if (!(await agrees('Add a "coder" agent that works on a local checkout, for operators only?'))) return;
  for (;;) {
    const path = await askLine('Its folder (leave empty to skip)');
    if (!path) return;
    if (await succeeds(() => addCoder(draft, absolute(path, process.cwd(), process.env)))) break;
  }
  report(await checkSandbox(draft.config));
}

async function save(draft: ConfigDraft): Promise<void> {
  const { file, envFile, variables, isNew, isChanged } = draft;
  for (const name of draft.replaced)
    if (!(await agrees(`Replace ${name} in ${envFile}?`, true))) delete variables[name];
  const question = `Rewrite ${file}? Its comments are lost, but a copy is kept.`;
  const mayWrite = isNew || (isChanged && (await agrees(question)));
  draft.writeVariables();
  const names = Object.keys(variables);
  if (names.length > 0) log.success(`Wrote ${envFile}, which only you can read.`);
  for (const name of names.filter((each) => process.env[each] && process.env[each] !== variables[each]))
    log.warn(`${name} is also set in your shell, which wins over .env. Unset it there.`);
  if (mayWrite) {
    const copy = draft.writeConfig();
    log.success(`Wrote ${file}.${copy ? ` The old one is ${copy}.` : ''}`);
  } else if (isChanged) log.warn(`${file} is as it was, without what you chose for servers, search and repositories.`);
}

/** Asks for what is missing, checks each answer, and writes the config and its `.env` at the end. */
export async function init(file: string | undefined): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    throw new Refusal(
      '"heddle init" asks questions, so it needs a terminal. Without one, put DISCORD_TOKEN and a model key ' +
        'such as ANTHROPIC_API_KEY in a .env file, and check them with "heddle doctor".',
    );
  }
  const draft = new ConfigDraft(absolute(file ?? 'config.json5', process.cwd(), process.env), process.env);
  intro('Heddle');
  const bot = await connect(draft);
  log.success(`The token of ${printable(bot.name)} works, and the Message Content intent is on.`);
  await chooseModel(draft);
  await letServersIn(draft, bot);
  await offerSearch(draft);
  await offerCoder(draft);
  await offerRepositories(draft, bot);
  await save(draft);
  outro(`Run "${commandLine('start')}${file ? ` --config ${file}` : ''}", then mention the bot in Discord.`);
}
