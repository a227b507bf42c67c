"""One small image, and an ordinary user with subordinate ids who has it in both Cofferdam and podman."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from support import PROGRAM, Scratch

USER = 4321
IMAGE = "localhost/small:1"
PODMAN = ["podman", "--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=file"]


def become_ordinary_user(box: Scratch) -> Path:
    """For good. Needs root in scripts/sealed, and returns a program that the user can run."""
    if Path("/etc/hostname").read_text() != "sealed\n" or os.geteuid() != 0:
        sys.exit("this benchmark needs root and scripts/sealed, to make up a user with subordinate ids")
    with open("/etc/passwd", "a") as passwd:
        passwd.write(f"bench:x:{USER}:{USER}::{box.root}/home:/bin/sh\n")
    for name in ("subuid", "subgid"):
        Path("/etc", name).write_text("bench:200000:65536\n")
    box.env["XDG_RUNTIME_DIR"] = str(box.root / "run")
    (box.root / "run").mkdir(mode=0o700)
    policy = box.root / "home/.config/containers/policy.json"
    policy.parent.mkdir(parents=True)
    policy.write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    program = Path(shutil.copy(PROGRAM, box.root))
    subprocess.run(["chown", "-R", f"{USER}:{USER}", box.root], check=True)
    os.setgroups([])
    os.setgid(USER)
    os.setuid(USER)
    return program


def load_image(box: Scratch, program: Path) -> None:
    with tarfile.open(box.root / "root.tar", "w") as archive:
        archive.add(shutil.which("busybox") or sys.exit("busybox is missing"), "bin/busybox")
        for name in ("sh", "sleep", "true"):
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
    box.run(*PODMAN, "import", box.root / "root.tar", IMAGE)
    box.run(*PODMAN, "save", "--output", box.root / "image.tar", IMAGE)
    box.run(program, "image", "pull", f"docker-archive:{box.root}/image.tar", "--tag", IMAGE)


def end_podman(box: Scratch) -> None:
    """Removes its files, which are other users', and ends the process that holds its namespaces."""
    box.run(*PODMAN, "system", "reset", "--force")
