// The example app: a login, one page, and bookings that are kept in memory.
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { json: jsonOf, text: textOf } = require('node:stream/consumers');
const { signIn, userOf } = require('./auth');

const prices = new Map([['Attic', 70], ['Garden', 90], ['Lakeside', 120]]);
const bookings = new Map();
let lastId = 0;

const file = (name, type = 'text/html') => [
  200,
  { 'content-type': `${type}; charset=utf-8` },
  fs.readFileSync(path.join(__dirname, name)),
];
const json = (status, value) => [status, { 'content-type': 'application/json' }, JSON.stringify(value)];
const redirect = (location, headers) => [303, { location, ...headers }];

async function book(user, { room, nights, note }) {
  if (!prices.has(room) || !Number.isInteger(nights) || nights < 1) return json(422, { error: 'No such stay' });
  const booking = { id: ++lastId, user: user.id, room, nights, note, price: prices.get(room) * nights, status: 'held' };
  bookings.set(booking.id, booking);
  return json(201, booking);
}

async function answer(request) {
  const { pathname } = new URL(request.url, 'http://app');
  const route = `${request.method} ${pathname.replace(/\d+/, '{id}')}`;
  if (route === 'GET /style.css') return file('style.css', 'text/css');
  if (route === 'GET /login') return file('login.html');
  if (route === 'POST /login') {
    const form = new URLSearchParams(await textOf(request));
    const cookies = await signIn(form.get('email'), form.get('password'));
    return cookies ? redirect('/', { 'set-cookie': cookies }) : redirect('/login#refused');
  }

  const user = await userOf(request);
  if (!user) return route === 'GET /' ? redirect('/login') : json(401, { error: 'Sign in first' });
  if (route === 'GET /') return file('index.html');
  if (route === 'GET /me') return json(200, { email: user.email });
  if (route === 'POST /bookings') return book(user, await jsonOf(request));

  const own = [...bookings.values()].filter(booking => booking.user === user.id);
  const booking = own.find(({ id }) => id === Number(pathname.split('/')[2]));
  if (route === 'GET /bookings') return json(200, own);
  if (booking && route === 'POST /bookings/{id}/confirm') {
    booking.status = 'confirmed';
    return json(202, booking);
  }
  if (booking && route === 'DELETE /bookings/{id}') return json(200, { deleted: bookings.delete(booking.id) });
  return json(404, { error: 'Not found' });
}

const server = http.createServer(async (request, response) => {
  const [status, headers, body] = await answer(request).catch(error => json(500, { error: error.name }));
  response.writeHead(status, headers).end(body);
});
server.listen(process.env.PORT ?? 3000, process.env.HOST ?? '127.0.0.1');
