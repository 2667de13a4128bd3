#!/usr/bin/env bash
# Starts a throwaway PostgreSQL with a small shop that takes an order twice a second, mirrors it, and keeps two
# dynamic tables current from the copy. Ctrl-C ends it all, and deletes the files. It needs `moulin`, `initdb`,
# `postgres` and `psql` on PATH, and gives its arguments to `moulin mirror`.
# In a checkout, `./dev demo` installs those and runs it.
set -euo pipefail

folder=$(mktemp --directory /tmp/moulin-demo.XXXXXX)
started=()
finish() {
  for process in "${started[@]}"; do kill "$process" 2>/dev/null && wait "$process" || true; done
  rm -rf "$folder"
}
trap finish EXIT
trap exit INT TERM

# PostgreSQL refuses to run as root.
as_owner=()
if ((EUID == 0)); then
  chown nobody "$folder"
  as_owner=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
fi
cd "$folder"
LC_ALL=C TZ=GMT "${as_owner[@]}" initdb --username=shop --auth=trust --encoding=UTF8 --no-sync data >/dev/null
"${as_owner[@]}" postgres -D data -k "$folder" --listen_addresses= --wal_level=logical --fsync=off 2>postgres.log &
started=($!)
url="postgresql://shop@/shop?host=$folder"
until grep --quiet --no-messages ^ready data/postmaster.pid; do
  kill -0 "${started[0]}" 2>/dev/null || { cat postgres.log >&2 && exit 1; }
  sleep 0.1
done
psql --quiet "postgresql://shop@/postgres?host=$folder" -c 'CREATE DATABASE shop'

psql --quiet "$url" <<'SQL'
CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, region text NOT NULL);
CREATE TABLE orders (id serial PRIMARY KEY, customer_id int REFERENCES customers, amount numeric(9, 2),
                     placed_at timestamptz DEFAULT now());
INSERT INTO customers VALUES (1, 'Alder Cafe', 'north'), (2, 'Birch Books', 'south'), (3, 'Cedar Cycles', 'north');
INSERT INTO orders (customer_id, amount) SELECT 1 + n % 3, n % 100 FROM generate_series(1, 10000) n;
SQL
psql --quiet "$url" >/dev/null 2>&1 <<'SQL' &
INSERT INTO orders (customer_id, amount) VALUES (1 + floor(random() * 3), random() * 100) \watch 0.5
SQL
started=($! "${started[@]}")

moulin --lake "$folder/lake" mirror "$url" "$@" &
mirror=$!
started=("$mirror" "${started[@]}")
until moulin --lake "$folder/lake" sql -c 'FROM shop.orders, shop.customers LIMIT 0' &>/dev/null; do
  kill -0 "$mirror" 2>/dev/null || exit 1
  sleep 0.2
done

moulin --lake "$folder/lake" sql >/dev/null <<'SQL'
CREATE DYNAMIC TABLE spent AS
  SELECT c.id, c.name, c.region, count(*) AS orders, sum(o.amount) AS total
  FROM shop.orders o JOIN shop.customers c ON c.id = o.customer_id
  GROUP BY ALL;
CREATE DYNAMIC TABLE revenue AS SELECT region, sum(orders) AS orders, sum(total) AS total FROM spent GROUP BY ALL;
SQL

cat <<TEXT

In another terminal, watch the totals grow, or change the source:

  $(type -P moulin) --lake $folder/lake sql -c "FROM revenue"
  $(type -P psql) '$url'

TEXT
wait "$mirror"
