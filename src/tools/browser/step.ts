import { z } from 'zod';

/** The `browser` tool's arguments. They are one flat object because model APIs refuse a union at the top. */
export const stepSchema = z.object({
  action: z
    .enum(['open', 'read', 'click', 'type', 'select', 'press', 'back', 'wait', 'screenshot', 'close'])
    .describe('One step'),
  url: z.string().optional().describe('For open'),
  ref: z
    .string()
    .refine((ref) => /^(f\d+)?e\d+$/.test(ref), 'give a ref from the last snapshot, such as "e12"')
    .optional()
    .describe('An element of the last snapshot, such as e12'),
  text: z.string().optional().describe('What to type, select, press or wait for'),
  offset: z.int().min(0).optional().describe('For read: where the last part said to go on'),
});

export type BrowserStep = z.infer<typeof stepSchema>;
