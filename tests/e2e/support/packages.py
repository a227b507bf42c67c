"""A small Debian with this machine's apt and pip, and a mirror's pages for them."""

import hashlib
import io
import subprocess
import sysconfig
import zipfile
from pathlib import Path

from support.images import folder, layer, member, needs, programs_layer, symlink

APT = [
    *(f"/usr/bin/{name}" for name in ("apt-get", "dpkg", "dpkg-deb", "dpkg-split", "tar", "rm", "diff")),
    *(f"/usr/lib/apt/methods/{name}" for name in ("http", "https", "store", "copy", "gpgv")),
    *(f"/usr/share/dpkg/{name}table" for name in ("cpu", "tuple")),
    "/usr/sbin/useradd",
]


def debian_layers(with_pip=False):
    needs("apt-get", "dpkg-deb", "useradd")
    folders = (
        "etc/apt/apt.conf.d etc/apt/preferences.d var/lib/dpkg/info var/lib/dpkg/updates var/lib/apt/lists"
    )
    settings = layer(
        *map(folder, f"{folders} var/cache/apt/archives var/log/apt".split()),
        member("var/lib/dpkg/status"),
        member("etc/login.defs"),
        member("etc/apt/sources.list", "deb [trusted=yes arch=all] https://mirror.test/apt stable main\n"),
        symlink("sbin/ldconfig", "/bin/true"),
        symlink("sbin/start-stop-daemon", "/bin/true"),
    )
    layers = [programs_layer(*APT), settings]
    if with_pip:
        library = Path(sysconfig.get_path("stdlib"))
        left_out = (
            "test",
            "idlelib",
            "tkinter",
            "lib2to3",
            "EXTERNALLY-MANAGED",
            "pydoc_data",
            "__pycache__",
        )
        parts = [
            path
            for path in library.iterdir()
            if path.name not in left_out and not path.name.startswith("config-")
        ]
        layers.append(
            programs_layer("/usr/bin/python3", "/usr/bin/pip", "/usr/lib/python3/dist-packages/pip", *parts)
        )
    return layers


def package_pages(scratch):
    """The package greet, which brings a user of its own, and the wheel hello."""
    files = {
        "DEBIAN/control": "Package: greet\nVersion: 1.0\nArchitecture: all\n"
        "Maintainer: none\nDescription: greets\n",
        "DEBIAN/postinst": "#!/bin/sh -e\n/usr/sbin/useradd -s /bin/sh greeter\n"
        "mkdir /var/lib/greet\nchown greeter /var/lib/greet\n",
        "usr/bin/greet": "#!/bin/sh\necho hello from $(id -un)\n",
    }
    for name, text in files.items():
        path = scratch / "greet" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    subprocess.run(
        ["dpkg-deb", "-Zgzip", "--root-owner-group", "-b", scratch / "greet"], check=True, capture_output=True
    )
    package = (scratch / "greet.deb").read_bytes()
    index = f"{files['DEBIAN/control']}Filename: greet.deb\nSize: {len(package)}\n"
    index += f"SHA256: {hashlib.sha256(package).hexdigest()}\n\n"
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("hello.py", "print('hello from a wheel')")
        archive.writestr("hello-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: hello\nVersion: 1.0\n")
        archive.writestr("hello-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("hello-1.0.dist-info/RECORD", "")
    return {
        "/apt/dists/stable/main/binary-all/Packages": index,
        "/apt/greet.deb": package,
        "/pypi/hello-1.0-py3-none-any.whl": wheel.getvalue(),
    }


def package_mirror(scratch):
    """A handler for `make_upstream`."""
    pages = package_pages(scratch)
    return lambda request: (200, {}, pages[request.path]) if request.path in pages else (404, {}, "")
