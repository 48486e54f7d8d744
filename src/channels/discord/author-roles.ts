import { setTimeout as delay } from 'node:timers/promises';
import { type Client, type Collection, type GuildMember, Status } from 'discord.js';
import { LRUCache } from 'lru-cache';
import type { Pacer } from './pacer.js';
import type { Places } from './places.js';

type Members = Collection<string, GuildMember>;

/** The people who have been asked about lately, by server, and the gateway's answer for one server's. */
interface Batch {
  people: Map<string, string[]>;
  found: Promise<Members | undefined>;
}

const FRESH_MS = 5000;
/** A gateway connection may send 120 events a minute, heartbeats included. */
const GATHER_MS = 700;
const MAX_BATCH = 100;
const ANSWER_MS = 2000;

/**
 * Finds the roles of those who wrote missed messages, since history comes without them. That is a request for each
 * person. While requests are scarce, the gateway is asked about many people at once, which costs none.
 */
export class AuthorRoles {
  private readonly known = new LRUCache<string, Promise<string[]>>({ max: 1000, ttl: FRESH_MS });
  private batch?: Batch;

  constructor(
    private readonly client: Client,
    private readonly pacer: Pacer,
    private readonly places: Places,
  ) {}

  /** As `Places.rolesOf`. One answer serves for a few seconds. */
  of(guildId: string, personId: string): Promise<string[]> {
    const key = `${guildId}:${personId}`;
    let roles = this.known.get(key);
    if (!roles) {
      roles = this.lookUp(guildId, personId);
      this.known.set(key, roles);
      roles.catch(() => this.known.delete(key));
    }
    return roles;
  }

  private async lookUp(guildId: string, personId: string): Promise<string[]> {
    const member = this.pacer.isBusy() ? await this.inBatch(guildId, personId) : undefined;
    return member?.guild.id === guildId ? [...member.roles.cache.keys()] : this.places.rolesOf(guildId, personId);
  }

  private async inBatch(guildId: string, personId: string): Promise<GuildMember | undefined> {
    this.batch ??= { people: new Map(), found: delay(GATHER_MS).then(() => this.askGateway()) };
    const { people, found } = this.batch;
    people.set(guildId, [...(people.get(guildId) ?? []), personId]);
    return (await found)?.get(personId);
  }

  /** One event names one server, so it is the one with the most people. Nothing if the gateway does not answer. */
  private async askGateway(): Promise<Members | undefined> {
    const [largest] = [...(this.batch?.people ?? [])].sort(([, a], [, b]) => b.length - a.length);
    this.batch = undefined;
    if (!largest) return undefined;
    const [guildId, ids] = largest;
    const guild = this.client.guilds.cache.get(guildId);
    if (guild?.shard.status !== Status.Ready) return undefined;
    return guild.members.fetch({ user: ids.slice(0, MAX_BATCH), time: ANSWER_MS }).catch(() => undefined);
  }
}
