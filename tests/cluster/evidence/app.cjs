// Answers /STATUS/... with that status, /drop by hanging up, /hang never, and the rest with a page.
const http = require('http');

const [host = '127.0.0.1', port = 3000] = process.argv.slice(2);
const server = http.createServer((request, response) => {
  const [, first, ...rest] = new URL(request.url, 'http://app').pathname.split('/');
  if (first === 'drop') return request.socket.destroy();
  if (first === 'hang') return undefined;
  if (!Number(first)) return response.setHeader('content-type', 'text/html').end('<title>App</title>');
  response.writeHead(Number(first), { 'content-type': 'application/json' });
  const body = JSON.stringify({ booking: { id: 7, state: rest.at(-1) }, note: 'unasked' });
  if (rest[0] !== 'slow') return response.end(body);
  response.write(body.slice(0, 5));
  return setTimeout(() => response.end(body.slice(5)), 300);
});
server.listen(port, host, () => console.log(`http://${host}:${server.address().port}`));
