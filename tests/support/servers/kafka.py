"""A real Kafka broker on loopback, which a process's tests share, and the clients that they talk to it with."""

import atexit
import contextlib
import functools
import itertools
import json
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions, NewTopic

from support.harness import ROOT, TIMEOUT, wait_until
from support.servers.java import JAVA

SERVERS = ROOT / ".env/servers/bin"
KAFKA = [*JAVA, "-Xms384m", "-Xmx384m", "-cp", f"{ROOT}/.env/jars/kafka/*"]
USER, PASSWORD = "loader", "pa55-w0rd-of-the-loader"
KEY_PASSWORD = "pa55-w0rd-of-the-key"
# RELAYED tells its clients the address of a Relay, so that a test can cut it off.
PROTOCOLS = {
    "PLAINTEXT": "PLAINTEXT",
    "RELAYED": "PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
    "SASL_PLAINTEXT": "SASL_PLAINTEXT",
    "SASL_SSL": "SASL_SSL",
    "SSL": "SSL",
}


def bound_socket(port=0):
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(("127.0.0.1", port))
    return listener


class Relay:
    """Passes connections on to a port. While `state` is "closed" it drops them, and while "silent" it only listens."""

    def __init__(self, port):
        self.port, self.state, self.open = port, "open", []
        self.flowing, self.held = threading.Event(), False
        self.flowing.set()
        self.listener = bound_socket()
        self.listener.listen()
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            near, _ = self.listener.accept()
            if self.state == "closed":
                near.close()
                continue
            self.open.append(near)
            if self.state == "open":
                far = socket.create_connection(("127.0.0.1", self.port))
                for ends in [(near, far), (far, near)]:
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.held = self.held or not self.flowing.is_set()
                self.flowing.wait()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def drop_all(self):
        while self.open:
            with contextlib.suppress(OSError):
                self.open.pop().shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def holding(self):
        """Delays all bytes until the end. `held` says whether there have been any."""
        self.held = False
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()

    @contextlib.contextmanager
    def outage(self, state="closed"):
        self.state = state
        self.drop_all()
        try:
            yield
        finally:
            self.state = "open"
            self.drop_all()


def make_certificates(folder):
    """The broker's and a client's. Each is self-signed, and so its own authority."""
    password = f"pass:{KEY_PASSWORD}"
    commands = [
        f"req -x509 -newkey rsa:2048 -days 2 -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 "
        f"-passout {password} -keyout {name}.key -out {name}.pem"
        for name in ["broker", "client"]
    ]
    keystore = f"pkcs12 -export -in broker.pem -inkey broker.key -out broker.p12 -passin {password} -passout {password}"
    for command in [*commands, keystore]:
        subprocess.run([SERVERS / "openssl", *command.split()], cwd=folder, check=True, capture_output=True)


class Broker:
    def __init__(self, folder):
        self.folder, self.names = folder, itertools.count()
        with contextlib.ExitStack() as held:
            ports = {name: held.enter_context(bound_socket()).getsockname()[1] for name in PROTOCOLS}
            self.relay = Relay(ports["RELAYED"])
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        self.start()
        self.admin = AdminClient(self.settings())
        # The first use of a group creates the topic that holds all groups' offsets, which takes a while.
        self.set_group("first", self.topic(), {0: 0})

    def settings(self):
        return {"bootstrap.servers": self.address, "log_level": 0}

    def start(self):
        make_certificates(self.folder)
        config = self.folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in self.config().items()))
        scram = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in [256, 512]]
        subprocess.run(
            [*KAFKA, "kafka.tools.StorageTool", "format", "-t", "bW91bGluLXRlc3RzLWthZg", "-c", config, *scram],
            check=True,
            capture_output=True,
        )
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([*KAFKA, "kafka.Kafka", config], stdout=log, stderr=log)
        atexit.register(self.stop)
        wait_until(self.answers, TIMEOUT)

    def config(self):
        advertised = {name: address for name, address in self.addresses.items() if name != "CONTROLLER"}
        advertised["RELAYED"] = self.relay.address
        security = "org.apache.kafka.common.security"
        logins = {
            "plain": f'{security}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            "scram-sha-256": f"{security}.scram.ScramLoginModule required;",
            "scram-sha-512": f"{security}.scram.ScramLoginModule required;",
        }
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "advertised.listeners": ",".join(f"{name}://{address}" for name, address in advertised.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{protocol}" for name, protocol in PROTOCOLS.items()),
            "log.dirs": self.folder / "data",
            "num.network.threads": 1,
            "broker.session.timeout.ms": 120_000,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 4_000_000,
            "log.retention.ms": -1,
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": self.folder / "broker.p12",
            "ssl.keystore.password": KEY_PASSWORD,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "client.pem",
            "listener.name.ssl.ssl.client.auth": "required",
        } | {
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
            for listener in ["sasl_plaintext", "sasl_ssl"]
            for mechanism, login in logins.items()
        }

    def answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(KafkaException):
            return AdminClient(self.settings()).list_topics(timeout=1).brokers
        return False

    def stop(self):
        atexit.unregister(self.stop)
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def name(self):
        return f"name-{next(self.names)}"

    def topic(self, partitions=1, name=None, **config):
        name = name or self.name()
        config = {key.replace("_", "."): value for key, value in config.items()}
        self.admin.create_topics([NewTopic(name, partitions, 1, config=config)])[name].result()
        self.wait_for(name, partitions)
        return name

    def partitions(self, topic):
        found = self.admin.list_topics(timeout=TIMEOUT).topics.get(topic)
        return len(found.partitions) if found else 0

    def wait_for(self, topic, partitions):
        wait_until(lambda: self.partitions(topic) == partitions)
        # A producer remembers a topic's partitions, and its own place in each.
        self.producer = Producer(self.settings() | {"linger.ms": 0, "message.max.bytes": 20_000_000})

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self.wait_for(topic, partitions)

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        self.wait_for(topic, 0)

    def trim(self, topic, offset, partition=0):
        for done in self.admin.delete_records([TopicPartition(topic, partition, offset)]).values():
            done.result()

    def send(self, topic, values, partition=0, **details):
        """Dictionaries are sent as JSON, and a pair is a key and a value."""
        failures = []
        for value in values:
            key, value = (json.dumps(x) if isinstance(x, dict) else x for x in pair_of(value))
            self.producer.produce(
                topic, value, key, partition, on_delivery=lambda error, _: error and failures.append(error), **details
            )
        assert self.producer.flush(TIMEOUT) == 0 and not failures

    def set_config(self, topic, name, value):
        entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()
        wait_until(lambda: self.admin.describe_configs([resource])[resource].result()[name].value == value)

    def read(self, topic, isolation="read_committed"):
        """All of a topic's messages, by partition and offset."""
        settings = {"group.id": "tests", "enable.partition.eof": True, "isolation.level": isolation}
        consumer = Consumer(self.settings() | settings | NO_WAITING)
        left, messages = self.partitions(topic), []
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(left)])
        while left:
            message = consumer.poll(TIMEOUT)
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF
                left -= 1
            else:
                messages.append(message)
        consumer.close()
        return sorted(messages, key=lambda message: (message.partition(), message.offset()))

    def group(self, group):
        asked = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        return {entry.partition: entry.offset for entry in asked[group].result().topic_partitions}

    def set_group(self, group, topic, offsets):
        entries = [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]

        def is_set():
            with contextlib.suppress(KafkaException):
                self.admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(group, entries)])[group].result()
                return self.group(group) == offsets
            return False

        wait_until(is_set)


NO_WAITING = {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 5, "enable.auto.commit": False}


def pair_of(value):
    return value if isinstance(value, tuple) else (None, value)


@functools.cache
def shared_broker():
    return Broker(Path(tempfile.mkdtemp(prefix="moulin-kafka-")))


def ids(numbers):
    return [{"id": number} for number in numbers]


def described(lake, pipe="p"):
    return dict(lake.rows(f"DESC PIPE EXTENDED {pipe}"))


def latency(lake, pipe="p"):
    return json.loads(described(lake, pipe)["pipe_latency"])["kafka"]
