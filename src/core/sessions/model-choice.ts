// Which model a session works with.
import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Agent } from '../../infra/config/config.js';
import type { Thinking } from '../../infra/config/schema.js';
import type { Models } from '../../infra/models/models.js';
import type { Session } from '../../infra/store/records.js';

type Chooser = Partial<Pick<Session, 'child' | 'modelChoice'>>;

/** The primary, then its fallbacks. */
export function modelsOf({ child, modelChoice }: Chooser, agent: Agent): string[] {
  return child?.models ?? modelChoice?.models ?? agent.model;
}

export function thinkingOf({ child, modelChoice }: Chooser, agent: Agent): Thinking | undefined {
  return child ? child.thinking : (modelChoice?.thinking ?? agent.thinking);
}

/** The full name of a model that this person may ask for. Where only one of the config's fits, its id is enough. */
export function modelNamed(models: Models, wanted: string, isOperator: boolean): string {
  const name = wanted.trim();
  const [byId, another] = models.names().filter((one) => one.toLowerCase().endsWith(`/${name.toLowerCase()}`));
  const found = models.find(name) ?? (byId && !another ? models.find(byId) : undefined);
  if (found && (found.listed || isOperator)) return found.name;
  const why = found ? 'is not one that the config names' : 'is unknown';
  throw new Refusal(`The model "${literal(oneLine(wanted, 80))}" ${why}. You can use: ${models.names().join(', ')}.`);
}
