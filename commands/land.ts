import { randomUUID } from 'node:crypto';
import { Refusal } from '../src/base/errors.js';
import { agentNamed } from '../src/core/bindings/routing.js';
import { defineCommand, name, type Reply, required, text } from '../src/core/commands/command.js';
import type { CommandContext } from '../src/core/commands/command-context.js';
import { messageFor } from '../src/core/copies/folders.js';
import { type CopyOwner, requireAtRest, startJob, stillAtRest, unlanded } from '../src/core/copies/record.js';
import { copyTarget, ownerFor } from '../src/core/copies/target.js';
import { code, copyLine, statOf, versionOf } from '../src/core/copies/wording.js';
import { titleOf } from '../src/core/delivery/markup.js';
import type { Agent } from '../src/infra/config/config.js';
import { showChange } from './diff.js';

const mayLand = ({ isOperator, person }: CommandContext, { allowFrom = [] }: Agent): boolean =>
  isOperator || allowFrom.includes(person.id);

function nothingToLand({ child, copy }: CopyOwner): Refusal {
  return new Refusal([`${titleOf(child)} has nothing to land.`, copyLine(copy)].filter(Boolean).join('\n'));
}

/** `version` names the change that stood above the button. Without it, the person's last diff counts. */
async function landIfShown(context: CommandContext, target: string | undefined, version?: string): Promise<Reply> {
  const { core, person, place } = context;
  const { store, copies, config, clock } = core;
  const found = await ownerFor(context, target);
  const agent = agentNamed(config, found.agentId);
  const { repo, id } = agent;
  if (!mayLand(context, agent)) {
    throw new Refusal(`Only operators, and people in the \`allowFrom\` of the agent "${id}", can land a change.`);
  }
  requireAtRest(found);
  if (found.copy.state === 'absent' && !unlanded(found.copy)) throw nothingToLand(found);
  const session = await copies.made(found.key);
  const measured = await copies.look(session);
  const { change, checkpoint, copy } = measured;
  if (!unlanded({ ...session.copy, change })) throw nothingToLand({ ...session, copy: { ...session.copy, change } });

  const seen = version ?? session.copy.shown[person.id];
  const message = await messageFor(session, copy, checkpoint.base);
  if (seen !== versionOf(change, message)) {
    const lead = seen ? '⚠️ It has changed since you saw it. Land this instead?' : 'This is what would land:';
    return showChange(context, session, measured, lead);
  }
  const onto = session.copy.onto ?? (await copy.checkout.currentBranch());
  if (!onto) {
    throw new Refusal(
      'The checkout is on no branch. Run `git switch BRANCH` there for the one to land on, then land again.',
    );
  }
  await store.transaction({ tree: session.treeId }, async (tx) => {
    const now = await stillAtRest(tx, session);
    const request = { id: randomUUID(), at: clock.now(), by: person, place };
    startJob(tx, now, { kind: 'land', ...request, onto, files: change.files, message });
    await core.outbox.refreshCard(tx, now);
  });
  const action =
    repo.land === 'push' ? `Pushing ${titleOf(session.child)} for` : `Landing ${titleOf(session.child)} on`;
  return `${action} ${code(onto)} (${statOf(change)})${repo.check ? `, if ${code(repo.check)} passes` : ''}.`;
}

const land = defineCommand({
  name: 'land',
  description: "Check a sub-agent's change, and bring it into the repository",
  options: { target: copyTarget },
  isOffered: (context) =>
    [...context.core.config.agentsById.values()].some((agent) => agent.workspace && mayLand(context, agent)),
  answer: 'private',
  run: ({ target }, context) => landIfShown(context, target),
});

/** The button under a diff. */
const landShown = defineCommand({
  name: 'land-shown',
  description: 'Land the change that is shown',
  options: { target: required(name('Which sub-agent')), version: required(text('Which version of its change')) },
  answer: 'private',
  hidden: true,
  run: ({ target, version }, context) => landIfShown(context, target, version),
});

export const landing = [land, landShown];
