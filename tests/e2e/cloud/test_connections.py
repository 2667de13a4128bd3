"""The statements for connections, and that they give no secret away. Nothing here contacts a server."""

import stat

import pytest

from support.servers.cloud import KEY_ID, SECRET, clean_environment  # noqa: F401

KEYS = f"ACCESS_KEY = '{KEY_ID}' SECRET_KEY = '{SECRET}'"
LOOPBACK = "ENDPOINT = 'http://127.0.0.1:1'"


@pytest.mark.parametrize(
    "spelling",
    [
        f"STORAGE CONNECTION IF NOT EXISTS c TYPE oss {LOOPBACK} ACCESS_ID = 'i' ACCESS_KEY = 's' COMMENT 'ours'",
        f"CONNECTION c TYPE = OSS, {LOOPBACK}, access_key = 'i', secret_key = 's', COMMENT = 'ours'",
        "STORAGE CONNECTION c TYPE = 'OSS' COMMENT 'ours' PROPERTIES = "
        "('endpoint' = 'http://127.0.0.1:1', 'access_key_id' = 'i', 'secret_access_key' = 's')",
    ],
)
def test_every_spelling_gives_the_same_connection(lake, spelling):
    assert lake.value(f"CREATE {spelling}; SHOW CREATE CONNECTION c") == (
        f"CREATE STORAGE CONNECTION c TYPE OSS ACCESS_KEY_ID = '******' {LOOPBACK} SECRET_ACCESS_KEY = '******' "
        "COMMENT = 'ours'"
    )
    (shown,) = lake.records("SHOW STORAGE CONNECTIONS LIKE 'C'")
    assert (shown["name"], shown["category"], shown["type"], shown["comment"]) == ("c", "STORAGE", "OSS", "ours")


def test_desc_hides_secrets_and_shows_references(lake):
    described = lake.rows(f"""
        CREATE CONNECTION c TYPE S3 ACCESS_KEY = '{KEY_ID}' SECRET_KEY = '${{MY_SECRET}}' SESSION_TOKEN = 'token'
          ROLE_ARN = 'arn:aws:iam::1:role/r' EXTERNAL_ID = 'outside'; DESC CONNECTION EXTENDED c""")
    assert described[-5:] == [
        ("access_key_id", "******"),
        ("external_id", "******"),
        ("role_arn", "arn:aws:iam::1:role/r"),
        ("secret_access_key", "${MY_SECRET}"),
        ("session_token", "******"),
    ]
    assert "give the real value" in lake.error(
        "DROP CONNECTION c; CREATE CONNECTION c TYPE S3 SESSION_TOKEN = '******'"
    )


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        (f"TYPE S3 ACCESS_KEY = '{KEY_ID}' '{SECRET}'", "after the value of ACCESS_KEY: expected KEY = 'value'"),
        (f"TYPE S3 ACCESS_KEY = 'a' SECRET_KEY = {SECRET}", "after SECRET_KEY: expected a value in quotes"),
        (f"TYPE S3 ACCESS_KEY = 'a' SECRET_KEY '{SECRET}'", "expected KEY = 'value'"),
        (f"TYPE S3 ACCESS_KEY = 'a' SECRET_KEY = '{SECRET}", "syntax error"),
        (f"TYPE S3 ACCESS_KEY = 'a' SECRT_KEY = '{SECRET}'", "did you mean 'SECRET_KEY'"),
        (f"TYPE S3 SECRET_KEY = '{SECRET}'", "a key has two parts"),
        (f"TYPE S3 {KEYS} secret_key = '{SECRET}'", "given twice"),
        (f"TYPE S3 ENDPOINT = 'https://{KEY_ID}:{SECRET}@127.0.0.1'", "ENDPOINT must be a host or a URL"),
        (f"TYPE GCS {KEYS}", "use one of: S3, OSS, COS, KAFKA"),
        (KEYS, "needs a TYPE"),
        (f"TYPE OSS {KEYS}", "needs an ENDPOINT or a REGION"),
        (f"TYPE S3 {KEYS} ROLE_ARN = 'loader'", "ROLE_ARN must be like"),
        (f"TYPE S3 {KEYS} PATH_STYLE = 'perhaps'", "PATH_STYLE"),
    ],
)
def test_a_wrong_connection_is_refused_without_quoting_its_secrets(lake, settings, error):
    message = lake.error(f"CREATE STORAGE CONNECTION c {settings}")
    assert error in message
    assert KEY_ID not in message and SECRET[:4] not in message
    assert lake.rows("SHOW CONNECTIONS") == []


def test_a_connection_in_use_can_be_replaced_but_not_dropped(lake):
    lake.rows(f"""
        CREATE CONNECTION c TYPE S3 {LOOPBACK}; CREATE CONNECTION IF NOT EXISTS c TYPE S3 REGION = 'other';
        CREATE EXTERNAL VOLUME v LOCATION 'S3A://bucket/in//' USING CONNECTION C DIRECTORY = (enable = true)""")
    assert lake.value("SHOW CREATE CONNECTION c") == f"CREATE STORAGE CONNECTION c TYPE S3 {LOOPBACK}"
    assert lake.value("SHOW CREATE VOLUME v") == "CREATE EXTERNAL VOLUME v LOCATION 's3://bucket/in' USING CONNECTION C"
    assert "already exists" in lake.error("CREATE CONNECTION c TYPE S3")
    assert "is used by volume main.v" in lake.error("DROP CONNECTION c")
    assert "TYPE must stay S3" in lake.error(f"CREATE OR REPLACE CONNECTION c TYPE OSS {LOOPBACK}")
    assert "******" in lake.value(f"CREATE OR REPLACE CONNECTION c TYPE S3 {LOOPBACK} {KEYS}; SHOW CREATE CONNECTION c")
    assert lake.rows("DROP VOLUME v; DROP STORAGE CONNECTION c; DROP CONNECTION IF EXISTS c; SHOW CONNECTIONS") == []


@pytest.mark.parametrize(
    ("rest", "error"),
    [
        ("'s3://bucket/in' USING CONNECTION ali", "needs a connection of TYPE S3"),
        ("'oss://bucket/in' USING CONNECTION alli", "did you mean 'ali'"),
        ("'/tmp' USING CONNECTION ali", "needs no connection"),
        ("'gs://bucket/in'", "s3://, oss:// or cos://"),
        ("'s3:///in'", "a location is s3://bucket/folder"),
        (f"'s3://{KEY_ID}:{SECRET}@bucket/in'", "keys belong in a connection"),
        ("'s3://bucket/a/../in'", "no folders '.' and '..'"),
    ],
)
def test_a_volume_that_cannot_work_is_refused(lake, rest, error):
    message = lake.error(f"CREATE CONNECTION ali TYPE OSS {LOOPBACK}; CREATE VOLUME v LOCATION {rest}")
    assert error in message and KEY_ID not in message


def test_only_the_owner_can_read_the_files_that_hold_secrets(lake):
    lake.session().rows(f"CREATE CONNECTION c TYPE S3 {KEYS}")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in lake.path.glob("catalog.db*")}
    assert modes == {"catalog.db": 0o600, "catalog.db-wal": 0o600, "catalog.db-shm": 0o600}
    holders = [path.name for path in lake.path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert holders and set(holders) <= set(modes)
