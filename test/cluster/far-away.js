// `node far-away.js PORT MS`: a relay to a local port that holds each request back. It prints its own port.
import { connect, createServer } from 'node:net';

const [port, ms] = process.argv.slice(2).map(Number);

const server = createServer({ noDelay: true }, (client) => {
  const upstream = connect({ port, host: '127.0.0.1', noDelay: true });
  const later = (work) => (ms > 0 ? setTimeout(() => work(), ms) : work());
  client.on('data', (chunk) => later(() => upstream.write(chunk)));
  client.on('close', () => later(() => upstream.end()));
  upstream.pipe(client);
  client.on('error', () => {});
  upstream.on('error', () => client.destroy());
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
