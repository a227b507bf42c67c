"""Folders of this machine as tar archives, and back. What comes from a sandbox is not trusted."""

import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath
from typing import IO

from .errors import CofferdamError


def pack(folder: Path, archive: IO[bytes]) -> None:
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in sorted(folder.iterdir()):
            tar.add(path, path.name)


def unpack(archive: IO[bytes], folder: Path) -> None:
    """Makes `folder`, with files, folders and links, and no set-id bit. Nothing is written through a link.

    tarfile's own filters would refuse a virtual environment's links, and Python 3.10 may lack them.
    """
    folder.mkdir(mode=0o700)
    made = {PurePosixPath(): 0o755}
    with tarfile.open(fileobj=archive, mode="r|") as tar:
        for member in tar:
            name = PurePosixPath(member.name)
            if name.parent not in made or name.name == "..":
                raise CofferdamError(f"{member.name!r} would lie outside the folder")
            path = folder / name
            if member.isdir():
                if name.parts:
                    path.mkdir(mode=0o700)
                made[name] = member.mode & 0o777
            elif member.issym():
                path.symlink_to(member.linkname)
            elif member.isreg() and (content := tar.extractfile(member)):
                with path.open("xb") as file:
                    shutil.copyfileobj(content, file)
                path.chmod(member.mode & 0o777)
                os.utime(path, (member.mtime, member.mtime))
    for name, mode in reversed(made.items()):
        (folder / name).chmod(mode | 0o700)
