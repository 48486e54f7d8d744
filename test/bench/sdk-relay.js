// The floor, but it asks through Heddle's provider library, with the channel's history and a prompt of Heddle's size.
// It stores and checks nothing, so it shows what is left for all of that.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { relayWith } from './relay-client.js';

const PROMPT = 'word '.repeat(1300);
const model = createOpenAICompatible({ baseURL: process.env.MODEL_URL, name: 'mock', apiKey: 'none' }).chatModel('a');
const histories = new Map();

await relayWith(async ({ channelId, content }) => {
  const prompt = histories.get(channelId) ?? [{ role: 'system', content: PROMPT }];
  histories.set(channelId, prompt);
  prompt.push({ role: 'user', content: [{ type: 'text', text: content }] });
  let text = '';
  for await (const event of (await model.doStream({ prompt })).stream)
    if (event.type === 'text-delta') text += event.delta;
  prompt.push({ role: 'assistant', content: [{ type: 'text', text }] });
  return text;
});
