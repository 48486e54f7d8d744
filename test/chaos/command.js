const TRIES = 5;
const ANSWER_MS = 60_000;

/** Runs a slash command and gives its answer. Discord allows the bot 3 s, so on a busy machine people try again. */
export async function command(discord, place, words, values) {
  for (let tries = 0; tries < TRIES; tries++) {
    const asked = discord.command(place.type === 'dm' ? place.owner : discord.owner, place, words, values);
    await discord.waitFor(() => asked.expired || asked.answer?.settled, ANSWER_MS);
    if (!asked.expired) return asked.answer.settled;
  }
  throw new Error(`/${words} got no answer in ${TRIES} tries`);
}
