"""A shell on a pseudo-terminal, typed at as a person would."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time


class Terminal:
    def __init__(self, box, *command):
        self.master, self.slave = os.openpty()
        self.resize(24, 200)
        self.unread = ""
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        options = box.popen_options(env={"PS1": "outer> ", "C": str(box.program)}, **streams)
        self.process = subprocess.Popen(["setsid", "--ctty", *command], **options)
        box.started.append(self.process)

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern, timeout=60):
        deadline = time.monotonic() + timeout
        while not (found := re.search(pattern, self.unread)):
            ready = select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]
            assert ready, f"waited for {pattern!r} and got {self.unread!r}"
            self.unread += os.read(self.master, 65536).decode(errors="replace")
        self.unread = self.unread[found.end():]
        return found

    def drain(self, wait=0):
        """Reads what has been printed, so that the program is not held up, and returns all that is unread."""
        while select.select([self.master], [], [], wait)[0]:
            self.unread += os.read(self.master, 65536).decode(errors="replace")
            wait = 0
        return self.unread

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.slave)

    def hang_up(self):
        os.close(self.master)
