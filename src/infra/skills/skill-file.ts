// Reads a SKILL.md (https://agentskills.io/specification). Only what makes a skill useless is refused.
import { messageOf, Refusal } from '../../base/errors.js';
import { oneLine } from '../../base/text/shorten.js';

const MAX_DESCRIPTION_CHARS = 1024;
const FRONT_MATTER = /^\s*---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/;
/** A top-level value that holds ": " without quotes. YAML forbids that, but other agents take it, so skills have it. */
const UNQUOTED_COLON = /^([\w-]+):[ \t]+([^\s"'|>[{].*:(?:[ \t].*)?)$/gm;
/** A list of hints such as `[file] [format]` is no YAML either. */
const HINT = /^argument-hint:.*$/m;

export interface SkillFile {
  /** The name that it gives itself. */
  name?: string;
  description: string;
  /** Only `/skill` starts it: `disable-model-invocation` is set. */
  manual: boolean;
  /** The instructions. */
  body: string;
}

/** Throws a `Refusal` that says what to mend. */
export async function parseSkillFile(text: string): Promise<SkillFile> {
  const source = text.replace(/\r\n?/g, '\n');
  const [whole, frontMatter] = FRONT_MATTER.exec(source) ?? [];
  if (whole === undefined || frontMatter === undefined) {
    throw new Refusal('SKILL.md has no front matter. Start it with name and description between two lines of ---.');
  }
  const { name, description, 'disable-model-invocation': manual } = await fieldsOf(frontMatter);
  if (typeof description !== 'string' || !description.trim()) {
    throw new Refusal('SKILL.md has no description. Add "description:" with what the skill does and when to use it.');
  }
  return {
    name: typeof name === 'string' ? name : undefined,
    description: oneLine(description, MAX_DESCRIPTION_CHARS),
    manual: manual === true,
    body: source.slice(whole.length).trim(),
  };
}

async function fieldsOf(frontMatter: string): Promise<Record<string, unknown>> {
  const { parse } = await import('yaml');
  const mended = frontMatter.replace(HINT, '').replace(UNQUOTED_COLON, '$1: >-\n $2');
  try {
    return { ...parse(mended, { logLevel: 'error' }) };
  } catch (error) {
    const reason = messageOf(error).split(/ at line|\n/)[0];
    throw new Refusal(`The front matter of SKILL.md is not valid YAML (${reason}). Put its values in quotes.`);
  }
}
