import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { wholeCharacterIndex } from '../../base/text/shorten.js';
import { mayRead, WITHHELD } from '../../core/policy/privacy.js';
import { type HistoryRow, newestThatFit, rowsOf } from '../../core/sessions/history.js';
import { defineTool, type Tool } from '../../core/turns/tool.js';
import type { Store } from '../../infra/store/store.js';
import { ownTarget } from './tree.js';

const ROW_CHARS = 4000;
const PAGE_CHARS = 20_000;
const OMITTED_OVER_CHARS = 500_000;
const MAX_ROWS = 200;

function slice(text: string, from: number, chars: number): { text: string; end: number } {
  const end = from + chars >= text.length ? text.length : wholeCharacterIndex(text, from + chars);
  return { text: text.slice(from, end), end };
}

function lineOf({ seq, role, text }: HistoryRow, offset: number, chars: number): string {
  const page = slice(text, offset, chars);
  const more = page.end < text.length ? `\n[shortened: read on with row ${seq}, offset ${page.end}]` : '';
  return `row ${seq}, ${role}: ${page.text}${more}`;
}

export function historyTool({ store, secrets }: { store: Store; secrets: readonly string[] }): Tool {
  return defineTool({
    name: 'sessions_history',
    description: 'The latest messages of a session below you. row and offset page through one.',
    schema: z.object({
      target: z.string(),
      limit: z.int().min(1).optional(),
      includeTools: z.boolean().optional(),
      row: z.int().optional(),
      offset: z.int().min(0).optional(),
    }),
    group: 'sessions',
    effect: 'read',
    safety: 'harmless',
    async run({ target, limit = 20, includeTools = false, row, offset = 0 }, { session: own }) {
      const session = target === own.key ? own : await ownTarget(store, own, target);
      if (!mayRead(own, session)) throw new Refusal(WITHHELD);
      if (row !== undefined) {
        const [found] = rowsOf(await store.transcript.from(session.id, Math.max(row, 0), 1), secrets, true);
        if (found?.seq !== row) throw new Refusal(`There is no row ${row}. Leave row out to see which there are.`);
        return lineOf(found, offset, PAGE_CHARS);
      }
      const entries = await store.transcript.before(session.id, session.nextSeq, MAX_ROWS);
      const lines = rowsOf(entries, secrets, includeTools).map((found) =>
        found.text.length > OMITTED_OVER_CHARS
          ? `row ${found.seq}, ${found.role}: [sessions_history omitted: message too large]`
          : lineOf(found, 0, ROW_CHARS),
      );
      const kept = newestThatFit(lines.slice(-limit), PAGE_CHARS);
      const dropped = kept.length < lines.length || entries.length === MAX_ROWS ? ['[older rows left out]'] : [];
      return [...dropped, ...kept].join('\n') || 'It has no messages yet.';
    },
  });
}
