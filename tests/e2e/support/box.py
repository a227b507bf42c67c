"""A made-up machine for one test, and ways to run the program on it."""

import json
import os
import shutil
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

from support.backends import with_backend

REPOSITORY = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("COFFERDAM_BUILD", REPOSITORY / "build"))
ORDINARY_USER = 4321
PATIENCE = 120


def can_switch_user():
    return os.geteuid() == 0 and int(Path("/proc/self/uid_map").read_text().split()[2]) > ORDINARY_USER


def wait_for(condition, what="the condition", timeout=60):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Box:
    def __init__(self, program, user=None):
        self.program = program
        self.user = user
        self.root = Path(tempfile.mkdtemp(prefix="box-"))
        self.home = self.root / "home"
        self.project = self.root / "project"
        self.state = self.root / "state/cofferdam"
        self.home.mkdir()
        self.project.mkdir()
        self.config = None
        self.started = []
        self.backend = "native"
        self.env = {
            "PATH": "/usr/bin:/bin:/usr/sbin:/usr/local/bin",
            "HOME": str(self.home),
            "XDG_STATE_HOME": str(self.state.parent),
            "LANG": "C.UTF-8",
            "TERM": "xterm",
        }

    def write(self, name, content, mode=None):
        """Writes a file under the project, or at an absolute path."""
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode is not None:
            path.chmod(mode)
        return path

    def configure(self, *pieces):
        """Writes the config, outside the project, that run, sh, start_run and check pass with --config."""
        self.config = self.write(self.root / "config.toml", "\n".join(textwrap.dedent(p) for p in pieces))
        return self.config

    def popen_options(self, env=None, cwd=None, **options):
        if self.user is not None:
            subprocess.run(["chown", "-Rhf", f"--from={os.geteuid()}", f"{self.user}:{self.user}", self.root])
            options.update(user=self.user, group=self.user, extra_groups=[])
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return {**defaults, "env": {**self.env, **(env or {})}, "cwd": cwd or self.project, **options}

    def host(self, *command, expect=0, timeout=PATIENCE, **options):
        """Runs any command outside the sandbox. expect=None takes any exit status."""
        done = subprocess.run(command, timeout=timeout, **self.popen_options(**options))
        assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def command(self, *arguments):
        return [self.program, *with_backend(self.backend, arguments)]

    def cli(self, *arguments, **options):
        return self.host(*self.command(*arguments), **options)

    def config_flags(self):
        return ["--config", self.config] if self.config else []

    def run(self, *command, flags=(), **options):
        return self.cli("run", *self.config_flags(), *flags, "--", *command, **options)

    def sh(self, script, **options):
        return self.run("sh", "-c", textwrap.dedent(script), **options)

    def python(self, script, **options):
        return self.run("python3", "-c", textwrap.dedent(script), **options)

    def check(self, **options):
        """The gate's report, with its probes also under "by_id"."""
        report = json.loads(self.cli("check", *self.config_flags(), "--json", **options).stdout)
        return {**report, "by_id": {probe["id"]: probe for probe in report["probes"]}}

    def start(self, *arguments, **options):
        """Starts the program in the background. It is killed when the test ends."""
        options.setdefault("stdin", subprocess.PIPE)
        self.started.append(subprocess.Popen(self.command(*arguments), **self.popen_options(**options)))
        return self.started[-1]

    def start_run(self, *command, flags=(), **options):
        return self.start("run", *self.config_flags(), *flags, "--", *command, **options)

    def events(self, kind=None, run=None):
        """The ledger's events of the latest run."""
        events = json_lines(self.cli("log", *([run] if run else []), "--json").stdout)
        return [event for event in events if kind in (None, event["kind"])]

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()
        subprocess.run(["chmod", "-Rf", "u+rwX", self.root])
        shutil.rmtree(self.root, ignore_errors=True)
