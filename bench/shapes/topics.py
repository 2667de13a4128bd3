"""The tests' Kafka broker, and pipes on its topics."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def broker(scratch: Path) -> Iterator[Any]:
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
    from support.servers.kafka import Broker  # type: ignore[import-not-found]

    (scratch / "kafka").mkdir()
    started = Broker(scratch / "kafka")
    try:
        yield started
    finally:
        started.stop()


def create(kafka: Any, name: str) -> list[str]:
    """A topic, and the statements that make a pipe from it into a table of the same name."""
    kafka.topic(name=name)
    source = f"read_kafka('{kafka.address}', '{name}', '', '{name}', '', '', '', '', 'raw', 'raw', 0, MAP())"
    return [
        f"CREATE TABLE {name} (id INT PRIMARY KEY)",
        f"CREATE PIPE {name}_pipe AS COPY INTO {name} FROM {source} USING JSON",
    ]
