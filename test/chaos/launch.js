// Loads the bot's code while its predecessor still runs, then runs `heddle` with the arguments that arrive on stdin.
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

const load = (file) => import(pathToFileURL(`${process.argv[2]}/src/${file}`).href);
const orders = createInterface(process.stdin).on('close', () => process.exit(1));
const [[line]] = await Promise.all([once(orders, 'line'), load('app/app.js'), load('channels/discord/channel.js')]);
const main = () => import(pathToFileURL(process.argv[1]).href);
process.argv.splice(1, 2, `${process.argv[2]}/src/cli/main.js`, ...JSON.parse(line));
await main();
