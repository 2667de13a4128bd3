// The only ways in which names and text get into SQL and addresses.

export const quoteText = (text) => `'${text.replaceAll("'", "''")}'`;
export const quoteName = (...parts) => parts.map((part) => `"${part.replaceAll('"', '""')}"`).join(".");

/** The condition for an object's rows in a system table, whose column `noun_name` has such objects' names. */
export const rowsOf = (noun, db, name) => `db_name = ${quoteText(db)} AND ${noun}_name = ${quoteText(name)}`;

/** A name for people. A part with a dot is quoted, so that no two objects look alike. */
export function shortName(db, name) {
  const part = (text) => (text.includes(".") ? quoteName(text) : text);
  if (db == null) return name;
  return db === "main" ? part(name) : `${part(db)}.${part(name)}`;
}

/** The same for all spellings of one object's name. The lake ignores the case of ASCII letters only. */
export const keyOf = (db, name) => JSON.stringify([db, name]).replace(/[A-Z]/g, (letter) => letter.toLowerCase());

export const address = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

/** The parts of the present address. */
export function placeInAddress() {
  const decoded = (part) => {
    try {
      return decodeURIComponent(part);
    } catch {
      return part;
    }
  };
  return location.hash.slice(2).split("/").map(decoded);
}
