// Answers /STATUS/... with that status, /drop by hanging up, and /hang never.
const http = require('http');

http
  .createServer((request, response) => {
    const [, first, ...rest] = new URL(request.url, 'http://app').pathname.split('/');
    if (first === 'drop') return request.socket.destroy();
    if (first === 'hang') return undefined;
    if (!Number(first)) return response.setHeader('content-type', 'text/html').end('<title>App</title>');
    response.writeHead(Number(first), { 'content-type': 'application/json' });
    const booking = { id: 7, state: rest.at(-1) };
    const body = JSON.stringify({ booking, cookie: request.headers.cookie, note: 'unasked' });
    response.write(body.slice(0, 5));
    return setTimeout(() => response.end(body.slice(5)), rest[0] === 'slow' ? 500 : 0);
  })
  .listen(process.env.PORT ?? 3000, '127.0.0.1');
