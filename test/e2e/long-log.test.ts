import { expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { coreOf } from '../cli/maintenance/support.js';
import { Scene } from '../support/scene.js';

test('a log has a long transcript in order, and says when its file has no room for all', async () => {
  const scene = await Scene.open({ script: () => 'The answer.' });
  await scene.command(scene.alice, 'subagents spawn', { task: 'the task' });
  await scene.sees('The answer.');
  await scene.settled();
  const { store, transcript } = coreOf(scene);
  const logAfter = async (texts: string[]) => {
    await store.transaction('everything', async (tx) => {
      for (const session of await tx.sessions.numbered(scene.general.id, 1)) {
        for (const text of texts) transcript.append(tx, session, { type: 'input', from: 'message', text });
      }
    });
    return scene.command(scene.alice, 'subagents log', { target: '1' });
  };

  const texts = Array.from({ length: 1100 }, (_, i) => `row ${i}`);
  const whole = await logAfter(texts);
  expect(String(whole.attachments[0]?.data).match(/the task|row \d+/g)).toEqual(['the task', ...texts]);
  expect(textOf(whole)).not.toContain('leaves out');
  expect(textOf(await logAfter(Array(500).fill('word '.repeat(1100))))).toContain('leaves out older messages');
});
