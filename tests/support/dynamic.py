"""What the tests of dynamic tables share."""

SHOP = """
CREATE TABLE customers (id INT PRIMARY KEY, region STRING);
CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, amount INT);
INSERT INTO customers VALUES (1, 'north'), (2, 'south'), (3, NULL);
INSERT INTO orders VALUES (1, 1, 10), (2, 1, 5), (3, 2, 7)"""
REVENUE = (
    "SELECT c.region, sum(o.amount)::INT AS total FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY ALL"
)


def rows_of(lake, table):
    return lake.rows(f"FROM {table} ORDER BY ALL")


def refreshes(lake, table="d"):
    """The mode and the reason of each since the first."""
    history = "SELECT mode, reason FROM information_schema.dynamic_table_refreshes"
    return lake.rows(f"{history} WHERE table_name = '{table}'")[1:]


def after(lake, write, table="d"):
    """The table's rows after a write and a refresh, which has to be an incremental one."""
    before = len(refreshes(lake, table))
    lake.rows(f"{write}; REFRESH DYNAMIC TABLE {table}")
    assert refreshes(lake, table)[before:] == [("INCREMENTAL", None)]
    return rows_of(lake, table)


def problems(lake):
    return lake.rows("SELECT kind, object_name FROM information_schema.problems ORDER BY ALL")
