import { Refusal } from '../src/base/errors.js';
import { defineCommand } from '../src/core/commands/command.js';
import { copyOwner, requireAtRest, startJob } from '../src/core/copies/record.js';
import { copyTarget, hasRepositories, ownerToTakeBack } from '../src/core/copies/target.js';
import { titleOf } from '../src/core/delivery/markup.js';

export const discard = defineCommand({
  name: 'discard',
  description: "Throw away a sub-agent's change, and its copy of the repository",
  options: { target: copyTarget },
  isOffered: hasRepositories,
  answer: 'private',
  forModerators: true,
  async run({ target }, context) {
    const { store, copies, clock } = context.core;
    const found = await ownerToTakeBack(context, target);
    await store.transaction({ tree: found.treeId }, async (tx) => {
      const session = await copyOwner(tx, found.key);
      requireAtRest(session);
      const { state, kept } = session.copy;
      if (state === 'absent' && !kept) throw new Refusal(`${titleOf(session.child)} has nothing to discard.`);
      copies.endProcesses(tx, session);
      startJob(tx, session, { kind: 'discard', at: clock.now(), by: context.person, place: context.place });
    });
    return `Discarding the change of ${titleOf(found.child)}.`;
  },
});
