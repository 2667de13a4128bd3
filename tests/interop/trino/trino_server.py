"""A Trino server on loopback, with only its Iceberg connector, and a client for it."""

import contextlib
import subprocess

import requests

from support.harness import ROOT, TIMEOUT, wait_until
from support.servers.cloud import free_port
from support.servers.java import JVM_OPTIONS

HOME = ROOT / ".env/trino/opt/trino-server"
JAVA = ROOT / ".env/trino/lib/jvm/bin/java"


class TrinoFailed(Exception):
    """Holds the messages of an error and of its causes."""


class Trino:
    def __init__(self, port, catalog=None):
        self.port = port
        self.headers = {"X-Trino-User": "test", "X-Trino-Time-Zone": "UTC"}
        if catalog:
            self.headers |= {"X-Trino-Catalog": catalog, "X-Trino-Schema": "main"}

    def __call__(self, sql):
        url = f"http://127.0.0.1:{self.port}/v1/statement"
        page = requests.post(url, sql.encode(), headers=self.headers, timeout=TIMEOUT).json()
        rows = []
        while "nextUri" in page:
            page = requests.get(page["nextUri"], headers=self.headers, timeout=TIMEOUT).json()
            rows += map(tuple, page.get("data", []))
        if "error" in page:
            messages, failure = [], page["error"]["failureInfo"]
            while failure:
                messages.append(failure.get("message", failure["type"]))
                failure = failure.get("cause")
            raise TrinoFailed(f"{sql}: {': '.join(messages)}")
        return rows


@contextlib.contextmanager
def running_trino(folder):
    """Gives its port."""
    port, log = free_port(), folder / "server.log"
    (folder / "plugin").mkdir()
    (folder / "plugin/iceberg").symlink_to(HOME / "plugin/iceberg")
    settings = {
        "node.environment": "test",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "http-server.http.port": port,
        "discovery.uri": f"http://127.0.0.1:{port}",
        "catalog.management": "dynamic",
        "catalog.store": "memory",
        "plugin.dir": folder / "plugin",
        "web-ui.enabled": "false",
    }
    (folder / "config.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    options = [option for option in JVM_OPTIONS if "SerialGC" not in option]
    command = [JAVA, *options, "-XX:+UseG1GC", "-Xmx2g", "-Djdk.attach.allowAttachSelf=true"]
    command += [f"-Djava.io.tmpdir={folder}", "-Dfile.encoding=UTF-8", "-Dconfig=config.properties"]
    command += ["-cp", f"{HOME}/lib/*", "io.trino.server.TrinoServer"]
    with log.open("w") as output:
        environment = {"AWS_EC2_METADATA_DISABLED": "true"}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)

    def has_started():
        assert process.poll() is None, log.read_text()[-4000:]
        return "SERVER STARTED" in log.read_text()

    try:
        wait_until(has_started, TIMEOUT)
        yield port
    finally:
        process.kill()
        process.wait()
