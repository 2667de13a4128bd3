"""The lakes of tests/fixtures/, one for each format version. stored_lake.sql says what is in them."""

import contextlib
import json
import tarfile

import psycopg2

from support.checksums import edit_catalog
from support.harness import ROOT, in_sqlite
from support.sources import Source

FIXTURES = ROOT / "tests/fixtures"
ARCHIVES = sorted(FIXTURES.glob("stored-lake-*.tar.xz"), key=lambda path: (len(path.name), path.name))
MADE_IN = "/tmp/stored-lake"


def version_of(archive):
    return int(archive.name.removeprefix("stored-lake-").removesuffix(".tar.xz"))


def sources_of_mirrors(*more):
    """New databases for the mirrors, as the variables that name them."""
    variables = {}
    for kind in ("postgres", "mysql"):
        source = Source(kind)
        source.run(
            "CREATE TABLE users (id INT PRIMARY KEY, name TEXT, pin TEXT); INSERT INTO users VALUES (1, 'a', 'b')",
            source.keyless("log", "n INT"),
            "INSERT INTO log VALUES (1), (1)",
            *more,
        )
        variables[f"STORED_LAKE_{source.type}"] = source.url()
    return variables


def unpack(archive, lake):
    """Puts the stored lake in the place of a new one, without the program. So it keeps its format version."""
    folder = lake.path.parent
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    # The warehouse moves with the lake, but a volume keeps its path.
    for table, column in {"objects": "definition", "loads": "url", "load_errors": "url"}.items():
        moved = f"UPDATE moulin_{table} SET {column} = replace({column}, ?, ?)"
        edit_catalog(lake, f"moulin_{table}", moved, MADE_IN, str(folder))
    if lake.url:
        copy_to_postgres(lake, (FIXTURES / f"postgres-catalog-{version_of(archive)}.sql").read_text())


def copy_to_postgres(lake, schema):
    with contextlib.closing(psycopg2.connect(lake.url)) as database, database:
        cursor = database.cursor()
        cursor.execute(schema)
        cursor.execute("DELETE FROM moulin_settings WHERE name = 'format_version'")
        for (table,) in in_sqlite(lake, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sql%'"):
            cursor.execute(f"SELECT * FROM {table} LIMIT 0")
            are_bytes = [column.type_code == psycopg2.BINARY for column in cursor.description]
            columns = [
                f"CAST({column.name} AS BLOB)" if is_bytes else column.name
                for column, is_bytes in zip(cursor.description, are_bytes, strict=True)
            ]
            for row in in_sqlite(lake, f"SELECT {', '.join(columns)} FROM {table}"):
                cursor.execute(f"INSERT INTO {table} VALUES %s", [row])
        for table in ("moulin_events", "moulin_garbage"):
            cursor.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
        cursor.execute("UPDATE moulin_settings SET value = 'false' WHERE name = 'warehouse_in_lake_folder'")
        cursor.execute("INSERT INTO moulin_settings VALUES ('warehouse_left_at', %s)", [f"file://{lake.warehouse}"])
    (lake.path / "catalog.db").unlink()


def changed_answers(lake):
    """The queries that no longer give what they gave when the lake was stored."""
    folder, session, changed = lake.path.parent, lake.session(), []
    for sql, then in json.loads((folder / "answers.json").read_text().replace(MADE_IN, str(folder))).items():
        # A later version may show more columns of its own.
        now = [{name: row.get(name) for name in (then or [row])[0]} for row in session.records(sql)]
        if sorted(map(json.dumps, now)) != sorted(map(json.dumps, then)):
            changed.append(sql)
    lake.stop_processes()
    return changed
