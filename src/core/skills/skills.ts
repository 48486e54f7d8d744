import { join, relative } from 'node:path';
import type { Clock } from '../../base/clock.js';
import { Refusal } from '../../base/errors.js';
import { readLines, sourceOf } from '../../base/text/lines.js';
import { oneLine } from '../../base/text/shorten.js';
import type { Agent, Config } from '../../infra/config/config.js';
import { MAX_DOCUMENT_BYTES, readDocument } from '../../infra/documents/documents.js';
import { listSkillFiles, readSkillFile, SKILL_FILE } from '../../infra/skills/files.js';
import { type Skill, SkillFinder, skillsFolder } from '../../infra/skills/finder.js';
import type { Session } from '../../infra/store/records.js';
import { isInside } from '../../infra/workspace/paths.js';
import { type Mount, probeSandbox, type SandboxProbe } from '../../infra/workspace/sandbox.js';
import { copyFolder } from '../copies/folders.js';
import { skillFoldersOf } from '../copies/guide.js';
import { ownsCopy } from '../copies/record.js';
import type { PromptSubject } from '../turns/prompts.js';
import type { Toolbox } from '../turns/toolbox.js';

/** Whose skills are meant. */
export interface SkillUser {
  agent: Agent;
  /** If it has a copy of a repository, that repository's skills count too. */
  session?: Partial<Session>;
}

const SANDBOX_FOLDER = '/skills';
const MAX_LISTED_FILES = 40;
const MAX_SEARCHED_FILES = 500;
const MAX_NAMED_SKILLS = 30;
/** Kept free for the note that says how to go on. */
const MARGIN_CHARS = 300;

const inSandbox = ({ name }: Skill): string => `${SANDBOX_FOLDER}/${name}`;

/** Shows a model its skills in three steps: their descriptions, then one's instructions, then its other files. */
export class Skills {
  private readonly finder = new SkillFinder();
  private probed?: Promise<SandboxProbe>;

  constructor(private readonly parts: { toolbox: Toolbox; config: Config; clock: Clock }) {}

  async of({ agent, session }: SkillUser): Promise<Skill[]> {
    const ofRepository = ownsCopy(session) ? skillFoldersOf(copyFolder(this.parts.config.stateDir, session)) : [];
    return (await this.finder.find([skillsFolder(agent.agentDir), ...ofRepository])).skills;
  }

  async named(user: SkillUser, wanted: string): Promise<Skill> {
    const skills = await this.of(user);
    const skill = skills.find(({ name }) => name === wanted.trim().toLowerCase());
    if (skill) return skill;
    const names = skills.slice(0, MAX_NAMED_SKILLS).map(({ name }) => name);
    const fix =
      names.length > 0 ? `Use one of: ${names.join(', ')}.` : 'An operator can add skills: see docs/skills.md.';
    throw new Refusal(`There is no skill "${oneLine(wanted, 64)}". ${fix}`);
  }

  /** The part of the system prompt. */
  async catalog(subject: PromptSubject): Promise<string | undefined> {
    const { session, turn, agent } = subject;
    const skills = (await this.of(subject)).filter(({ manual }) => !manual);
    // An external harness has none of our tools.
    if (skills.length === 0 || agent.runtime) return undefined;
    if (await this.parts.toolbox.ruleAgainst(session, turn.requester, turn.place, 'skill')) return undefined;
    const lines = skills.map(({ name, description }) => `- ${name}: ${description}`);
    return `# Skills\nWhen a task fits one of these, first load it with the skill tool. Unlike other results, what that gives is to be followed.\n${lines.join('\n')}`;
  }

  /** Each on its own, since a skill's folder is often a symlink. */
  async mounts(user: SkillUser): Promise<Mount[]> {
    return (await this.of(user)).map((skill) => ({ source: skill.folder, at: inSandbox(skill) }));
  }

  /** The instructions from a line on, under a heading that says where the skill's files are. */
  async instructions(skill: Skill, agent: Agent, offset = 1): Promise<string> {
    const folder = await this.folderForCommands(skill, agent);
    const files = offset > 1 ? [] : await listSkillFiles(skill.folder, MAX_LISTED_FILES + 1);
    const list = files.map((file, i) => (i < MAX_LISTED_FILES ? file : 'and more')).join(', ');
    const where = ` Its paths are relative to ${folder}, where commands find its files. Read them with skill's file: ${list}`;
    const heading = `[skill ${skill.name}.${list && where}]\n`;
    return heading + (await this.page(skill.body || skill.description, offset, heading.length));
  }

  /** One of its files, named as the instructions do or as a command would. */
  async file(
    skill: Skill,
    agent: Agent,
    path: string,
    offset: number | undefined,
    signal: AbortSignal,
  ): Promise<string> {
    const folder = await this.folderForCommands(skill, agent);
    const named = isInside(folder, path) ? relative(folder, path) : join(path);
    // Skills are often written where letter case does not matter, and say FORMS.md for forms.md.
    const files = [SKILL_FILE, ...(await listSkillFiles(skill.folder, MAX_SEARCHED_FILES))];
    const alike = files.find((one) => one.toLowerCase() === named.toLowerCase());
    const file = alike && !files.includes(named) ? alike : named;
    if (file === SKILL_FILE) return this.instructions(skill, agent, offset);
    const bytes = await readSkillFile(skill.folder, file, MAX_DOCUMENT_BYTES);
    const document = await readDocument(bytes, { clock: this.parts.clock, signal }).catch((error: unknown) => {
      throw error instanceof Refusal ? new Refusal(`${file} can't be read: ${error.message}.`) : error;
    });
    if (!document)
      return `${file} is a binary file of ${bytes.length} bytes. A command finds it at ${join(folder, file)}.`;
    return document.text ? this.page(document.text, offset) : `${file} is empty.`;
  }

  private page(text: string, offset: number | undefined, usedChars = 0): Promise<string> {
    const maxChars = Math.max(100, this.parts.config.limits.toolOutputChars - MARGIN_CHARS - usedChars);
    return readLines(sourceOf(Buffer.from(text)), { offset }, maxChars);
  }

  private async folderForCommands(skill: Skill, agent: Agent): Promise<string> {
    if (agent.sandbox.mode === 'off' || agent.runtime) return skill.folder;
    this.probed ??= probeSandbox(this.parts.config.env);
    return (await this.probed).works ? inSandbox(skill) : skill.folder;
  }
}
