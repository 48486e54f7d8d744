import { z } from 'zod';

export const THINKING_LEVELS = ['off', 'minimal', 'low', 'medium', 'high', 'xhigh'] as const;
export const WORK_MODES = ['discuss', 'plan', 'build'] as const;
export const MODEL_APIS = [
  'openai-completions',
  'openai-responses',
  'anthropic-messages',
  'google-generative-ai',
] as const;
export const ACP_PRESETS = ['claude', 'codex', 'gemini', 'opencode', 'droid'] as const;

const MIB = 1024 * 1024;

const object = z.strictObject;
/** A section that may be left out, and then has all its defaults. */
const section = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodPrefault<z.ZodObject<Shape, z.core.$strict>> =>
  object(shape).prefault({} as never);
/** One of a few words, in any letter case. */
const word = <const Words extends readonly [string, ...string[]]>(words: Words): z.ZodType<Words[number], unknown> =>
  z.preprocess((value) => (typeof value === 'string' ? value.trim().toLowerCase() : value), z.enum(words));

const discordId = z
  .string({
    error: (issue) =>
      typeof issue.input === 'number'
        ? 'a Discord id written as a number has lost digits; copy it again and put it in quotes'
        : undefined,
  })
  .trim()
  .regex(/^\d{17,20}$/, 'expected a Discord id of 17 to 20 digits (turn on Developer Mode, then "Copy ID")');
const discordIds = z.array(discordId);
const name = z.string().regex(/^[\w-]{1,40}$/, 'use up to 40 letters, digits, "-" or "_"');
const url = z.url({ protocol: /^https?$/, error: 'expected an address that starts with http:// or https://' });
const path = z.string().trim().min(1, 'give a path, or leave the key out');
const count = z.int().positive();
const amount = z.number().nonnegative();
const environment = z.record(z.string(), z.string());

export const modelName = z
  .string()
  .trim()
  .regex(/^[^/\s]+\/\S+$/, 'write a model as "provider/id"');
const model = z
  .union([modelName, object({ primary: modelName, fallbacks: z.array(modelName).default([]) })], {
    error: 'write a model as "provider/id" or { primary: "provider/id", fallbacks: [...] }',
  })
  .transform((choice) => (typeof choice === 'string' ? [choice] : [choice.primary, ...choice.fallbacks]));
const thinking = word(THINKING_LEVELS);

const toolNames = z.array(z.string().trim().toLowerCase());
const toolFilter = { allow: toolNames.optional(), deny: toolNames.optional() };
const toolProfile = word(['minimal', 'messaging', 'coding', 'full']);

const host = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^(\*\.)?[\w.-]+(:\d+)?$/, 'write a host as "example.com", "*.example.com" or "example.com:8443"');
const network = z.union([z.boolean(), z.array(host)], {
  error: 'expected true, false or a list of hosts, such as ["registry.npmjs.org", "*.github.com"]',
});
const sandbox = { mode: word(['auto', 'require', 'off']).optional(), network: network.optional() };

const repo = object({
  isolate: z.boolean().optional(),
  setup: z.string().trim().optional(),
  check: z.string().trim().optional(),
  land: word(['merge', 'push']).optional(),
});

const subagentChoices = {
  model: model.optional(),
  thinking: thinking.optional(),
  allowAgents: z.array(z.string().trim().toLowerCase()).optional(),
  requireAgentId: z.boolean().optional(),
  runTimeoutSeconds: amount.optional(),
};

/** What an agent may set for itself, and otherwise takes from `agents.defaults`. */
const agentChoices = {
  model: model.optional(),
  thinking: thinking.optional(),
  workspace: path.optional(),
  workMode: word(WORK_MODES).optional(),
  permissionMode: word(['auto', 'ask', 'readonly', 'plan']).optional(),
  sandbox: object(sandbox).optional(),
  repo: repo.optional(),
};

const agent = object({
  id: name.toLowerCase(),
  description: z.string().optional(),
  instructions: z.string().optional(),
  agentDir: path.optional(),
  inheritAuth: z.boolean().default(true),
  allowFrom: discordIds.optional(),
  ...agentChoices,
  tools: section({ profile: toolProfile.optional(), alsoAllow: toolNames.default([]), ...toolFilter }),
  subagents: section(subagentChoices),
  runtime: object({
    type: z.literal('acp'),
    preset: word(ACP_PRESETS).optional(),
    command: z.string().optional(),
    args: z.array(z.string()).optional(),
    cwd: path.optional(),
    env: environment.default({}),
  }).optional(),
});

const provider = object({
  api: word(MODEL_APIS).optional(),
  baseUrl: url.optional(),
  apiKey: z.string().trim().optional(),
  headers: environment.optional(),
  models: z
    .array(
      object({
        id: z.string(),
        contextWindow: count.optional(),
        maxTokens: count.optional(),
        cost: object({
          input: amount,
          output: amount,
          cacheRead: amount.optional(),
          cacheWrite: amount.optional(),
        }).optional(),
      }),
    )
    .default([]),
});

const threadBindings = {
  enabled: z.boolean().optional(),
  idleHours: amount.optional(),
  maxAgeHours: amount.optional(),
};

const placeChoices = {
  requireMention: z.boolean().optional(),
  autoThread: z.boolean().optional(),
  tools: object(toolFilter).optional(),
};

const guild = object({
  users: discordIds.optional(),
  roles: discordIds.optional(),
  moderatorRoles: discordIds.default([]),
  logChannel: discordId.optional(),
  channels: z
    .union(
      [
        discordIds.transform((ids) => Object.fromEntries(ids.map((id) => [id, {}]))),
        z.record(discordId, object(placeChoices)),
      ],
      { error: 'expected a list of channel ids in [ ], or channel ids with their settings in { }' },
    )
    .pipe(z.record(z.string(), object(placeChoices)))
    .optional(),
  ...placeChoices,
});

const mcpServer = object({
  command: z.string().optional(),
  args: z.array(z.string()).default([]),
  cwd: path.optional(),
  env: environment.default({}),
  url: url.optional(),
  headers: environment.default({}),
}).refine((server) => (server.command === undefined) !== (server.url === undefined), 'give either "command" or "url"');

/** The config file. Costs are US dollars per million tokens. */
export const configSchema = object({
  stateDir: path.default('state'),
  database: z.url({ protocol: /^postgres(ql)?$/, error: 'expected a postgres:// address' }).optional(),
  logLevel: word(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
  operators: discordIds.default([]),
  hooks: path.optional(),
  retentionDays: z.number().positive().optional(),
  http: section({ port: z.int().min(1).max(65535).optional(), host: z.string().default('127.0.0.1') }),
  channels: section({
    discord: section({
      token: z.string().trim().optional(),
      apiUrl: url.default('https://discord.com/api'),
      requestsPerSecond: z.int().min(5).default(50),
      allowFrom: discordIds.default([]),
      requireMention: z.boolean().default(true),
      autoThread: z.boolean().default(false),
      historyLimit: z.int().min(0).max(100).default(20),
      guilds: z.record(discordId, guild).default({}),
      threadBindings: section({ ...threadBindings, spawnSessions: z.boolean().default(true) }),
    }),
  }),
  session: section({
    threadBindings: section({
      enabled: z.boolean().default(true),
      idleHours: amount.default(24),
      maxAgeHours: amount.default(0),
    }),
  }),
  bindings: z
    .array(
      object({
        agentId: name.toLowerCase(),
        match: object({ guildId: discordId.optional(), channelId: discordId.optional() }),
        autoThread: z.boolean().optional(),
      }),
    )
    .default([]),
  agents: section({
    defaults: section({
      ...agentChoices,
      maxConcurrent: count.default(8),
      delegate: section({ maxConcurrent: count.default(3) }),
      subagents: section({
        ...subagentChoices,
        maxSpawnDepth: z.int().min(1).max(5).default(1),
        maxChildrenPerAgent: z.int().min(1).max(20).default(8),
        maxRunsPerUser: count.default(10),
        maxConcurrent: count.default(8),
        archiveAfterMinutes: amount.default(60),
      }),
    }),
    list: z.array(agent).default([]),
  }),
  models: section({
    providers: z.record(name, provider).default({}),
    transcription: modelName.optional(),
    outageMinutes: amount.default(30),
    silenceSeconds: z.number().positive().max(86_400).default(300),
  }),
  tools: section({
    profile: toolProfile.default('coding'),
    alsoAllow: toolNames.default([]),
    ...toolFilter,
    byProvider: z.record(z.string(), object(toolFilter)).default({}),
    members: section({ alsoAllow: toolNames.default([]), ...toolFilter }),
    subagents: section({ tools: section(toolFilter) }),
    web: section({
      search: object({
        provider: word(['brave', 'searxng']),
        apiKey: z.string().trim().optional(),
        baseUrl: url.optional(),
      }).optional(),
      allowHosts: z.array(z.string().trim().toLowerCase()).default([]),
    }),
    browser: section({ executablePath: path.optional() }),
  }),
  mcp: section({ servers: z.record(name, mcpServer).default({}) }),
  budget: section({
    maxSteps: count.default(200),
    runTokens: count.default(2_000_000),
    userDailyTokens: count.default(2_000_000),
    guildDailyTokens: count.default(20_000_000),
    runUsd: z.number().positive().optional(),
    userDailyUsd: z.number().positive().optional(),
    guildDailyUsd: z.number().positive().optional(),
  }),
  limits: section({
    messageChars: count.default(100_000),
    attachmentBytes: count.default(25 * MIB),
    inboxDepth: count.default(100),
    messagesPerMinute: count.default(60),
    toolOutputChars: count.default(40_000),
    carriedChars: z.int().min(0).default(28_000),
    modelStreamBytes: count.default(8 * MIB),
    workspaceBytes: count.default(1024 * MIB),
  }),
});

export type ConfigFile = z.output<typeof configSchema>;
export type Thinking = (typeof THINKING_LEVELS)[number];
export type WorkMode = (typeof WORK_MODES)[number];
export type PermissionMode = 'ask' | 'auto';
export type ModelApi = (typeof MODEL_APIS)[number];
export interface ToolFilter {
  allow?: string[];
  deny?: string[];
}
