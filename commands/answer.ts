// The buttons of approvals and questions.

import { Refusal } from '../src/base/errors.js';
import { choice, defineCommand, integer, name, required, text } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import type { AskAnswer } from '../src/core/policy/asks.js';
import type { Ask } from '../src/infra/store/records.js';

const shared = { answer: 'private', hidden: true } as const;
const id = required(name('Which request'));

async function settle(
  { core: { store, asks }, person }: CommandContext,
  askId: string,
  kind: Ask['kind'],
  answerTo: (ask: Ask) => AskAnswer,
): Promise<void> {
  await store.transaction('shared', async (tx) => {
    const ask = await tx.asks.get(askId);
    if (ask?.kind !== kind) throw new Refusal('That has been answered already, or is no longer needed.');
    await asks.answer(tx, ask, person, answerTo(ask));
  });
}

const approve = defineCommand({
  name: 'approve',
  description: 'Allow or deny a call',
  options: { id, verdict: required(choice('Your answer', ['yes', 'run', 'no'])) },
  ...shared,
  async run({ id: askId, verdict }, context) {
    await settle(context, askId, 'approval', () => verdict);
    return verdict === 'no' ? 'Denied.' : 'Allowed.';
  },
});

const answer = defineCommand({
  name: 'answer',
  description: 'Answer the question',
  options: { id, answer: required(text('Your answer')) },
  ...shared,
  async run({ id: askId, answer: words }, context) {
    await settle(context, askId, 'question', () => ({ text: words }));
    return 'Answered.';
  },
});

const choose = defineCommand({
  name: 'choose',
  description: 'Pick one of the answers on offer',
  options: { id, number: required(integer('Which answer')) },
  ...shared,
  async run({ id: askId, number }, context) {
    await settle(context, askId, 'question', ({ choices }) => ({ text: choices?.[number - 1] ?? String(number) }));
    return 'Answered.';
  },
});

export const answers = [approve, answer, choose];
