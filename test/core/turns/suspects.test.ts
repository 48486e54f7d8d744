import { expect, test } from 'vitest';
import { isGuilty, noteCrash, waitForTrial } from '../../../src/core/turns/suspects.js';
import { play } from '../../support/play.js';

test.each([
  ['during its call', true, 3],
  ['before its call has started', undefined, 6],
])('how many crashes retire a lone turn that is cut off %s', async (_, hasCalled, retiredAt) => {
  const { store } = (await play({})).core();
  const session: any = { key: 'lone' };
  const crashes = await store.transaction('shared', async (tx) => {
    const turn: any = { resumes: 0 };
    while (!isGuilty(turn)) {
      await waitForTrial(tx, session, turn, 0);
      if (turn.suspicion) turn.suspicion.hasCalled = hasCalled;
      await noteCrash(tx, session, turn);
    }
    return turn.resumes;
  });
  expect(crashes).toBe(retiredAt);
});
