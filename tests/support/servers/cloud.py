"""Object stores and queues on loopback ports. MinIO and moto start once in each test process, when first needed."""

import atexit
import contextlib
import functools
import hashlib
import hmac
import http.client
import http.server
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import boto3
import botocore.config
import pytest

from support.harness import ROOT, TIMEOUT, wait_until

KEY_ID, SECRET = "AKIATESTONLY7Q2LMZ4X", "wJq8+test/only/Secret3vT9xKp1Rd6Hn0Ys5Bc"
REGION = "us-east-1"


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """Leaves Moulin and boto3 no keys, endpoints or metadata service but those that a test names."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "OSS_", "ALIBABA_", "TENCENTCLOUD_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, command, ready_path, **environment):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        folder = tempfile.mkdtemp(prefix="moulin-server-")
        self.command = [str(part).format(port=self.port, folder=folder) for part in command]
        self.environment, self.ready_path = os.environ | environment | {"HOME": folder}, ready_path
        atexit.register(self.stop, folder)
        self.start()

    def start(self):
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(self.command, env=self.environment, stdout=quiet, stderr=quiet)
        wait_until(lambda: self.answers(self.ready_path))

    @contextlib.contextmanager
    def down(self):
        """Kills it, and afterwards starts it again on the same port and data."""
        self.process.kill()
        self.process.wait()
        try:
            yield
        finally:
            self.start()

    def answers(self, path):
        assert self.process.poll() is None, f"{self.process.args} ended"
        with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as to:
            to.request("GET", path)
            return to.getresponse().status == 200

    def stop(self, folder):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(folder)

    @functools.cache  # noqa: B019
    def client(self, service):
        config = botocore.config.Config(proxies={}, max_pool_connections=16)
        return boto3.Session(KEY_ID, SECRET, region_name=REGION).client(service, endpoint_url=self.url, config=config)


@functools.cache
def minio():
    return Server(
        [ROOT / ".env/servers/bin/minio", "server", "--address", "127.0.0.1:{port}", "{folder}/data"],
        "/minio/health/cluster",
        MINIO_ROOT_USER=KEY_ID,
        MINIO_ROOT_PASSWORD=SECRET,
        MINIO_DOMAIN="localhost",
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_CALLHOME_ENABLE="off",
    )


@functools.cache
def moto():
    return Server([ROOT / ".env/python/bin/moto_server", "-H", "127.0.0.1", "-p", "{port}"], "/moto-api/data.json")


class Bucket:
    def __init__(self, server):
        self.server, self.s3, self.name = server, server.client("s3"), f"b{uuid.uuid4().hex[:12]}"
        self.s3.create_bucket(Bucket=self.name)

    def put(self, key, body):
        self.s3.put_object(Bucket=self.name, Key=key, Body=body)

    def put_all(self, bodies):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.put, bodies, bodies.values()))

    def get(self, key):
        return self.s3.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.s3.delete_object(Bucket=self.name, Key=key)

    def listed(self, prefix=""):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def uploads(self):
        return self.s3.list_multipart_uploads(Bucket=self.name).get("Uploads", [])

    def volume(self, endpoint=None, folder="in", name="v"):
        """The statements that make a connection `c` and a volume on this bucket."""
        return f"""
            CREATE OR REPLACE STORAGE CONNECTION c TYPE S3 ENDPOINT = '{endpoint or self.server.url}'
              REGION = '{REGION}' ACCESS_KEY = '{KEY_ID}' SECRET_KEY = '{SECRET}';
            CREATE EXTERNAL VOLUME {name} LOCATION 's3://{self.name}/{folder}' USING CONNECTION c RECURSIVE = true;"""


@pytest.fixture
def bucket():
    return Bucket(minio())


@dataclass
class Request:
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    def is_badly_signed(self):
        """Whether it claims to be signed with the tests' key, and is not."""
        claim = re.search(
            rf"={KEY_ID}/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)", self.headers["Authorization"] or ""
        )
        if not claim:
            return False
        scope, names, signature = claim.groups()
        query = "&".join(f"{name}={quote(value, '')}" for name, value in sorted(self.query.items()))
        headers = "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";"))
        body = self.headers["x-amz-content-sha256"] or hashlib.sha256(self.body).hexdigest()
        canonical = "\n".join([self.method, quote(self.path), query, headers, names, body]).encode()
        key = f"AWS4{SECRET}".encode()
        text = f"AWS4-HMAC-SHA256\n{self.headers['x-amz-date']}\n{scope}\n{hashlib.sha256(canonical).hexdigest()}"
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex() != signature


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    # How many bytes of the body are sent before the connection is closed, if not all.
    cut_at: int | None = None


def refusal(status, code, message="refused by the test"):
    return Reply(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())


HANG_UP = Reply(0)


class Proxy:
    """Stands in front of a server and records requests. A test may set `handle` to change what becomes of them."""

    def __init__(self, server, tls=None):
        self.server, self.requests = server, []
        self.handle = self.forward
        proxy = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path, self.headers, body)
                proxy.requests.append(request)
                reply = proxy.handle(request)
                self.close_connection = reply is HANG_UP or reply.cut_at is not None
                if reply is HANG_UP:
                    return
                self.send_response_only(reply.status)
                for name, value in ({"content-length": len(reply.body)} | reply.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(reply.body[: reply.cut_at])

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

            def handle(self):
                # Moulin is killed, or gives a request up.
                with contextlib.suppress(OSError):
                    super().handle()

        class Listener(http.server.ThreadingHTTPServer):
            request_queue_size = 128

        self.listener = Listener(("127.0.0.1", 0), Handler)
        if tls:
            self.listener.socket = tls.wrap_socket(self.listener.socket, server_side=True)
        self.port = self.listener.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self.listener.serve_forever, args=(0.02,), daemon=True).start()

    def forward(self, request):
        """The Host header stays as it is, so that MinIO can check the signature. moto does not, so this does too."""
        if request.is_badly_signed():
            return refusal(403, "SignatureDoesNotMatch")
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=TIMEOUT)) as to:
            to.request(request.method, request.target, request.body or None, dict(request.headers))
            response = to.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            for name in ("transfer-encoding", "connection"):
                headers.pop(name, None)
            return Reply(response.status, response.read(), headers)

    def take_requests(self):
        taken, self.requests = self.requests, []
        return taken

    def close(self):
        self.listener.shutdown()
        self.listener.server_close()


@pytest.fixture
def make_proxy():
    with contextlib.ExitStack() as stack:
        yield lambda server, kind=Proxy, **options: stack.enter_context(contextlib.closing(kind(server, **options)))


@pytest.fixture
def proxy(make_proxy):
    return make_proxy(minio())
