"""MySQL and MariaDB on a loopback port. Each starts once in each test process, when first needed."""

import atexit
import contextlib
import functools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pymysql

from support.harness import ROOT, TIMEOUT, wait_until

PROGRAMS = ROOT / ".env/servers/bin"
NEWEST, OLDEST, MARIADB = PROGRAMS / "mysqld", ROOT / ".env/oldest-servers/bin/mysqld", Path("/usr/sbin/mariadbd")


class Mysql:
    """`INTO OUTFILE` may write into `files`."""

    def __init__(self, *settings, program=NEWEST):
        self.folder = Path(tempfile.mkdtemp(prefix="moulin-mysql-"))
        self.files, self.program, self.settings, self.process = self.folder / "files", program, settings, None
        self.files.mkdir()
        atexit.register(self.remove)
        self.options = ["--no-defaults", f"--datadir={self.folder}/data", "--performance-schema=OFF"]
        # A server that starts deletes all temporary tables in its tmpdir, which crashes a MariaDB that shares it.
        self.options.append(f"--tmpdir={self.folder}")
        self.options += ["--innodb-doublewrite=OFF", *(["--user=root"] if os.geteuid() == 0 else [])]
        if program == MARIADB:
            self.options.append("--innodb-log-file-size=16M")
            first = ["/usr/bin/mariadb-install-db", *self.options, "--auth-root-authentication-method=normal"]
            first += ["--skip-test-db", "--force"]
        else:
            self.options += ["--innodb-redo-log-capacity=32M", "--mysqlx=OFF"]
            first = [program, *self.options, "--initialize-insecure", "--skip-log-bin"]
        subprocess.run(first, check=True, capture_output=True, timeout=TIMEOUT)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.start()
        self.admin("CREATE DATABASE d")

    def start(self):
        command = [self.program, *self.options, f"--socket={self.folder}/socket", f"--secure-file-priv={self.files}"]
        command += ["--bind-address=127.0.0.1", f"--port={self.port}", "--skip-name-resolve"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([*command, *(f"--{x}" for x in self.settings)], stdout=log, stderr=log)
        wait_until(self.answers)

    def connect(self, database=None):
        """As root. A script may have several statements."""
        options = {"autocommit": True, "charset": "utf8mb4", "client_flag": pymysql.constants.CLIENT.MULTI_STATEMENTS}
        return pymysql.connect(unix_socket=f"{self.folder}/socket", user="root", database=database, **options)

    def admin(self, sql, database=None):
        with self.connect(database) as connection:
            return run_script(connection, sql)

    def answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(pymysql.OperationalError):
            return self.admin("SELECT 1")

    def run(self, sql):
        """What the client prints."""
        command = [PROGRAMS / "mysql", "--no-defaults", f"--socket={self.folder}/socket", "--user=root"]
        command.append("--default-character-set=utf8mb4")
        done = subprocess.run(command, input=f"USE d; {sql}".encode(), capture_output=True, timeout=TIMEOUT)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def stop(self):
        """As in a crash."""
        self.process.kill()
        self.process.wait()

    def remove(self):
        if self.process:
            self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


def run_script(connection, sql):
    """The rows of its last statement."""
    cursor = connection.cursor()
    cursor.execute(sql)
    rows = cursor.fetchall()
    while cursor.nextset():
        rows = cursor.fetchall()
    return list(rows)


@functools.cache
def mysql():
    return Mysql("skip-log-bin")
