import { type Logger, pino } from 'pino';
import { redact } from '../base/text/clean.js';
import type { Config } from '../infra/config/config.js';

interface Line {
  msg?: string;
  reason?: string;
  err?: { message?: string };
}

/** A log for a person at a terminal: warnings and worse as sentences, or at `debug` every line as it is. */
export function plainLog({ logLevel, secrets }: Config, show: (text: string) => void): Logger {
  const write = (line: string): void => {
    const { msg, reason, err } = JSON.parse(line) as Line;
    const text = logLevel === 'debug' ? line.trimEnd() : [msg, reason ?? err?.message].filter(Boolean).join(': ');
    show(redact(text, secrets));
  };
  return pino({ level: logLevel === 'info' ? 'warn' : logLevel, base: undefined }, { write });
}
