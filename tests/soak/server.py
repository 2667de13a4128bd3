"""One `moulin serve`, which comes back on the same ports after each kill."""

import contextlib
import traceback

from support.servers.kafka import bound_socket
from torture.processes import Daemon


class Server(Daemon):
    def __init__(self, lake, tally):
        # The ports stay ours while it is down, so the readers reach this server or nobody.
        self.sockets = [bound_socket(), bound_socket()]
        self.port, self.postgres_port = (held.getsockname()[1] for held in self.sockets)
        ports = {"--http": self.port, "--postgres": self.postgres_port, "--flight": 0}
        super().__init__(lake, tally, "server", "serve", *(f"{key}=127.0.0.1:{port}" for key, port in ports.items()))
        self.listening = None

    @property
    def life(self):
        """The process, from when it listens until it is killed. Otherwise None."""
        with self.lock:
            return self.process if self.process is self.listening and not self.killed else None

    def step(self):
        super().step()
        if self.process and not self.life and "listening on" in self.log.read_text():
            self.listening = self.process

    def close(self):
        self.kill()
        if self.process:
            self.reap()
        for held in self.sockets:
            held.close()

    @contextlib.contextmanager
    def unless_killed(self, who):
        """An error is a finding, unless a kill explains it."""
        life = self.life
        try:
            yield
        except Exception:
            if life and life == self.life:
                self.tally.find("unexpected error", f"{who}: {traceback.format_exc()}")
            else:
                self.tally.count("cut off by a kill", who)
