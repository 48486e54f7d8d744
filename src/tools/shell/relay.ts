// The sandbox's end of `host-proxy.ts`.

const RELAY_PORT = 31280;
const RELAY_URL = `http://127.0.0.1:${RELAY_PORT}`;

/** Where the proxy's socket is mounted. */
export const PROXY_SOCKET = '/run/proxy.sock';

const RELAY = `
const net = require("net");
net.createServer({ allowHalfOpen: true }, (client) => {
  require("stream").pipeline(client, net.connect({ path: "${PROXY_SOCKET}", allowHalfOpen: true }), client, () => {});
}).listen(${RELAY_PORT}, "127.0.0.1", () => console.log())`;

/** A line of bash that starts the relay, and waits until it listens. */
export const START_RELAY = `read -r _ < <(exec node -e '${RELAY}')`;

/** Programs differ in which letter case they read. */
export const PROXY_VARIABLES = {
  HTTP_PROXY: RELAY_URL,
  HTTPS_PROXY: RELAY_URL,
  NO_PROXY: 'localhost,127.0.0.1',
  http_proxy: RELAY_URL,
  https_proxy: RELAY_URL,
  no_proxy: 'localhost,127.0.0.1',
  NODE_USE_ENV_PROXY: '1',
};
