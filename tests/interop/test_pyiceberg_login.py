"""PyIceberg with the settings of its guide. tests/e2e/iceberg/ has the rest of its tests."""

import pyarrow as pa
from pyiceberg.catalog import load_catalog

from busy_table import OURS, ROWS
from served_lake import PASSWORD, USER
from support.servers.cloud import KEY_ID, REGION, SECRET


def test_reads_and_appends_beside_a_pipe(served, busy):
    served.allow_only("SELECT, INSERT")
    busy.sql(ROWS)
    settings = {
        "uri": served.uri,
        "credential": f"{USER}:{PASSWORD}",
        "oauth2-server-uri": f"{served.uri}/v1/oauth/tokens",
        "s3.endpoint": served.storage,
        "s3.region": REGION,
        "s3.access-key-id": KEY_ID,
        "s3.secret-access-key": SECRET,
    }
    table = load_catalog("moulin", **settings).load_table("main.t")
    busy.move_on()
    table.append(pa.Table.from_pylist([{"id": 3, "region": "eu", "n": 31}], table.schema().as_arrow()))
    read = sorted(tuple(row.values()) for row in table.refresh().scan(OURS).to_arrow().to_pylist())
    assert read == busy.rows() == [(1, "eu", 10), (2, "eu", 20), (3, "eu", 31)]
    busy.settle()
