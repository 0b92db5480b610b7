// The example app: one page and a two-route API.
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');

const page = fs.readFileSync(path.join(__dirname, 'index.html'));
const products = [
  { name: 'Green tea', price: 4 },
  { name: 'Black tea', price: 3 },
  { name: 'Teapot', price: 25 },
  { name: 'Mug', price: 8 },
];
let orders = 0;

const server = http.createServer((request, response) => {
  const send = (status, type, body) => response.writeHead(status, { 'content-type': type }).end(body);
  const json = (status, value) => send(status, 'application/json', JSON.stringify(value));

  switch (`${request.method} ${request.url}`) {
    case 'HEAD /': // how Playwright 1.42 checks that the server is up
    case 'GET /':
      return send(200, 'text/html; charset=utf-8', page);
    case 'GET /api/products':
      return json(200, products);
    case 'POST /api/orders':
      return json(201, { number: ++orders });
    default:
      return json(404, { error: 'Not found' });
  }
});

server.listen(3000, '127.0.0.1');
