import { z } from 'zod';
import type { Skills } from '../core/skills/skills.js';
import { defineTool, type Tool } from '../core/turns/tool.js';

export function skillTool({ skills }: { skills: Skills }): Tool {
  return defineTool({
    name: 'skill',
    description: "Load a skill's instructions, or one of its files. offset continues a long one.",
    schema: z.object({ name: z.string(), file: z.string().optional(), offset: z.int().min(0).optional() }),
    effect: 'read',
    safety: 'read-only',
    offered: async (agent, session) => (await skills.of({ agent, session })).length > 0,
    async run({ name, file, offset }, context) {
      const { agent, signal } = context;
      const skill = await skills.named(context, name);
      return file ? skills.file(skill, agent, file, offset, signal) : skills.instructions(skill, agent, offset);
    },
  });
}
