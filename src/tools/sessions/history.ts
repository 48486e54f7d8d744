import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { wholeCharacterIndex } from '../../base/text/shorten.js';
import { mayRead, WITHHELD } from '../../core/policy/privacy.js';
import { type HistoryRow, newestThatFit, rowsOf } from '../../core/sessions/history.js';
import { applyOmissions } from '../../core/sessions/omissions.js';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import type { Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { ownTarget } from './tree.js';

const ROW_CHARS = 4000;
const PAGE_CHARS = 20_000;
const OMITTED_OVER_CHARS = 500_000;
/** How many entries one call looks at, and one that searches. */
const MAX_ROWS = 200;
const SEARCHED_ROWS = 2000;

function slice(text: string, from: number, chars: number): { text: string; end: number } {
  const end = from + chars >= text.length ? text.length : wholeCharacterIndex(text, from + chars);
  return { text: text.slice(from, end), end };
}

function lineOf({ seq, role, text }: HistoryRow, offset: number, chars: number): string {
  const page = slice(text, offset, chars);
  const more = page.end < text.length ? `\n[shortened: read on with row ${seq}, offset ${page.end}]` : '';
  return `row ${seq}, ${role}: ${page.text}${more}`;
}

const schema = z.object({
  target: z.string().optional().describe("A sub-agent's #number. Default: this conversation"),
  query: z.string().optional().describe('Only rows with all these words'),
  before: z.int().optional().describe('Only rows before this one'),
  limit: z.int().min(1).optional().describe('Rows. Default 20'),
  includeTools: z.boolean().optional().describe('Also calls and their results'),
  row: z.int().optional().describe('Read this row in full'),
  offset: z.int().min(0).optional().describe('With row: the first character'),
});

async function latestRows(
  store: Store,
  session: Session,
  { query = '', before = session.nextSeq, limit = 20, includeTools = false }: z.output<typeof schema>,
  secrets: readonly string[],
): Promise<string> {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const lookedAt = words.length > 0 ? SEARCHED_ROWS : MAX_ROWS;
  const entries = await store.transcript.before(session.id, Math.max(before, 0), lookedAt);
  const said = applyOmissions(entries).filter(({ type }) => type !== 'omit');
  const rows = rowsOf(said, secrets, includeTools).filter(({ text }) =>
    words.every((word) => text.toLowerCase().includes(word)),
  );
  const lines = rows
    .slice(-limit)
    .map((found) =>
      found.text.length > OMITTED_OVER_CHARS
        ? `row ${found.seq}, ${found.role}: [sessions_history omitted: message too large]`
        : lineOf(found, 0, ROW_CHARS),
    );
  const kept = newestThatFit(lines, PAGE_CHARS);
  const unread = entries.length === lookedAt ? entries[0] : undefined;
  const oldest = kept.length < rows.length ? rows.at(-kept.length) : unread;
  const more = oldest ? [`[older rows left out] For them, set before to ${oldest.seq}.`] : [];
  return [...more, ...kept].join('\n') || (query ? 'No row has all these words.' : 'It has no messages yet.');
}

export function historyTool({ store, secrets }: { store: Store; secrets: readonly string[] }): Tool {
  return defineTool({
    name: 'sessions_history',
    description: "Read or search a sub-agent's transcript, or your own, with what has left your view.",
    schema,
    group: 'sessions',
    effect: 'read',
    safety: 'harmless',
    async run(args, { session: own }) {
      const { target = own.key, row, offset = 0 } = args;
      const session = target === own.key ? own : await ownTarget(store, own, target);
      if (!mayRead(own, session)) throw new Refusal(WITHHELD);
      if (row !== undefined) {
        const [found] = rowsOf(await store.transcript.from(session.id, Math.max(row, 0), 1), secrets, true);
        if (found?.seq !== row) throw new Refusal(`There is no row ${row}. Leave row out to see which there are.`);
        return lineOf(found, offset, PAGE_CHARS);
      }
      return latestRows(store, session, args, secrets);
    },
  });
}
