"""The archive, the wheel and `cmake --install`, which must need nothing of the checkout."""

import re
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.orc
import pytest
import requests

from support.clients import flight
from support.examples import EXAMPLES
from support.harness import MOULIN, ROOT, SANITIZER, TIMEOUT, drop_file, on_disk, wait_until
from support.sources import Source

# Programs may be forbidden to run from memory.
pytestmark = [pytest.mark.skipif(bool(SANITIZER), reason="only the release build is packaged"), on_disk]
# One worker packs once for all of these.
packs = pytest.mark.xdist_group("package")

CHECKOUT = {ROOT, (ROOT / ".env").resolve()}
ENVIRONMENT = {bytes(ROOT / ".env/tools"), bytes((ROOT / ".env/tools").resolve())}
# All of the program's environment.
ALONE = {"LD_DEBUG": "libs", "AWS_EC2_METADATA_DISABLED": "true"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, input="", timeout=3 * TIMEOUT, **options)
    assert done.returncode == 0, f"{command}\n{done.stderr[-2000:]}"
    return done


def check_loader(log):
    """The loader did not so much as look in the checkout."""
    tried = re.findall(r"trying file=(.*)", log)
    assert tried and not [path for path in tried if any(map(Path(path).resolve().is_relative_to, CHECKOUT))]


def run_alone(program, *arguments, cwd):
    done = run(program, *arguments, cwd=cwd, env=ALONE)
    check_loader(done.stderr)
    return done.stdout


@pytest.fixture(scope="module")
def packages():
    done = run(ROOT / "dev", "package")
    return SimpleNamespace(archive=done.stdout.strip(), wheel=re.search(r"The wheel is (.+)", done.stderr)[1])


def check_licences(home, bundled):
    """Each of the `bundled` files has a notice, under a licence that leaves Moulin's own alone."""
    sections = (home / "THIRD-PARTY-NOTICES").read_text().split("\n" + "=" * 80 + "\n")[1:]
    heading = re.compile(r"(\S+).*\nLicence: (.+)\n(?:Files: (.+)\n)?")
    covered, names = set(), set()
    for section in filter(heading.match, sections):
        name, licence, files = heading.match(section).groups("")
        covered |= set(files.split())
        names.add(name)
        assert "\n--- " in section or name == "libsqlite", name
        assert "GPL" not in licence.replace("LGPL", "") or name in ("libgcc", "libstdcxx"), name
    assert covered == bundled
    assert {"duckdb", "openssl", "libgrpc", "libpq", "cli11", "nlohmann_json", "tzdata"} <= names
    assert not [name for name in bundled if re.match(r"lib(lzo|archive|readline)", name)]
    assert "--- third_party/jemalloc/LICENSE" in sections[0]


@pytest.mark.parametrize("licence", ["GPL-2.0-or-later", "MIT AND GPL-3.0-only", "AGPL-3.0-only", ""])
def test_a_library_under_the_gpl_stops_the_packaging(licence, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from bundle import notice_of

    with pytest.raises(SystemExit, match="lzo has the licence"):
        notice_of({"name": "lzo", "license": licence}, ["liblzo2.so.2"], ROOT)


def check_modules(program, tmp_path):
    # These take a module, the time zones of ORC and of the C++ library, and iconv.
    drop_file(tmp_path / "in", "a.csv", "city,at\n北京,2026-05-09 08:00:00\n".encode("gbk"))
    pyarrow.orc.write_table(pa.table({"seen": [datetime(2026, 5, 9)]}), tmp_path / "in/a.orc")
    sql = """
        CREATE VOLUME v LOCATION 'in';
        SELECT city, epoch(c."at") = epoch(seen) AS same
        FROM VOLUME v (city STRING, "at" TIMESTAMPTZ) USING CSV
               OPTIONS ('header' = 'true', 'encoding' = 'GBK', 'timeZone' = 'Asia/Shanghai') FILES ('a.csv') c,
             VOLUME v USING ORC FILES ('a.orc') o"""
    (tmp_path / "moulin").symlink_to(program)
    assert run_alone(tmp_path / "moulin", "sql", "--format", "csv", "-c", sql, cwd=tmp_path) == "city,same\n北京,true\n"

    # MySQL's usual login takes a plug-in.
    source = Source("mysql")
    source.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (7)")
    sql = f"""CREATE CONNECTION c TYPE MYSQL URL = '{source.url()}';
        CREATE PIPE p AS COPY INTO DATABASE d FROM MYSQL c; ALTER PIPE p REFRESH; FROM d.t"""
    assert run_alone(program, "sql", "--format", "csv", "-c", sql, cwd=tmp_path) == "id\n7\n"


@packs
def test_the_archive_runs_wherever_it_is_unpacked(packages, tmp_path):
    run("tar", "xzf", packages.archive, cwd=tmp_path)
    (unpacked,) = tmp_path.iterdir()
    home = unpacked.rename(tmp_path / "moved, with spaces")
    program, own = home / "bin/moulin", home / "lib/moulin"
    for name, rows in EXAMPLES.items():
        assert run_alone(program, "sql", "--format", "csv", "-f", f"examples/{name}.sql", cwd=home) == rows
    check_modules(program, tmp_path)

    modules = [own / module.name for module in MOULIN.parent.glob("libmoulin_*.so")]
    listing = run("/usr/bin/ldd", own / "moulin", *modules, env={}).stdout
    from_system = {name for name, path in re.findall(r"(\S+) => (.*)", listing) if not path.startswith(str(own))}
    assert modules and "not found" not in listing
    assert {name.split(".")[0] for name in from_system} <= {"libc", "libdl", "libm", "libpthread", "libresolv", "librt"}
    # OpenSSL, curl and others have the places of their settings, plug-ins and certificates built in.
    for library in set(own.glob("*.so*")) - set(modules):
        assert not any(map(library.read_bytes().count, ENVIRONMENT)), library

    bundled = {str(path.relative_to(own)) for path in (*own.iterdir(), *own.glob("mysql-plugins/*"))}
    check_licences(home, bundled - {"moulin", "mysql-plugins", *(module.name for module in modules)})
    assert (home / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def check_readme_example(program, folder):
    readme = (ROOT / "README.md").read_text()
    ((name, text),) = re.findall(r"```csv (\S+)\n(.*?)```", readme, re.DOTALL)
    ((sql, shown),) = re.findall(r"```sql\n([^`]*)```\s+```csv\n(.*?)```", readme, re.DOTALL)
    drop_file((folder / name).parent, Path(name).name, text)
    assert run_alone(program, "sql", "--format", "csv", "-c", sql, cwd=folder) == shown


def check_mirror_and_server(program, folder):
    source, log = Source("postgres"), folder / "mirror.log"
    source.run("CREATE TABLE orders (id INT PRIMARY KEY, amount INT); INSERT INTO orders VALUES (1, 10)")
    command = [program, "mirror", source.url(), "--database", "shop"]
    command += ["--http", "127.0.0.1:0", "--flight", "127.0.0.1:0", "--postgres", "127.0.0.1:0"]
    with log.open("w") as errors:
        server = subprocess.Popen(command, cwd=folder, env=ALONE, stderr=errors)
    try:
        url = "http://" + wait_until(lambda: re.search(r"listening on \D*([\d.:]+)\s", log.read_text()))[1]
        server.flight_port = int(re.search(r"Flight SQL on .*:(\d+)", log.read_text())[1])
        wait_until(lambda: "orders is STREAMING" in log.read_text())
        source.run("UPDATE orders SET amount = 11; INSERT INTO orders VALUES (2, 20)")
        with flight.connect(server, autocommit=True) as connection:
            wait_until(lambda: flight.rows(connection, "FROM shop.orders ORDER BY id") == [(1, 11), (2, 20)])
        assert requests.get(f"{url}/v1/namespaces/shop/tables/orders").json()["metadata"]["snapshots"]
        assert "<html" in requests.get(url).text and "moulin_mirror_lag_seconds" in requests.get(f"{url}/metrics").text
        # No launcher stands between the program and its signals.
        assert Path(f"/proc/{server.pid}/exe").readlink().name == "moulin"
        server.send_signal(signal.SIGTERM)
        assert server.wait(TIMEOUT) == 0
        check_loader(log.read_text())
    finally:
        server.kill()
        server.wait()
        source.remove()


@packs
def test_the_wheel_runs_in_an_empty_environment_and_leaves_nothing_behind(packages, tmp_path):
    home = tmp_path / "new, with spaces"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    before = set(home.rglob("*"))
    pip = (sys.executable, "-m", "pip", "--python", home / "bin/python", "--disable-pip-version-check")
    run(*pip, "install", "--no-index", packages.wheel)
    program, own = home / "bin/moulin", home / "libexec/moulin"

    check_readme_example(program, tmp_path)
    check_modules(program, tmp_path)
    check_mirror_and_server(program, tmp_path)
    failed = subprocess.run(["moulin", "sql", "-c", "FROM absent"], cwd=tmp_path, env={"PATH": str(home / "bin")})
    assert failed.returncode == 1
    assert (own / "cacert.pem").is_file() and (own / "zoneinfo/US/Pacific").is_file()
    assert (home / "share/moulin/examples/mirror.sh").stat().st_mode & 0o100
    for name in ("LICENSE", "THIRD-PARTY-NOTICES"):
        (licence,) = home.glob(f"lib/*/site-packages/moulin-*.dist-info/licenses/{name}")
        assert licence.read_bytes() == (home / "share/doc/moulin" / name).read_bytes()

    # The manual and the wheel's tag name the glibc that it needs.
    major, minor = re.search(r"-py3-none-manylinux_(\d+)_(\d+)_x86_64.whl$", packages.wheel).groups()
    assert f"glibc {major}.{minor} or later" in (ROOT / "docs/guides/deployment.md").read_text()
    run(*pip, "uninstall", "--yes", "moulin")
    assert [path for path in set(home.rglob("*")) - before if not path.is_dir()] == []


def test_the_wheels_tag_is_for_the_newest_glibc_that_a_binary_needs(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from make_wheel import platform_tag

    def listing(library, *versions):
        needs = "".join(f"  0x10: Name: GLIBC_{version}  Flags: none  Version: 2\n" for version in versions)
        return f" 0x01 (NEEDED)  Shared library: [{library}]\n{needs}"

    assert platform_tag(listing("libc.so.6", "2.9", "2.28", "2.3.4"), set()) == "manylinux_2_28_x86_64"
    assert platform_tag(listing("libz.so.1", "2.17", "ABI_DT_RELR"), {"libz.so.1"}) == "manylinux_2_36_x86_64"
    for text, complaint in [(listing("libssl.so.3", "2.17"), "libssl"), (listing("libc.so.6", "PRIVATE"), "PRIVATE")]:
        with pytest.raises(SystemExit, match=complaint):
            platform_tag(text, set())


def test_cmake_installs_under_a_prefix_and_again_over_it(tmp_path):
    install = (ROOT / ".env/tools/bin/cmake", "--install", MOULIN.parent, "--prefix", "/opt/moulin")
    for _ in range(2):
        run(*install, env={"DESTDIR": str(tmp_path), "PATH": "/usr/bin:/bin"})
    prefix = tmp_path / "opt/moulin"
    arguments = ("--lake", tmp_path / "lake", "sql", "--format", "csv", "-f", "examples/orders.sql")
    assert run_alone(prefix / "bin/moulin", *arguments, cwd=prefix / "share/moulin") == EXAMPLES["orders"]
