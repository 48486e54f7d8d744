import { z } from 'zod';
import type { Skills } from '../core/skills/skills.js';
import { defineTool, type Tool } from '../core/turns/tool.js';

export function skillTool({ skills }: { skills: Skills }): Tool {
  return defineTool({
    name: 'skill',
    description: "Load a skill's instructions, or one of its files.",
    schema: z.object({
      name: z.string().describe('From the list of skills'),
      file: z.string().optional().describe('A path in its folder'),
      offset: z.int().min(0).optional().describe('The line to go on from'),
    }),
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
