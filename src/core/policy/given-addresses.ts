import type { Config } from '../../infra/config/config.js';
import type { Entry, Session } from '../../infra/store/records.js';
import type { Store } from '../../infra/store/store.js';
import { callsOf } from '../sessions/open-calls.js';
import type { Transcript } from '../sessions/transcript.js';
import type { Need } from '../turns/tool.js';
import { ancestorsOf, descendantsOf, PARENT } from './relatives.js';

const WEB_TOOLS = ['web_fetch', 'web_search', 'browser'];
const GRANT = 'any web address';

/** Whether a person wrote an input. A task, a follow-up or guidance may come from a model instead. */
function isByPerson({ from, text }: Entry & { type: 'input' }, { child }: Session): boolean {
  if (from === 'task') return Boolean(child?.taskByPerson);
  if (from === 'send' || from === 'steer') return !text.split(']', 1)[0]?.endsWith(PARENT);
  return from === 'message';
}

/** The texts of a transcript that no model can have written: not tasks, files, notes, summaries or errors. */
function sourcesIn(entries: Entry[], session: Session): string[] {
  const webCalls = new Set<string>();
  const sources: string[] = [];
  for (const entry of entries) {
    if (entry.type === 'assistant') {
      for (const { call, callRef } of callsOf(entry)) if (WEB_TOOLS.includes(call.name)) webCalls.add(callRef);
    }
    if (entry.type === 'result' && !entry.isError && webCalls.has(entry.callRef)) sources.push(entry.text);
    // What a message quotes may be the bot's own words.
    if (entry.type === 'input' && isByPerson(entry, session)) sources.push(entry.text.replace(/^\W*>.*/gm, ''));
  }
  return sources;
}

/** Whether a text has this address whole, with or without its scheme. */
function hasAddress(text: string, address: string): boolean {
  const bare = address.replace(/^https?:\/\//, '').replace(/\/$/, '');
  for (let at = text.indexOf(bare); at >= 0; at = text.indexOf(bare, at + 1)) {
    const after = text.slice(at + bare.length, at + bare.length + 3);
    if (!/[\w.-]/.test(text[at - 1] ?? '') && !/^\/?[.?:]?[\w%=&/-]/.test(after.replace(/^\/(?![\w%?])/, ' ')))
      return true;
  }
  return false;
}

/** Keeps a model that can read a configured workspace from carrying its files out to the web unasked. */
export class GivenAddresses {
  constructor(private readonly parts: { store: Store; transcript: Transcript; config: Config }) {}

  /** Nothing if a person, a search or a page gave this address. */
  async needToOpen(address: string, session: Session): Promise<Need | undefined> {
    // The tool refuses such an address by itself.
    if (!URL.canParse(address)) return undefined;
    const family = await this.guardedFamilyOf(session);
    if (!family) return undefined;
    const spellings = [address, new URL(address).href];
    for (const one of family) {
      const sources = sourcesIn(await this.parts.transcript.read(one), one);
      if (sources.some((text) => spellings.some((spelt) => hasAddress(text, spelt)))) return undefined;
    }
    const reason = "no person, search or page gave this address, and it could carry the workspace's files out";
    return { from: 'requester', reason, grant: GRANT };
  }

  /** A page reads whatever is typed into it. */
  async needToType(session: Session): Promise<Need | undefined> {
    if (!(await this.guardedFamilyOf(session))) return undefined;
    return {
      from: 'requester',
      reason: "what it types into a page could carry the workspace's files out",
      grant: GRANT,
    };
  }

  /** A session with those that it exchanges words with, if any of them has a configured workspace. */
  private async guardedFamilyOf(session: Session): Promise<Session[] | undefined> {
    const { store, config } = this.parts;
    if (![...config.agentsById.values()].some(({ workspace }) => workspace)) return undefined;
    const family = [session, ...(await ancestorsOf(store, session)), ...(await descendantsOf(store, session))];
    const isGuarded = family.some((one) => config.agentsById.get(one.agentId)?.workspace);
    return isGuarded ? family : undefined;
  }
}
