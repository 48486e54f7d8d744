import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/stand-ins/discord/stand-in.js';
import { gate, never, Scene } from '../support/scene.js';
import { FAMILIES, type Family, THOUGHT } from './families.js';
import { type Chat, prompter } from './prompter.js';
import { llamaServer, MODEL, ollama } from './servers.js';

const linesOf = ({ say, call }: Family) => ({
  spawn: call('sessions_spawn', { task: 'count the sheep', thread: true }),
  started: say('I have set somebody on it.'),
  meanwhile: say('Paris, while that goes on.'),
  write: call('write', { path: 'flock.txt', content: 'forty-two' }),
  result: say('Counting the black ones, 42.'),
  followUp: say('Seven of them are lambs.'),
  silence: say('NO_REPLY  '),
});
type Line = keyof ReturnType<typeof linesOf>;

describe.each([
  { server: 'llama-server', start: llamaServer },
  { server: 'Ollama', start: ollama },
])('the main job on $server', ({ start }) => {
  test.each(FAMILIES)('$name', async (family) => {
    const lines = linesOf(family);
    const asked = gate();
    let toolResult: string | null | undefined;

    async function nextLine({ messages }: Chat): Promise<Line> {
      const { role, content } = messages.at(-1)!;
      const said = content ?? '';
      const hasCalled = messages.some(({ tool_calls }) => tool_calls);
      if (!messages[0]?.content?.startsWith('You are a sub-agent')) {
        if (!hasCalled) return 'spawn';
        if (said.includes('capital')) return 'meanwhile';
        return messages.some((each) => each.content?.includes('somebody on it')) ? 'silence' : 'started';
      }
      if (said.includes('lambs')) return 'followUp';
      if (said.includes('black ones')) return 'result';
      if (!hasCalled) return asked.opened.then(() => 'write');
      // It is still at work when it is steered.
      toolResult = messages.find((each) => each.role === 'tool')?.content ?? role;
      return never();
    }

    const real = await start(family, Object.values(lines));
    const { baseUrl, refusals } = await prompter(real, async (chat) =>
      Object.keys(lines).indexOf(await nextLine(chat)),
    );
    const config = { models: { providers: { lab: { baseUrl } } }, agents: { defaults: { model: `lab/${MODEL}` } } };
    const scene = await Scene.open({ process: true, config });
    const { alice, discord } = scene;
    const shown = (channel = scene.general) => scene.posts('', channel).map(textOf).join('\n');

    scene.mention(alice, 'count the sheep, in a thread');
    await expect.poll(shown).toContain('I have set somebody on it.');
    const thread = await scene.thread();
    scene.mention(alice, 'what is the capital of France?');
    await expect.poll(shown).toContain('Paris, while that goes on.');

    asked.open('');
    await expect.poll(() => toolResult).toContain('Wrote 9 bytes to flock.txt');
    await scene.command(alice, 'subagents steer', { target: '1', message: 'the black ones too' });
    await expect.poll(() => shown(thread)).toContain('Counting the black ones, 42.');
    await expect.poll(() => shown() + shown(thread)).toContain('Done');

    discord.say(alice, thread, 'how many are lambs?');
    await expect.poll(() => shown(thread)).toContain('Seven of them are lambs.');

    expect(shown() + shown(thread)).not.toMatch(new RegExp(`${THOUGHT}|NO_REPLY|⚠️|<\\||think>|THINK|tool_call`));
    expect(refusals).toEqual([]);
    expect(scene.logs.filter(({ msg }) => msg === 'A model call failed')).toEqual([]);
  });
});
