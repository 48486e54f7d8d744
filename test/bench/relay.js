// The floor: a bare discord.js bot that passes each message to the model and posts the answer. It stores and checks nothing.
import { relayWith } from './relay-client.js';

const { MODEL_URL } = process.env;

await relayWith(async ({ content }) => {
  const response = await fetch(`${MODEL_URL}/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: 'Bearer none' },
    body: JSON.stringify({ model: 'a', stream: true, messages: [{ role: 'user', content }] }),
  });
  const events = (await response.text()).split('\n').filter((line) => line.startsWith('data: {'));
  return events.map((line) => JSON.parse(line.slice(6)).choices[0]?.delta.content ?? '').join('');
});
