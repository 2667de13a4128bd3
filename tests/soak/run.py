"""One run on one lake."""

import random
import threading
import time
import traceback

from soak import level, pipeline, verify
from soak.gauges import Gauges
from soak.readers import IcebergReader, Progress, SqlReader, TopicReader
from soak.server import Server
from support.harness import TIMEOUT, wait_until
from torture.tally import Tally

# All as shares of the run.
SHORT_LIVES = (0.005, 0.04)
LONG_LIFE = (0.3, 0.8)
# What is judged: the long life once its caches have filled, and the run once its first files have expired.
WARM_LIFE, SETTLED = (0.4, 0.8), (1 / 3, 1)


def kill_times(chance):
    """As shares of the run, in order. None falls within the long life."""
    times = list(LONG_LIFE)
    for at, end in [(0, LONG_LIFE[0]), (LONG_LIFE[1], 1)]:
        while (at := at + chance.uniform(*SHORT_LIVES)) < end - SHORT_LIVES[0]:
            times.append(at)
    return sorted(times)


class Soak:
    """The seed decides pgbench's work and the times of the kills."""

    def __init__(self, lake, source, broker, seed, branches=2):
        self.source, self.seed, self.tally = source, seed, Tally()
        self.ending, self.threads, self.pgbench = threading.Event(), [], None
        self.topic = broker.topic(partitions=3)
        pipeline.fill(source, branches)
        pipeline.declare(lake, source, broker, self.topic)
        self.server, self.progress = Server(lake, self.tally), Progress(self.tally)
        self.topic_reader = TopicReader(broker, self.topic, self.progress)
        self.gauges = Gauges(self.server, source, lake.path.parent / "samples.tsv")

    def __enter__(self):
        readers = [SqlReader(self.server, self.progress), IcebergReader(self.server, self.progress), self.topic_reader]
        for actor in (self.server, *readers, self.gauges):
            self.threads.append(threading.Thread(target=self.keep_stepping, args=(actor,), daemon=True))
            self.threads[-1].start()
        return self

    def __exit__(self, *_):
        self.ending.set()
        if self.pgbench:
            self.pgbench.kill()
            self.pgbench.wait()
        self.threads[0].join()
        # This also frees a reader that waits for an answer.
        self.server.close()
        for thread in self.threads:
            thread.join()
        self.topic_reader.consumer.close()

    def keep_stepping(self, actor):
        try:
            while not self.ending.is_set():
                if actor is self.server:
                    actor.step()
                elif self.server.life or actor is self.topic_reader:
                    actor.step()
                    self.ending.wait(actor.pause)
                else:
                    self.ending.wait(0.05)
        except Exception:
            self.tally.find("exception", traceback.format_exc())

    def work(self, seconds, kills):
        """Runs pgbench, and kills the server at those shares of the time. A wrong answer cuts it short."""
        wait_until(lambda: self.server.life)
        self.start, self.seconds = time.time(), seconds
        self.pgbench = pipeline.start_pgbench(self.source, seconds, self.seed)
        for share in kills:
            self.wait_for(share)
            self.tally.count("kills", "server", self.server.kill())
        self.wait_for(1)
        printed, _ = self.pgbench.communicate(timeout=TIMEOUT)
        assert self.pgbench.returncode == 0, printed

    def wait_for(self, share):
        while time.time() < self.start + share * self.seconds:
            assert not self.tally.ends_the_run(), "the run has been cut short"
            time.sleep(0.05)

    def catch_up(self):
        """The server is asked for nothing: it must get there by itself."""
        payments = self.source.value("SELECT count(*) FROM pgbench_history")
        self.tally.count("transactions", "pgbench", payments)
        followers = ("mirror", "third level", "topic")
        wait_until(lambda: all(self.progress.latest(what) >= payments for what in followers), level.LONGEST_LAG)
        wait_until(lambda: self.server.life)

    def verify(self):
        verify.verify_tables(self.server, self.source)
        verify.verify_topic(self.tally, self.topic_reader, self.source)
        verify.verify_health(self.server)

    def figures(self):
        times = pipeline.payment_times(self.source)
        if len(times) < 0.9 * pipeline.RATE * self.seconds:
            self.tally.find("too little happened", f"pgbench made only {len(times)} transactions")
        for name, what in level.LAGS.items():
            self.gauges.add(name, self.progress.lags(what, times))
        settled, warm = ([self.start + share * self.seconds for share in shares] for shares in (SETTLED, WARM_LIFE))
        return level.judge(self.tally, self.gauges.series, settled, warm)

    def run(self, seconds):
        """The figures. What went wrong is in the tally."""
        try:
            self.work(seconds, kill_times(random.Random(self.seed)))
            self.catch_up()
            self.verify()
        except Exception:
            self.tally.find("exception", traceback.format_exc())
        return self.figures() if self.pgbench else []
