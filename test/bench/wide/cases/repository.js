// A sub-agent's change to its copy of a repository of 100 files. `copies.js` times a large repository.
import { slashAndTyped } from '../inputs.js';

const FILES = [5, 'changed files'];

/** Has the repository's sub-agent change files, and returns its thread and its answer. */
async function change(stage, count = FILES[0]) {
  const thread = await stage.once('coder', async () => {
    await stage.slash('subagents spawn', { task: 'ping 0', thread: true }, /Started/, stage.channels.coder);
    const [made] = stage.discord.threads(stage.channels.coder);
    await stage.sees(made, /pong 0/);
    return made;
  });
  const command = `git checkout -q . && for i in $(seq ${count}); do seq ${++stage.rig.pings}00 ${stage.rig.pings}49 > src/$i.txt; done`;
  const afterId = stage.discord.nextId();
  await stage.tool('exec', { command }, /code 0/, { channel: thread });
  return { thread, answer: await stage.sees(thread, /done/, { afterId, label: 'Diff' }) };
}

/** Adds the time until the job that a command has started is done. */
async function untilDone(stage, thread, start, expected) {
  const [started, afterId] = [performance.now(), stage.discord.nextId()];
  const figure = await start();
  await stage.sees(thread, expected, { afterId });
  return { ...figure, ms: performance.now() - started };
}

const afterChange = (name, act) => ({
  name,
  size: FILES,
  run: async (stage, count) => act(stage, await change(stage, count)),
});
const commandAfterChange = (name, act) =>
  slashAndTyped(name, async (send, stage, count) => act(send, stage, (await change(stage, count)).thread), FILES);

const diffIn = (stage, thread) => stage.slash('diff', {}, /Commit message/, thread);

export const cases = [
  ...commandAfterChange('/diff', (send, _, thread) => send('diff', {}, /Commit message/, thread)),
  afterChange('Diff button', (stage, { answer }) => stage.press(answer, 'Diff', /Commit message/)),
  ...commandAfterChange('/undo', (send, _, thread) => send('undo', {}, /Taken back in/, thread)),
  afterChange('Redo button', async (stage, { thread }) => {
    const { message } = await stage.slash('undo', {}, /Undid/, thread);
    return stage.press(message, 'Redo', /Done again in/);
  }),
  ...commandAfterChange('/land', async (send, stage, thread) => {
    await diffIn(stage, thread);
    return untilDone(stage, thread, () => send('land', {}, /Landing/, thread), /landed/i);
  }),
  afterChange('Land button', async (stage, { thread }) => {
    const { message } = await diffIn(stage, thread);
    return untilDone(stage, thread, () => stage.press(message, 'Land', /Landing/), /landed/i);
  }),
  ...commandAfterChange('/discard', (send, stage, thread) =>
    untilDone(stage, thread, () => send('discard', {}, /Discarding/, thread), /Discarded/),
  ),
  afterChange('Discard button', (stage, { thread, answer }) =>
    untilDone(stage, thread, () => stage.press(answer, 'Discard', /Discarding/), /Discarded/),
  ),
  ...['diff', 'undo', 'land', 'discard'].map((words) => ({
    name: `Autocomplete /${words} target`,
    async run(stage) {
      await stage.once('a change', () => change(stage));
      return stage.complete(words, { target: '' }, /#1/, stage.channels.coder);
    },
  })),
];
