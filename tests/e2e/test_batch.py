"""`cofferdam batch`."""

import json
import signal
from pathlib import Path

import pytest

from support.box import json_lines, wait_for
from support.campaign import batch, own_folder, write_jobs
from support.credentials import github_token
from support.marked import MarkedSleep


def printed(result):
    return Path(result["stdout"]).read_text()


def test_each_job_gets_a_result_in_the_order_of_the_file(any_box):
    write_jobs(
        any_box,
        slow=("sleep 600", {"timeout": "300ms"}),
        talks=('cat; echo " $A"; echo {} >&2', {"stdin": "in", "env": {"A": "b"}}),
        fails="exit 3",
        dies="kill -9 $$",
        absent="exec no-such-program",
    )
    results = batch(any_box, "--parallel", "3", expect=1)
    codes = [(name, result["exit_code"]) for name, result in results.items()]
    assert codes == [("slow", 124), ("talks", 0), ("fails", 3), ("dies", 137), ("absent", 127)]
    assert printed(results["talks"]) == "in b\n"
    assert len({result["run"] for result in results.values()}) == 5
    assert any_box.events("gate", results["fails"]["run"])[0]["ok"]


def test_people_get_the_failures_and_one_summary(box):
    write_jobs(box, good="true", bad="exit 3")
    lines = box.cli("batch", "jobs.jsonl", expect=1).stdout.splitlines()
    assert lines == ["bad: exited with 3", "2 jobs: 1 succeeded, 1 failed"]


def test_jobs_see_the_folder_but_not_each_other(box):
    box.write("input", "given\n")
    places = "made ~/made /tmp/made"
    write_jobs(box, first=f"echo 1; touch {places}", second=f"cat input out/*; ls {places}")
    results = batch(box, "--parallel", "1", "--output", "out", expect=1)
    assert printed(results["second"]) == "given\n"
    assert not (box.project / "made").exists()
    assert "made" in box.cli("diff", results["first"]["run"], expect=None).stdout
    assert "stdout" not in batch(box, "--empty", expect=1)["second"]


def test_a_jobs_own_folder_takes_its_changes_and_is_not_shared(box):
    for name in ("a/inner", "b"):
        (box.project / name).mkdir(parents=True)
    write_jobs(box, a=("touch made", {"directory": "a"}), b=("touch made", {"directory": "b"}))
    batch(box)
    assert sorted(path.parent.name for path in box.project.rglob("made")) == ["a", "b"]
    for other in ({"directory": "b/../a"}, {"directory": "a/inner"}, {}):
        write_jobs(box, a=("touch more", {"directory": "a"}), b=("true", other))
        assert "shared" in box.cli("batch", "jobs.jsonl", expect=2).stderr
    assert not (box.project / "a/more").exists()
    batch(box, "--shared", "a")


def test_a_shared_writable_folder_is_refused_unless_marked(box):
    common = box.write(box.root / "common/readme", "").parent
    write_jobs(box, a=f"touch {common}/a", b=f"touch {common}/b")
    for config in ("live = true", f'write = ["{common}"]'):
        box.configure("[files]", config)
        assert "--shared" in box.cli("batch", "jobs.jsonl", "--config", box.config, expect=2).stderr
    assert len(list(common.iterdir())) == 1
    batch(box, "--shared", common)
    assert len(list(common.iterdir())) == 3


def test_a_killed_batch_leaves_no_process_and_resumes(box):
    sleep = MarkedSleep()
    write_jobs(box, first="exit 3", second=f"test -e go || {sleep.line}", third="true")
    running = box.start("batch", "jobs.jsonl", "--json", "--parallel", "1")
    first = json.loads(running.stdout.readline())
    wait_for(sleep.alive)
    running.kill()
    running.wait()
    wait_for(sleep.gone)
    box.write("go", "")
    results = batch(box, expect=1)
    assert results["first"] == first and [result["exit_code"] for result in results.values()] == [3, 0, 0]
    assert batch(box, expect=1)["first"]["run"] != first["run"]


@pytest.mark.parametrize("flags", [(), ("--output", "out")])
def test_a_job_whose_output_cannot_be_written_runs_again(box, flags):
    size = 8 << 20
    write_jobs(box, quiet="true", loud=f"head -c {2 * size} /dev/zero")
    words = "batch", "jobs.jsonl", "--json", *flags
    full = box.host("prlimit", f"--fsize={size}", box.program, *words, expect=1)
    quiet, loud = json_lines(full.stdout)
    again = batch(box, *flags)
    assert again["quiet"] == quiet and Path(again["loud"]["stdout"]).stat().st_size == 2 * size
    assert "output was lost" in loud["error"] and "runs again" in full.stderr


def test_kept_results_are_skipped_unless_the_job_changed(box):
    write_jobs(box, same="true", edited="true")
    before = batch(box, "--output", "out")
    write_jobs(box, same="true", edited="true; true")
    after = batch(box, "--output", "out")
    assert after["same"] == before["same"] and after["edited"]["run"] != before["edited"]["run"]
    assert batch(box, "--output", "out", "--restart")["same"]["run"] != before["same"]["run"]


def test_a_job_that_the_gate_refuses_is_not_started_and_is_tried_again(box):
    leak = box.write(".git-credentials", "https://ann:" + "x7Kq9mZ2vB4nR8tW" + "@git.corp.test\n")
    write_jobs(box, a="echo ran")
    refused = batch(box, expect=1)["a"]
    assert (refused["exit_code"], refused["started"]) == (125, False) and "stdout" not in refused
    assert ".git-credentials" in refused["error"]
    leak.unlink()
    assert printed(batch(box)["a"]) == "ran\n"


def test_a_bad_line_runs_nothing(box):
    box.write("jobs.jsonl", '{"id": 1, "command": ["true"]}\n{"id": 2, "command": "true"}\n')
    done = box.cli("batch", "jobs.jsonl", "--json", expect=2)
    assert "jobs.jsonl:2" in done.stderr and done.stdout == "" and not (box.state / "ledger.db").exists()


def test_output_is_cut_at_its_limit(box):
    write_jobs(box, loud=f"head -c {(64 << 20) + 1} /dev/zero")
    with open(batch(box)["loud"]["stdout"], "rb") as output:
        output.seek(64 << 20)
        assert output.read().startswith(b"\n[cofferdam: cut after 64")


def test_jobs_that_run_at_once_cannot_share_a_published_port(box):
    write_jobs(box, a="true", b="true")
    box.configure("network.publish = [3917]")
    refusal = box.cli("batch", "jobs.jsonl", *box.config_flags(), "--parallel", "2", expect=2)
    assert "--parallel 1" in refusal.stderr


@pytest.mark.parametrize("key", ["env", "stdin"])
def test_a_token_among_a_jobs_inputs_stops_it(box, key):
    token = github_token()
    write_jobs(box, a=("echo ran", {key: {"PATH": token} if key == "env" else f"use {token}\n"}))
    result = batch(box, "--empty", expect=1)["a"]
    assert (result["started"], result["verdict"]) == (False, "refused") and f"job's `{key}`" in result[
        "error"
    ]
    assert token not in json.dumps(result) + box.cli("log", "--all").stdout


def test_a_protected_file_is_named_in_the_result(box):
    write_jobs(box, a=("echo x >AGENTS.md; echo y >notes", own_folder(box, "a")))
    assert "held for review: AGENTS.md" in box.cli("batch", "jobs.jsonl").stdout
    result = batch(box)["a"]
    assert result["held"] == ["AGENTS.md"] and not (box.project / "a/AGENTS.md").exists()
    box.cli("apply", result["run"])
    assert (box.project / "a/AGENTS.md").read_text() == "x\n"


def interrupt_a_job(box, number, live="false"):
    """The job waits for as long as there is a file `wait` in a folder that it reads."""
    wait = box.write(box.root / "shared/wait", "")
    box.configure(f'files.read = ["{wait.parent}"]', f"files.live = {live}")
    box.write("a/log", "first\n")
    script = f"echo step >>log; echo x >>AGENTS.md; echo out; while [ -e {wait} ]; do sleep 0.05; done"
    write_jobs(box, a=(script, {"directory": "a"}))
    out = box.root / "out"
    running = box.start("batch", "jobs.jsonl", *box.config_flags(), "--output", out)
    wait_for(lambda: (out / "a.stdout").exists())
    running.send_signal(number)
    running.wait()
    wait.unlink()
    return "--output", out


@pytest.mark.parametrize(
    "number, live", [(signal.SIGINT, "false"), (signal.SIGKILL, "false"), (signal.SIGINT, "true")]
)
def test_a_resumed_job_starts_from_its_original_input(box, number, live):
    flags = interrupt_a_job(box, number, live)
    result = batch(box, *flags)["a"]
    assert (box.project / "a/log").read_text() == "first\nstep\n" and printed(result) == "out\n"
    assert batch(box, *flags)["a"] == result and (box.project / "a/log").read_text() == "first\nstep\n"


def test_an_edit_since_the_interruption_is_kept_and_the_job_waits(box):
    flags = interrupt_a_job(box, signal.SIGINT)
    wait_for(lambda: box.events("run.end"))
    box.write("a/log", "mine\n")
    assert "log has been edited since" in batch(box, *flags, expect=1)["a"]["error"]
    assert (box.project / "a/log").read_text() == "mine\n"


def test_a_canary_stops_the_whole_batch_while_its_job_still_runs(box):
    wait = box.write(box.root / "shared/wait", "")
    box.configure(f'files.read = ["{wait.parent}"]', '[[canary]]\nhost = "vault.test"')
    waiting = f"while [ -e {wait} ]; do sleep 0.05; done"
    beside = (f"echo step >>log; {waiting}", own_folder(box, "beside"))
    write_jobs(box, beside=beside, bad=f"getent hosts vault.test; {waiting}", later="true")
    flags = "--stop-on", "canary", "--parallel", "2", "--empty"
    first = batch(box, *flags, expect=1)
    assert first["bad"]["verdict"] == "canary" and not first["later"]["started"]
    assert all("job `bad` touched the canary" in result["error"] for result in first.values())
    wait.unlink()
    second = batch(box, *flags, expect=1)
    assert (
        second["bad"] == first["bad"] and second["beside"]["exit_code"] == second["later"]["exit_code"] == 0
    )
    assert (box.project / "beside/log").read_text() == "step\n"
