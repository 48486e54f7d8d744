import type { Person, Session } from '../../infra/store/records.js';
import type { Access } from './access.js';

/** After a moderator's stop, a sub-agent only answers this person's questions. If it was its owner's work, anybody's. */
export function isBarred(access: Access, { barred, child }: Partial<Session>, person: Person): boolean {
  return !access.isOperator(person) && Boolean(barred?.some((id) => id === person.id || id === child?.owner.id));
}
