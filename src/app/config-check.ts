// What a config must pass before a process runs with it, at start and at a reload.
import { Refusal } from '../base/errors.js';
import { redact } from '../base/text/clean.js';
import type { Config } from '../infra/config/config.js';
import { Models } from '../infra/models/models.js';
import type { Session } from '../infra/store/records.js';
import type { Store } from '../infra/store/store.js';
import type { Infrastructure } from './wiring.js';

interface Parts {
  config: Config;
  models: Models;
}

const DOLLAR_BUDGETS = ['runUsd', 'userDailyUsd', 'guildDailyUsd'] as const;

/** Refuses a model whose spend a budget in dollars would miss. */
export async function requirePrice({ config, models }: Parts, name: string): Promise<void> {
  const key = DOLLAR_BUDGETS.find((one) => config.budget[one] !== undefined);
  if (!key || !(await models.lacksPrice(name))) return;
  const [provider, ...id] = name.split('/');
  const fix = `Put { id: "${id.join('/')}", cost: { input, output } } in models.providers.${provider}.models`;
  throw new Refusal(`budget.${key}: ${name} has no price, so it would not count. ${fix}, or remove this budget.`);
}

export async function checkModel({ config, models }: Parts): Promise<void> {
  for (const name of models.names()) await requirePrice({ config, models }, name);
  const main = config.agentsById.get('main');
  const [model] = main?.model ?? [];
  if (main?.runtime) return;
  if (!model) {
    throw new Refusal(
      'No model is set. Set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or HEDDLE_MODEL, or run `heddle init`.',
    );
  }
  await Promise.all([models.verify('main', model), models.warm(model)]);
}

async function atWork(store: Store): Promise<Session[]> {
  const ofRuns = await Promise.all((await store.runs.live()).map(({ sessionKey }) => store.sessions.get(sessionKey)));
  return [...(await store.sessions.inTurn()), ...ofRuns.filter((session) => session !== undefined)];
}

/** Refuses a config that this process would not start with, or that lacks an agent or a model that is at work. */
export async function checkNextConfig(
  { config, store, models, clock, log }: Infrastructure & { models: Models },
  next: Config,
  runsTurns: boolean,
): Promise<void> {
  const nextModels = new Models(next, clock, log);
  const inUse = (what: string): Refusal =>
    new Refusal(`The new config lacks ${what}, which is at work. Keep it until that work has ended, or stop the work.`);
  try {
    for (const { agentId, child, modelChoice } of await atWork(store)) {
      if (config.agentsById.has(agentId) && !next.agentsById.has(agentId)) throw inUse(`the agent "${agentId}"`);
      const own = (child ?? modelChoice)?.models ?? [];
      const lost = own.find((name) => models.find(name));
      if (lost && !own.some((name) => nextModels.find(name))) throw inUse(`the model ${lost} or its key`);
    }
    if (runsTurns) await checkModel({ config: next, models: nextModels });
  } catch (error) {
    // Nothing else knows the new keys yet.
    throw error instanceof Refusal ? new Refusal(redact(error.message, nextModels.secrets())) : error;
  } finally {
    nextModels.close();
  }
}
