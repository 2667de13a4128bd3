"""A property that promises a guarantee is honoured, or refused when it is set."""

import re

import pytest
from pyiceberg.exceptions import BadRequestError
from pyiceberg.schema import Schema
from pyiceberg.types import IntegerType, NestedField

from support.clients.rest import Rest
from support.foreign_tables import Foreign
from support.harness import reuses_processes

pytestmark = reuses_processes

SCHEMA = Schema(NestedField(1, "id", IntegerType()))
REFUSED = {
    "write.wap.enabled": "true",
    "write.delete.isolation-level": "serializable",
    "write.update.isolation-level": "SERIALIZABLE",
    "write.merge.isolation-level": "serializable",
    "write.parquet.stats-enabled.column.id": "false",
    "encryption.key-id": "k",
}
HONOURED = {"write.wap.enabled": "false", "write.merge.isolation-level": "snapshot"}


def listed(properties):
    return ", ".join(f"'{name}' = '{value}'" for name, value in properties.items())


def test_sql_refuses_what_would_not_hold(lake):
    lake.rows(f"CREATE TABLE t (id INT) WITH ({listed(HONOURED)})")
    for name, value in REFUSED.items():
        for statement in ("CREATE TABLE u (id INT) WITH", "ALTER TABLE t SET"):
            assert f"{name} cannot be '{value}', as Moulin" in lake.error(f"{statement} ('{name}' = '{value}')")
    unreadable = {
        "write.merge.isolation-level": "snapshots",
        "write.metadata.delete-after-commit.enabled": "off",
        "history.expire.max-ref-age-ms": "7d",
    }
    for name, value in unreadable.items():
        assert re.search(f"{name} .*{value}", lake.error(f"ALTER TABLE t SET ('{name}' = '{value}')"))
    assert dict(lake.rows("SHOW TBLPROPERTIES t")) == HONOURED


def test_the_rest_catalog_refuses_it_too(lake):
    catalog = Rest(lake.serve()).catalog()
    table = catalog.create_table("main.t", SCHEMA, properties=HONOURED)
    for name, value in REFUSED.items():
        with pytest.raises(BadRequestError, match=re.escape(f"{name} cannot be")):
            catalog.create_table("main.u", SCHEMA, properties={name: value})
        with pytest.raises(BadRequestError, match=re.escape(f"{name} cannot be")):
            table.transaction().set_properties({name: value}).commit_transaction()
    assert dict(lake.rows("SHOW TBLPROPERTIES t")) == HONOURED


def test_registering_leaves_it_out_and_says_so(lake, tmp_path):
    foreign = Foreign(tmp_path / "foreign", SCHEMA, properties={"write.wap.enabled": "true", "team": "x"})
    assert "left out the property write.wap.enabled" in lake.run("sql", "-c", foreign.register()).stderr
    assert lake.rows("SHOW TBLPROPERTIES t") == [("team", "x")]


def test_a_table_that_has_it_stored_goes_on(lake):
    lake.rows("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
    # Straight into the catalog's database, past every check.
    lake.iceberg().load_table("main.t").transaction().set_properties(REFUSED).commit_transaction()
    assert dict(lake.rows("SHOW TBLPROPERTIES t")) == REFUSED
    lake.rows("ALTER TABLE t ADD PRIMARY KEY (id), SET ('owner' = 'me'); INSERT INTO t VALUES (2); OPTIMIZE t")
    table = Rest(lake.serve()).catalog().load_table("main.t")
    table.transaction().set_properties(owner="you").commit_transaction()
    assert lake.rows("SELECT id FROM t ORDER BY id") == [(1,), (2,)]
    lake.rows("ALTER TABLE t UNSET ('write.wap.enabled')")
    assert "write.wap.enabled" not in dict(lake.rows("SHOW TBLPROPERTIES t"))
