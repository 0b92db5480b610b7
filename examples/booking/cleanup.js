// Removes the bookings that one run made.
const { BASE_URL, TESTRUN_ID, TESTRUN_ACCESS_TOKEN } = process.env;

async function call(method, path) {
  const headers = { authorization: `Bearer ${TESTRUN_ACCESS_TOKEN}` };
  const answer = await fetch(new URL(path, BASE_URL), { method, headers });
  if (!answer.ok) throw new Error(`${method} ${path} answered ${answer.status}`);
  return answer.json();
}

(async () => {
  const own = (await call('GET', '/bookings')).filter(booking => booking.note === TESTRUN_ID);
  for (const { id } of own) await call('DELETE', `/bookings/${id}`);
  console.log(`Removed ${own.length} bookings`);
})();
