"""Plain requests to a server's HTTP port."""

import http.client
import json
import re

import requests

from support.harness import TIMEOUT

READER, WRITER = "reader-4f1c9a7e2b6d8035", "writer-9d2e7b1a5c3f6048"


def status_of(server, path):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=TIMEOUT)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()


def get(server, path, **options):
    return requests.get(f"http://127.0.0.1:{server.port}{path}", timeout=TIMEOUT, **options)


def samples(server):
    """The value of each name and labels, from text that must be wholly in Prometheus's format."""
    response = get(server, "/metrics")
    assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4"), response.text
    label = r'\w+="(?:[^"\\\n]|\\["\\n])*"'
    found = {}
    for line in response.content.decode().removesuffix("\n").split("\n"):
        if not re.fullmatch(r"# HELP \w+ .+|# TYPE \w+ gauge", line):
            name, labels, value = re.fullmatch(rf"moulin_(\w+)(?:\{{({label}(?:,{label})*)\}})? (\S+)", line).groups("")
            key = (name, *(json.loads(pair.split("=", 1)[1]) for pair in re.findall(label, labels)))
            assert key not in found
            found[key] = float(value)
    return found
