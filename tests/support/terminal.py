"""A pseudo-terminal, and the keys that tests press on it."""

import fcntl
import os
import pty
import select
import termios

from support.harness import wait_until

UP, LEFT, LINE_START, INTERRUPT, END_OF_INPUT = "\x1b[A", "\x1b[D", "\x01", "\x03", "\x04"


class Terminal:
    """The program on a pseudo-terminal."""

    def __init__(self, lake, *arguments):
        self.screen, device = pty.openpty()
        termios.tcsetwinsize(device, (40, 120))
        self.process = lake.start(
            *arguments,
            stdin=device,
            stdout=device,
            stderr=device,
            env={"HOME": str(lake.path.parent), "TERM": "xterm"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)
        self.unread = b""

    def expect(self, text):
        """Returns what is shown before `text`."""
        while text.encode() not in self.unread:
            assert select.select([self.screen], [], [], 20)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.screen, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def press(self, keys):
        os.write(self.screen, keys.encode())

    def enter(self, keys, prompt="moulin> "):
        """Types at the next prompt."""
        self.expect(prompt)
        wait_until(lambda: not termios.tcgetattr(self.screen)[3] & termios.ICANON)
        self.press(keys)
