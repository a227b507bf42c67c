"""`run -- true` in an empty folder, gate and ledger included, beside bubblewrap."""

import subprocess

from support import PROGRAM, QUICK, descendants, median_seconds, memory_mib, report, scratch

BARE = ["bwrap", "--unshare-all", "--ro-bind", "/", "/"]
BUBBLEWRAP = [*BARE, "--proc", "/proc", "--dev", "/dev"]
ROUTE = '[[route]]\nhost = "api.test"\nallow = ["GET /user"]\n'


def main() -> None:
    with scratch() as box:
        config = box.root / "route.toml"
        config.write_text(ROUTE)
        peer, plain, live, routed, bare = median_seconds(
            30 if QUICK else 300,
            lambda: box.run(*BUBBLEWRAP, "true"),
            lambda: box.run(PROGRAM, "run", "--", "true"),
            lambda: box.run(PROGRAM, "run", "--live", "--", "true"),
            lambda: box.run(PROGRAM, "run", "--config", config, "--", "true"),
            lambda: box.run(*BARE, "true"),
        )
        against = f"against {peer * 1000:.1f} ms"
        report("`run -- true`, times bubblewrap", plain / peer, f"{plain * 1000:.1f} ms {against}", at_most=4)
        report("times a bubblewrap with no /proc or /dev of its own", plain / bare, f"{bare * 1000:.1f} ms")
        report("`run --live -- true`, times bubblewrap", live / peer, f"{live * 1000:.1f} ms {against}")
        report(
            "the same with a route, its CA and its probes", routed / peer, f"{routed * 1000:.1f} ms {against}"
        )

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
