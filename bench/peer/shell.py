"""Runs one peer: shell.py PEER WAREHOUSE FOLDER THREADS. The folder is for its catalog and temporary files.

Each line of input is a verb, a table and an argument, with tabs between them and a semicolon at the end:

    create   the key's type
    load     a Parquet file, for the empty table
    upsert   a Parquet file, as one commit
    Q1..Q3   the query's SQL
    sql      for DuckLake, any statement; the table may be empty

Each is answered as `moulin sql --format csv --timing` would. In a bucket, the AWS_ variables say how to reach it.
"""

import atexit
import csv
import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

ENV = Path(__file__).resolve().parents[2] / ".env"
ENDPOINT = os.environ.get("AWS_ENDPOINT_URL")

type Rows = Iterable[Sequence[object]]


def quote(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


class Peer(ABC):
    @abstractmethod
    def __init__(self, warehouse: str, folder: Path, threads: int) -> None: ...

    @abstractmethod
    def load(self, table: str, file: str) -> None:
        """Creates the table, with the file's columns."""

    @abstractmethod
    def upsert(self, table: str, file: str) -> None: ...

    @abstractmethod
    def query(self, table: str, sql: str) -> Rows: ...


class DuckLake(Peer):
    def __init__(self, warehouse: str, folder: Path, threads: int) -> None:
        import duckdb

        # DuckDB loads only extensions that its makers have signed.
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": threads})
        for name in ("ducklake", "httpfs"):
            self.db.load_extension(str(next((ENV / "peers").rglob(f"{name}.duckdb_extension"))))
        if ENDPOINT:
            keys = (
                f"KEY_ID {quote(os.environ['AWS_ACCESS_KEY_ID'])}, SECRET {quote(os.environ['AWS_SECRET_ACCESS_KEY'])}"
            )
            where = f"ENDPOINT {quote(ENDPOINT.removeprefix('http://'))}, USE_SSL false, URL_STYLE 'path'"
            self.db.execute(f"CREATE SECRET (TYPE s3, {keys}, {where})")
        self.db.execute(f"""
            SET enable_progress_bar = false;
            SET temp_directory = {quote(folder / "spill")};
            ATTACH {quote(f"ducklake:{folder}/catalog.ducklake")} AS lake (DATA_PATH {quote(warehouse + "/")});
            USE lake;
            CALL lake.set_option('parquet_compression', 'zstd')""")

    def load(self, table: str, file: str) -> None:
        self.db.execute(f"CREATE TABLE {table} AS FROM read_parquet({quote(file)}) ORDER BY id")

    def upsert(self, table: str, file: str) -> None:
        self.db.execute(f"""MERGE INTO {table} USING (FROM read_parquet({quote(file)})) AS source USING (id)
            WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT""")

    def query(self, table: str, sql: str) -> Rows:
        rows = self.db.execute(sql).fetchall()
        # What a procedure says of its work is not an answer.
        return [] if sql.startswith("CALL ") else rows


class Delta(Peer):
    def __init__(self, warehouse: str, folder: Path, threads: int) -> None:
        import deltalake
        import pyarrow
        import pyarrow.parquet

        self.delta, self.arrow = deltalake, pyarrow
        self.warehouse = warehouse
        self.storage = {"AWS_ALLOW_HTTP": "true"} if ENDPOINT else None
        self.tables: dict[str, deltalake.DeltaTable] = {}

    def load(self, table: str, file: str) -> None:
        # In key order, so that a merge can pass over files by their bounds.
        rows, url = self.arrow.parquet.read_table(file).sort_by("id"), f"{self.warehouse}/{table}"
        self.delta.write_deltalake(url, rows.to_reader(1 << 16), storage_options=self.storage)
        self.tables[table] = self.delta.DeltaTable(url, storage_options=self.storage)

    def upsert(self, table: str, file: str) -> None:
        # A source that is not streamed gives the bounds to prune by.
        rows = self.arrow.parquet.read_table(file)
        merge = self.tables[table].merge(rows, "t.id = s.id", source_alias="s", target_alias="t", streamed_exec=False)
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def query(self, table: str, sql: str) -> Rows:
        if table not in self.tables:
            self.tables[table] = self.delta.DeltaTable(f"{self.warehouse}/{table}", storage_options=self.storage)
        rows = self.arrow.table(self.delta.QueryBuilder().register(table, self.tables[table]).execute(sql).read_all())
        return zip(*(column.to_pylist() for column in rows.columns), strict=True)


class Iceberg(Peer):
    def __init__(self, warehouse: str, folder: Path, threads: int) -> None:
        os.environ |= {"SPARK_HOME": str(ENV / "spark/pyspark"), "SPARK_LOCAL_IP": "127.0.0.1"}
        from pyspark.sql import SparkSession

        catalog = {"type": "jdbc", "uri": f"jdbc:sqlite:{folder}/catalog.db", "warehouse": warehouse}
        if ENDPOINT:
            catalog |= {"io-impl": "org.apache.iceberg.aws.s3.S3FileIO", "s3.endpoint": ENDPOINT}
            catalog |= {"s3.path-style-access": "true"}
        jars = [*ENV.glob("interop-jars/spark/*.jar"), *ENV.glob("peer-jars/iceberg/*.jar")]
        settings = {
            "spark.driver.extraClassPath": os.pathsep.join(map(str, jars)),
            "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
            "spark.driver.memory": "6g",
            "spark.driver.host": "127.0.0.1",
            "spark.local.dir": str(folder),
            "spark.log.level": "OFF",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
            "spark.sql.shuffle.partitions": str(threads),
            "spark.sql.join.preferSortMergeJoin": "false",
            "spark.sql.warehouse.dir": str(folder),
            "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        } | {f"spark.sql.catalog.lake.{name}": value for name, value in catalog.items()}
        self.spark = SparkSession.builder.master(f"local[{threads}]").config(map=settings).getOrCreate()
        atexit.register(self.stop)
        self.spark.sql("CREATE NAMESPACE lake.db")
        self.spark.sql("USE lake.db")

    def stop(self) -> None:
        """Waits for the JVM, which would otherwise still be deleting its files after this process has ended."""
        jvm = self.spark.sparkContext._gateway.proc
        self.spark.stop()
        jvm.communicate()

    def load(self, table: str, file: str) -> None:
        self.spark.read.parquet(file).createOrReplaceTempView("source")
        # Version 3 has deletion vectors.
        self.spark.sql(f"""CREATE TABLE {table} USING iceberg
            TBLPROPERTIES ('format-version' = '3', 'write.merge.mode' = 'merge-on-read')
            AS SELECT * FROM source ORDER BY id""")

    def upsert(self, table: str, file: str) -> None:
        self.spark.read.parquet(file).createOrReplaceTempView("source")
        self.spark.sql(f"""MERGE INTO {table} t USING source s ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")

    def query(self, table: str, sql: str) -> Rows:
        return list(self.spark.sql(sql).collect())


def main() -> None:
    name, warehouse, folder, threads = sys.argv[1:]
    kinds: dict[str, type[Peer]] = {"ducklake": DuckLake, "delta": Delta, "iceberg": Iceberg}
    peer = kinds[name](warehouse, Path(folder), int(threads))
    for line in sys.stdin:
        verb, table, argument = line.removesuffix(";\n").split("\t")
        start = time.perf_counter()
        rows: Rows = []
        if verb == "load":
            peer.load(table, argument)
        elif verb == "upsert":
            peer.upsert(table, argument)
        elif verb != "create":
            rows = list(peer.query(table, argument))
        seconds = time.perf_counter() - start
        csv.writer(sys.stdout).writerows([[verb], *rows])
        print(f"Time: {seconds:.6f} s", flush=True)


if __name__ == "__main__":
    main()
