import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import type { Config } from '../../infra/config/config.js';
import { noteQuotedPerson } from '../../infra/store/quoted-people.js';
import type { Person, Session } from '../../infra/store/records.js';
import type { Store, Transaction } from '../../infra/store/store.js';
import type { Workspaces } from '../../infra/workspace/workspaces.js';
import { agentNamed, rulesFor } from '../bindings/routing.js';
import { noteMemberFiles } from '../policy/member-files.js';
import { noteWordsFrom } from '../policy/privacy.js';
import { noteSourcesRead } from '../reading/sources-read.js';
import { topLevelKey } from '../sessions/create.js';
import type { Images } from '../sessions/images.js';
import { MessageBackground } from './background.js';
import { type Arrival, attachmentFoldersOf, compose } from './compose.js';
import type { Incoming } from './incoming.js';

type Parts = ConstructorParameters<typeof MessageBackground>[0] & {
  store: Store;
  workspaces: Workspaces;
  images: Images;
  config: Config;
  clock: Clock;
};

interface Options {
  /** The sub-agent that it is for, if it is for one. */
  child?: Session;
  resumes?: boolean;
  /** May refuse a message before anything is fetched for it. */
  check?: (session: Session | undefined) => Promise<void>;
}

/** Gathers all that the model is to get with a message, before the transaction that stores it. */
export class Arrivals {
  private readonly background: MessageBackground;

  constructor(private readonly parts: Parts) {
    this.background = new MessageBackground(parts);
  }

  async prepare(message: Incoming, person: Person, { child, resumes = false, check }: Options): Promise<Arrival> {
    const { store, workspaces, images, config, clock } = this.parts;
    const { attachments, caller: _, surroundings: __, ...plain } = message;
    const { place } = message;
    const { messageChars, attachmentBytes } = config.limits;
    if (message.text.length + (message.forwarded?.length ?? 0) > messageChars) {
      throw new Refusal(`That message has over ${messageChars} characters (limits.messageChars). Send it as a file.`);
    }
    const agent = agentNamed(config, child?.agentId ?? rulesFor(config, place).agentId);
    const session = child ?? (await store.sessions.get(topLevelKey(agent.id, place)));
    if (attachments.length > 0 || message.links?.length) await check?.(session);
    const { excerpts, refusals } = await this.background.linkedBy(message, person, child);
    // Where each request gets a sub-agent of its own, that has heard nothing yet.
    const listener = rulesFor(config, place).autoThread ? undefined : session;
    const overhearing = await this.background.overhear(message, person, agent, listener);

    const tree = child?.treeId ?? place.id;
    const user = { treeId: tree, thread: child?.thread, privateTo: child?.privateTo };
    noteWordsFrom(user, place);
    const to = { user, workspace: await workspaces.managed(user), images, maxBytes: attachmentBytes, clock };
    const whole = { ...message, attachments: [...attachments, ...excerpts.flatMap((linked) => linked.attachments)] };
    const content = await compose(whole, to);
    const linked = [...excerpts.map(({ text }) => `[linked] ${text}`), ...refusals.map((why) => `[${why}]`)];
    content.text = [content.text, ...linked].join('\n');
    return {
      message: plain,
      person,
      content,
      agentId: agent.id,
      childKey: child?.key,
      tree,
      folders: whole.attachments.length > 0 ? attachmentFoldersOf(whole, to) : undefined,
      hasFiles: excerpts.length > 0 || attachments.some(({ voice }) => !voice?.isOwn),
      resumes,
      overheard: overhearing?.overheard,
      sources: [...excerpts, ...(overhearing ? [overhearing] : [])].map(({ sources }) => sources),
      unreadLinks: refusals,
    };
  }

  /** Records whose words and files a message brings to the session that gets it, beside its author's. */
  async noteSources(tx: Transaction, session: Session, { message, person, sources, folders }: Arrival): Promise<void> {
    const { access } = this.parts;
    const quoted = message.replyTo?.authorId;
    if (quoted) noteQuotedPerson(tx, session.treeId, quoted);
    if (message.forwarded || (quoted && !(await access.operatorIds(tx)).includes(quoted))) {
      session.hasMemberWords = true;
    }
    for (const read of sources) noteSourcesRead(tx, session, read);
    if (folders && (session.hasMemberWords || !access.isOperator(person))) await noteMemberFiles(tx, session.treeId);
  }
}
