"""A stand-in for Alibaba Cloud on one port: OSS over MinIO, STS, and one MNS queue. Every signature is checked."""

import base64
import hmac
import json
import time
import uuid
from datetime import UTC, datetime
from urllib.parse import quote
from xml.sax.saxutils import escape

from support.servers.cloud import KEY_ID, SECRET, Proxy, Reply, refusal

ROLE = "acs:ram::1234567890123456:role/loader"
EXTERNAL_ID = "external/id+4711"
QUEUE = "oss-events"


def signature(secret, text):
    return base64.b64encode(hmac.digest(secret.encode(), text.encode(), "sha1")).decode()


def oss_event(bucket, key, name="ObjectCreated:PutObject"):
    event = {"eventName": name, "eventSource": "acs:oss", "oss": {"bucket": {"name": bucket}, "object": {"key": key}}}
    return base64.b64encode(json.dumps({"events": [event]}).encode()).decode()


class Alibaba(Proxy):
    def __init__(self, server):
        super().__init__(server)
        self.handle = self.route
        self.role_seconds = 3600
        # By key id: the secret, the token and when they expire.
        self.keys = {KEY_ID: (SECRET, None, float("inf"))}
        # By body: the latest receipt, and until when it is hidden.
        self.messages = {}

    def send(self, body):
        self.messages[body] = (None, 0)

    def route(self, request):
        if request.path.startswith("/queues/"):
            return self.mns(request)
        return self.sts(request) if "Action" in request.query else self.oss(request)

    def oss(self, request):
        key_id = request.headers["Authorization"].split("Credential=")[1].split("/")[0]
        if key_id in self.keys and self.keys[key_id][2] < time.time():
            return refusal(403, "SecurityTokenExpired")
        conditions = request.method != "GET" and ("If-None-Match" in request.headers or "If-Match" in request.headers)
        checksums = any(name.lower().startswith(("x-amz-checksum", "x-amz-trailer")) for name in request.headers)
        return refusal(400, "NotImplemented") if conditions or checksums else self.forward(request)

    def sts(self, request):
        given = request.query
        signed = given.pop("Signature")
        text = "GET&%2F&" + quote("&".join(f"{name}={quote(given[name], '')}" for name in sorted(given)), "")
        if given["AccessKeyId"] != KEY_ID or signed != signature(SECRET + "&", text):
            error = {"Code": "SignatureDoesNotMatch", "Message": f"server string to sign is:{text}"}
            return Reply(400, json.dumps(error).encode())
        if (given["Action"], given["RoleArn"], given.get("ExternalId")) != ("AssumeRole", ROLE, EXTERNAL_ID):
            error = {
                "Code": "NoPermission",
                "Message": f"{given['AccessKeyId']} with {given.get('ExternalId')} may not",
            }
            return Reply(403, json.dumps(error).encode())
        made = self.server.client("sts").assume_role(RoleArn="arn:aws:iam::0:role/any", RoleSessionName="oss")
        key_id, secret, token = (made["Credentials"][x] for x in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
        expiry = int(time.time()) + self.role_seconds
        self.keys[key_id] = (secret, token, expiry)
        keys = {"AccessKeyId": key_id, "AccessKeySecret": secret, "SecurityToken": token}
        keys["Expiration"] = f"{datetime.fromtimestamp(expiry, UTC):%Y-%m-%dT%H:%M:%SZ}"
        return Reply(200, json.dumps({"Credentials": keys}).encode())

    def mns(self, request):
        headers = request.headers
        key_id, signed = headers["Authorization"].removeprefix("MNS ").split(":")
        secret, token, expiry = self.keys.get(key_id, ("", None, 0))
        own = sorted(f"{name.lower()}:{value}" for name, value in headers.items() if name.lower().startswith("x-mns-"))
        standard = [headers.get(name, "") for name in ("Content-MD5", "Content-Type", "Date")]
        if signed != signature(secret, "\n".join([request.method, *standard, *own, request.target])):
            return refusal(403, "SignatureDoesNotMatch")
        if headers["x-mns-version"] != "2015-06-06" or headers["security-token"] != token:
            return refusal(400, "InvalidArgument")
        if expiry < time.time():
            return refusal(403, "SecurityTokenExpired")
        if request.path != f"/queues/{QUEUE}/messages":
            return refusal(404, "QueueNotExist", "The queue name you provided is not exist.")
        return self.receive(request.query) if request.method == "GET" else self.delete(request.query["ReceiptHandle"])

    def receive(self, query):
        deadline = time.time() + int(query["waitseconds"])
        while not (due := [body for body, (_, hidden) in self.messages.copy().items() if hidden < time.time()]):
            if time.time() >= deadline:
                return refusal(404, "MessageNotExist", "Message not exist.")
            time.sleep(0.02)
        found = ""
        for body in due[: int(query["numOfMessages"])]:
            receipt = f"1-{uuid.uuid4()}+/="
            self.messages[body] = (receipt, time.time() + 2)
            found += (
                f"<Message><ReceiptHandle>{receipt}</ReceiptHandle><MessageBody>{escape(body)}</MessageBody></Message>"
            )
        return Reply(
            200, f'<?xml version="1.0"?><Messages xmlns="http://mns.aliyuncs.com/doc/v1">{found}</Messages>'.encode()
        )

    def delete(self, receipt):
        for body, (latest, _) in self.messages.copy().items():
            if latest == receipt:
                del self.messages[body]
                return Reply(204)
        return refusal(404, "MessageNotExist")
