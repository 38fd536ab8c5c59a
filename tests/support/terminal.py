"""A command in a real pseudo-terminal, and the screen that a person would see."""

import os
import signal
import time
from contextlib import suppress

import pexpect
import pyte

from tests.support.agent import command

CTRL_C, CTRL_D, UP, ALT_ENTER = "\x03", "\x04", "\x1b[A", "\x1b\r"


def _heed_signals():
    """As in a new terminal, even where the tests run under nohup or in the background."""
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


class Terminal:
    def __init__(self, repo, *arguments, rows=200, columns=120, seconds=90):
        program, *rest = command(*arguments)
        env = os.environ | {"TERM": "xterm-256color", "NO_COLOR": ""}
        self.child = pexpect.spawn(
            program, rest, cwd=repo, env=env, dimensions=(rows, columns), preexec_fn=_heed_signals
        )
        self.screen = pyte.Screen(columns, rows)
        self.screen.write_process_input = self.child.send  # it is asked where its cursor is
        self.received = b""
        self._stream, self._seconds = pyte.ByteStream(self.screen), seconds

    def __enter__(self):
        self.until_it_listens()
        return self

    def __exit__(self, *exception):
        self.child.close(force=True)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    @property
    def line(self):
        return self.screen.display[self.screen.cursor.y].rstrip()

    def until(self, condition):
        deadline = time.monotonic() + self._seconds
        while not condition():
            assert time.monotonic() < deadline and not self.child.flag_eof, self.text
            self._read()

    def sees(self, text):
        self.until(lambda: text in self.text)

    def until_it_listens(self, below=-1):
        def is_prompt():
            is_last = self.text.endswith("/help")  # the toolbar
            return self.screen.cursor.y > below and self.line.endswith(">") and is_last

        self.until(is_prompt)

    def press(self, keys):
        """What appears from the prompt's line on, until the next prompt."""
        row = self.screen.cursor.y
        self.child.send(keys)
        self.until_it_listens(below=row)
        return "\n".join(self.text.split("\n")[row : self.screen.cursor.y])

    def say(self, text):
        return self.press(f"{text}\r")

    def exit_code(self):
        self.until(lambda: self.child.flag_eof)
        self.child.close()
        assert "Traceback" not in self.text, self.text
        return self.child.exitstatus

    def _read(self):
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            self.received += (data := self.child.read_nonblocking(65536, 0.5))
            self._stream.feed(data)
