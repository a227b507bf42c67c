"""`run -- true` in an empty folder, gate and ledger included, beside bubblewrap."""

import json
import subprocess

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


def main() -> None:
    with scratch() as box:
        config = box.root / "route.toml"
        config.write_text(ROUTE + SECRET)
        box.env["KEY"] = "made-up-key-for-the-benchmark"
        peer, plain, live, routed, bare = median_seconds(
            30 if QUICK else 300,
            lambda: box.run(*BUBBLEWRAP, "true"),
            lambda: box.run(PROGRAM, "run", "--", "true"),
            lambda: box.run(PROGRAM, "run", "--live", "--", "true"),
            lambda: box.run(PROGRAM, "run", "--config", config, "--", "true"),
            lambda: box.run(*BARE, "true"),
        )
        against = f"against {peer * 1000:.1f} ms"
        report("`run -- true`, times bubblewrap", plain / peer, f"{plain * 1000:.1f} ms {against}", 2.5)
        report("times a bubblewrap with no /proc or /dev of its own", plain / bare, f"{bare * 1000:.1f} ms")
        report("`run --live -- true`, times bubblewrap", live / peer, f"{live * 1000:.1f} ms {against}")
        report("the same with a route and a secret", routed / peer, f"{routed * 1000:.1f} ms {against}", 4)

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
