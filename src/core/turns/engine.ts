import type { CallOptions, ModelReply, Usage } from '../../infra/models/types.js';
import type { Claim } from './claim.js';
import type { TurnSettings } from './settings.js';

/** `basis` is stored with the reply: see `buildMessages`. */
export type StepReply = ModelReply & { basis?: string };

/** Produces the next step of a turn: a model, or an external harness. */
export interface Engine {
  respond(claim: Claim, settings: TurnSettings, options: CallOptions): Promise<StepReply>;
}

/** A model call was aborted. Its provider bills it all the same, and `usage` is an estimate of that. */
export class CutOff extends Error {
  override name = 'CutOff';
  constructor(readonly usage: Usage) {
    super('The model call was cut off.');
  }
}
