// What is stored about people, places and work. A change to a released shape needs a migration.

export type * from './records/bookkeeping.js';
export type * from './records/places.js';
export type * from './records/runs.js';
export type * from './records/sessions.js';
export type * from './records/transcripts.js';
