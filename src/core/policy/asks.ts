import { randomBytes } from 'node:crypto';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { literal } from '../../base/text/markdown.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Button } from '../../infra/store/posts.js';
import { noteQuotedPerson } from '../../infra/store/quoted-people.js';
import type { Ask, CallRef, CallResult, Person, Session, StoredImage, Turn } from '../../infra/store/records.js';
import type { Transaction } from '../../infra/store/store.js';
import { link, mention, timestamp } from '../delivery/markup.js';
import type { Outbox } from '../delivery/outbox.js';
import type { Inbox } from '../sessions/inbox.js';
import { withoutMarkers } from '../sessions/markers.js';
import { openWorkbench } from '../sessions/workbenches.js';
import type { Access } from './access.js';
import type { Audit } from './audit.js';
import { noteWordsFrom } from './privacy.js';

export type Question = Pick<Ask, 'kind' | 'from' | 'text' | 'choices' | 'grant' | 'tool'>;
/** `run` also allows the same need for the rest of the run. Text answers a question, or refuses with a reason. */
export type AskAnswer = 'yes' | 'run' | 'no' | { text: string; images?: StoredImage[] };

interface Parts {
  inbox: Inbox;
  outbox: Outbox;
  access: Access;
  clock: Clock;
  audit: Audit;
}

const PATIENCE_MS = 15 * 60_000;
/** In one turn. */
const MAX_OPEN = 5;
export const ASK_PREFIX = 'ask:';

const YES =
  /(?<!\p{L})(?:y|ye[asp]h?|yup|ok(?:ay)?|k|sure|fine|alright|allow(?:ed)?|approved?|confirm(?:ed)?|proceed|continue|go(?: ahead| on| for it)?|do it|run it|lgtm|(?:looks|sounds) good|ja|oui|s[ií]|sim|iya|да)(?!\p{L})|[👍✅👌]|\+1|はい|好的?/giu;
const PADDING = /\b(?:please|pls|thanks|thank you|it|that(?:['’]s| is)?|then|now|and|just)\b|[\s\p{P}\p{Sk}\p{M}]/giu;

/** Whether typed words say yes and nothing else. Only a button approves, but such words must not count as a no. */
export function soundsLikeYes(text: string): boolean {
  const rest = text.replace(YES, ' ');
  return rest !== text && rest.replace(PADDING, '') === '';
}

function howToAnswer({ kind, from }: Ask): string {
  if (kind === 'question') return 'Press a button or reply to this message';
  return from === 'operator' ? 'An operator must press Allow or Deny' : 'Press Allow or Deny';
}

function buttonsFor({ id, kind, grant, choices = [] }: Ask, inRun: boolean): Button[] {
  if (kind === 'question') {
    const offered = choices.map((choice, i) => ({ label: oneLine(choice, 80), command: `/choose ${id} ${i + 1}` }));
    return [...offered, { label: 'Answer', command: `/answer ${id}`, style: 'primary' }];
  }
  return [
    { label: 'Allow', command: `/approve ${id} yes`, style: 'primary' },
    ...(grant && inRun ? [{ label: 'Allow for this run', command: `/approve ${id} run` }] : []),
    { label: 'Deny', command: `/approve ${id} no`, style: 'danger' },
  ];
}

/** Approvals and questions: a call parks until a person answers, or time runs out. */
export class Asks {
  constructor(private readonly parts: Parts) {}

  /** Parks a call. Refuses if there is nobody to ask. */
  async open(tx: Transaction, session: Session, turn: Turn, callRef: CallRef, question: Question): Promise<void> {
    const { outbox, clock } = this.parts;
    if (turn.requester.absent) {
      const what = question.kind === 'approval' ? 'This call needs approval, but nobody' : 'Nobody';
      throw new Refusal(`${what} is there to ask, so the answer is no. Go on without it, or say what you need.`);
    }
    if ((await this.openIn(tx, session, turn)).length >= MAX_OPEN) {
      throw new Refusal(
        `${MAX_OPEN} questions and approvals are open already, so this call did not run. Make it again once they are answered.`,
      );
    }
    const sessionKey = session.key;
    const requesterId = turn.requester.id;
    const place = turn.audience ?? turn.place;
    const ask = { ...question, id: randomBytes(6).toString('hex'), sessionKey, callRef, requesterId, place };
    const dueAt = clock.now() + PATIENCE_MS;
    turn.calls[callRef] = 'parked';
    tx.asks.put(ask);
    tx.deadlines.set({ kind: 'ask', subject: ask.id, dueAt });
    const footer = `${howToAnswer(ask)}. Expires ${timestamp(dueAt)}.`;
    const message = { text: ask.text, footer, ping: requesterId, buttons: buttonsFor(ask, Boolean(session.runId)) };
    await outbox.say(tx, place, message, { key: ASK_PREFIX + ask.id, sessionKey, kept: true });
  }

  /** The requester can always say no. */
  mayAnswer(ask: Ask, person: Person, answer: AskAnswer): boolean {
    if (this.parts.access.isOperator(person)) return true;
    return person.id === ask.requesterId && answer !== 'run' && (answer !== 'yes' || ask.from === 'requester');
  }

  async answer(tx: Transaction, ask: Ask, person: Person, answer: AskAnswer): Promise<void> {
    if (!this.mayAnswer(ask, person, answer)) {
      const who = ask.from === 'operator' || answer === 'run' ? '' : `${mention(ask.requesterId)} or `;
      throw new Refusal(`Only ${who}an operator can answer this.`);
    }
    await this.auditAnswer(tx, ask, person, typeof answer === 'string' ? answer : 'text');
    const by = mention(person.id);
    const session = await tx.sessions.get(ask.sessionKey);
    if (session) {
      noteQuotedPerson(tx, session.treeId, person.id);
      noteWordsFrom(session, ask.place);
    }
    if (answer === 'yes' || answer === 'run') {
      const lasts = answer === 'run' && session?.child && ask.grant;
      if (lasts) {
        openWorkbench(session);
        session.grants = [...(session.grants ?? []), `${ask.requesterId} ${ask.grant}`];
      }
      return this.close(tx, ask, `✅ Allowed${lasts ? ' for this run' : ''} by ${by}`, 'approved');
    }
    const { text: said = '', images } = answer === 'no' ? {} : answer;
    if (ask.kind === 'question') {
      const result = { text: `${person.name} answered: ${withoutMarkers(said)}`, isError: false, images };
      return this.close(tx, ask, `💬 ${by} answered: ${literal(oneLine(said, 200))}`, result);
    }
    const inCaseOfYes = ' If those words mean yes, make the call again, and say that only the Allow button approves.';
    const text = said
      ? `${person.name} denied this call: ${withoutMarkers(said)}\nIt did not run.${inCaseOfYes}`
      : `${person.name} denied this call. It did not run.`;
    return this.close(tx, ask, `⛔ Denied by ${by}`, { text, isError: true, images });
  }

  async expire(tx: Transaction, id: string): Promise<void> {
    const ask = await tx.asks.get(id);
    const text = 'Nobody answered within 15 minutes, so the answer is no.';
    if (ask) await this.close(tx, ask, '⌛ Nobody answered in time', { text, isError: true });
  }

  /** Takes back what a turn is asking: its buttons, or all of it if it has not been sent. The caller closes the calls. */
  async cancelAll(tx: Transaction, session: Session, turn: Turn): Promise<void> {
    const { outbox } = this.parts;
    for (const ask of await this.openIn(tx, session, turn)) {
      const post = await tx.outbox.get(ASK_PREFIX + ask.id);
      const wasSent = post?.attempt ?? post?.messageIds[0];
      await this.close(tx, ask, 'No longer needed');
      if (!wasSent) await outbox.withdraw(tx, ASK_PREFIX + ask.id);
    }
  }

  private async auditAnswer(
    tx: Transaction,
    ask: Ask,
    by: Person,
    answer: 'yes' | 'run' | 'no' | 'text',
  ): Promise<void> {
    const { audit } = this.parts;
    const { kind, sessionKey, requesterId, place, tool } = ask;
    const entry = { action: kind, by: by.id, sessionKey, tool, answer };
    if (kind === 'question') return audit.record(tx, entry);
    const verdict =
      answer === 'yes' || answer === 'run' ? `✅ ${mention(by.id)} allowed` : `⛔ ${mention(by.id)} denied`;
    const call = tool ? `a call of \`${tool}\`` : 'a call';
    const others = answer === 'run' ? ', and its like for the rest of the run,' : '';
    const text = `${verdict} ${call}${others} for ${mention(requesterId)} in ${link(place.id)}.`;
    await audit.report(tx, entry, { place, text });
  }

  private async openIn(tx: Transaction, { key }: Session, { calls }: Turn): Promise<Ask[]> {
    return (await tx.asks.of(key)).filter(({ callRef }) => calls[callRef]);
  }

  private async close(tx: Transaction, ask: Ask, footer: string, outcome?: CallResult | 'approved'): Promise<void> {
    const { outbox, inbox } = this.parts;
    const session = await tx.sessions.get(ask.sessionKey);
    if (session) tx.include({ tree: session.treeId });
    tx.asks.delete(ask.id);
    tx.deadlines.clear('ask', ask.id);
    await outbox.say(
      tx,
      ask.place,
      { text: ask.text, footer },
      { key: ASK_PREFIX + ask.id, sessionKey: ask.sessionKey },
    );
    if (outcome) await inbox.answer(tx, ask.sessionKey, ask.callRef, outcome);
  }
}
