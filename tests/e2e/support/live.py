"""A run that stays live while a test works beside it, as from a second terminal."""

import contextlib
import json
import textwrap

from support.box import json_lines, wait_for


class LiveRun:
    """It runs `script`, and then waits for `end`."""

    def __init__(self, box, script="", flags=(), **options):
        self.box = box
        self.process = box.start_run(
            "sh", "-c", f"{script}\necho ready; read _; true", flags=flags, **options
        )
        assert self.process.stdout.readline() == "ready\n", self.process.communicate()
        self.id = box.events("run.start")[0]["run"]

    def sh(self, script, **options):
        return self.box.cli("exec", self.id, "--", "sh", "-c", textwrap.dedent(script), **options)

    def start_curl(self, *arguments):
        """For `status_of`."""
        return self.box.start("exec", self.id, "--", "curl", "-s", "-w", "\n%{http_code}", *arguments)

    def curl(self, *arguments):
        """The status of the answer, or 0 for none."""
        return status_of(self.start_curl(*arguments))

    def post(self, url, document):
        return self.curl("-H", "Content-Type: application/json", "-d", json.dumps(document), url)

    def allow(self, *arguments, **options):
        return self.box.cli("allow", "--run", self.id, *arguments, **options)

    def offers(self):
        return json_lines(self.allow("--json").stdout)

    def questions(self, count=1):
        """Waits until so many are open."""

        def listed():
            found = json_lines(self.box.cli("approve", "--json").stdout)
            return len(found) == count and found

        return wait_for(listed, f"{count} questions")

    def events(self, kind):
        return self.box.events(kind, run=self.id)

    def end(self, expect=0):
        """Returns what the run printed on standard error."""
        errors = self.process.communicate("\n", timeout=120)[1]
        assert self.process.returncode == expect, errors
        return errors


def status_of(curl):
    return int(curl.communicate(timeout=120)[0].splitlines()[-1])


@contextlib.contextmanager
def seeing_in_etc(box, path):
    """The programs that are started meanwhile find the file in /etc, under its name."""
    script = f'mount --bind {path} /etc/{path.name} && exec {box.program} "$@"'
    wrapper = box.write(
        box.root / "wrapper", f"#!/bin/sh\nexec unshare -m sh -c '{script}' sh \"$@\"\n", 0o755
    )
    plain, box.program = box.program, wrapper
    yield
    box.program = plain
