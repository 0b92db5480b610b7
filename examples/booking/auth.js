// Signing in with Supabase Auth. The session is kept in cookies, as @supabase/ssr keeps it.
const { SUPABASE_URL, SUPABASE_PUBLISHABLE_KEY } = process.env;
const cookieName = `sb-${new URL(SUPABASE_URL).hostname.split('.')[0]}-auth-token`;

async function ask(path, { headers, ...options }) {
  const url = new URL(`/auth/v1/${path}`, SUPABASE_URL);
  const answer = await fetch(url, { ...options, headers: { apikey: SUPABASE_PUBLISHABLE_KEY, ...headers } });
  return answer.ok ? answer.json() : null;
}

function tokenInCookies(header = '') {
  const cookies = new Map(header.split('; ').map(cookie => cookie.split('=')));
  let value = cookies.get(cookieName) ?? '';
  for (let n = 0; cookies.has(`${cookieName}.${n}`); n++) value += cookies.get(`${cookieName}.${n}`);
  try {
    return JSON.parse(Buffer.from(value.replace('base64-', ''), 'base64url')).access_token;
  } catch {
    return null;
  }
}

exports.userOf = ({ headers }) => {
  const token = headers.authorization?.replace('Bearer ', '') ?? tokenInCookies(headers.cookie);
  return token && ask('user', { headers: { authorization: `Bearer ${token}` } });
};

// The cookies to set, or null.
exports.signIn = async (email, password) => {
  const request = { headers: { 'content-type': 'application/json' }, body: JSON.stringify({ email, password }) };
  const session = await ask('token?grant_type=password', { method: 'POST', ...request });
  if (!session) return null;
  const chunks = `base64-${Buffer.from(JSON.stringify(session)).toString('base64url')}`.match(/.{1,3180}/g);
  return chunks.map((chunk, n) => `${cookieName}${chunks.length > 1 ? `.${n}` : ''}=${chunk}; Path=/; SameSite=Lax`);
};
