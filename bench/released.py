"""Start-up, the broker and the gateway beside the last release, which scripts/bench builds."""

import contextlib
import os
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import broker
import gateway
from startup import ROUTE
from support import PROGRAM, QUICK, Scratch, median_seconds, report, scratch

PROGRAMS = (PROGRAM, Path(os.environ["COFFERDAM_RELEASED"]))
SLOWEST = 1.1
# Two loads on one broker differ by a third at times, so each round is compared with its neighbour.
LOAD_ROUNDS = 2 if QUICK else 9


def with_own_state(box: Scratch, side: int) -> Scratch:
    return Scratch(box.root, box.project, {**box.env, "XDG_STATE_HOME": f"{box.root}/state{side}"})


def compare_starts(box: Scratch) -> None:
    config = box.root / "route.toml"
    config.write_text(ROUTE)
    kinds: dict[str, list[str]] = {"no route": [], "a route": ["--config", str(config)]}
    for name, flags in kinds.items():
        starts = [
            partial(with_own_state(box, side).run, program, "run", *flags, "--", "true")
            for side, program in enumerate(PROGRAMS)
        ]
        ours, theirs = median_seconds(30 if QUICK else 300, *starts)
        detail = f"{ours * 1000:.1f} ms against {theirs * 1000:.1f} ms"
        report(f"start with {name}, times the release", ours / theirs, detail, at_most=SLOWEST)


def compare_brokers(box: Scratch, stack: contextlib.ExitStack) -> None:
    upstream = broker.free_port()
    arguments = broker.prepare(box, upstream)[1:]
    broker.start_nginx(box, stack, "upstream", upstream, upstream, broker.UPSTREAM.format(sink=upstream))
    shells = []
    for side, program in enumerate(PROGRAMS):
        run = broker.started(with_own_state(box, side), program, *arguments, "sh", cwd=box.project)
        shells.append(broker.shell_of(stack.enter_context(run)))
        shells[-1]("hey -n 500 -c 50 https://api.test/user")
    loads: dict[str, Callable[[broker.Shell], float]] = {
        "keep-alive": lambda shell: broker.requests_a_second(shell, "https://api.test", ""),
        "new connections": lambda shell: broker.requests_a_second(
            shell, "https://api.test", "-disable-keepalive"
        ),
        "bulk": lambda shell: broker.mib_a_second(shell, "https://api.test/bulk", broker.BULK_MIB),
    }
    for name, load in loads.items():
        rounds = [[load(shell) for shell in shells] for _ in range(LOAD_ROUNDS)]
        ours, theirs = (statistics.median(rates[side] for rates in rounds) for side in (0, 1))
        detail = f"{ours:.0f} against {theirs:.0f} a second"
        ratio = statistics.median(rates[1] / rates[0] for rates in rounds)
        report(f"broker, {name}: time over the release's", ratio, detail, at_most=SLOWEST)


def compare_gateways(box: Scratch) -> None:
    policy, note = gateway.prepare(box)

    def measure_once() -> list[float]:
        with contextlib.ExitStack() as stack:
            calls = [
                stack.enter_context(
                    gateway.client(with_own_state(box, side), gateway.gated(box, program, policy), note)
                )
                for side, program in enumerate(PROGRAMS)
            ]
            median_seconds(gateway.CALLS // 3, *calls)
            times = median_seconds(gateway.CALLS, *calls)
        return times

    starts = [measure_once() for _ in range(gateway.STARTS)]
    ours, theirs = (statistics.mean(times[side] for times in starts) for side in (0, 1))
    detail = f"{ours * 1e6:.0f} µs against {theirs * 1e6:.0f} µs"
    report("a call through the gateway, times the release", ours / theirs, detail, at_most=SLOWEST)


def main() -> None:
    with scratch() as box:
        compare_starts(box)
        compare_gateways(box)
        with contextlib.ExitStack() as stack:
            compare_brokers(box, stack)


if __name__ == "__main__":
    main()
