// Prints what the package `pg` finds, as one object of JSON.
const { Pool } = require("pg");

async function main() {
  const pool = new Pool({ connectionString: process.env.DATABASE_URL });
  const rows = async (text, values) => (await pool.query(text, values)).rows;
  const found = {
    version: (await rows("SELECT version()"))[0].version.split(" ")[0],
    customers: await rows("SELECT id, name, tags FROM customers WHERE id = ANY($1) AND name <> $2", [[1, 2], "Bo"]),
    orders: await rows("SELECT id, amount, placed, paid, details FROM sales.orders WHERE placed < $1", [new Date()]),
    tables: await rows("SELECT table_name FROM information_schema.tables WHERE table_schema = $1", ["sales"]),
    key: await rows(
      `SELECT a.attname, format_type(a.atttypid, a.atttypmod)
       FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = ANY(i.indkey)
       WHERE i.indrelid = $1::regclass AND i.indisprimary`,
      ["customers"],
    ),
    error: await rows("SELECT * FROM absent").catch((error) => error.code),
  };

  const client = await pool.connect();
  await client.query("BEGIN; CREATE TABLE written (n INT, data BLOB)");
  const insert = { name: "insert", text: "INSERT INTO written VALUES ($1, $2)" };
  found.inserted = [];
  for (const n of [1, 2]) found.inserted.push((await client.query(insert, [n, Buffer.from([n, 255])])).rowCount);
  found.bytes = (await client.query("FROM written ORDER BY n")).rows.map((row) => row.data.toString("hex"));
  await client.query("ROLLBACK");
  client.release();
  found.undone = await rows("SELECT to_regclass('written')");
  await pool.end();
  console.log(JSON.stringify(found));
}

main();
