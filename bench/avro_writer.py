"""Rewrite a Parquet file of orders as Avro, as Spark would: every field optional, and with Snappy."""

import argparse
import itertools
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

from formats import COLUMNS

AVRO_TYPES = {
    "BIGINT": "long",
    "INTEGER": "int",
    "VARCHAR": "string",
    "DECIMAL(12, 2)": {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2},
    "TIMESTAMP": {"type": "long", "logicalType": "local-timestamp-micros"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parquet", type=Path)
    parser.add_argument("avro", type=Path)
    args = parser.parse_args()

    fields = [{"name": name, "type": [AVRO_TYPES[kind], "null"]} for name, kind in COLUMNS.items()]
    rows = pq.ParquetFile(args.parquet)
    counts = rows.schema_arrow.set(list(COLUMNS).index("updated_at"), pa.field("updated_at", pa.int64()))
    batches = (batch.cast(counts).to_pylist() for batch in rows.iter_batches())
    with args.avro.open("wb") as out:
        schema = {"type": "record", "name": "orders", "fields": fields}
        fastavro.writer(out, schema, itertools.chain.from_iterable(batches), codec="snappy", sync_interval=64_000)


if __name__ == "__main__":
    main()
