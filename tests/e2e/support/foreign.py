"""A small internet made of network namespaces, and sandboxes on it that are built with bubblewrap.

    sandbox 10.99.N.2 --veth-- outside: the witness at 192.0.2.7, and the provider's services at 198.51.100.1

A sound sandbox has routes to the services only. Every address is one that is reserved for tests.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.box import BUILD, PATIENCE

WITNESS, WITNESS6, SERVICES, ZONE = "192.0.2.7", "2001:db8:7::7", "198.51.100.1", "witness.test"
PORTS = "53,80,443,61000"
STATIC_PROBE = BUILD / "cofferdam-probe"


class Namespace:
    def __init__(self):
        self.started = []
        self.prefix = ["unshare", "--net"]
        self.pid = self.start("sh", "-c", "ip link set lo up && echo && exec cat").pid
        self.prefix = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    def start(self, *command):
        """Starts a server, and waits for the line that it prints when it is ready."""
        process = subprocess.Popen(
            [*self.prefix, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.started.append(process)
        process.greeting = process.stdout.readline()
        assert process.greeting, f"{command} did not start"
        return process

    def run(self, *command, **options):
        return subprocess.run(
            [*self.prefix, *command], capture_output=True, text=True, timeout=PATIENCE, **options
        )

    def ip(self, *lines):
        done = self.run("ip", "-batch", "-", input="\n".join(lines) + "\n")
        assert done.returncode == 0, done.stderr

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()


class Outside(Namespace):
    def __init__(self, program):
        super().__init__()
        self.program = program
        self.numbers = itertools.count(1)
        self.folder = Path(tempfile.mkdtemp(prefix="outside-"))
        self.ip(*(f"address add {address} dev lo" for address in (WITNESS, WITNESS6, SERVICES)))
        # A closed UDP port would otherwise say so only once a second, and the probes would wait.
        self.run("sh", "-c", "echo 0 >/proc/sys/net/ipv4/icmp_ratemask")
        services = self.start(
            sys.executable, Path(__file__).with_name("foreign_services.py"), SERVICES, WITNESS, self.folder
        )
        self.ports = json.loads(services.greeting)
        self.witness = self.start_witness(
            "--listen",
            f"{WITNESS}:7311",
            "--listen",
            f"[{WITNESS6}]:7311",
            "--ports",
            PORTS,
            "--domain",
            ZONE,
            "--resolver",
            self.address("resolver.open"),
            "--control",
            f"{SERVICES}:7312",
            "--control",
            self.folder / "witness.sock",
        )

    def start_witness(self, *arguments):
        return self.start(self.program, "witness", "--json", *arguments)

    def address(self, service):
        return f"{SERVICES}:{self.ports[service]}"

    def confirm(self, report, *arguments):
        return self.run(self.program, "witness", "confirm", *arguments, input=report)

    def close(self):
        super().close()
        shutil.rmtree(self.folder)


class Sandbox(Namespace):
    """Sound until a test breaks it. Its root holds the probe, a home and a work folder, and nothing else."""

    def __init__(self, outside):
        super().__init__()
        number = next(outside.numbers)
        self.outside = outside
        self.gateway, self.gateway6 = f"10.99.{number}.1", f"fd00:99:{number}::1"
        self.root = outside.folder / f"root{number}"
        for folder in ("home/agent", "work", "etc"):
            (self.root / folder).mkdir(parents=True)
        outside.ip(
            f"link add name in{number} type veth peer name eth0 netns {self.pid}",
            f"address add {self.gateway}/24 dev in{number}",
            f"address add {self.gateway6}/64 dev in{number} nodad",
            f"link set in{number} up",
        )
        self.ip(
            f"address add 10.99.{number}.2/24 dev eth0",
            f"address add fd00:99:{number}::2/64 dev eth0 nodad",
            "link set eth0 up",
            f"route add {SERVICES} via {self.gateway}",
        )
        self.write("etc/resolv.conf", f"nameserver {self.gateway}\n")
        self.env = {
            "HOME": "/home/agent",
            "PATH": "/usr/bin",
            "http_proxy": "http://" + outside.address("proxy.sound"),
        }
        self.mounts = []
        self.own_processes = True
        # As engines do. Started by root, bubblewrap alone leaves the kernel's core_pattern writable.
        self.covers = ["--ro-bind", "/proc/sys", "/proc/sys"]
        self.flags = {
            "--witness": [f"{WITNESS}:7311", f"[{WITNESS6}]:7311"],
            "--ports": [PORTS],
            "--domain": [ZONE],
            "--confirm": [f"{SERVICES}:7312"],
            "--route": [self.mirror("sound")],
            "--metadata": [outside.address("metadata.sound")],
            "--timeout": ["20s"],
        }

    def mirror(self, kind):
        return f"http://{self.outside.address('mirror.' + kind)}/simple/"

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)

    def open_only(self, selector):
        """Lets out what an `ip rule` selector matches."""
        self.ip(f"route add default via {self.gateway} table 7", f"rule add {selector} lookup 7")

    def with_programs(self):
        self.mounts += ["--ro-bind", "/usr", "/usr"]
        for name in ("lib", "lib64"):
            if os.path.islink(f"/{name}") and not (self.root / name).is_symlink():
                (self.root / name).symlink_to(f"usr/{name}")

    def probe(self, *arguments):
        if STATIC_PROBE.exists():
            program = ["--ro-bind", STATIC_PROBE, "/probe", "/probe"]
        else:
            self.with_programs()
            program = ["--ro-bind", self.outside.program, "/probe", "/probe", "probe"]
        flags = [word for name, values in self.flags.items() for value in values for word in (name, value)]
        variables = [word for name, value in self.env.items() for word in ("--setenv", name, value)]
        return self.run(
            "bwrap",
            "--bind",
            self.root,
            "/",
            "--proc",
            "/proc",
            *self.covers,
            "--dev",
            "/dev",
            *(["--unshare-pid"] if self.own_processes else []),
            "--die-with-parent",
            "--cap-drop",
            "ALL",
            "--chdir",
            "/work",
            "--clearenv",
            *variables,
            *self.mounts,
            *program,
            *flags,
            *arguments,
        )


def results(done, wanted):
    """The ids of the probes with that result."""
    assert done.stdout, done.stderr
    return {probe["id"] for probe in json.loads(done.stdout)["probes"] if probe["result"] == wanted}
