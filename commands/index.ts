import type { Command } from '../src/core/commands/command.js';
import { access } from './access.js';
import { agents } from './agents.js';
import { answers } from './answer.js';
import { diff } from './diff.js';
import { discard } from './discard.js';
import { focus, resume, unfocus } from './focus.js';
import { helpFor } from './help.js';
import { landing } from './land.js';
import { memory } from './memory.js';
import { mode } from './mode.js';
import { model } from './model.js';
import { fresh } from './new.js';
import { reload } from './reload.js';
import { schedules } from './schedules.js';
import { session } from './session.js';
import { skill } from './skill.js';
import { steer } from './steer.js';
import { stop, stopCard, stopMessage } from './stop.js';
import { subagents } from './subagents.js';
import { subagentsInspect } from './subagents-inspect.js';
import { tools } from './tools.js';
import { undoing } from './undo.js';
import { usage } from './usage.js';

/** Every command, under the heading that `/help` gives it. */
const table: Record<string, Command[]> = {
  'Sub-agents': [subagents, subagentsInspect, agents, stopCard, stopMessage].flat(),
  'This conversation': [stop, steer, fresh, mode, model, tools, usage, schedules, memory, skill, answers].flat(),
  Threads: [focus, unfocus, resume, session].flat(),
  Repositories: [diff, undoing, landing, discard].flat(),
  'Running a server': [access, reload].flat(),
};

export const commands: Command[] = [helpFor(table), ...Object.values(table).flat()];
