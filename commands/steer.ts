import { Refusal } from '../src/base/errors.js';
import { defineCommand, required, text } from '../src/core/commands/command.js';
import { mention } from '../src/core/delivery/markup.js';
import { runOf } from '../src/core/sessions/create.js';

export const steer = defineCommand({
  name: 'steer',
  description: "Add guidance to this conversation's running turn",
  options: { message: required(text('Your guidance')) },
  example: 'keep it short',
  answer: 'private',
  async run({ message }, context) {
    const { store, control } = context.core;
    const session = await context.session();
    const requester = session && (session.turn ?? (await runOf(store, session)))?.requester;
    if (!requester) throw new Refusal('No turn is running here. Send a message instead, or `/subagents steer` a run.');
    if (!context.owns(requester))
      throw new Refusal(`This turn is ${mention(requester.id)}'s. Send a message to get your own.`);
    await store.transaction({ tree: context.tree }, (tx) =>
      control.steer(tx, session, context.person, message, context.place),
    );
    return 'Steered.';
  },
});
