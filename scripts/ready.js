// Installs and builds whatever is missing or stale, so that `npm start` and `npm test` work in a fresh clone.
import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const PAGE = 'src/playground/page';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const tree = (folder) => [folder, ...readdirSync(folder, { recursive: true }).map((name) => join(folder, name))];

function run(command) {
  const { status } = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (
  !process.argv.includes('--no-install') &&
  changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')
) {
  run('npm ci --include=dev --ignore-scripts --loglevel=error');
}

const sources = ['tsconfig.json', 'package-lock.json', ...tree('scripts'), ...tree('src'), ...tree('commands')];
const builtAt = changedAt('dist/.built');
if (sources.some((path) => changedAt(path) > builtAt)) {
  rmSync('dist', { recursive: true, force: true });
  run('npx tsc');
  // The playground's page is compiled apart, so that only it sees the browser's globals.
  run(`npx tsc -p ${PAGE}`);
  cpSync(PAGE, join('dist', PAGE), { recursive: true, filter: (path) => !/\.(ts|json)$/.test(path) });
  run('node scripts/bundle.js');
  writeFileSync('dist/.built', '');
}
