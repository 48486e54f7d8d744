import { z } from 'zod';

export const snowflake = z.string().regex(/^\d{1,20}$/, 'Value is not snowflake.');
export const text = (max: number): z.ZodString => z.string().min(1).max(max);
export const isUnique = (values: unknown[]): boolean => new Set(values).size === values.length;

const link = z.url({ protocol: /^(https?|attachment|discord)$/ }).max(2048);
const customId = text(100);

const embed = z.object({
  title: z.string().max(256).nullish(),
  description: z.string().max(4096).nullish(),
  url: link.nullish(),
  color: z.int().min(0).max(0xff_ff_ff).nullish(),
  timestamp: z.iso.datetime({ offset: true }).nullish(),
  author: z.object({ name: text(256), url: link.nullish(), icon_url: link.nullish() }).nullish(),
  footer: z.object({ text: text(2048), icon_url: link.nullish() }).nullish(),
  image: z.object({ url: link }).nullish(),
  thumbnail: z.object({ url: link }).nullish(),
  fields: z
    .array(z.object({ name: z.string().max(256), value: z.string().max(1024), inline: z.boolean().nullish() }))
    .max(25)
    .nullish(),
});
export type Embed = z.infer<typeof embed>;

export function embedText({ title, description, author, footer, fields }: Embed): string[] {
  const parts = [author?.name, title, description, ...(fields ?? []).flatMap((f) => [f.name, f.value]), footer?.text];
  return parts.flatMap((part) => part || []);
}

/** Any component, with the fields that the stand-in and its page read. */
export interface Component {
  type: number;
  custom_id?: string;
  label?: string;
  style?: number;
  url?: string;
  disabled?: boolean;
  emoji?: { name?: string };
  content?: string;
  placeholder?: string;
  value?: string;
  required?: boolean;
  min_length?: number;
  max_length?: number;
  components?: Component[];
  component?: Component;
  accessory?: Component;
}

export function flatten(components: Component[]): Component[] {
  return components.flatMap((each) => [
    each,
    ...flatten([each.components ?? [], each.component ?? [], each.accessory ?? []].flat()),
  ]);
}

const hasUniqueIds = (components: Component[]): boolean =>
  isUnique(flatten(components).flatMap((each) => each.custom_id ?? []));

const button = z
  .object({
    type: z.literal(2),
    style: z.int().min(1).max(5),
    label: text(80).optional(),
    emoji: z.looseObject({ name: z.string().optional() }).optional(),
    custom_id: customId.optional(),
    url: link.max(512).optional(),
    disabled: z.boolean().optional(),
  })
  .refine((b) => b.label ?? b.emoji, 'A button needs a label or an emoji')
  .refine(
    (b) => (b.style === 5 ? b.url && !b.custom_id : b.custom_id && !b.url),
    'A link button has a url alone, and any other a custom_id alone',
  );

const select = z.looseObject({
  type: z.literal(3),
  custom_id: customId,
  placeholder: z.string().max(150).optional(),
  options: z
    .array(z.looseObject({ label: text(100), value: text(100), description: z.string().max(100).optional() }))
    .min(1)
    .max(25),
});

const row = z
  .object({
    type: z.literal(1),
    components: z
      .array(z.discriminatedUnion('type', [button, select]))
      .min(1)
      .max(5),
  })
  .refine((r) => r.components.length === 1 || r.components.every((c) => c.type === 2), 'A select fills its row');

const textDisplay = z.object({ type: z.literal(10), content: text(4000) });
const section = z.object({
  type: z.literal(9),
  components: z.array(textDisplay).min(1).max(3),
  accessory: z.discriminatedUnion('type', [button, z.looseObject({ type: z.literal(11) })]),
});
const blocks = [row, textDisplay, section, z.looseObject({ type: z.literal([12, 13, 14]) })] as const;
const container = z.looseObject({
  type: z.literal(17),
  components: z.array(z.discriminatedUnion('type', blocks)).min(1),
});

const allowedMentions = z
  .object({
    parse: z.array(z.enum(['users', 'roles', 'everyone'])).nullish(),
    users: z.array(snowflake).max(100).nullish(),
    roles: z.array(snowflake).max(100).nullish(),
    replied_user: z.boolean().nullish(),
  })
  .refine(
    (m) => !(['users', 'roles'] as const).some((kind) => m.parse?.includes(kind) && m[kind]?.length),
    'parse and a list of ids of the same kind are mutually exclusive',
  );
export type AllowedMentions = z.infer<typeof allowedMentions>;

export const messageBody = z.object({
  content: z.string().max(2000).nullish(),
  embeds: z
    .array(embed.refine((e) => embedText(e).length > 0 || e.image || e.thumbnail, 'An embed cannot be empty'))
    .max(10)
    .refine((all) => all.flatMap(embedText).join('').length <= 6000, 'Embed size exceeds maximum size of 6000')
    .nullish(),
  components: z
    .array(z.discriminatedUnion('type', [...blocks, container]))
    .refine(hasUniqueIds, 'Component custom id cannot be duplicated')
    .nullish(),
  attachments: z
    .array(z.object({ id: z.coerce.string() }))
    .max(10)
    .nullish(),
  allowed_mentions: allowedMentions.nullish(),
  flags: z.int().min(0).nullish(),
  nonce: z.union([z.int(), z.string().max(25)]).nullish(),
  enforce_nonce: z.boolean().nullish(),
  message_reference: z.object({ message_id: snowflake, fail_if_not_exists: z.boolean().nullish() }).nullish(),
});
export type MessageBody = z.infer<typeof messageBody>;

const textInput = z.object({
  type: z.literal(4),
  custom_id: customId,
  style: z.literal([1, 2]),
  min_length: z.int().min(0).max(4000).optional(),
  max_length: z.int().min(1).max(4000).optional(),
  required: z.boolean().optional(),
  value: z.string().max(4000).optional(),
  placeholder: z.string().max(100).optional(),
});

export const modalBody = z.object({
  custom_id: customId,
  title: text(45),
  components: z
    .array(
      z.discriminatedUnion('type', [
        z.object({ type: z.literal(1), components: z.array(textInput.extend({ label: text(45) })).length(1) }),
        z.object({ type: z.literal(18), label: text(45), description: text(100).optional(), component: textInput }),
        textDisplay,
      ]),
    )
    .min(1)
    .max(5)
    .refine(hasUniqueIds, 'Component custom id cannot be duplicated'),
});
export interface Modal {
  custom_id: string;
  title: string;
  components: Component[];
}
