"""One run on one lake."""

import random
import threading
import time
import traceback

from support.harness import TIMEOUT
from support.servers.kafka import bound_socket
from torture import workload
from torture.processes import Client, Daemon
from torture.tally import Tally

LEASE = 10
WRITERS = 3
# Of the signals that are sent, the share that freeze a process, and of those the share that outlast its lease.
STOPS, LONG_STOPS = 0.2, 0.12


class Torture:
    """The seed decides the work and the signals. When each lands is up to the machine."""

    def __init__(self, lake, seed, broker=None, source=None):
        self.lake, self.seed, self.tally = lake, seed, Tally()
        self.chance, self.slots, self.threads = random.Random(seed), [], []
        self.ending = threading.Event()
        lake.rows(workload.schema(lake.path.parent))

        self.writers = [workload.Writer(*self.client("writer"), number) for number in range(WRITERS)]
        self.feeds = [workload.FileFeed(*self.client("pipe"), table) for table in ("listed", "purged")]
        self.feeds += [workload.TopicFeed(*self.client("pipe"), broker)] if broker else []
        self.feeds += [workload.Database(*self.client("mirror"), source)] if source else []
        errands = [("consumer", workload.CONSUMING)] * 2
        errands += [("optimize", workload.OPTIMIZING), ("cleanup", workload.CLEANING)]
        errands += [("refresh", workload.REFRESHING)]
        self.actors = [*self.writers, *self.feeds, *(workload.Errands(*self.client(role), x) for role, x in errands)]

        # The port stays ours while its server is down, so the optimizer reaches that server or nobody.
        self.port = bound_socket()
        address = f"127.0.0.1:{self.port.getsockname()[1]}"
        self.daemon(
            "server",
            "serve",
            "--http",
            address,
            "--flight",
            "127.0.0.1:0",
            "--postgres",
            "127.0.0.1:0",
            "--max-optimizers",
            "1",
        )
        self.daemon("server", "serve", "--http", "127.0.0.1:0", "--flight", "127.0.0.1:0", "--postgres", "127.0.0.1:0")
        self.daemon("optimizer", "optimizer", "--service", f"http://{address}")
        self.victims = list(self.slots)
        self.auditor = workload.Auditor(*self.client("auditor"))
        self.actors.append(self.auditor)

    def client(self, role):
        self.slots.append(Client(self.lake, self.tally, role))
        return self.slots[-1], random.Random(f"{self.seed}/{len(self.slots)}")

    def daemon(self, role, *arguments):
        self.slots.append(Daemon(self.lake, self.tally, role, *arguments))
        self.actors.append(self.slots[-1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.ending.set()
        if any(thread.is_alive() for thread in self.threads):
            self.tally.find("interrupted", "the run did not end by itself")
        self.end_processes()
        self.port.close()

    def end_processes(self):
        while any(thread.is_alive() for thread in self.threads):
            for slot in self.slots:
                slot.kill()
            time.sleep(0.05)
        for slot in self.slots:
            slot.kill()
            if slot.process:
                slot.reap()

    def run(self, seconds=None, kills=None):
        """Goes on until either is reached, and then for as long as too little has happened."""
        self.threads = [threading.Thread(target=self.keep_stepping, args=(actor,)) for actor in self.actors]
        for thread in self.threads:
            thread.start()
        start = time.monotonic()
        while not self.tally.ends_the_run():
            if (seconds and time.monotonic() - start >= seconds) or (kills and self.tally.total("kills") >= kills):
                break
            self.strike()
        deadline = time.monotonic() + TIMEOUT
        while (lacking := self.lacking()) and not self.tally.ends_the_run():
            if time.monotonic() > deadline:
                self.tally.find("too little happened", ", ".join(lacking))
            self.strike()
        self.ending.set()
        self.wait_for(lambda: not any(thread.is_alive() for thread in self.threads))
        self.end_processes()
        if not self.tally.ends_the_run():
            self.guarded(self.verify)

    def verify(self):
        self.auditor.client.insist(workload.FENCE)
        for actor in (*self.writers, *self.feeds):
            actor.verify()
        self.auditor.verify_end()

    def lacking(self):
        counts, roles = self.tally.counts, {slot.role for slot in self.victims}
        with self.tally.lock:
            wanted = {f"a kill of a {role} at work": counts["kills of work in progress"][role] for role in roles}
            wanted |= {
                "a stop past the lease": counts["stops"]["past the lease"],
                "20 acknowledged writes": counts["writes"]["acknowledged"] >= 20,
                "a write of unknown outcome": any(name.startswith("unknown") for name in counts["writes"]),
                "a check of the streams": counts["checks"]["transactions and streams"],
                "a read by PyIceberg": counts["checks"]["PyIceberg"],
            }
        return [what for what, happened in wanted.items() if not happened]

    def guarded(self, work):
        try:
            work()
        except Exception:
            # After a first fault, the processes are killed under those who use them.
            if not self.tally.ends_the_run():
                self.tally.find("exception", traceback.format_exc())

    def keep_stepping(self, actor):
        while not self.ending.is_set() and not self.tally.ends_the_run():
            self.guarded(actor.step)

    def wait_for(self, condition, seconds=None):
        """Meanwhile wakes the processes whose stop is over."""
        start = time.monotonic()
        while True:
            for slot in self.slots:
                if time.monotonic() > (slot.frozen_until or float("inf")):
                    slot.thaw()
                if slot.hangs():
                    self.tally.find("hang", f"{slot.log.name}: no answer in {TIMEOUT} s")
            if condition() or self.tally.ends_the_run() or (seconds and time.monotonic() - start > seconds):
                return
            time.sleep(0.01)

    def strike(self):
        # Paced by the work that gets done, so that a slow machine does more than start processes.
        due = self.tally.total("statements") + self.chance.randint(1, 8)
        self.wait_for(lambda: self.tally.total("statements") >= due, seconds=2)
        # The first stop is a long one, so that a short run has one.
        first = not self.tally.total("stops")
        stop, long = first or self.chance.random() < STOPS, first or self.chance.random() < LONG_STOPS
        # Roles that have not been hit go first. A process that is frozen past its lease is to wake and go on.
        awake = [slot for slot in self.victims if not slot.frozen_until]
        unhit = [slot for slot in awake if not self.tally.counts["kills of work in progress"][slot.role]]
        if not awake:
            return
        victim = self.chance.choice(self.chance.choice([unhit, unhit, awake]) or awake)
        self.wait_for(victim.at_work, seconds=0.3)
        time.sleep(self.chance.uniform(0, 0.02) if isinstance(victim, Client) else 0)
        at_work = victim.at_work()
        if stop:
            seconds = self.chance.uniform(LEASE + 1, LEASE + 4) if long else self.chance.uniform(0, 1)
            if victim.freeze(seconds):
                self.tally.count("stops", "past the lease" if long else "short")
        elif victim.kill():
            self.tally.count("kills", victim.role)
            self.tally.count("kills of work in progress", victim.role, at_work)
