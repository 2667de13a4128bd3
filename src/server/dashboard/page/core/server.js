// Requests to the server, and the login that they go under.

/** What the last answer told of the server. Ages are counted on its clock. */
export const server = { now: Date.now() };

/**
 * Who is looking: `user`, `id`, `has_login`, `read_only` and `is_admin`. An admin also gets the server's `program`,
 * `lake_folder` and `roots`.
 */
export const visitor = {};

async function ask(path, options) {
  // Not a relative URL, which would keep a login that the page's address holds, and be refused for that.
  const url = new URL(`dashboard/${path}`, location.origin + location.pathname);
  const response = await fetch(url, options).catch((error) => {
    throw options?.signal?.aborted ? error : new Error("The server does not answer.");
  });
  const answer = await response.json().catch(() => ({ error: { message: `The answer was ${response.status}.` } }));
  return { status: response.status, ...answer };
}

/** Starts the page afresh, so that nothing of the last user stays in memory. It never returns. */
export function restart() {
  location.reload();
  return new Promise(() => {});
}

/** False if the visitor has to log in. */
export async function meetVisitor() {
  const { status, error, ...known } = await ask("visitor");
  if (status === 401) return false;
  if (error) throw new Error(error.message);
  Object.assign(visitor, known);
  return true;
}

export async function logIn(user, password) {
  const { status, error } = await ask("login", { method: "POST", body: new URLSearchParams({ user, password }) });
  if (error)
    throw new Error(status === 401 ? "The user and password do not match, or the token is wrong." : error.message);
  return restart();
}

export async function logOut() {
  const { error } = await ask("logout", { method: "POST", body: "" });
  if (error) throw new Error(error.message);
}

/** The answer to a script: `results`, all of whose values are text, and `error` if a statement failed. */
export async function send(script, signal) {
  const answer = await ask("sql", { method: "POST", body: script, signal });
  // The login has ended, or another tab has made a new one.
  if (answer.status === 401 || (answer.user ?? visitor.user) !== visitor.user) return restart();
  server.now = answer.now ?? server.now;
  return { results: [], ...answer };
}
