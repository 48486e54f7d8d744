import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

export default function setup() {
  execFileSync('bash', [join(import.meta.dirname, 'install.sh')], { stdio: 'inherit' });
}
