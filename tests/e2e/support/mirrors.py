"""What the tests of package managers share."""

import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest


def tarball(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def serving(pages, headers=None):
    return (
        lambda request: (200, headers or {}, pages[request.path]) if request.path in pages else (404, {}, "")
    )


def needs(box, program):
    found = shutil.which(program) or pytest.skip(f"{program} is not installed")
    box.env["PATH"] += f":{Path(found).parent}"


def init_and_reach(box, *servers, more=""):
    """Lets `init` ask the package manager, and sends the mirror that it names to the mock."""
    box.configure(box.cli("init", "--print").stdout, more, servers[0].network(*servers[1:]))


def wheel():
    return zipped(
        {
            "greet.py": "print('hello')",
            "greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
            "greet-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "greet-1.0.dist-info/RECORD": "",
        }
    )
