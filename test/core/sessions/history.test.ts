import { expect, test } from 'vitest';
import { briefly, describeActivity } from '../../../src/core/sessions/history.js';

test.each(['hunter"2-of-the-bot', `sk-${'hunter'.repeat(5)}`])(
  'no cut of a call shows part of the secret %s',
  (secret) => {
    for (let before = 60; before < 110; before++) {
      const input = JSON.stringify({ command: `${'x'.repeat(before)} ${secret}` });
      expect(briefly(describeActivity('exec', input), ['hunter"2-of-the-bot'])).not.toMatch(/hu|sk/);
    }
  },
);
