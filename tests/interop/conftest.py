import contextlib
import sys

import pytest

from busy_table import AWS_JARS, JARS, SPARK_PACKAGES, BusyTable
from served_lake import Relay, ServedLake
from support.servers.cloud import clean_environment  # noqa: F401
from support.servers.java import JAVA_HOME, JVM_OPTIONS

ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "JAVA_HOME": str(JAVA_HOME),
    "JAVA_TOOL_OPTIONS": " ".join(JVM_OPTIONS),
    "SPARK_HOME": str(SPARK_PACKAGES / "pyspark"),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
}


@pytest.fixture(autouse=True)
def warehouse_kind():
    """Where `served` keeps its tables. served_lake.in_folder and in_both_warehouses override it."""
    return "bucket"


@pytest.fixture
def served(lake, warehouse_kind):
    return ServedLake(lake, warehouse_kind)


@pytest.fixture
def relay(served):
    with contextlib.closing(Relay(served.server)) as started:
        yield started
    assert not started.waiting


@pytest.fixture
def busy(served, inbox):
    table = BusyTable(served, inbox)
    yield table
    table.stop_feeding()


@pytest.fixture(scope="session")
def start_spark(tmp_path_factory):
    """Gives the session for a master. All run in one JVM, one at a time."""
    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(SPARK_PACKAGES)
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        from pyspark import SparkContext
        from pyspark.sql import SparkSession

        def start(master):
            if (running := SparkSession.getActiveSession()) and running.sparkContext.master != master:
                running.stop()
            settings = {
                "spark.jars": ",".join(map(str, [*JARS.glob("spark/*.jar"), *AWS_JARS.glob("*.jar")])),
                "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
                "spark.driver.host": "127.0.0.1",
                "spark.driver.bindAddress": "127.0.0.1",
                "spark.ui.enabled": "false",
                "spark.ui.showConsoleProgress": "false",
                "spark.executor.cores": 1,
                "spark.executor.memory": "512m",
                "spark.sql.shuffle.partitions": 2,
                "spark.local.dir": folder,
                "spark.sql.warehouse.dir": folder,
            }
            return SparkSession.builder.master(master).config(map=settings).getOrCreate()

        yield start
        if running := SparkSession.getActiveSession():
            running.stop()
        if SparkContext._gateway:
            SparkContext._gateway.proc.kill()
            SparkContext._gateway.proc.wait()
