// The floor: a bare discord.js bot that passes each message to the model and posts the answer. It stores and checks nothing.
import { Client, GatewayIntentBits } from 'discord.js';

const { API_URL, DISCORD_TOKEN, MODEL_URL } = process.env;
const client = new Client({
  intents: [GatewayIntentBits.Guilds, GatewayIntentBits.GuildMessages, GatewayIntentBits.MessageContent],
  rest: { api: API_URL, globalRequestsPerSecond: 100_000 },
  allowedMentions: { parse: [] },
});

async function relay(message) {
  if (message.author.bot) return;
  const response = await fetch(`${MODEL_URL}/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: 'Bearer none' },
    body: JSON.stringify({ model: 'a', stream: true, messages: [{ role: 'user', content: message.content }] }),
  });
  const events = (await response.text()).split('\n').filter((line) => line.startsWith('data: {'));
  await message.channel.send(events.map((line) => JSON.parse(line.slice(6)).choices[0]?.delta.content ?? '').join(''));
}

client.on('messageCreate', (message) => void relay(message));
await client.login(DISCORD_TOKEN);
