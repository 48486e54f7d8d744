import { z } from 'zod';

/** The `browser` tool's arguments. They are one flat object because model APIs refuse a union at the top. */
export const stepSchema = z.object({
  action: z.enum(['open', 'read', 'click', 'type', 'select', 'press', 'back', 'wait', 'screenshot', 'close']),
  url: z.string().optional(),
  ref: z
    .string()
    .refine((ref) => /^(f\d+)?e\d+$/.test(ref), 'give a ref from the last snapshot, such as "e12"')
    .optional(),
  text: z.string().optional(),
  offset: z.int().min(0).optional(),
});

export type BrowserStep = z.infer<typeof stepSchema>;
