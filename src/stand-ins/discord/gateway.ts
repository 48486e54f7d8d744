import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { z } from 'zod';
import type { Guild } from './model.js';
import { type GatewayEvent, INTENTS } from './state.js';
import { wireGuildCreate, wireMember, wireUser } from './wire.js';
import type { World } from './world.js';

const RESUME_WINDOW_MS = 3 * 60_000;
const KEPT_EVENTS = 10_000;
const FRAMES_PER_MINUTE = 120;
const DAILY_IDENTIFIES = 1000;
/** Members and presences, which the application has not been granted. */
const OTHER_PRIVILEGED_INTENTS = 2 | 256;

const identify = z.object({
  token: z.string(),
  intents: z.int().min(0),
  shard: z.tuple([z.int(), z.int()]).default([0, 1]),
});
const resume = z.object({ token: z.string(), session_id: z.string(), seq: z.int() });
/** Without the members intent, a bot must name those whom it asks about. */
const requestMembers = z.object({
  guild_id: z.string(),
  user_ids: z.array(z.string()).max(100),
  nonce: z.string().max(32).optional(),
});
const frame = z.discriminatedUnion('op', [
  z.object({ op: z.literal([1, 3]) }),
  z.object({ op: z.literal(2), d: identify }),
  z.object({ op: z.literal(6), d: resume }),
  z.object({ op: z.literal(8), d: requestMembers }),
]);

interface Session {
  id: string;
  intents: number;
  shard: [number, number];
  sequence: number;
  /** The latest events, the last of them numbered `sequence`. */
  sent: { name: string; json: string }[];
  socket?: WebSocket;
  leftAt: number;
}

const serves = ({ shard: [index, count] }: Session, guild: Guild | undefined): boolean =>
  Number((BigInt(guild?.id ?? 0) >> 22n) % BigInt(count)) === index;

const dispatchFrame = ({ name, json }: Session['sent'][number], sequence: number): string =>
  `{"op":0,"t":"${name}","s":${sequence},"d":${json}}`;

/** The WebSocket side of the stand-in. Its public fields and methods are the faults that a test can cause. */
export class Gateway {
  /** What `GET /gateway/bot` recommends. */
  shards = 1;
  /** For connections made from now on. */
  heartbeatMs = 41_250;
  ackHeartbeats = true;
  refuseResume = false;
  refuseConnections = false;
  /** While set, events are lost for good, and no resume brings them. */
  loseEvents = false;
  /** While set, every event is sent twice. */
  duplicateEvents = false;
  identifies = 0;
  resumes = 0;

  private readonly server = new WebSocketServer({ noServer: true, maxPayload: 4096 });
  private readonly sessions = new Map<string, Session>();

  constructor(private readonly world: World & { rateLimits: boolean }) {
    world.dispatch = (event) => this.dispatch(event);
  }

  get online(): boolean {
    return [...this.sessions.values()].some((session) => session.socket);
  }

  /** Cuts every connection, with no close frame. */
  drop(): void {
    for (const socket of this.server.clients) {
      this.detach(socket);
      socket.terminate();
    }
  }

  closeWith(code: number): void {
    for (const socket of this.server.clients) {
      this.detach(socket, code === 4007 || code === 4009);
      socket.close(code);
    }
  }

  /** Sends the last `count` events of one kind again. */
  replay(count = 1, name = 'MESSAGE_CREATE'): void {
    for (const session of this.sessions.values()) {
      const events = session.sent.filter((event) => event.name === name).slice(-count);
      for (const event of events) this.send(session, name, event.json);
    }
  }

  describe(): object {
    const remaining = DAILY_IDENTIFIES - this.identifies;
    const limit = { total: DAILY_IDENTIFIES, remaining, reset_after: 86_400_000, max_concurrency: 16 };
    return { url: this.url, shards: this.shards, session_start_limit: limit };
  }

  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    // Only a web page sends Origin, and none has any business here.
    if (this.refuseConnections || request.headers.origin) return void stream.destroy();
    this.server.handleUpgrade(request, stream, head, (socket) => {
      socket.on('error', () => socket.terminate());
      socket.on('close', (code) => this.detach(socket, code === 1000 || code === 1001));
      let frames: number[] = [];
      socket.on('message', (data: Buffer) => {
        const now = this.world.clock.now();
        frames = [...frames.filter((at) => at > now - 60_000), now];
        if (frames.length <= FRAMES_PER_MINUTE || !this.world.rateLimits) return this.receive(socket, data);
        this.world.violations.push(`gateway: over ${FRAMES_PER_MINUTE} frames in a minute`);
        socket.close(4008, 'Rate limited');
      });
      if (!request.url?.includes('v=10')) socket.close(4012, 'Invalid API version');
      else socket.send(JSON.stringify({ op: 10, d: { heartbeat_interval: this.heartbeatMs } }));
    });
  }

  private get url(): string {
    return this.world.origin.replace('http', 'ws');
  }

  private receive(socket: WebSocket, data: Buffer): void {
    let message: z.infer<typeof frame>;
    try {
      message = frame.parse(JSON.parse(data.toString()));
    } catch {
      this.world.violations.push('gateway: a frame that cannot be decoded');
      return socket.close(4002, 'Error while decoding payload');
    }
    if (message.op === 8) return this.sendMembers(socket, message.d);
    if ('d' in message && message.d.token.replace(/^Bot /, '') !== this.world.token) {
      return socket.close(4004, 'Authentication failed');
    }
    if (message.op === 1 && this.ackHeartbeats) socket.send('{"op":11}');
    if (message.op === 2) this.identify(socket, message.d);
    if (message.op === 6) this.resume(socket, message.d);
    this.world.changed();
  }

  private identify(socket: WebSocket, { intents, shard }: z.infer<typeof identify>): void {
    const { bot, messageContent } = this.world;
    if (intents >= 2 ** 26) return socket.close(4013, 'Invalid intent(s)');
    if (intents & (OTHER_PRIVILEGED_INTENTS | (messageContent ? 0 : INTENTS.messageContent))) {
      return socket.close(4014, 'Disallowed intent(s)');
    }
    if (shard[0] < 0 || shard[0] >= shard[1]) return socket.close(4010, 'Invalid shard');
    if (++this.identifies === DAILY_IDENTIFIES) this.world.violations.push('gateway: 1000 identifies reset the token');
    const session: Session = { id: randomUUID(), intents, shard, sequence: 0, sent: [], socket, leftAt: 0 };
    this.sessions.set(session.id, session);
    const guilds = [...this.world.guilds.values()].filter((guild) => serves(session, guild));
    const ready = {
      v: 10,
      user: wireUser(bot),
      application: { id: bot.id, flags: 0 },
      guilds: guilds.map(({ id }) => ({ id, unavailable: true })),
      session_id: session.id,
      resume_gateway_url: this.url,
      shard,
    };
    this.send(session, 'READY', JSON.stringify(ready));
    if (!(intents & INTENTS.guilds)) return;
    for (const guild of guilds) this.send(session, 'GUILD_CREATE', JSON.stringify(wireGuildCreate(guild, bot)));
  }

  private resume(socket: WebSocket, { session_id, seq }: z.infer<typeof resume>): void {
    this.forgetExpired();
    const session = this.sessions.get(session_id);
    if (!session || this.refuseResume || session.sequence - seq > session.sent.length) {
      this.sessions.delete(session_id);
      return socket.send('{"op":9,"d":false}');
    }
    if (seq > session.sequence) return socket.close(4007, 'Invalid seq');
    this.resumes++;
    session.socket = socket;
    const missed = session.sent.slice(session.sent.length - (session.sequence - seq));
    missed.forEach((event, index) => socket.send(dispatchFrame(event, seq + index + 1)));
    this.send(session, 'RESUMED', '{}');
  }

  private sendMembers(socket: WebSocket, { guild_id, user_ids, nonce }: z.infer<typeof requestMembers>): void {
    const session = this.sessionOn(socket);
    if (!session) return socket.close(4003, 'Not authenticated');
    const guild = this.world.guilds.get(guild_id);
    if (!guild || !serves(session, guild) || this.loseEvents) return;
    const found = [...guild.members.keys()].filter(({ id }) => user_ids.includes(id));
    const members = found.map((user) => wireMember(guild, user));
    const not_found = user_ids.filter((id) => !found.some((user) => user.id === id));
    const chunk = { guild_id, members, not_found, chunk_index: 0, chunk_count: 1, nonce };
    this.send(session, 'GUILD_MEMBERS_CHUNK', JSON.stringify(chunk));
  }

  private sessionOn(socket: WebSocket): Session | undefined {
    return [...this.sessions.values()].find((session) => session.socket === socket);
  }

  private detach(socket: WebSocket, forfeit = false): void {
    const session = this.sessionOn(socket);
    if (!session) return;
    session.socket = undefined;
    session.leftAt = this.world.clock.now();
    if (forfeit) this.sessions.delete(session.id);
    this.world.changed();
  }

  private forgetExpired(): void {
    for (const { id, socket, leftAt } of this.sessions.values()) {
      if (!socket && this.world.clock.now() - leftAt > RESUME_WINDOW_MS) this.sessions.delete(id);
    }
  }

  private dispatch({ name, guild, intent, data }: GatewayEvent): void {
    if (this.loseEvents) return;
    this.forgetExpired();
    for (const session of this.sessions.values()) {
      if ((session.intents & intent) !== intent || !serves(session, guild)) continue;
      const json = JSON.stringify(data((session.intents & INTENTS.messageContent) !== 0));
      this.send(session, name, json);
      if (this.duplicateEvents) this.send(session, name, json);
    }
  }

  private send(session: Session, name: string, json: string): void {
    if (session.sent.length >= 2 * KEPT_EVENTS) session.sent.splice(0, KEPT_EVENTS);
    session.sent.push({ name, json });
    session.sequence++;
    session.socket?.send(dispatchFrame({ name, json }, session.sequence));
  }
}
