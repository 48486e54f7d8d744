import { type Dirent, readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { messageOf, Refusal } from '../../base/errors.js';
import { decodeText } from '../documents/documents.js';
import { codeOf } from '../workspace/paths.js';
import { readSkillFile, SKILL_FILE } from './files.js';
import { parseSkillFile, type SkillFile } from './skill-file.js';

/** A new or edited skill takes effect within this time. */
const RESCAN_MS = 2000;
const MAX_SKILL_FILE_BYTES = 1024 * 1024;
const NAME = /^[\p{L}\p{N}][\p{L}\p{N}._-]{0,63}$/u;

export interface Skill extends SkillFile {
  /** Its folder's name, in lower case. */
  name: string;
  /** A real path. */
  folder: string;
}

export interface SkillProblem {
  path: string;
  /** The cause and the fix. */
  reason: string;
  /** The skill works all the same. */
  usable?: boolean;
}

interface Found {
  skills: Skill[];
  problems: SkillProblem[];
}

export const skillsFolder = (agentDir: string): string => join(agentDir, 'skills');

function flawsOf({ name, description, body }: SkillFile, folderName: string): string[] {
  const flaws: string[] = [];
  if (name?.toLowerCase() !== folderName) {
    flaws.push(`It goes by its folder's name. Put "name: ${folderName}" in SKILL.md, or rename the folder.`);
  }
  if (`${description}${body}`.includes('�')) flaws.push('SKILL.md has unreadable characters. Save it as UTF-8.');
  return flaws;
}

/** Finds the skills in folders of skills. A bad one is left out, and affects no other. */
export class SkillFinder {
  private readonly scans = new LRUCache<string, Found>({
    max: 500,
    ttl: RESCAN_MS,
    // A scan that is pushed out of the cache still answers those who wait for it.
    ignoreFetchAbort: true,
    fetchMethod: (folder) => this.scan(folder),
  });
  /** By path and version, so that a scan reads only what has changed. */
  private readonly parsed = new LRUCache<string, SkillFile>({
    maxSize: 8_000_000,
    sizeCalculation: ({ body, description }) => body.length + description.length,
  });

  /** Of two skills with one name, the one in the earlier folder is taken. A missing folder has none. */
  async find(folders: string[]): Promise<Found> {
    const scans = await Promise.all(folders.map((folder) => this.scans.forceFetch(folder)));
    const skills = new Map<string, Skill>();
    for (const skill of scans.flatMap((scan) => scan.skills))
      if (!skills.has(skill.name)) skills.set(skill.name, skill);
    return { skills: [...skills.values()], problems: scans.flatMap((scan) => scan.problems) };
  }

  /** Nearly every turn waits for a scan, so it blocks for names and times, which is far quicker than awaiting each. */
  private async scan(parent: string): Promise<Found> {
    const found: Found = { skills: [], problems: [] };
    let entries: Dirent[] = [];
    try {
      entries = readdirSync(parent, { withFileTypes: true });
    } catch (error) {
      const code = codeOf(error);
      if (code !== 'ENOENT') found.problems.push({ path: parent, reason: `It can't be read as a folder (${code}).` });
    }
    // In a fixed order, so that the prompt stays the same and providers can cache it.
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(parent, entry.name);
      if (entry.name === SKILL_FILE)
        found.problems.push({ path, reason: 'Move it into a folder named for the skill.' });
      if (entry.name.startsWith('.') || entry.isFile()) continue;
      try {
        if (!NAME.test(entry.name)) throw new Refusal('Name its folder with up to 64 letters, digits and hyphens.');
        const folder = realpathSync.native(path);
        const file = await this.load(folder);
        const name = entry.name.toLowerCase();
        found.skills.push({ ...file, name, folder });
        found.problems.push(...flawsOf(file, name).map((reason) => ({ path, reason, usable: true })));
      } catch (error) {
        const code = codeOf(error);
        const reason = code === 'ENOENT' ? `It has no ${SKILL_FILE}. Add one, or remove the folder.` : messageOf(error);
        found.problems.push({ path, reason });
      }
    }
    return found;
  }

  private async load(folder: string): Promise<SkillFile> {
    const { ctimeMs, size } = statSync(join(folder, SKILL_FILE));
    const key = `${ctimeMs} ${size} ${folder}`;
    let file = this.parsed.get(key);
    if (!file) {
      const text = await decodeText(await readSkillFile(folder, SKILL_FILE, MAX_SKILL_FILE_BYTES));
      file = await parseSkillFile(text);
      this.parsed.set(key, file);
    }
    return file;
  }
}
