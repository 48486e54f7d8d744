/** How to run a subcommand the way that this one was run: a checkout has no `heddle` on its PATH. */
export function commandLine(subcommand: string): string {
  const { npm_lifecycle_event: script, npm_package_name: name } = process.env;
  return `${script === 'start' && name === 'heddle' ? 'npm start --' : 'heddle'} ${subcommand}`;
}
