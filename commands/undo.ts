import { literal } from '../src/base/text/markdown.js';
import { oneLine, plural } from '../src/base/text/shorten.js';
import { defineCommand } from '../src/core/commands/command.js';
import { unlanded } from '../src/core/copies/record.js';
import { copyTarget, hasRepositories, ownerToTakeBack } from '../src/core/copies/target.js';
import type { Travel } from '../src/core/copies/undo.js';
import { code, diffButton, fileLines, statOf } from '../src/core/copies/wording.js';
import { titleOf } from '../src/core/delivery/markup.js';
import type { Entry } from '../src/infra/store/records.js';

/** What these do is all in the files, or is nothing. */
const HARMLESS = /^(read|write|edit|glob|grep|git_commit|todo\w*|web_(fetch|search)|submit_result|ask_user|skill)$/;
const COMMANDS = /^(exec|process)$/;

function whatStays(entries: Entry[], isHarness: boolean): string {
  const calls = entries.flatMap((entry) => (entry.type === 'assistant' ? entry.parts : []));
  const tools = new Set(calls.flatMap((part) => (part.type === 'call' && !HARMLESS.test(part.name) ? part.name : [])));
  const others = [...tools].filter((tool) => !COMMANDS.test(tool)).slice(0, 5);
  const stays = [
    'files that git ignores',
    (isHarness || others.length < tools.size) && 'what commands did outside the copy',
    others.length > 0 && `the effects of ${others.map((tool) => code(oneLine(tool, 40))).join(', ')}`,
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
      footer: whatStays(entries, isHarness),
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
