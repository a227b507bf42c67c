"""Looking at the processes that a test started."""

import os
import signal
from pathlib import Path

import pytest

from .box import wait_for

needs_plain_build = pytest.mark.skipif(
    "COFFERDAM_SANITIZED" in os.environ, reason="AddressSanitizer has its own heap and reserves terabytes"
)


def children(pid):
    try:
        return [
            int(c) for task in Path(f"/proc/{pid}/task").glob("*/children") for c in task.read_text().split()
        ]
    except OSError:
        return []


def descendants(pid):
    return [found for child in children(pid) for found in (child, *descendants(child))]


def stat_fields(pid):
    """The fields of /proc/PID/stat from the state on; empty if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def is_alive(pid):
    return stat_fields(pid)[:1] not in ([], ["Z"], ["X"])


def name_of(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return ""


def find(pid, name):
    return next((found for found in descendants(pid) if name_of(found) == name), None)


def crash(pid, name):
    """Waits for a descendant of that name, and ends it as a fault in a parser would."""
    os.kill(wait_for(lambda: find(pid, name), name), signal.SIGSEGV)
