import { literal } from '../src/base/text/markdown.js';
import { oneLine, plural } from '../src/base/text/shorten.js';
import { defineCommand } from '../src/core/commands/command.js';
import { unlanded } from '../src/core/copies/record.js';
import { copyTarget, hasRepositories, ownerToTakeBack } from '../src/core/copies/target.js';
import type { Travel } from '../src/core/copies/undo.js';
import { code, diffButton, fileLines, statOf } from '../src/core/copies/wording.js';
import { titleOf } from '../src/core/delivery/markup.js';
import { callsOf } from '../src/core/sessions/open-calls.js';
import type { Toolbox } from '../src/core/turns/toolbox.js';
import type { Entry } from '../src/infra/store/records.js';

const NAMED_TOOLS = 5;

function whatStays(toolbox: Toolbox, entries: Entry[], isHarness: boolean): string {
  const calls = entries.flatMap((entry) => (entry.type === 'assistant' ? callsOf(entry) : []));
  const names = new Set(calls.map(({ call }) => call.name));
  const tools = [...names].flatMap((name) => toolbox.traitsOf(name) ?? []);
  // What the file tools do is all in the copy.
  const lasting = tools.filter(({ safety, group }) => !safety && group !== 'fs');
  const others = lasting.filter(({ group }) => group !== 'runtime');
  const named = others.slice(0, NAMED_TOOLS).map(({ name }) => code(oneLine(name, 40)));
  const stays = [
    'files that git ignores',
    (isHarness || others.length < lasting.length) && 'what commands did outside the copy',
    named.length > 0 && `the effects of ${named.join(', ')}`,
    'messages already posted',
  ];
  return `Not taken back: ${stays.filter(Boolean).join('; ')}.`;
}

function filesNow({ session, files }: Travel, verb: string): string[] {
  const change = unlanded(session.copy);
  return [
    files.length > 0 ? `${verb} in ${plural(files.length, 'file')}:` : 'That turn changed no files.',
    ...fileLines(files),
    change ? `Its change is now ${statOf(change)}.` : 'It has no changes now.',
  ];
}

const undo = defineCommand({
  name: 'undo',
  description: "Take back a sub-agent's last turn, in its files and its memory",
  options: { target: copyTarget },
  isOffered: hasRepositories,
  answer: 'public',
  forModerators: true,
  async run({ target }, context) {
    const found = await ownerToTakeBack(context, target);
    const travel = await context.core.undo.undo(found.key, { by: context.person, place: context.place });
    const { session, entries } = travel;
    const asked = entries.find((entry) => entry.type === 'input' && ['task', 'message', 'send'].includes(entry.from));
    const words = asked?.type === 'input' && asked.text.replace(/^\[[^\]]*\] /, '').split('\n')[0];
    const lines = [`↩️ Undid the last turn of ${titleOf(session.child)}.`, words && `> ${literal(oneLine(words, 120))}`];
    const isHarness = Boolean(context.core.config.agentsById.get(session.agentId)?.runtime);
    return {
      text: [...lines, ...filesNow(travel, 'Taken back')].filter(Boolean).join('\n'),
      footer: whatStays(context.core.toolbox, entries, isHarness),
      buttons: [
        { label: 'Redo', command: `/redo ${session.id}` },
        ...(unlanded(session.copy) ? [diffButton(session)] : []),
      ],
    };
  },
});

const redo = defineCommand({
  name: 'redo',
  description: 'Bring back the turn that was last undone',
  options: { target: copyTarget },
  isOffered: hasRepositories,
  answer: 'public',
  forModerators: true,
  hidden: true,
  async run({ target }, context) {
    const found = await ownerToTakeBack(context, target);
    const travel = await context.core.undo.redo(found.key, { by: context.person, place: context.place });
    const { session } = travel;
    return {
      text: [`↪️ Brought back a turn of ${titleOf(session.child)}.`, ...filesNow(travel, 'Done again')].join('\n'),
      buttons: unlanded(session.copy) ? [diffButton(session)] : [],
    };
  },
});

export const undoing = [undo, redo];
