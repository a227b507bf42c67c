"""The shared libraries: which starts load them, and what happens without one."""

import gzip
import re
import subprocess
from pathlib import Path

import pytest

from support.routes import broker_of, route, secret

ON_FIRST_USE = re.compile(r"lib(ssl|crypto|z|zstd|brotlidec|archive|nghttp2|z3|curl|git2|cjose)\.so")


def loaded_by(pid):
    return set(ON_FIRST_USE.findall(Path(f"/proc/{pid}/maps").read_text()))


def without(library, box, *arguments, **options):
    """Runs the program where the library's file is empty."""
    listed = subprocess.run(["ldconfig", "-p"], capture_output=True, text=True, check=True).stdout
    path = re.search(rf"=> (\S+/{library}\.so\.\d+)$", listed, re.MULTILINE)[1]
    script = 'mount --bind "$0" "$1" && shift && exec "$@"'
    empty = box.write(box.root / "empty", "")
    return box.host("unshare", "-m", "sh", "-c", script, empty, path, box.program, *arguments, **options)


def test_a_run_with_no_route_loads_none_in_any_process(box):
    trace = box.root / "trace"
    calls = ["strace", "-f", "-o", trace, "-e", "trace=openat"]
    box.host(*calls, box.program, "run", "--", "true", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "libc.so" in trace.read_text()
    assert ON_FIRST_USE.findall(trace.read_text()) == []


def test_a_broker_with_a_route_uses_the_systems_libraries(box, upstream):
    box.configure(upstream.network(), route("GET /"))
    run = box.start_run("sh", "-c", "curl -sS -o /dev/null -w '%{http_code}\\n' https://api.test/; read line")
    assert run.stdout.readline() == "200\n"
    try:
        loaded = loaded_by(broker_of(run))
    except PermissionError:
        pytest.skip("only root can look into the broker")
    assert loaded == {"ssl", "crypto", "z", "zstd", "brotlidec", "nghttp2"}


def test_a_missing_library_names_its_package_and_stops_only_what_needs_it(box, upstream):
    assert without("libnghttp2", box, "run", "--", "echo", "ran").stdout == "ran\n"
    config = box.configure(upstream.network(), route("GET /"))
    refused = without("libnghttp2", box, "run", "--config", config, "--", "echo", "ran", expect=125)
    assert "install the package libnghttp2-14" in refused.stderr and refused.stdout == ""


def test_a_missing_solver_names_its_package(box):
    policy = '[[rules]]\neffect = "allow"\ntool = "pay"\nargs = { amount = { max = %d } }\n'
    old, new = box.write("old.toml", policy % 2), box.write("new.toml", policy % 1)
    undecided = without("libz3", box, "policy", "compare", old, new, expect=3)
    assert "install the package libz3-4" in undecided.stdout + undecided.stderr


def test_a_broker_that_began_with_no_route_loads_them_for_its_first(box, make_upstream):
    packed = 200, {"Content-Encoding": "gzip"}, gzip.compress(b"unpacked\n")
    upstream = make_upstream("api.test", tls=False, handler=lambda request: packed)
    box.configure(upstream.network(), secret(box), '[approvals]\napprover = "person"')
    run = box.start_run("sh", "-c", "echo ready; read line; curl -sS --compressed http://api.test/")
    assert run.stdout.readline() == "ready\n"
    first = box.write(box.root / "routes.toml", route("GET /", scheme="http"))
    box.cli("policy", "update", first, "--yes")
    assert run.communicate("\n", timeout=60)[0] == "unpacked\n"
