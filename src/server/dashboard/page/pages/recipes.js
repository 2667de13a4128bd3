// The ways to get data into a lake. Each has `fields` with their first values, and gives its `sql` for those. Where
// a remote client may not run that, it says `whyNot`.

import { quoteName, quoteText } from "../core/names.js";
import { visitor } from "../core/server.js";

/** With these endings, a plain word is no keyword. */
const named = (text) => (/^[a-z]\w*_(files|topic|source|pipe)$/.test(text) ? text : quoteName(text));

const asPath = (url) => url.replace(/^file:\/\//, "").replace(/\/$/, "");

function isUnderRoot(folder) {
  const isUnder = (root) => `${asPath(folder)}/`.startsWith(`${asPath(root)}/`);
  return !folder.split("/").includes("..") && visitor.roots.some(isUnder);
}

/** Under a root if there is one, and otherwise beside the lake. */
function firstFolder() {
  const [root] = visitor.roots;
  return `${root ? asPath(root) : (visitor.lake_folder?.replace(/\/[^/]*\/?$/, "") ?? "/srv")}/inbox`;
}

export const SAMPLE = {
  heading: "Try it with a few rows",
  about: "A table with a key, and a total that follows it. Writing an id again replaces its row.",
  fields: () => ({}),
  sql: () => `CREATE TABLE orders (id BIGINT PRIMARY KEY, customer STRING, amount DECIMAL(10, 2));
INSERT INTO orders VALUES (1, 'Alder Cafe', 120), (2, 'Birch Books', 35.5), (3, 'Alder Cafe', 10);
CREATE DYNAMIC TABLE totals AS SELECT customer, sum(amount) AS total FROM orders GROUP BY customer;
SELECT * FROM totals ORDER BY customer;`,
};

const FILES = {
  heading: "Load files from a folder",
  about:
    "A pipe loads each new file of a folder on the server's machine, exactly once. The first one creates the table.",
  fields: () => ({ Folder: firstFolder(), Format: ["CSV", "JSON", "PARQUET"], Table: "events" }),
  sql: ({ Folder, Format, Table }) => `CREATE VOLUME ${named(`${Table}_files`)} LOCATION ${quoteText(Folder)};
CREATE PIPE ${named(`${Table}_pipe`)} AS COPY INTO ${named(Table)}
  FROM VOLUME ${named(`${Table}_files`)} USING ${Format} SCHEMA_EVOLUTION = true;`,
  whyNot: ({ Folder }) =>
    !isUnderRoot(Folder) && "The console reaches only folders that the server was given with --allow-root.",
};

const MIRROR = {
  heading: "Mirror a database",
  about:
    "A pipe copies every table of a PostgreSQL or MySQL database, and follows its log. " +
    "If the source lacks a setting or a right, the command says what to change.",
  fields: () => ({ URL: "postgresql://app@localhost/shop", Database: "shop" }),
  sql({ URL, Database }) {
    const [type, connection] = [/^(mysql|mariadb):/i.test(URL) ? "MYSQL" : "POSTGRES", named(`${Database}_source`)];
    return `BEGIN;
CREATE CONNECTION ${connection} TYPE ${type} URL = ${quoteText(URL)};
CREATE PIPE ${named(`${Database}_pipe`)} AS COPY INTO DATABASE ${named(Database)} FROM ${type} ${connection};
COMMIT;`;
  },
  whyNot: () => "The console may not create a connection.",
};

const TOPIC = {
  heading: "Load a Kafka topic",
  about: "A pipe loads each message of JSON exactly once. The first one creates the table.",
  fields: () => ({ Brokers: "localhost:9092", Topic: "clicks", Table: "clicks" }),
  sql: ({ Brokers, Topic, Table }) => `BEGIN;
CREATE CONNECTION ${named(`${Table}_topic`)} TYPE KAFKA BOOTSTRAP_SERVERS = ${quoteText(Brokers)};
CREATE PIPE ${named(`${Table}_pipe`)} AS COPY INTO ${named(Table)}
  FROM KAFKA ${named(`${Table}_topic`)} TOPIC ${quoteText(Topic)} USING JSON SCHEMA_EVOLUTION = true;
COMMIT;`,
  whyNot: () => "The console may not create a connection.",
};

export const RECIPES = [SAMPLE, FILES, MIRROR, TOPIC];
