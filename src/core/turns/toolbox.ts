import { z } from 'zod';
import type { Config } from '../../infra/config/config.js';
import type { ToolSpec } from '../../infra/models/types.js';
import type { Entry, Modes, Person, Place } from '../../infra/store/records.js';
import type { Store, StoreReader } from '../../infra/store/store.js';
import { agentNamed } from '../bindings/routing.js';
import type { Access } from '../policy/access.js';
import { isBarred } from '../policy/barred.js';
import { type ModeSubject, modesInForce } from '../policy/modes.js';
import { isMcp, listsTool, NOT_FOR_SUB_AGENTS, ONLY_FOR_SUB_AGENTS, type ToolTraits } from '../policy/tool-names.js';
import { mayAllowMcp, ruleAgainst, type Stage, stageAgainst, stagesFor } from '../policy/tool-policy.js';
import { modelsOf } from '../sessions/model-choice.js';
import { type ExternalToolset, type Tool, type Toolset, toolNamesIn } from './tool.js';
import { toolsToOffer, withToolSearch } from './tool-search.js';

/** Leaves out what costs tokens and tells a model nothing. */
function trim({ jsonSchema }: { jsonSchema: Record<string, unknown> }): void {
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
}

/** Whether a session and its sub-agents have a tool alike, as a rule. */
const isCommon = (tool: Tool): boolean => !listsTool(NOT_FOR_SUB_AGENTS, tool) && !listsTool(ONLY_FOR_SUB_AGENTS, tool);

/** Every tool there is, and which of them a turn may use. */
export class Toolbox {
  private readonly specs = new WeakMap<Tool, ToolSpec>();
  private readonly sets: Toolset[] = [];
  private mcp?: ExternalToolset;

  constructor(private readonly parts: { store: Store; config: Config; access: Access }) {}

  add(sets: Toolset[], mcp?: ExternalToolset): void {
    this.sets.push(...sets);
    this.mcp = mcp;
  }

  get builtInNames(): string[] {
    return toolNamesIn(this.sets);
  }

  /** What is known of a tool by its name alone, with no MCP server started. Nothing if there can be no such tool. */
  traitsOf(name: string): ToolTraits | undefined {
    if (isMcp({ name })) return { name };
    return this.sets.flatMap((set) => set.tools()).find((tool) => tool.name === name);
  }

  /** Each tool, with the stage that removes it, if one does. */
  async review(session: ModeSubject, person: Person, place: Place): Promise<{ tool: ToolTraits; against?: Stage }[]> {
    const stages = await this.stages(session, person, place);
    const tools: ToolTraits[] = await this.all(session, stages);
    if (this.mcp && !mayAllowMcp(stages)) tools.push({ name: 'mcp__*' });
    return tools.map((tool) => ({ tool, against: stageAgainst(stages, tool) }));
  }

  /** `modes` are those in force, for a caller that has just read them. */
  async allowed(session: ModeSubject, person: Person, place: Place, modes?: Modes): Promise<Tool[]> {
    const stages = modes ? this.stagesIn(modes, session, person, place) : await this.stages(session, person, place);
    return withToolSearch((await this.all(session, stages)).filter((tool) => !stageAgainst(stages, tool)));
  }

  /** The rule that removes a tool, if one does. */
  async ruleAgainst(
    session: ModeSubject,
    person: Person,
    place: Place,
    name: string,
    db?: StoreReader,
  ): Promise<string | undefined> {
    return ruleAgainst(await this.stages(session, person, place, db), this.traitsOf(name) ?? { name });
  }

  private async stages(
    session: ModeSubject,
    person: Person,
    place: Place,
    db: StoreReader = this.parts.store,
  ): Promise<Stage[]> {
    return this.stagesIn(await modesInForce(db, this.parts, session, place), session, person, place);
  }

  private stagesIn(modes: Modes, session: ModeSubject, person: Person, place: Place): Stage[] {
    const { config, access } = this.parts;
    const agent = agentNamed(config, session.agentId);
    const { origin } = session;
    return stagesFor(config, {
      agent,
      models: modelsOf(session, agent),
      place,
      isOperator: access.isOperator(person),
      workMode: modes.work,
      child: session.child,
      isBarred: isBarred(access, session, person),
      hasCopy: Boolean(session.copy),
      isPrivate: Boolean(session.privateTo ?? (origin?.private && origin.id !== session.treeId)),
    });
  }

  /** The tools of a request. Those that a parent and its children share come first, as a prefix to cache once. */
  specsToSend(allowed: Tool[], entries: readonly Entry[], contextWindow: number): ToolSpec[] {
    const specsOf = (tools: Tool[]): ToolSpec[] => tools.map((tool) => this.specOf(tool));
    const { always, found } = toolsToOffer(specsOf(allowed.filter(isCommon)), entries, contextWindow);
    const last = always.pop();
    return [
      ...always,
      ...(last ? [{ ...last, endsSharedPrefix: true }] : []),
      ...found,
      ...specsOf(allowed.filter((tool) => !isCommon(tool))),
    ];
  }

  specOf(tool: Tool): ToolSpec {
    let spec = this.specs.get(tool);
    if (!spec) {
      const { $schema: _, ...parameters } =
        tool.parameters ?? z.toJSONSchema(tool.shown ?? tool.schema, { io: 'input', override: trim });
      spec = { name: tool.name, description: tool.description, parameters };
      this.specs.set(tool, spec);
    }
    return spec;
  }

  async release(scope: string): Promise<void> {
    await Promise.all(this.sets.map(async (set) => set.release?.(scope)));
  }

  async close(): Promise<void> {
    await Promise.all([...this.sets, this.mcp].map(async (set) => set?.close?.()));
  }

  private async all(subject: ModeSubject, stages: Stage[]): Promise<Tool[]> {
    const sets = this.mcp && mayAllowMcp(stages) ? [...this.sets, this.mcp] : this.sets;
    const agent = agentNamed(this.parts.config, subject.agentId);
    const tools: Tool[] = [];
    for (const tool of (await Promise.all(sets.map(async (set) => set.tools()))).flat()) {
      if (!tool.offered || (await tool.offered(agent, subject))) tools.push(tool);
    }
    return tools;
  }
}
