import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { dirname, sep } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { messageOf, Refusal } from '../base/errors.js';
import { shorten } from '../base/text/shorten.js';
import type { Reloading, ReloadOutcome } from '../core/commands/reloading.js';
import type { Audit } from '../core/policy/audit.js';
import { adoptConfig, type ConfigChange, changeBetween } from '../infra/config/changes.js';
import type { Config } from '../infra/config/config.js';
import type { Models } from '../infra/models/models.js';
import type { ConfigVerdict, Signal } from '../infra/store/driver.js';
import type { PersonId } from '../infra/store/records.js';
import { checkNextConfig } from './config-check.js';
import type { Infrastructure } from './wiring.js';

interface Source {
  readConfig(): Config;
  runsTurns: boolean;
}

/** Holds the id of the last reload, for a process that missed its signal. */
const SETTING = 'reload';
/** Nothing lists a cluster's processes, so those count that say within this time that they are checking. */
const ROLL_CALL_MS = 1000;
/** Longer than a key takes to check. */
const VERDICT_MS = 15_000;
/** A signal has room for 8000 bytes. */
const PROBLEM_CHARS = 1500;
const NAMES = 25;

/** Reloads the config in two steps: every process reads and checks its own files, and then all adopt what they read. */
export class Reloader implements Reloading {
  private readonly name = `${hostname()} (process ${process.pid}, ${randomUUID().slice(0, 4)})`;
  private readonly inOrder = pLimit(1);
  private source?: Source;
  private adopted?: string;
  private checked?: { id: string; change: ConfigChange };

  constructor(private readonly parts: Infrastructure & { models: Models; audit: Audit }) {}

  /** Makes this process take part. Returns how to stop that. */
  async start(source: Source): Promise<() => void> {
    const { store, log } = this.parts;
    this.source = source;
    this.adopted = (await store.settings.get(SETTING))?.value;
    return store.listen((signal) => {
      this.handle(signal)?.catch((err: unknown) => log.error({ err }, 'this process keeps its old config'));
    });
  }

  reload(by: PersonId): Promise<ReloadOutcome> {
    const { store, audit, config } = this.parts;
    return this.inOrder(async () => {
      const id = randomUUID();
      const own = await this.verdictOn(id);
      if (own.problem) throw new Refusal(own.problem);
      const others = config.database ? await this.askOthers(id) : new Map<string, ConfigVerdict>();
      for (const [name, { problem }] of others) if (problem) throw new Refusal(`On ${name}: ${problem}`);

      const verdicts = [own, ...others.values()];
      const all = (list: 'changed' | 'needRestart' | 'overridden'): string[] => [
        ...new Set(verdicts.flatMap((verdict) => verdict[list] ?? [])),
      ];
      const outcome = { changed: all('changed'), needRestart: all('needRestart'), overridden: all('overridden') };
      await store.transaction('shared', (tx) => {
        tx.settings.put({ key: SETTING, value: id });
        tx.signal({ kind: 'config-adopt', id });
        audit.record(tx, { action: 'reload', by, ...outcome });
      });
      return { ...outcome, processes: verdicts.length };
    });
  }

  private handle(signal: Signal): Promise<void> | undefined {
    switch (signal.kind) {
      case 'config-check':
        return signal.from === this.name ? undefined : this.answer(signal.id);
      case 'config-adopt':
        return this.adopt(signal.id);
      case 'resync':
        return this.parts.store.settings.get(SETTING).then((last) => last && this.adopt(last.value));
      default:
        return undefined;
    }
  }

  private async answer(id: string): Promise<void> {
    const { store } = this.parts;
    const reply = { kind: 'config-verdict', id, from: this.name } as const;
    store.signal(reply);
    store.signal({ ...reply, verdict: await this.verdictOn(id) });
  }

  private async askOthers(id: string): Promise<Map<string, ConfigVerdict>> {
    const { store } = this.parts;
    const silent = { problem: 'It did not finish checking its config. Try again.' };
    const verdicts = new Map<string, ConfigVerdict>();
    const stopListening = store.listen((signal) => {
      if (signal.kind !== 'config-verdict' || signal.id !== id) return;
      verdicts.set(signal.from, signal.verdict ?? verdicts.get(signal.from) ?? silent);
    });
    store.signal({ kind: 'config-check', id, from: this.name });
    for (let waitedMs = 0; waitedMs < VERDICT_MS; waitedMs += ROLL_CALL_MS) {
      await delay(ROLL_CALL_MS);
      if (![...verdicts.values()].includes(silent)) break;
    }
    stopListening();
    return verdicts;
  }

  private async verdictOn(id: string): Promise<ConfigVerdict> {
    try {
      const { changed, needRestart, next } = await this.check(id);
      return { changed: changed.slice(0, NAMES), needRestart, overridden: next.overridden.slice(0, NAMES) };
    } catch (error) {
      // The answer may be read in a channel, where the host's folders are nobody's business.
      const folder = dirname(this.parts.config.file) + sep;
      return { problem: shorten(messageOf(error).replaceAll(folder, ''), PROBLEM_CHARS) };
    }
  }

  private async check(id: string): Promise<ConfigChange> {
    if (!this.source) throw new Refusal('Only a bot that `heddle start`, `gateway` or `worker` runs can reload.');
    const change = changeBetween(this.parts.config, this.source.readConfig());
    await checkNextConfig(this.parts, change.next, this.source.runsTurns);
    this.checked = { id, change };
    return change;
  }

  /** Takes effect before it returns, unless this process has missed the check. */
  private async adopt(id: string): Promise<void> {
    const { config, models, log } = this.parts;
    if (id === this.adopted) return;
    this.adopted = id;
    const { next, changed, needRestart } = this.checked?.id === id ? this.checked.change : await this.check(id);
    models.useConfig(next);
    if (next.logLevel !== config.logLevel) log.level = next.logLevel;
    adoptConfig(config, next);
    log.info({ changed, needRestart }, 'reloaded the config');
  }
}
