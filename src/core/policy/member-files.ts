// Files outlast the transcript in which they were written. These marks say where a non-operator's words may be in them.
import type { Agent } from '../../infra/config/config.js';
import type { ConversationId, Session } from '../../infra/store/records.js';
import type { StoreReader, Transaction } from '../../infra/store/store.js';

/** The key in `settings` for the folder that an agent works in, if the config names one. Conversations share it. */
function folderKey(agent: Agent | undefined): string | undefined {
  const folder = agent?.runtime?.cwd ?? agent?.workspace;
  return folder && `member-files:${folder}`;
}

/** Call it when a non-operator's words are saved in a conversation's workspace. */
export async function noteMemberFiles(tx: Transaction, treeId: ConversationId): Promise<void> {
  const conversation = await tx.conversations.get(treeId);
  if (conversation) conversation.hasMemberFiles = true;
}

/** Call it before a model that has read a non-operator's words changes files. */
export async function noteMemberWrite(tx: Transaction, session: Session, agent: Agent | undefined): Promise<void> {
  await noteMemberFiles(tx, session.treeId);
  // What is written in a copy reaches the checkout only by landing.
  const key = session.copy || session.sharesCopyOf ? undefined : folderKey(agent);
  if (key && !(await tx.settings.get(key))) tx.settings.put({ key, value: '' });
}

/** Whether the files that a session works with may hold a non-operator's words. */
export async function hasMemberFiles(db: StoreReader, { treeId }: Session, agent: Agent | undefined): Promise<boolean> {
  if ((await db.conversations.get(treeId))?.hasMemberFiles) return true;
  const key = folderKey(agent);
  return Boolean(key && (await db.settings.get(key)));
}
