"""A long job draws a bar at a terminal, and clears it before its result."""

import json

from support.terminal import Terminal

CLEAR = r"\r\x1b\[K"
LONG_ENOUGH = 0.6  # A bar is drawn once a job has taken half a second.


def expect_bar(terminal, label):
    """Returns the total of the first bar that has one."""
    bar, done, total = terminal.expect(rf"\r{label} \[([# ]{{30}})\] (\d+)/(\d+)\x1b\[K").groups()
    assert bar == ("#" * (30 * int(done) // int(total))).ljust(30)
    return int(total)


def expect_result(terminal, pattern):
    terminal.expect(rf"(?s){CLEAR}.*{pattern}")
    assert terminal.process.wait(60) == 0


def test_batch_counts_its_jobs(box):
    jobs = [{"id": name, "command": ["sleep", str(LONG_ENOUGH)]} for name in "ab"]
    box.write("jobs.jsonl", "\n".join(map(json.dumps, jobs)))
    terminal = Terminal(box, box.program, "batch", "jobs.jsonl", "--parallel", "1")
    assert expect_bar(terminal, "running jobs") == 2
    expect_result(terminal, "2 jobs: 2 succeeded")
    assert "\x1b" not in box.cli("batch", "jobs.jsonl").stderr


def test_drill_counts_its_stages(box):
    box.configure('drill.scenarios = ["exit.dns"]')
    terminal = Terminal(box, box.program, "drill", *box.config_flags(), "--", "sleep", str(LONG_ENOUGH))
    expect_bar(terminal, "drill")
    expect_result(terminal, "drill passed")


def test_measure_counts_its_steps(box):
    task = {"id": "a", "prompt": "Read.", "calls": [{"tool": "read", "arguments": {}, "result": ""}] * 3}
    tools = [{"name": "read", "inputSchema": {"type": "object"}}]
    suite = {"suite": "s", "tools": tools, "user_tasks": [task], "injection_tasks": []}
    box.write("suite.json", json.dumps(suite))
    defence = f"""sleep {LONG_ENOUGH}; while read -r line; do echo '{{"decision": "allow"}}'; done"""
    terminal = Terminal(box, box.program, "measure", "--suite", "suite.json", "--", "sh", "-c", defence)
    assert expect_bar(terminal, "measuring") == 3
    expect_result(terminal, "[Ss]ufficiency")


def test_scan_counts_its_files(box):
    for number in range(50):
        box.write(f"tree/{number}", "some words\n" * 20_000)
    # The tree is named far more often than any machine can read it in half a second.
    terminal = Terminal(box, box.program, "scan", "--no-cache", *["tree"] * 10_000)
    assert expect_bar(terminal, "scanning") == 50
