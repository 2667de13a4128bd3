"""Long chunks of numbers, whose pages Moulin compresses itself."""

import duckdb
import pyarrow.parquet as pq

ROWS = """
    SELECT range AS counted, (hash(range) % 1000000)::BIGINT AS scattered, (range % 9)::INT AS few,
           if(range % 3 = 0, NULL, hash(range) % 70000)::INT AS gappy, NULL::BIGINT AS absent,
           (hash(range) % 99999 / 100)::DECIMAL(12, 2) AS price, (hash(range) % 99999 / 7)::FLOAT AS single,
           if(range = 5, 'inf'::DOUBLE, hash(range) / 3) AS wide, DATE '1900-01-01' + range::INT AS dated,
           TIMESTAMP '2026-01-01' + to_seconds(hash(range) % 1000000) AS seen, 'row ' || range AS between_numbers,
           (hash(range) >> 1)::BIGINT AS noise
    FROM range(100000)"""


def written(lake, table, properties=""):
    lake.rows(f"CREATE TABLE {table} {properties} AS {ROWS}")
    return pq.ParquetFile(lake.value(f"SELECT file_path FROM {table}$files").removeprefix("file://"))


def chunks(file):
    group = file.metadata.row_group(0)
    return {chunk.path_in_schema: chunk for chunk in map(group.column, range(group.num_columns))}


def test_another_reader_gets_every_value_and_a_true_footer(lake):
    file = written(lake, "t")
    assert file.read().to_pydict() == duckdb.sql(ROWS).to_arrow_table().to_pydict()
    assert lake.value(f"SELECT count(*) FROM ({ROWS} EXCEPT FROM t)") == 0
    end = 4
    for chunk in chunks(file).values():
        assert chunk.compression == "ZSTD"
        assert (chunk.dictionary_page_offset or chunk.data_page_offset) == end
        end += chunk.total_compressed_size
    assert chunks(file)["few"].data_page_offset > chunks(file)["few"].dictionary_page_offset
    assert file.metadata.row_group(0).total_byte_size == sum(c.total_uncompressed_size for c in chunks(file).values())


def test_speed_costs_little_room(lake):
    fast = chunks(written(lake, "fast"))
    small = chunks(written(lake, "small", "WITH ('write.parquet.compression-level' = '2')"))
    for name, chunk in fast.items():
        assert chunk.total_compressed_size < 1.35 * small[name].total_compressed_size, name
