"""`run -- true` in an empty folder, gate and ledger included, beside bubblewrap."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from support import PROGRAM, QUICK, descendants, median_seconds, memory_mib, report, scratch

BARE = ["bwrap", "--unshare-all", "--ro-bind", "/", "/"]
BUBBLEWRAP = [*BARE, "--proc", "/proc", "--dev", "/dev"]
ROUTE = '[[route]]\nhost = "api.test"\nallow = ["GET /user"]\n'
SECRET = 'secret = "key"\n[secrets.key]\nfrom = "env:KEY"\nenv = "KEY"\n'


def bench_gvisor() -> None:
    with scratch() as box:
        process = {"user": {"uid": 0, "gid": 0}, "args": ["/bin/true"], "cwd": "/"}
        bundle = {"ociVersion": "1.0.0", "root": {"path": "/", "readonly": True}, "process": process}
        (box.root / "config.json").write_text(json.dumps(bundle))
        runsc = ["runsc", f"--root={box.root}/runsc", "--network=host", "--ignore-cgroups"]
        peer, ours = median_seconds(
            5 if QUICK else 30,
            lambda: box.run("unshare", "-Urn", *runsc, "run", f"--bundle={box.root}", "bare"),
            lambda: box.run(PROGRAM, "run", "--backend", "gvisor", "--", "true"),
        )
        detail = f"{ours * 1000:.0f} ms against {peer * 1000:.0f} ms"
        report("a gated start under gVisor, times bare runsc", ours / peer, detail, at_most=1.5)


def read_back_copy(folder: Path) -> Path:
    """The program as it is after a boot. The page cache then holds it in smaller pieces."""
    copy = Path(shutil.copy(PROGRAM, folder))
    with copy.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return copy


def main() -> None:
    with scratch() as box:
        config, live_config = box.root / "route.toml", box.root / "live.toml"
        config.write_text(ROUTE + SECRET)
        # With the flag, each run would record that the setup has changed.
        live_config.write_text("[files]\nlive = true\n")
        box.env["KEY"] = "made-up-key-for-the-benchmark"
        booted = read_back_copy(box.root)
        peer, bare, plain, routed, live, plain_booted, routed_booted = median_seconds(
            30 if QUICK else 300,
            lambda: box.run(*BUBBLEWRAP, "true"),
            lambda: box.run(*BARE, "true"),
            lambda: box.run(PROGRAM, "run", "--", "true"),
            lambda: box.run(PROGRAM, "run", "--config", config, "--", "true"),
            lambda: box.run(PROGRAM, "run", "--config", live_config, "--", "true"),
            lambda: box.run(booted, "run", "--", "true"),
            lambda: box.run(booted, "run", "--config", config, "--", "true"),
        )
        for name, ours, theirs, target in [
            ("`run -- true`, times bubblewrap", plain, peer, 2.5),
            ("the same, read back from the disk", plain_booted, peer, 2.5),
            ("with a route and a secret", routed, peer, 4),
            ("the same, read back from the disk", routed_booted, peer, 4),
            ("with a live workspace", live, peer, None),
            ("`run -- true`, times a bubblewrap with no /proc or /dev of its own", plain, bare, None),
        ]:
            report(name, ours / theirs, f"{ours * 1000:.1f} ms against {theirs * 1000:.1f} ms", target)

        command = [str(PROGRAM), "run", "--config", str(config), "--", "sh", "-c", "echo; read line"]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, cwd=box.project, env=box.env, stdin=pipe, stdout=pipe, stderr=pipe
        ) as run:
            assert run.stdout is not None
            run.stdout.readline()
            pids = descendants(run.pid)
            detail = f"{len(pids)} processes; {memory_mib(pids, 'Rss'):.0f} MiB if shared pages count in each"
            report("memory of a live run with a route, MiB", memory_mib(pids), detail, at_most=40)


if __name__ == "__main__":
    main()
    bench_gvisor()
