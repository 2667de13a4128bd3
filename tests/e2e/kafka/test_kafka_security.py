"""Signing in to Kafka, and keeping the secrets that it takes."""

import os

import pytest

from support.harness import wait_until
from support.servers.kafka import KEY_PASSWORD, PASSWORD, USER, ids, shared_broker

WRONG = "an0ther-pa55-w0rd"


@pytest.fixture
def kafka():
    return shared_broker()


@pytest.fixture
def topic(kafka):
    name = kafka.topic()
    kafka.send(name, ids([1]))
    return name


def source(kafka, topic, protocol, settings):
    pairs = ", ".join(
        f"'kafka.{name}', '{value}'" for name, value in ({"security.protocol": protocol} | settings).items()
    )
    return (
        f"read_kafka('{kafka.addresses[protocol]}', '{topic}', '', '', '', '', '', '', 'raw', 'raw', 0, MAP({pairs}))"
    )


def login(password=PASSWORD):
    return {"sasl.username": USER, "sasl.password": password}


@pytest.mark.parametrize("protocol", ["SASL_PLAINTEXT", "SASL_SSL"])
@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_signs_in_with_the_right_password_only(lake, kafka, topic, protocol, mechanism):
    settings = {"sasl.mechanism": mechanism}
    if protocol == "SASL_SSL":
        settings["ssl.ca.location"] = kafka.folder / "broker.pem"
    assert lake.value(f"FROM {source(kafka, topic, protocol, settings | login())} USING JSON") == 1
    error = lake.error(f"FROM {source(kafka, topic, protocol, settings | login(WRONG))}")
    assert "Authentication failed" in error and WRONG not in error and error.count("\n") == 1


def test_a_jaas_entry_gives_the_user_and_password(lake, kafka, topic):
    entry = f'org.apache.kafka.common.security.plain.PlainLoginModule required username="{USER}" password="{PASSWORD}";'
    assert lake.value(f"FROM {source(kafka, topic, 'SASL_PLAINTEXT', {'sasl.jaas.config': entry})} USING JSON") == 1


def test_tls_checks_the_broker_and_shows_the_clients_certificate(lake, kafka, topic):
    own = {
        "ssl.certificate.location": kafka.folder / "client.pem",
        "ssl.key.location": kafka.folder / "client.key",
        "ssl.key.password": KEY_PASSWORD,
    }
    trust = {"ssl.ca.pem": (kafka.folder / "broker.pem").read_text()}
    assert lake.value(f"FROM {source(kafka, topic, 'SSL', own | trust)} USING JSON") == 1
    assert "certificate verify failed" in lake.error(f"FROM {source(kafka, topic, 'SSL', own)}")
    assert "certificate" in lake.error(f"FROM {source(kafka, topic, 'SSL', trust)}")
    error = lake.error(f"FROM {source(kafka, topic, 'SSL', own | trust | {'ssl.key.password': WRONG})}")
    assert "ssl.key.location" in error and WRONG not in error


def test_a_pipe_that_the_brokers_refuse_is_not_created(lake, kafka, topic):
    copy = f"COPY INTO t FROM {source(kafka, topic, 'SASL_PLAINTEXT', login(WRONG))} USING JSON"
    error = lake.error(f"CREATE TABLE t (id INT); CREATE PIPE p AS {copy}")
    assert "Authentication failed" in error and WRONG not in error
    assert lake.rows("SHOW PIPES") == []


def test_secrets_are_never_shown(lake, kafka, topic):
    inline = source(kafka, topic, "SASL_PLAINTEXT", login())
    kafka.send(topic, ["bad"])
    lake.rows(f"""
        CREATE TABLE t (id INT); CREATE TABLE u (id INT); CREATE TABLE v (id INT);
        CREATE STORAGE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '{kafka.addresses["SASL_PLAINTEXT"]}'
            SECURITY_PROTOCOL = 'SASL_PLAINTEXT' SASL_USERNAME = '{USER}' SASL_PASSWORD = '{PASSWORD}';
        CREATE PIPE p AS COPY INTO t FROM (SELECT parse_json(value::string)['id']::int FROM {inline});
        CREATE PIPE q AS COPY INTO u FROM KAFKA k TOPIC '{topic}' USING JSON;
        COPY INTO v FROM {inline} USING JSON ON_ERROR = CONTINUE""")
    server = lake.serve()
    wait_until(lambda: lake.value("SELECT count(*) FROM information_schema.problems WHERE kind = 'pipe_blocked'") == 2)
    told = [str(lake.rows("FROM information_schema.problems")), lake.error("ALTER PIPE p REFRESH")]
    lake.rows("ALTER PIPE p SKIP")
    looks = f"""
        SHOW PIPES; SHOW CREATE PIPE p; SHOW CREATE PIPE q; DESC PIPE EXTENDED p; DESC PIPE EXTENDED q;
        SHOW CONNECTIONS; SHOW CREATE CONNECTION k; DESC CONNECTION k; SHOW JOBS; FROM information_schema.job_history;
        FROM load_errors('t'); EXPLAIN SELECT * FROM {inline}"""
    mistakes = [
        f"SELECT nothing FROM {inline}",
        f"SELECT FROM WHERE {inline}",
        f"COPY OVERWRITE v FROM (SELECT nothing FROM {inline})",
        f"CREATE PIPE r AS COPY INTO v FROM (SELECT value::string::int FROM {inline}) ON_ERROR",
        "FROM " + inline.replace(f", '{PASSWORD}'", f" '{PASSWORD}'"),
        "FROM " + inline.replace("'kafka.sasl.password', ", ""),
        "FROM " + inline.replace("kafka.sasl.password", "kafka.sasl.pasword"),
    ]
    shown = [lake.error(mistake) for mistake in mistakes] + [*told, str(lake.rows(looks)), server.log.read_text()]
    assert "******" in shown[-2] and [text for text in shown if PASSWORD in text] == []


def test_a_password_from_the_environment_is_not_stored_and_its_refusal_is_an_outage(lake, kafka, topic):
    copy = f"COPY INTO t FROM {source(kafka, topic, 'SASL_PLAINTEXT', login('${KAFKA_PASSWORD}'))} USING JSON"
    lake.rows(f"CREATE TABLE t (id INT); CREATE PIPE p MAX_SKIP_BATCH_COUNT_ON_ERROR = '0' AS {copy}")
    refresh = ("sql", "-c", "ALTER PIPE p REFRESH")
    assert "KAFKA_PASSWORD" in lake.run(*refresh, code=1).stderr
    assert "Authentication failed" in lake.run(*refresh, code=1, env=os.environ | {"KAFKA_PASSWORD": WRONG}).stderr
    lake.run(*refresh, env=os.environ | {"KAFKA_PASSWORD": PASSWORD})
    assert lake.rows("FROM t") == [(1,)]
    assert not any(PASSWORD.encode() in file.read_bytes() for file in lake.path.glob("catalog.db*"))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("'plugin.library.paths' = 'x.so'", "does not take the Kafka setting 'plugin.library.paths'"),
        ("'kafka.sasl.kerberos.kinit.cmd' = 'true'", "does not take"),
        ("SSL_ENGINE_LOCATION = 'x.so'", "does not take"),
        ("'ssl.providers' = 'x'", "does not take"),
        ("'debug' = 'all'", "does not take"),
        ("SASL_MECHANISM = 'GSSAPI'", "SCRAM-SHA-256"),
        ("'isolation.level' = 'read_uncommitted'", "read_committed"),
        ("'socket.timeout.ms' = 'soon'", "socket.timeout.ms"),
        ("'ssl.truststore.location' = 'x.jks'", "ssl.ca.location"),
        ("SECURITY_PROTOCOL = 'SASL_SSL'", "needs sasl.username and sasl.password"),
        ("SASL_USERNAME = 'u' SASL_PASSWORD = 'p'", "would not be used"),
        ("'ssl.ca.location' = 'ca.pem'", "would not be used"),
    ],
)
def test_settings_that_run_code_or_cannot_work_are_refused(lake, settings, expected):
    assert expected in lake.error(
        f"CREATE STORAGE CONNECTION k TYPE KAFKA BOOTSTRAP_SERVERS = '127.0.0.1:1' {settings}"
    )
