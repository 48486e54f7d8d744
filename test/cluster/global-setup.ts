import type { TestProject } from 'vitest/node';
import { Postgres } from '../support/postgres.js';

/** Gives every scene a Postgres server to make its database on: DATABASE_URL, or else a private one. */
export default async function setUp(project: TestProject) {
  const own = process.env.DATABASE_URL ? undefined : await Postgres.open();
  project.provide('postgres', own?.url ?? process.env.DATABASE_URL);
  return () => own?.close();
}
