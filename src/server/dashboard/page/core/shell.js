// Commands for a shell on the server's machine, for what a remote client may not do. Only an admin knows their paths.

import { visitor } from "./server.js";

const quoted = (text) => (/^[\w/.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

export function command(words) {
  // The URL of a catalog in PostgreSQL may hold its password, so the server does not tell it.
  const lake = visitor.lake_folder ? quoted(visitor.lake_folder) : '"${MOULIN_LAKE:?set it to the URL of the lake}"';
  return `${quoted(visitor.program)} --lake ${lake} ${words}`;
}

export const sqlCommand = (sql) => command(`sql <<'SQL'\n${sql}\nSQL`);
