"""Comparing folders, and driving git and runs that wait, for the tests of the workspace."""

import os
import stat

from support.box import json_lines

GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "A"), ("EMAIL", "a@example.test"))
}
GIT_PRELUDE = "set -e; export GIT_ALLOW_PROTOCOL=file\n" + "".join(
    f"export {name}={value}\n" for name, value in GIT_IDENTITY.items()
)


def listing(folder):
    """Every path below the folder, with its mode and its content or target."""
    found = {}
    for above, folders, files in os.walk(bytes(folder)):
        for name in folders + files:
            path = os.path.join(above, name)
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.fsdecode(os.path.relpath(path, bytes(folder)))] = (stat.filemode(mode), content)
    return found


def outside(box, script, **options):
    return box.host("sh", "-c", GIT_PRELUDE + script, **options).stdout


def inside(box, script, **options):
    return box.sh(GIT_PRELUDE + script, **options)


def paused_run(box, script, flags=()):
    """Returns once the script has run. The run goes on until its input is closed."""
    process = box.start_run("sh", "-c", f"{GIT_PRELUDE}{script}\necho paused; cat", flags=flags)
    assert process.stdout.readline() == "paused\n", process.stderr.read()
    return process


def waiting_files(box, **options):
    changes = json_lines(box.cli("diff", "--json", **options).stdout)
    return [change["path"] for change in changes if change["type"] != "folder"]
