"""SQLAlchemy's reflection, and pandas on top of it."""

import asyncio
import datetime

import pandas as pd
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

from support.shop import shop  # noqa: F401


@pytest.fixture(params=["psycopg2", "psycopg"])
def engine(request, shop):  # noqa: F811
    engine = sqlalchemy.create_engine(shop.url().replace("postgresql:", f"postgresql+{request.param}:"))
    yield engine
    engine.dispose()


def check_reflection(connection):
    inspector = sqlalchemy.inspect(connection)
    assert inspector.default_schema_name == "main"
    assert inspector.get_schema_names() == ["information_schema", "main", "sales"]
    assert sorted(inspector.get_table_names()) == ["Odd Name", "customers"]
    assert inspector.get_table_names("sales") == ["orders"]
    assert inspector.get_view_names() == ["names"]
    assert inspector.get_materialized_view_names("sales") == ["spending"]
    assert inspector.get_view_definition("names") == "SELECT id, name FROM main.customers;"
    assert inspector.has_table("customers") and not inspector.has_table("orders")
    assert inspector.get_table_comment("customers") == {"text": "Who buys"}
    assert inspector.get_sequence_names() == inspector.get_enums() == inspector.get_domains() == []

    metadata = sqlalchemy.MetaData()
    metadata.reflect(connection, schema="sales", views=True)
    assert sorted(metadata.tables) == ["sales.orders", "sales.spending"]
    orders = metadata.tables["sales.orders"]
    assert [(c.name, c.type.compile(connection.dialect), c.nullable) for c in orders.columns] == [
        ("region", "TEXT", False),
        ("id", "BIGINT", False),
        ("customer", "INTEGER", False),
        ("amount", "NUMERIC(10, 2)", True),
        ("placed", "TIMESTAMP WITH TIME ZONE", True),
        ("paid", "BOOLEAN", True),
        ("details", "JSON", True),
    ]
    assert [column.name for column in orders.primary_key] == ["id", "region"]
    assert orders.c.amount.server_default.arg.text == "0"
    assert [(index.name, index.columns.keys(), index.unique) for index in orders.indexes] == [
        ("by_customer", ["customer"], False)
    ]

    customers = sqlalchemy.Table("customers", metadata, autoload_with=connection)
    assert customers.c.name.comment == "In full"
    first = connection.execute(customers.select().where(customers.c.id == 1)).one()
    assert first == (1, "Ada", datetime.date(2026, 5, 9), ["a", "b"])
    with pytest.raises(sqlalchemy.exc.NoSuchTableError):
        inspector.get_columns("absent")


def test_it_reflects_tables_and_views(engine):
    with engine.connect() as connection:
        check_reflection(connection)


def test_it_reflects_through_asyncpg(shop):  # noqa: F811
    async def run():
        engine = create_async_engine(shop.url().replace("postgresql:", "postgresql+asyncpg:"))
        async with engine.connect() as connection:
            await connection.run_sync(check_reflection)
        await engine.dispose()

    asyncio.run(run())


def test_pandas_writes_a_frame_and_reads_it_back(engine):
    frame = pd.DataFrame(
        {
            "n": [1, 2],
            "Share": [0.1, None],
            "text": ["it's", None],
            "flag": [True, False],
            "at": pd.to_datetime(["2026-05-09 13:00:00.5", None]).as_unit("us"),
        }
    )
    frame.head(1).to_sql("frame", engine, schema="sales")
    frame.head(1).to_sql("frame", engine, schema="sales", index=False, if_exists="replace")
    frame.tail(1).to_sql("frame", engine, schema="sales", index=False, if_exists="append")
    read = pd.read_sql_table("frame", engine, schema="sales")
    with engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE sales.frame")
    pd.testing.assert_frame_equal(read.sort_values("n", ignore_index=True), frame)
    assert pd.read_sql("SELECT name FROM names ORDER BY id", engine)["name"].tolist() == ["Ada", "Bo"]
