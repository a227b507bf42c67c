"""A long sleep that can be told from every other process on the machine."""

import contextlib
import secrets
from pathlib import Path


class MarkedSleep:
    def __init__(self):
        self.seconds = f"600.{secrets.randbelow(10**12)}"
        self.line = f"sleep {self.seconds}"

    def alive(self):
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if path.read_bytes() == f"sleep\0{self.seconds}\0".encode():
                    return True
        return False

    def gone(self):
        return not self.alive()
