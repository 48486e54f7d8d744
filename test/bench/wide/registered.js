import { commands } from '../../../dist/commands/index.js';
import { withCore } from './fill.js';

function waysToUse({ name, hidden, answer, options }) {
  if (hidden) return [`press /${name}`];
  const completing = Object.keys(options).filter((option) => options[option].complete);
  return [
    `slash /${name}`,
    ...(answer === 'secret' ? [] : [`typed /${name}`]),
    ...completing.map((option) => `complete /${name} ${option}`),
  ];
}

/** What the program's help lists, with the actions of `tasks`. */
async function subcommandsOf(stage) {
  const help = async (...words) => (await stage.heddle([...words, '--help'], /Usage:/)).output;
  const names = (await help()).split('Commands:')[1].match(/(?<=^ {2})[a-z]+/gm);
  const actions = /choices:(.*?)default/s.exec(await help('tasks'))[1].match(/[a-z]+/g);
  const plain = names.filter((name) => name !== 'help' && name !== 'tasks');
  return [...plain, ...actions.map((action) => `tasks ${action}`)].map((words) => `heddle ${words}`);
}

/** All that needs a case, by the names that a stage gives to what it has timed. */
export async function registered(stage) {
  const builtIn = await withCore(stage.rig, ({ toolbox }) => toolbox.builtInNames);
  const tools = new Set([...builtIn, ...stage.offeredTools].map((name) => name.replace(/^mcp__.*/, 'mcp')));
  return [...commands.flatMap(waysToUse), ...[...tools].map((name) => `tool ${name}`), ...(await subcommandsOf(stage))];
}
