"""Images that are made on the spot, a registry on loopback, and subordinate ids for the ordinary user."""

import functools
import gzip
import hashlib
import io
import json
import os
import platform
import re
import shutil
import socket
import subprocess
import tarfile
from pathlib import Path

import pytest

from support.box import ORDINARY_USER, can_switch_user, wait_for

PASSWD = "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n_apt:x:42:65534::/:/bin/false\n"
GROUP = "root:x:0:\nshadow:x:42:\nmail:x:8:\naudio:x:29:app\napp:x:1000:\nnogroup:x:65534:\n"
USER_WITH_NO_IDS = 4322
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def needs_users():
    if not can_switch_user():
        pytest.skip("only root can give out subordinate ids")


def give_subordinate_ids():
    """To the ordinary user, in the made-up /etc of scripts/sealed."""
    needs_users()
    needs("newuidmap")
    assert Path("/etc/hostname").read_text() == "sealed\n"
    for name in ("subuid", "subgid"):
        draft = Path(f"/etc/{name}.{os.getpid()}")
        draft.write_text(f"{ORDINARY_USER}:200000:65536\n")
        draft.rename(f"/etc/{name}")
    if f":{ORDINARY_USER}:" not in Path("/etc/passwd").read_text():
        with open("/etc/passwd", "a") as passwd:
            passwd.write(f"tester:x:{ORDINARY_USER}:{ORDINARY_USER}::/:/bin/sh\n")


def member(name, content=b"", kind=tarfile.REGTYPE, mode=None, owner=0, **more):
    entry = tarfile.TarInfo(name)
    content = content.encode() if isinstance(content, str) else content
    entry.type, entry.size, entry.uid, entry.gid = kind, len(content), owner, owner
    entry.mode = mode if mode is not None else 0o755 if kind == tarfile.DIRTYPE else 0o644
    for key, value in more.items():
        setattr(entry, key, value)
    return entry, content


def folder(name, **more):
    return member(name, kind=tarfile.DIRTYPE, **more)


def symlink(name, target):
    return member(name, kind=tarfile.SYMTYPE, linkname=target)


def layer(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for entry, content in members:
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@functools.cache
def busybox_layer():
    """A shell and its tools, with the users root and app."""
    needs("busybox", "skopeo")
    program = shutil.which("busybox")
    names = subprocess.run([program, "--list"], capture_output=True, text=True, check=True).stdout.split()
    return layer(
        member("bin/busybox", Path(program).read_bytes(), mode=0o755),
        *(symlink(f"bin/{name}", "busybox") for name in names if name != "busybox"),
        member("etc/passwd", PASSWD),
        member("etc/group", GROUP),
        folder("root", mode=0o700),
        folder("home/app", owner=1000),
        folder("tmp", mode=0o1777),
    )


@functools.cache
def programs_layer(*paths):
    """These files and folders of this machine's public packages, with the libraries that they load."""
    files = {
        str(file) for path in map(Path, paths) for file in (path.rglob("*") if path.is_dir() else [path])
    }
    files = {file for file in files if os.path.isfile(file) and "__pycache__" not in file}
    loading = [file for file in files if os.access(file, os.X_OK) or ".so" in file]
    files |= set(
        re.findall(r"\s(/\S+) \(0x", subprocess.run(["ldd", *loading], capture_output=True, text=True).stdout)
    )
    return layer(
        *(
            member(file[1:], Path(file).read_bytes(), mode=os.stat(file).st_mode & 0o7777)
            for file in sorted(files)
        )
    )


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def write_image(place, layers, compress=False, diff_ids=None, **settings):
    """Writes an OCI layout, and returns its reference and id. `settings` are Env, User and so on."""
    blobs = Path(place, "blobs/sha256")
    blobs.mkdir(parents=True, exist_ok=True)

    def blob(kind, content):
        (blobs / digest(content)[7:]).write_bytes(content)
        return {
            "mediaType": f"application/vnd.oci.image.{kind}",
            "digest": digest(content),
            "size": len(content),
        }

    rootfs = {"type": "layers", "diff_ids": diff_ids or [digest(one) for one in layers]}
    config = {"architecture": ARCHITECTURE, "os": "linux", "config": settings, "rootfs": rootfs}
    manifest = {
        "schemaVersion": 2,
        "config": blob("config.v1+json", json.dumps(config).encode()),
        "layers": [
            blob("layer.v1.tar+gzip", gzip.compress(one, 1, mtime=0))
            if compress
            else blob("layer.v1.tar", one)
            for one in layers
        ],
    }
    index = {"schemaVersion": 2, "manifests": [blob("manifest.v1+json", json.dumps(manifest).encode())]}
    Path(place, "index.json").write_text(json.dumps(index))
    Path(place, "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return f"oci:{place}", manifest["config"]["digest"]


def make_image(box, *layers, name="image", **settings):
    """The reference of busybox with these further layers."""
    return write_image(box.root / name, [busybox_layer(), *layers], **settings)[0]


def use_image(box, *layers, more="", **settings):
    """Configures the box to run such an image. `more` goes on from [sandbox]."""
    box.configure(f'[sandbox]\nimage = "{make_image(box, *layers, **settings)}"', more)


class Registry:
    """Debian's docker-registry on loopback. It ends with the box."""

    def __init__(self, box):
        needs("docker-registry")
        self.box = box
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.log = box.root / "registry.log"
        settings = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": self.address}}
        config = box.write(box.root / "registry.json", json.dumps(settings))
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                ["docker-registry", "serve", config], stdout=log, stderr=log, env={}
            )
        box.started.append(self.process)
        wait_for(self._answers, "the registry")

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def push(self, reference, name, *flags):
        """Returns the name by which it is pulled."""
        target = f"docker://{self.address}/{name}"
        self.box.host(
            "skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", *flags, reference, target
        )
        return f"{self.address}/{name}"
