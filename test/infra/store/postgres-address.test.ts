import { expect, test } from 'vitest';
import { refusalOf } from '../../../src/infra/store/postgres/driver.js';

test.each(['hunter2', '/hunter2', '12/hunter2', 'a@b/hunter2', 'a@hunter2#b', 'a@hunter2?b'])(
  'a fault of the database does not show the password %s',
  (password) => {
    const { message } = refusalOf(`postgres://heddle:${password}@db/heddle`, new Error('refused'));
    expect(message).toMatch(/^Could not use the database postgres:.*refused/);
    expect(message).not.toContain('hunter2');
  },
);
