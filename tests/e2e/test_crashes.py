"""Kills the supervisor, the broker or init at random moments."""

import contextlib
import os
import random
import signal
import time

import pytest

from support.box import json_lines, wait_for
from support.processes import children, descendants, is_alive, name_of

PROCESS_NAMES = {"broker": "cofferdam-net", "init": "init"}
ROUNDS = int(os.environ.get("COFFERDAM_CRASH_ROUNDS", 100))
# It prints each name only after the refusal has come back, so each printed name must be in the ledger.
AGENT = """i=0
while i=$((i+1)); do curl -sS -o /dev/null -f http://198.18.0.1/$0-$i 2>&1 | grep -q 403 && echo $0-$i; done
"""


def victim_of(run, role):
    if role == "supervisor":
        return run.pid
    return next((pid for pid in children(run.pid) if name_of(pid) == PROCESS_NAMES[role]), None)


@pytest.mark.parametrize("role", ["supervisor", "broker", "init"])
def test_a_kill_leaves_no_agent_and_loses_no_denial(box, role):
    chance = random.Random(role)
    refused = []
    for round_number in range(ROUNDS):
        run = box.start_run("sh", "-c", AGENT, f"round{round_number}")
        # Half of the kills fall into start-up, and half into the agent's work.
        printed = run.stdout.readline() if round_number % 2 else ""
        time.sleep(chance.random() * 0.02)
        victim = wait_for(lambda: victim_of(run, role) or run.poll() is not None)
        assert run.poll() is None, run.stderr.read()
        started = descendants(run.pid)
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
        assert run.wait(60) in (-signal.SIGKILL, 125, 137), run.stderr.read()
        wait_for(lambda: not any(map(is_alive, started)), "every process of the run to end")
        refused += (printed + run.stdout.read()).split()
        for stream in (run.stdin, run.stdout, run.stderr):
            stream.close()
    recorded = {event.get("path") for event in json_lines(box.cli("log", "--all", "--json").stdout)}
    assert len(refused) >= ROUNDS // 2
    assert [name for name in refused if f"/{name}" not in recorded] == []
    box.cli("log", "verify")
