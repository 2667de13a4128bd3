"""How a bucket is reached: keys, the SDK's chain, roles, host names and certificates."""

# ruff: noqa: F811

import re
import ssl
import subprocess
import time
from datetime import UTC, datetime

import pytest

from support.harness import BINLOG, ROOT, wait_until
from support.servers.alibaba import EXTERNAL_ID, ROLE, Alibaba
from support.servers.cloud import (  # noqa: F401
    KEY_ID,
    SECRET,
    Bucket,
    bucket,
    clean_environment,
    make_proxy,
    minio,
    moto,
    proxy,
    refusal,
)

KEYS = f"ACCESS_KEY = '{KEY_ID}' SECRET_KEY = '{SECRET}'"
READ = "SELECT id FROM VOLUME v USING CSV"


def connect(lake, bucket, settings, scheme="s3"):
    bucket.put("in/1.csv", "id\n1\n")
    lake.rows(f"""
        CREATE OR REPLACE CONNECTION c TYPE {scheme} {settings};
        CREATE VOLUME IF NOT EXISTS v LOCATION '{scheme}://{bucket.name}/in' USING CONNECTION c""")


def signer_of(request):
    return re.search(r"Credential=([^/]*)", request.headers.get("Authorization", "Credential="))[1]


def test_a_volume_without_keys_uses_the_environment_or_a_profile(lake, bucket, monkeypatch, tmp_path):
    bucket.put("in/1.csv", "id\n1\n")
    lake.rows(f"CREATE VOLUME v LOCATION 's3://{bucket.name}/in'")
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.server.url)
    assert "no keys were found" in lake.error(READ)
    (tmp_path / "keys").write_text(f"[loader]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setenv("AWS_PROFILE", "loader")
    assert lake.rows(READ) == [(1,)]
    monkeypatch.delenv("AWS_PROFILE")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    assert lake.rows(READ) == [(1,)]


def test_a_reference_is_resolved_where_it_is_used_and_never_stored(lake, bucket, monkeypatch):
    connect(lake, bucket, f"ENDPOINT = '{bucket.server.url}' ACCESS_KEY = '{KEY_ID}' SECRET_KEY = '${{LOADER_SECRET}}'")
    assert "refers to the environment variable LOADER_SECRET" in lake.error(READ)
    monkeypatch.setenv("LOADER_SECRET", SECRET + "\n")
    assert lake.rows(READ) == [(1,)]
    assert not any(SECRET.encode() in path.read_bytes() for path in lake.path.glob("catalog.db*"))


def test_a_running_pipe_takes_up_new_keys_and_shows_neither(lake, bucket, proxy):
    wrong = "an/old+secret"
    connect(lake, bucket, f"ENDPOINT = '{proxy.url}' ACCESS_KEY = '{KEY_ID}' SECRET_KEY = '{wrong}'")
    shown = lake.error(READ)
    assert "the secret key is wrong" in shown
    proxy.handle = lambda request: refusal(403, "AccessDenied", f"{signer_of(request)} with {wrong} may not")
    lake.rows("CREATE TABLE t (id INT); CREATE PIPE p AS COPY INTO t FROM VOLUME v USING CSV")
    server = lake.serve()
    wait_until(lambda: "****** with ****** may not" in server.log.read_text())
    everything = (
        "DESC PIPE EXTENDED p; SHOW PIPES; DESC VOLUME v; DESC CONNECTION c; FROM information_schema.job_history"
    )
    shown += str(lake.rows(everything))
    proxy.handle = proxy.forward
    connect(lake, bucket, f"ENDPOINT = '{proxy.url}' {KEYS}")
    wait_until(lambda: lake.rows("FROM t") == [(1,)])
    shown += str(lake.rows(everything)) + server.log.read_text()
    assert not any(secret in shown for secret in (KEY_ID, SECRET, wrong))


def keeps_loading_as_keys_expire(lake, bucket, signers):
    lake.rows("CREATE TABLE t (id INT)")
    lake.rows("CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = '0.1' AS COPY INTO t FROM VOLUME v USING CSV")
    server = lake.serve()
    wait_until(lambda: len(set(signers())) >= 3)
    bucket.put("in/2.csv", "id\n2\n")
    wait_until(lambda: lake.rows("FROM t ORDER BY id") == [(1,), (2,)])
    assert KEY_ID not in signers()
    assert len(signers()) > len(set(signers())), "the keys were not used twice"
    assert "cannot" not in server.log.read_text()


def test_an_amazon_role_is_assumed_again_before_it_expires(lake, bucket, proxy):
    def handle(request):
        reply = proxy.forward(request)
        if request.method == "POST":
            assert b"ExternalId=outside" in request.body and signer_of(request) == KEY_ID
            soon = f"<Expiration>{datetime.fromtimestamp(time.time() + 3, UTC):%Y-%m-%dT%H:%M:%SZ}<".encode()
            reply.body = re.sub(rb"<Expiration>[^<]*<", soon, reply.body)
            reply.headers.pop("content-length", None)
        return reply

    proxy.handle = handle
    connect(lake, bucket, f"ENDPOINT = '{proxy.url}' {KEYS} ROLE_ARN = 'arn:aws:iam::1:role/r' EXTERNAL_ID = 'outside'")
    keeps_loading_as_keys_expire(lake, bucket, lambda: [signer_of(x) for x in proxy.requests if x.method == "GET"])


def test_keys_that_the_service_calls_expired_are_replaced_at_once(lake, make_proxy, monkeypatch):
    bucket, proxy = Bucket(moto()), make_proxy(moto())
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    connect(lake, bucket, f"ENDPOINT = '{proxy.url}' ROLE_ARN = 'arn:aws:iam::123456789012:role/loader'")

    def handle(request):
        first = request.method == "GET" and signer_of(request) == signer_of(proxy.requests[1])
        return refusal(400, "ExpiredToken") if first else proxy.forward(request)

    proxy.handle = handle
    assert lake.rows(READ) == [(1,)]
    assert [request.method for request in proxy.requests[:4]] == ["POST", "GET", "POST", "GET"]


def test_an_alibaba_role_is_assumed_again_before_it_expires(lake, bucket, make_proxy, monkeypatch):
    cloud = make_proxy(minio(), Alibaba)
    cloud.role_seconds = 4
    connect(lake, bucket, f"ENDPOINT = '{cloud.url}' ROLE_ARN = '{ROLE}' EXTERNAL_ID = '{EXTERNAL_ID}'", "oss")
    assert "no keys were found to assume it with" in lake.error(READ)
    monkeypatch.setenv("ALIBABA_CLOUD_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("ALIBABA_CLOUD_ACCESS_KEY_SECRET", SECRET)
    keeps_loading_as_keys_expire(lake, bucket, lambda: [signer_of(x) for x in cloud.requests if x.path != "/"])


@pytest.mark.parametrize(("secret", "reason"), [(SECRET, "NoPermission"), ("wrong", "the secret key is wrong")])
def test_a_role_that_is_refused_is_named_without_its_secrets(lake, bucket, make_proxy, secret, reason):
    cloud = make_proxy(minio(), Alibaba)
    settings = f"""ENDPOINT = '{bucket.server.url}' STS_ENDPOINT = '{cloud.url}' ROLE_ARN = '{ROLE}'
        ACCESS_ID = '{KEY_ID}' ACCESS_KEY = '{secret}' EXTERNAL_ID = 'not/ours'"""
    connect(lake, bucket, settings, "oss")
    message = lake.error(READ)
    assert f"cannot assume the role {ROLE}" in message and reason in message
    assert KEY_ID not in message and "ours" not in message


@pytest.mark.parametrize("scheme", ["oss", "cos"])
def test_oss_and_cos_are_addressed_by_host_and_sent_only_what_they_take(lake, bucket, make_proxy, scheme):
    cloud = make_proxy(minio(), Alibaba)
    connect(lake, bucket, f"ENDPOINT = 'http://localhost:{cloud.port}' PATH_STYLE = false {KEYS}", scheme)
    lake.rows(f"""
        CREATE TABLE t (id INT) WITH ({BINLOG}); CREATE STREAM s ON t;
        CREATE VOLUME out LOCATION '{scheme}://{bucket.name}/out' USING CONNECTION c;
        CREATE PIPE p AS COPY INTO VOLUME out FROM s USING JSON;
        COPY INTO t FROM VOLUME v USING CSV PURGE = true; ALTER PIPE p REFRESH""")
    assert lake.rows("SELECT id FROM VOLUME out USING JSON") == [(1,)]
    assert lake.value("SELECT file_path FROM load_history('t')") == f"{scheme}://{bucket.name}/in/1.csv"
    assert bucket.listed("in/") == []
    assert {request.headers["Host"] for request in cloud.requests} == {f"{bucket.name}.localhost:{cloud.port}"}
    assert any(request.headers[f"x-{scheme}-forbid-overwrite"] == "true" for request in cloud.requests)


def test_an_endpoint_without_a_scheme_is_https_and_its_certificate_is_checked(
    lake, bucket, make_proxy, monkeypatch, tmp_path
):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    subprocess.run([ROOT / ".env/tools/bin/openssl", *request, "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    proxy = make_proxy(minio(), tls=tls)
    connect(lake, bucket, f"ENDPOINT = '127.0.0.1:{proxy.port}' {KEYS}")
    assert "certificate" in lake.error(READ) and proxy.requests == []
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    assert lake.rows(READ) == [(1,)]
