import { existsSync } from 'node:fs';
import { redact } from '../base/text/clean.js';
import { plural } from '../base/text/shorten.js';
import { printable } from '../channels/terminal/text.js';
import type { Config } from '../infra/config/config.js';
import { storeFile } from '../infra/store/sqlite/driver.js';
import { checkSkills } from './check-skills.js';
import { attempt, checkAgent, checkDiscord, checkSandbox, checkTools, type Finding, fail, ok } from './checks.js';
import { checkStore } from './maintenance/check.js';
import { withStore } from './stored.js';

const MARKS: Record<Finding['level'], string> = { ok: 'ok  ', warn: 'WARN', fail: 'FAIL' };

/** Takes no lock, so that it works while the bot runs. */
async function checkState(config: Config, fix: boolean): Promise<Finding[]> {
  if (!config.database && !existsSync(storeFile(config.stateDir))) {
    return [ok(`There is no store yet. The first start makes one in ${config.stateDir}.`)];
  }
  const findings = await withStore(config, (core) => checkStore(core, { fix }));
  return findings.map((found) => (found.ok ? ok : fail)(found.text));
}

/** Checks everything, whatever fails first, and returns the exit code. */
export async function doctor(config: Config, { fix = false }: { fix?: boolean }): Promise<number> {
  const checks = [
    () => checkDiscord(config),
    ...[...config.agentsById.values()].map((agent) => () => checkAgent(config, agent)),
    () => checkSandbox(config),
    () => checkTools(config),
    () => checkSkills(config),
    () => checkState(config, fix),
  ];
  let failures = 0;
  for (const check of checks) {
    for (const { level, text } of await attempt(check)) {
      console.log(`${MARKS[level]}  ${printable(redact(text, config.secrets))}`);
      if (level === 'fail') failures++;
    }
  }
  console.log(failures > 0 ? `\n${plural(failures, 'problem')} to mend.` : '\nHeddle is ready.');
  return failures > 0 ? 1 : 0;
}
