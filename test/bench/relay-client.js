import { Client, GatewayIntentBits } from 'discord.js';

/** A bare discord.js bot that posts what `answer` makes of each message. */
export async function relayWith(answer) {
  const client = new Client({
    intents: [GatewayIntentBits.Guilds, GatewayIntentBits.GuildMessages, GatewayIntentBits.MessageContent],
    rest: { api: process.env.API_URL, globalRequestsPerSecond: 100_000 },
    allowedMentions: { parse: [] },
  });
  const relay = async (message) => message.author.bot || message.channel.send(await answer(message));
  client.on('messageCreate', (message) => void relay(message));
  await client.login(process.env.DISCORD_TOKEN);
}
