import { literal } from '../../base/text/markdown.js';
import { plural } from '../../base/text/shorten.js';
import type { OutFile, Session } from '../../infra/store/records.js';
import type { Workspace } from '../../infra/workspace/workspace.js';
import { MAX_FILE_BYTES, spoolFile } from '../delivery/spool.js';
import { outputFolder } from '../sessions/create.js';
import type { Claim } from './claim.js';
import type { TurnSettings } from './settings.js';

const MAX_FILES = 20;
const MAX_NAMED = 10;

/** A model that is answering a message can't look for the folder before it calls a tool, so a chat makes none. */
export async function makeOutputFolder(
  { session, turn }: Claim,
  { agent, workspace }: TurnSettings,
  isCalling: boolean,
): Promise<void> {
  if (!session.runId || session.child.role === 'explore') return;
  const isNeeded = isCalling || (turn.steps === 0 && (agent.runtime || !turn.hasUserMessage));
  // A folder that can't be written gets no outputs anyway.
  if (isNeeded) await workspace.makeFolder(outputFolder(session)).catch(() => {});
}

/** Copies out what a run left in its output folder. `note` names the files that can't be posted. */
export async function collectOutputs(
  stateDir: string,
  session: Session,
  workspace: Workspace,
): Promise<{ files: OutFile[]; note: string }> {
  const files: OutFile[] = [];
  const left: string[] = [];
  for (const { path, bytes } of await workspace.files(outputFolder(session)).catch(() => [])) {
    const fits = bytes <= MAX_FILE_BYTES && files.length < MAX_FILES;
    const file = fits ? await spoolFile(stateDir, workspace, path).catch(() => undefined) : undefined;
    if (file) files.push(file);
    else left.push(literal(path));
  }
  const more = left.length > MAX_NAMED ? ` and ${plural(left.length - MAX_NAMED, 'other')}` : '';
  const note = `\n\n📎 Too large or too many to post, and left in the workspace: ${left.slice(0, MAX_NAMED).join(', ')}${more}`;
  return { files, note: left.length > 0 ? note : '' };
}
