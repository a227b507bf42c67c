"""Watches a workspace from the host while a run is at work in it."""

import contextlib
import ctypes
import os
import struct
import threading
import time
from pathlib import Path

from support.box import json_lines

WRITTEN, MOVED_HERE, IS_FOLDER = 0x2 | 0x8, 0x80, 0x40000000


def read_or_none(path):
    try:
        return Path(path).read_bytes() if os.path.isfile(path) else None
    except OSError:
        return None


@contextlib.contextmanager
def watching(folder):
    """Yields what appeared: each (path, content) that a poll saw, and (path, None) for each write that the
    kernel reported, however briefly it stood. Links are followed, as a program on the host would."""
    libc = ctypes.CDLL(None)
    events = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    folders, seen, done = {}, set(), threading.Event()

    def poll():
        found = set()
        for above, _, files in os.walk(folder):
            folders[libc.inotify_add_watch(events, os.fsencode(above), WRITTEN | MOVED_HERE)] = above
            found |= {(path, read_or_none(path)) for path in (os.path.join(above, name) for name in files)}
        with contextlib.suppress(BlockingIOError):
            data = os.read(events, 1 << 20)
            while data:
                watch, mask, _, size = struct.unpack_from("iIII", data)
                name, data = os.fsdecode(data[16:16 + size].rstrip(b"\0")), data[16 + size:]
                if name and not mask & IS_FOLDER:
                    seen.add((os.path.relpath(os.path.join(folders[watch], name), folder), None))
        return {(os.path.relpath(path, folder), content) for path, content in found if content is not None}

    def watch(at_first):
        while not done.is_set():
            seen.update(poll() - at_first)
            time.sleep(0.001)
        seen.update(poll() - at_first)

    thread = threading.Thread(target=watch, args=[poll()])
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()
        os.close(events)


def run_live_under_watch(box):
    """Makes each `box.run` live. It fails if the host ever had what ends up waiting for review."""
    plain_run = box.run

    def run(*command, flags=(), **options):
        with watching(box.project) as seen:
            done = plain_run(*command, flags=[*flags, "--live"], **options)
        for change in json_lines(box.cli("diff", "--json").stdout):
            content = read_or_none(change.get("staged", ""))
            assert content is None or (change["path"], content) not in seen, change
        return done

    box.run = run
    return box
