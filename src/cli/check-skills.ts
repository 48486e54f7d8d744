import { plural } from '../base/text/shorten.js';
import type { Config } from '../infra/config/config.js';
import { SkillFinder, skillsFolder } from '../infra/skills/finder.js';
import { type Finding, ok, warn } from './checks.js';

/** A bad skill is only a warning, since the bot runs without it. */
export async function checkSkills(config: Config): Promise<Finding[]> {
  const finder = new SkillFinder();
  const findings: Finding[] = [];
  for (const { id, agentDir } of config.agentsById.values()) {
    const { skills, problems } = await finder.find([skillsFolder(agentDir)]);
    const names = skills.map(({ name }) => name).join(', ');
    if (names) findings.push(ok(`The agent ${id} has ${plural(skills.length, 'skill')}: ${names}.`));
    for (const { path, reason, usable } of problems) {
      findings.push(warn(`The skill ${path} ${usable ? 'has a flaw' : 'is left out'}: ${reason}`));
    }
  }
  return findings;
}
