"""Keeps one process of a role alive, and judges how each one ended and what it printed."""

import contextlib
import itertools
import json
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

from support.harness import TIMEOUT

UNKNOWN_OUTCOME = "may or may not have landed"
# What a process may say when it lost a race, was frozen past its lease, or lost its server.
EXPECTED_ERRORS = {
    "conflict": r"conflict: |by another commit|(while it was|is) being rewritten",
    "lost lease": r"lost (touch with|the connection to) the catalog|lost its lock|lease ran out",
    "lost optimizer": r"the optimizer (was silent|asked for another task)|(fold|rewrite) (given up|came too late)",
    "lost slot": r"terminating connection due to administrator command|the source has ended the stream of its log",
    "purged by the next holder": r"load_purged: will retry \S+ \S+ vanished while it was being read",
    "frozen while connecting": r"cannot connect to postgresql://.* timeout expired",
    "no server": r"cannot reach http://",
    "unknown outcome": UNKNOWN_OUTCOME,
}
# A session's error, or a server's or optimizer's log line above the level `info`.
COMPLAINT = re.compile(r"^(?:error|warning): (.*)|^\S+Z (?:warning|error) (.*)", re.MULTILINE)


def kind_of(complaint):
    """None if nothing that the run does should cause it."""
    return next((kind for kind, pattern in EXPECTED_ERRORS.items() if re.search(pattern, complaint)), None)


class Ended(Exception):
    """A session ended before it answered."""

    def __init__(self, refused):
        super().__init__("refused" if refused else "unknown")
        self.refused = refused


class Slot:
    """The place of one process. Only one thread starts and reaps it, and any may signal it."""

    def __init__(self, lake, tally, role, *arguments):
        self.lake, self.tally, self.role, self.arguments = lake, tally, role, arguments
        self.process, self.log, self.killed, self.frozen_until = None, None, False, None
        self.lock = threading.Lock()

    def start(self, **options):
        self.log = self.lake.path.parent / f"{self.role}-{time.monotonic_ns()}.log"
        with self.lock, self.log.open("w") as log:
            self.killed, self.frozen_until = False, None
            self.process = subprocess.Popen(self.lake.command(*self.arguments), text=True, stderr=log, **options)

    def reap(self):
        """Waits for the process to end, and returns what it complained of."""
        code = self.process.wait()
        with self.lock:
            self.process = None
        complaints = ["".join(found) for found in COMPLAINT.findall(self.log.read_text(errors="replace"))]
        for complaint in complaints:
            if kind := kind_of(complaint):
                self.tally.count("errors", kind)
            else:
                self.tally.find("unexpected error", f"{self.log.name}: {complaint}")
        if not (self.killed and code == -signal.SIGKILL) and not (code == 1 and complaints and self.ends_at_errors()):
            self.tally.find("crash", f"{self.log.name}: exit code {code}")
        return complaints

    def ends_at_errors(self):
        return False

    def at_work(self):
        """Whether a thread of the process is on a core, ready for one, or waiting for the disk."""
        with contextlib.suppress(OSError, AttributeError, IndexError):
            stats = Path(f"/proc/{self.process.pid}/task").glob("*/stat")
            return any(stat.read_text().rpartition(")")[2][1] in "RD" for stat in stats)
        return False

    def kill(self):
        """False if there is no process to kill."""
        with self.lock:
            if not self.process or self.killed or self.process.poll() is not None:
                return False
            self.killed, self.frozen_until = True, None
            self.process.kill()
            return True

    def freeze(self, seconds):
        with self.lock:
            if not self.process or self.killed or self.frozen_until:
                return False
            self.frozen_until = time.monotonic() + seconds
            self.process.send_signal(signal.SIGSTOP)
            return True

    def thaw(self):
        with self.lock:
            self.frozen_until = None
            if self.process:
                self.process.send_signal(signal.SIGCONT)

    def hangs(self):
        return False


class Daemon(Slot):
    def step(self):
        if not self.process:
            self.start(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        time.sleep(0.05)
        if self.process.poll() is not None:
            self.reap()


class Client(Slot):
    """A `moulin sql` that is started again after each kill or error."""

    def __init__(self, lake, tally, role):
        super().__init__(lake, tally, role, "sql", "--format", "jsonl")
        self.asked_at, self.started_up, self.lines = None, False, 0

    def ends_at_errors(self):
        return True

    def at_work(self):
        return self.started_up and self.asked_at is not None

    def hangs(self):
        asked_at = self.asked_at
        return asked_at is not None and time.monotonic() - asked_at > TIMEOUT

    def rows(self, sql):
        """Throws Ended."""
        if not self.process:
            self.started_up, self.lines = False, 0
            self.start(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self.ask("SELECT 1")
            self.started_up = True
        return self.ask(sql)

    def ask(self, sql):
        self.asked_at, rows = time.monotonic(), []
        self.lines += sql.count("\n") + 2
        try:
            with contextlib.suppress(BrokenPipeError):
                print(f"{sql};\nSELECT true AS end_of_reply;", file=self.process.stdin, flush=True)
            for line in self.process.stdout:
                if line == '{"end_of_reply":true}\n':
                    self.tally.count("statements", self.role)
                    return rows
                # A kill may cut the last line short.
                if line.endswith("\n"):
                    rows.append(tuple(json.loads(line).values()))
        finally:
            self.asked_at = None
        *_, error = "", *self.reap()
        # An error of the query that ends the reply says nothing of the statements before it.
        refused = error and UNKNOWN_OUTCOME not in error and f", line {self.lines}: " not in error
        raise Ended(refused=bool(refused) or not self.started_up)

    def reap(self):
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(BrokenPipeError):
                pipe.close()
        return super().reap()

    def insist(self, sql):
        """For what may be repeated."""
        for tries in itertools.count():
            try:
                return self.rows(sql)
            except Ended:
                if self.tally.ends_the_run() or tries == 100:
                    raise
