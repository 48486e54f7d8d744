// With many MCP tools, a request has only those that the model has searched for or used. Touches no state.
import { z } from 'zod';
import { oneLine } from '../../base/text/shorten.js';
import type { ToolSpec } from '../../infra/models/types.js';
import type { Entry } from '../../infra/store/records.js';
import { isMcp } from '../policy/tool-names.js';
import { callsOf } from '../sessions/open-calls.js';
import { CHARS_PER_TOKEN, textOfTool } from './request.js';
import { defineTool, type Tool } from './tool.js';

const SEARCH = 'tool_search';
/** MCP tools are sent outright while they take no more than this, and no more than this share of the window. */
const OUTRIGHT_CHARS = 12_000;
const WINDOW_SHARE = 0.12;
const FOUND_AT_ONCE = 5;
const NAMED_CHARS = 1200;

const wordsIn = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

/** Each server with as many of its tools' names as there is room for. */
function catalogueOf(tools: Tool[]): string {
  const byServer = new Map<string, string[]>();
  for (const { name } of tools) {
    const [, server = '', ...rest] = name.split('__');
    byServer.set(server, [...(byServer.get(server) ?? []), rest.join('__')]);
  }
  const chars = Math.max(Math.floor(NAMED_CHARS / byServer.size), 40);
  return [...byServer]
    .map(([server, names]) => `${server} (${names.length}): ${oneLine(names.join(', '), chars)}`)
    .join('\n');
}

/** The best first. A word counts for more in a name, and the fewer tools have it. */
function matching(tools: Tool[], query: string): Tool[] {
  const scores = new Map<Tool, number>();
  for (const word of new Set(wordsIn(query))) {
    const stem = word.replace(/(?<=...)s$/, '');
    const having = tools.filter(({ name, description }) => `${name} ${description}`.toLowerCase().includes(stem));
    for (const tool of having) {
      const weight = wordsIn(tool.name).includes(word) ? 3 : 1;
      scores.set(tool, (scores.get(tool) ?? 0) + weight * Math.log(1 + tools.length / having.length));
    }
  }
  return [...scores].sort(([, a], [, b]) => b - a).map(([tool]) => tool);
}

const schema = z.object({ query: z.string().describe("What you want to do, in a few words, or a tool's name") });

/** Adds the tool that finds the MCP tools among these, if there are any. */
export function withToolSearch(allowed: Tool[]): Tool[] {
  const tools = allowed.filter(isMcp);
  if (tools.length === 0) return allowed;
  const search = defineTool({
    name: SEARCH,
    description: `Find more tools, which you can then call. Search before you say that you can't do something. By server:\n${catalogueOf(tools)}`,
    schema,
    effect: 'read',
    safety: 'read-only',
    async run({ query }) {
      const found = matching(tools, query);
      if (found.length === 0) return "No tool matches. Try other words, or a server's name.";
      const lines = found
        .slice(0, FOUND_AT_ONCE)
        .map(({ name, description }) => `${name}: ${oneLine(description, 200)}`);
      const more = found.slice(FOUND_AT_ONCE, FOUND_AT_ONCE * 5).map(({ name }) => name);
      const rest = more.length > 0 ? [`Search for one of these by name to get it too: ${more.join(', ')}`] : [];
      return ['You can now call these:', ...lines, ...rest].join('\n');
    },
  });
  return [...allowed, search];
}

/** The MCP tools that have been found or called in view, the latest first. */
function wantedIn(entries: readonly Entry[]): Set<string> {
  const searches = new Set<string>();
  const groups: string[][] = [];
  for (const entry of entries) {
    if (entry.type === 'result' && searches.has(entry.callRef)) groups.push(entry.text.match(/^mcp__[\w-]+/gm) ?? []);
    if (entry.type !== 'assistant') continue;
    for (const { call, callRef } of callsOf(entry)) {
      if (call.name === SEARCH) searches.add(callRef);
      else groups.push([call.name]);
    }
  }
  return new Set(groups.reverse().flat());
}

/**
 * Which of the allowed tools a request has: those that it `always` has, and the MCP tools that this session has `found`.
 * They keep their order, so that it changes only when they do.
 */
export function toolsToOffer(
  specs: ToolSpec[],
  entries: readonly Entry[],
  contextWindow: number,
): { always: ToolSpec[]; found: ToolSpec[] } {
  const mcp = specs.filter(isMcp);
  const sizes = new Map(mcp.map((spec) => [spec.name, textOfTool(spec).length]));
  let room = contextWindow * CHARS_PER_TOKEN * WINDOW_SHARE;
  const total = [...sizes.values()].reduce((sum, size) => sum + size, 0);
  if (total <= Math.min(OUTRIGHT_CHARS, room))
    return { always: specs.filter(({ name }) => name !== SEARCH), found: [] };
  const offered = new Set<string>();
  for (const name of wantedIn(entries)) {
    if (room > 0) offered.add(name);
    room -= sizes.get(name) ?? 0;
  }
  return { always: specs.filter((spec) => !isMcp(spec)), found: mcp.filter(({ name }) => offered.has(name)) };
}
