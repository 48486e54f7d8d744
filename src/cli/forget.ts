import { type ErasureScope, type ErasureSubject, erasureScopeOf } from '../app/upkeep/erasure-scope.js';
import { Refusal } from '../base/errors.js';
import { oneLine, plural } from '../base/text/shorten.js';
import { unlanded } from '../core/copies/record.js';
import type { Config } from '../infra/config/config.js';
import { erase } from './maintenance/forget.js';
import { withStore } from './stored.js';

type Options = Partial<Record<ErasureSubject['kind'], string>> & { yes?: boolean };

const KINDS = ['person', 'conversation', 'server'] as const;
const NAMED = 20;

function subjectOf(options: Options): ErasureSubject {
  const [kind, other] = KINDS.filter((name) => options[name] !== undefined);
  if (!kind || other) throw new Refusal('Give exactly one of --person, --conversation and --server, with an id.');
  const id = options[kind] ?? '';
  if (/^\d{15,20}$/.test(id)) return { kind, id };
  if (id === 'terminal')
    throw new Refusal('All that `heddle run` keeps is in terminal/ under stateDir. Delete that folder.');
  throw new Refusal(
    `"${oneLine(id, 40)}" is not a Discord id. Turn on Developer Mode in Discord, right-click the ${kind} and copy its id.`,
  );
}

function describe({ kind, id }: ErasureSubject, { trees, sessions, liveRuns, schedules }: ErasureScope): string {
  if (trees.size === 0)
    return `No conversation holds anything of ${kind} ${id}. Only records of the id are left to erase.`;
  const ids = [...trees].slice(0, NAMED).join(', ') + (trees.size > NAMED ? ', …' : '');
  const bound = sessions.filter(({ thread }) => thread).length;
  const changes = sessions.filter(({ copy }) => copy && copy.state !== 'absent' && unlanded(copy)).length;
  return [
    `To forget ${kind} ${id}, this erases ${plural(trees.size, 'conversation')} whole, with what everybody said there:`,
    `  ${ids}`,
    `That is ${plural(sessions.length, 'session')} with their transcripts, files and notes, and ${plural(schedules.length, 'schedule')}.`,
    `It stops ${plural(liveRuns.length, 'live run')} and unbinds ${plural(bound, 'thread')}.`,
    ...(changes > 0
      ? [`It erases ${plural(changes, 'unlanded change')} to a repository. Land what you want first.`]
      : []),
  ].join('\n');
}

async function requireConsent(): Promise<void> {
  if (!process.stdin.isTTY) throw new Refusal('Nothing was erased. Add --yes to go ahead.');
  const { confirm } = await import('@clack/prompts');
  const answer = await confirm({ message: "Erase it? This can't be undone.", initialValue: false });
  if (answer !== true) throw new Refusal('Nothing was erased.');
}

/** Erases everything that is stored of a person, a conversation or a server. */
export async function forget(config: Config, options: Options): Promise<void> {
  const subject = subjectOf(options);
  await withStore(config, async (core) => {
    const scope = await erasureScopeOf(core.store, subject);
    console.log(describe(subject, scope));
    if (!options.yes) await requireConsent();
    await erase(core, subject, scope);
  });
  console.log('Erased. Messages in Discord, backups and workspaces that the config names are as they were.');
  if (config.database)
    console.log('Postgres keeps deleted rows on disk until you run VACUUM FULL, and in its WAL archives.');
}
