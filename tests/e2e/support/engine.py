"""An engine on a socket of the test's own, and Docker's real clients pointed at it."""

import http.client
import json
import shutil
import socket
import subprocess

from support.box import wait_for
from support.images import make_image

BASE = "base:1"


def with_docker(box, tools):
    """Puts `docker` and `docker compose` in the box's PATH, in a folder that a sandbox may be shown."""
    folder = box.root / "docker"
    (folder / "cli-plugins").mkdir(parents=True)
    # Copies, since another user may not be able to enter the checkout.
    shutil.copy(tools("docker"), folder)
    shutil.copy(tools("docker-compose"), folder / "cli-plugins")
    box.env.update(PATH=f"{folder}:{box.env['PATH']}", DOCKER_CONFIG=str(folder))
    # No client may fall back on a socket that is not the test's.
    box.env["DOCKER_HOST"] = f"unix://{box.root}/engine.sock"


def give_base(box, *layers, name=BASE):
    """Puts busybox, with these further layers, in the box's store."""
    box.cli("image", "pull", make_image(box, *layers), "--tag", name)


class Engine:
    def __init__(self, box, *flags):
        self.box, self.flags = box, flags
        self.socket = box.root / "engine.sock"
        self.log = box.root / "engine.log"
        self.start()

    def start(self):
        with open(self.log, "w") as log:
            self.process = self.box.start(
                "engine", *self.box.config_flags(), *self.flags, "--socket", self.socket, stderr=log
            )
        wait_for(lambda: "listening" in self.log.read_text() or self.process.poll() is not None, "the engine")
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()

    def __call__(self, *arguments, **options):
        """What `docker` prints, with no newline at its end."""
        return self.docker(*arguments, **options).stdout.strip()

    def docker(self, *arguments, **options):
        return self.box.host("docker", *arguments, **options)

    def refused(self, *arguments):
        done = self.docker(*arguments, expect=None)
        assert done.returncode != 0, done.stdout
        return done.stderr

    def spawn(self, *arguments, **options):
        command = [shutil.which("docker", path=self.box.env["PATH"]), *arguments]
        self.box.started.append(subprocess.Popen(command, **self.box.popen_options(**options)))
        return self.box.started[-1]

    def idle(self, name, *flags, script="exec sleep 600"):
        return self("run", "-d", "--name", name, *flags, BASE, "sh", "-c", script)

    def sh(self, name, script, **options):
        return self("exec", name, "sh", "-c", script, **options)

    def inspect(self, name):
        return json.loads(self("inspect", name))[0]

    def events(self, name, kind=None):
        return self.box.events(kind, run=self.inspect(name)["Cofferdam"]["Run"])

    def request(self, method, path, body=None, headers=None):
        """For what no client would send. Returns the status and the body."""
        connection = http.client.HTTPConnection("engine", timeout=60)
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(self.socket))
        try:
            connection.request(
                method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {}
            )
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()
