// Which tool calls need somebody's yes, and how that is asked for.
import { redact } from '../../base/text/clean.js';
import { codeBlock } from '../../base/text/markdown.js';
import type { Config } from '../../infra/config/config.js';
import type { CallRef } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { titleOf } from '../delivery/markup.js';
import type { Asks } from '../policy/asks.js';
import { modesInForce } from '../policy/modes.js';
import type { Claim } from './claim.js';
import type { CallDetail, Need, Tool, ToolContext } from './tool.js';

/** Control characters, and those that turn the direction of text, could hide part of a call from its approver. */
const withNothingHidden = (text: string): string =>
  text.replace(/(?![\t\n]|\r\n|\u200d)[\p{Cc}\p{Cf}]/gu, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);

/** What the tool itself or the permission mode asks for, if anything. */
export async function needOf(
  parts: { store: Store; config: Config },
  tool: Tool,
  args: unknown,
  context: ToolContext,
): Promise<Need | undefined> {
  const { session, turn } = context;
  const need = await tool.needs?.(args, context);
  const granted = need?.grant && session.grants?.includes(`${turn.requester.id} ${need.grant}`);
  if (need && !granted) return need;
  if (tool.safety) return undefined;
  const { permission } = await modesInForce(parts.store, parts, session, turn.place);
  return permission === 'ask' ? { from: 'requester', reason: 'the permission mode is ask' } : undefined;
}

/** Parks a call until somebody allows it. */
export function askApproval(
  { asks, secrets }: { asks: Asks; secrets: readonly string[] },
  claim: Claim,
  callRef: CallRef,
  detail: CallDetail & { tool?: string },
  { from, reason, grant }: Need,
): Promise<void> {
  const { child } = claim.session;
  const shown = codeBlock(withNothingHidden(redact(detail.text, secrets)), detail.language);
  const text = `🔐 ${child ? titleOf(child) : 'The assistant'} needs approval because ${reason}.\n${shown}`;
  return claim.commit((tx, session, turn) =>
    asks.open(tx, session, turn, callRef, { kind: 'approval', from, grant, tool: detail.tool, text }),
  );
}
