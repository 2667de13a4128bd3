// The console's text and history, which the browser keeps for one user until the login ends.

import { restart, visitor } from "../core/server.js";

const KEY = "moulin-console";
const [MOST_RUNS, MOST_CHARACTERS] = [50, 40_000];

// Text is judged as it is typed, before the server can parse it, so these take in more than the server hides.
const SECRET_NAME = [
  "secret|passw|pwd|passphrase|token|jaas|credential",
  "(access|external)[_.-]?id|(access|private|api|ssl)[_.-]?key|key[_.-]?pem",
].join("|");
const PRIVATE = [
  /\bERASE\b/i,
  /\b(CREATE|ALTER)\s+(OR\s+REPLACE\s+)?(STORAGE\s+)?(USER|ROLE|CONNECTION)\b/i,
  /\b(CREATE|ALTER)\b[^]*\bPASSWORD\b/i,
  /\bread_kafka\b|\bIDENTIFIED\b/i,
  new RegExp(`(${SECRET_NAME})[^]*['"\`=$]`, "i"),
  // A URL with a login or parameters, or with what may become a password once its @ is typed.
  /:\/\/(\S*[@?]|[^\s/:]*:(?!\d+[\s/',]))/,
];

/** Whether it may hold a password, a key, or the personal data that an ERASE is to remove. */
export const isPrivate = (text) => PRIVATE.some((pattern) => pattern.test(text));

const owner = () => `${visitor.id} ${visitor.user}`;
let isOver = false;

/** A browser may refuse its storage, or have it full. The console then forgets at a reload. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

/** It is read anew each time, as other tabs add to it. */
export function recall() {
  const kept = withStorage((storage) => JSON.parse(storage.getItem(KEY)));
  return kept?.owner === owner() ? kept : { owner: owner(), text: null, history: [] };
}

function keep(changes) {
  if (!isOver) withStorage((storage) => storage.setItem(KEY, JSON.stringify({ ...recall(), ...changes })));
}

export const keepText = (text) => keep({ text });
export const forgetHistory = () => keep({ history: [] });

export function addToHistory(text) {
  if (text.length > MOST_CHARACTERS) return;
  keep({ history: [text, ...recall().history.filter((old) => old !== text)].slice(0, MOST_RUNS) });
}

/** Nothing is kept after this either. */
export function forgetAll() {
  isOver = true;
  withStorage((storage) => storage.removeItem(KEY));
}

/** Drops what another user has left, and follows a logout in another tab. */
export function watchMemory() {
  keep({});
  addEventListener("storage", ({ key, newValue }) => {
    if (key !== KEY || newValue !== null) return;
    isOver = true;
    restart();
  });
}
