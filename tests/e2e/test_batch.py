"""`cofferdam batch`."""

import json
from pathlib import Path

import pytest

from support.box import json_lines, wait_for
from support.marked import MarkedSleep


def write_jobs(box, **scripts):
    """Each is a shell script, or a script and more keys."""
    pairs = {name: job if isinstance(job, tuple) else (job, {}) for name, job in scripts.items()}
    jobs = [{"id": name, "command": ["sh", "-c", script], **more} for name, (script, more) in pairs.items()]
    return box.write("jobs.jsonl", "".join(json.dumps(job) + "\n" for job in jobs))


def batch(box, *flags, expect=0):
    done = box.cli("batch", "jobs.jsonl", "--json", *box.config_flags(), *flags, expect=expect)
    return {result["id"]: result for result in json_lines(done.stdout)}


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
