"""The Kubernetes manifests, with local processes in place of pods."""

import re
import subprocess

import pytest
import requests
import yaml

from support.harness import MOULIN, ROOT, TIMEOUT, wait_until
from support.servers.cloud import free_port

OBJECTS = {
    (one["kind"], one["metadata"]["name"]): one["spec"]
    for one in yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
}


@pytest.fixture
def secret(lake):
    tokens = {"read-token": "reader-4f1c9a7e2b6d8035", "write-token": "writer-9d2e7b1a5c3f6048"}
    return {"lake": str(lake.path), "warehouse": str(lake.path.parent / "warehouse"), **tokens}


def on_loopback(text, port):
    text = re.sub(r"0\.0\.0\.0:(8815|5433)", "127.0.0.1:0", text)
    return re.sub(r"(0\.0\.0\.0|moulin[\w.]*):8181", f"127.0.0.1:{port}", text)


def start_pod(lake, deployment, secret, port):
    (container,) = OBJECTS["Deployment", deployment]["template"]["spec"]["containers"]
    variables = {"AWS_EC2_METADATA_DISABLED": "true", "TMPDIR": str(lake.path.parent)}

    def expanded(text):
        return on_loopback(re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], text), port)

    for entry in container["env"]:
        source = entry.get("valueFrom", {}).get("secretKeyRef")
        variables[entry["name"]] = secret[source["key"]] if source else expanded(entry["value"])
    command = [MOULIN, *map(expanded, container["args"])]
    lake.processes.append(subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True))
    return lake.processes[-1]


def test_the_scaler_sees_a_backlog_until_an_optimizer_has_worked_it_off(lake, secret):
    port = free_port()
    assert any("listening on" in line for line in start_pod(lake, "moulin", secret, port).stderr)
    scaled = OBJECTS["ScaledObject", "moulin-optimizer"]
    (trigger,) = scaled["triggers"]
    (token,) = OBJECTS["TriggerAuthentication", trigger["authenticationRef"]["name"]]["secretTargetRef"]

    def backlog():
        headers = {"Authorization": f"Bearer {secret[token['key']]}"}
        answer = requests.get(on_loopback(trigger["metadata"]["url"], port), headers=headers, timeout=TIMEOUT)
        return answer.json()[trigger["metadata"]["valueLocation"]]

    assert backlog() == 0
    lake.rows("""
        CREATE TABLE t (id INT PRIMARY KEY) WITH ('self-optimizing.minor.trigger.interval' = '1s');
        INSERT INTO t VALUES (1)""")
    wait_until(lambda: backlog() == 1)
    optimizer = start_pod(lake, scaled["scaleTargetRef"]["name"], secret, port)
    wait_until(lambda: backlog() == 0 and lake.value("SELECT bool_and(folded) FROM t$transactions"))
    optimizer.terminate()
    assert optimizer.wait(TIMEOUT) == 0
