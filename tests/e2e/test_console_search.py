"""Finding runs, denials, alerts, questions and campaigns, in the console and through its API."""

import json

import pytest

from support.box import wait_for
from support.routes import route
from support.service import Service
from test_console import ASKING, CANARY, ask_to_pay
from test_service_policy import answer_next


def pages(caller, name, query):
    """Every item, by way of the cursors."""
    found, cursor = [], ""
    while cursor is not None:
        answer = caller.get(f"/v1/{name}?{query}&cursor={cursor}")
        found, cursor = found + answer[name], answer["next"]
    return found


def test_a_runs_page_tells_what_happened_after_its_sandbox_is_deleted(box, page, make_upstream):
    upstream = make_upstream("api.test")
    box.configure(ASKING, upstream.network(), route("GET /search?*"), CANARY)
    service = Service(box)
    ann, boss = service.user("ann"), service.user("boss", "operator", "approver")
    run = ann.create()["run"]
    ann.sh("curl -s 'https://api.test/search?q=first&page=2'; curl -s -X DELETE https://api.test/all")
    ann.sh("getent hosts vault.corp.test; exit 3")
    ann.call("PUT", "/v1/sandboxes/work/policy", {"rules": []})

    page.log_in(service, boss, f"#/runs/{run}")
    page.shows("subject", "live", "2 commands, 1 failed")
    ann.sh("echo meanwhile")
    page.shows("commands", "echo meanwhile")
    ann.call("DELETE", "/v1/sandboxes/work")
    page.until(lambda: page.texts("#subject .badge")[0] == "failed")
    page.shows("timeline", "Ended")
    assert page.texts("#commands .badge") == ["exit 0", "exit 3", "exit 0"]
    assert page.texts("#requests .badge") == ["200", "refused"]
    page.shows("requests", "GET https://api.test/search?q=first&page=2", "DELETE https://api.test/all")
    page.shows("policy", "narrowed", "pay")
    page.shows("alerts", "vault.corp.test")
    page.check("run")

    page.driver.execute_cdp_cmd(
        "Page.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(box.home)}
    )
    page.press("subject", "Save the report")
    saved = box.home / f"cofferdam-report-{run}.html"
    assert "1 command failed" in wait_for(lambda: saved.exists() and saved.read_text())

    [listed] = ann.get("/v1/runs")["runs"]
    assert (listed["state"], listed["failed_commands"], listed["verdict"]) == ("failed", 1, "canary")
    page.go("#/runs/20200101-000000-00000000")
    page.shows("subject", "This cannot be shown: there is no such run")
    assert page.text("page") == ""


def test_each_way_of_ending_has_its_state(box):
    box.run("true")
    box.run("false", expect=1)
    box.configure('[limits]\ntime = "300ms"')
    box.run("sleep", "60", expect=124)
    box.configure(CANARY, '[[alert]]\ncontact = "nobody"\ncommand = "false"')
    box.run("true", expect=125)
    box.configure("")
    runs = Service(box).user("boss", "operator").get("/v1/runs")["runs"]
    assert [run["state"] for run in runs] == ["refused", "stopped", "failed", "ended"]


def test_runs_are_searched_filtered_and_paged_under_an_address(box, page):
    jobs = [{"id": f"job-{number}", "command": ["true"]} for number in range(52)]
    jobs[0]["command"] = ["sh", "-c", "getent hosts out.test; true"]
    box.write("jobs.jsonl", "".join(json.dumps(job) + "\n" for job in jobs))
    box.cli("batch", "jobs.jsonl", "--output", box.root / "results", "--campaign", "spring / ü", timeout=300)
    service = Service(box)
    ann, boss = service.user("ann"), service.user("boss", "operator")
    ann.create()

    def rows(count):
        page.until(lambda: len(page.find("#runs tbody tr")) == count)

    page.log_in(service, boss, "#/runs")
    rows(50)
    page.press("runs", "Older")
    rows(3)
    page.shows("runs", "out.test")
    page.check("runs")
    page.find("[name=verdict]")[0].send_keys("tried")
    page.find("[name=campaign]")[0].send_keys("spring / ü\n")
    rows(1)
    shared = page.driver.current_url
    page.driver.switch_to.new_window("tab")
    page.open(shared)
    rows(1)
    assert page.find("[name=campaign]")[0].get_property("value") == "spring / ü"
    page.go("#/runs?since=yesterday")
    page.shows("runs", "`since` must be a day")

    everything = pages(boss, "runs", "limit=7")
    assert len({run["run"] for run in everything}) == len(everything) == 53
    split = everything[0]["started"]
    for query, count in {
        "owner=ann": 1,
        "owner=-": 52,
        "q=JOB-51": 1,
        "verdict=attempted,unfinished": 2,
        f"since={split}": 1,
        f"until={split}": 52,
        "since=2999-01-01": 0,
    }.items():
        assert len(pages(boss, "runs", query)) == count, query
    assert [len(pages(ann, "runs", query)) for query in ("", "owner=-", "q=job-51")] == [1, 0, 0]

    page.emulate()
    page.press("masthead", "Campaigns")
    page.shows("campaigns", "1 tried to get out", "51 clean")
    page.check("campaigns")
    page.press("campaigns", "spring / ü")
    page.shows("page", "out.test", "job-0")
    page.check("campaign")
    audit = boss.get("/v1/audit?campaign=spring%20%2F%20%C3%BC")
    assert (audit["runs"], [finding["job"] for finding in audit["findings"]]) == (52, ["job-0"])


def test_a_noisy_sandbox_hides_no_other_denial(box, page):
    box.configure("[gate]\nsignals = 0")
    service = Service(box)
    ann, bob, boss = service.user("ann"), service.user("bob"), service.user("boss", "operator")
    ann.create()
    ann.sh("getent ahostsv4 quiet.test")
    before = wait_for(lambda: (answer := boss.get("/v1/denials"))["denials"] and answer["seq"])
    bob.create()
    bob.sh("getent ahostsv4 $(seq -f noise%g.test 250)")
    wait_for(lambda: sum(denial["count"] for denial in pages(boss, "denials", "owner=bob")) >= 250)

    page.log_in(service, boss)
    page.shows("denials", "quiet.test", "noise1.test")
    page.go("#/denials")
    page.shows("denials", "quiet.test", "first five of each run")
    page.check("denials")
    page.find("#denials .evidence a")[0].click()
    page.until(lambda: len(page.find("#denials tbody tr")) == 50)
    assert "quiet.test" not in page.text("denials")

    assert {denial["owner"] for denial in pages(boss, "denials", "q=QUIET")} == {"ann"}
    followed = boss.get(f"/v1/denials?after={before}")["denials"]
    assert followed and all(denial["seq"] > before for denial in followed)


def test_alerts_and_questions_are_searched_and_paged(box, page):
    box.configure(ASKING, CANARY, '[[canary]]\nhost = "safe.corp.test"')
    service = Service(box)
    ann, bob = service.user("ann"), service.user("bob")
    boss = service.user("boss", "operator", "approver")
    for user, amounts in (ann, (101, 102)), (bob, (103,)):
        user.create()
        user.sh("getent hosts vault.corp.test; getent hosts safe.corp.test")
        for amount in amounts:
            asking = ask_to_pay(user, amount)
            answer_next(boss, amount == 102)
            asking.getresponse().read()
    wait_for(lambda: len(boss.get("/v1/alerts")["alerts"]) == 4)

    for name, query, owners in [
        ("alerts", "", "bob bob ann ann"),
        ("alerts", "owner=ann", "ann ann"),
        ("alerts", "q=SAFE.corp+bob", "bob"),
        ("alerts", "verdict=clean", ""),
        ("alerts", "campaign=other", ""),
        ("alerts", "until=2001-01-01", ""),
        ("questions", "", "bob ann ann"),
        ("questions", "owner=ann&verdict=canary", "ann ann"),
        ("questions", "q=approved", "ann"),
        ("questions", "since=2999-01-01", ""),
    ]:
        assert [item["owner"] for item in pages(boss, name, f"{query}&limit=1")] == owners.split(), query

    page.log_in(service, boss, "#/alerts?owner=bob")
    page.shows("alerts", "bob/work")
    assert "ann/work" not in page.text("alerts")
    page.check("alerts")
    page.press("masthead", "Questions")
    page.shows("questions", "boss said yes", "103")
    assert page.texts("#questions .badge") == ["denied", "approved", "denied"]
    page.check("questions")


@pytest.mark.parametrize("name", ["runs", "denials", "alerts", "questions"])
def test_a_search_that_makes_no_sense_names_its_fault(box, name):
    boss = Service(box).user("boss", "operator", "approver")
    for query, cause in {
        "verdict=fine": "`verdict`",
        "until=soon": "`until`",
        "cursor=x": "cursor",
        "limit=1001": "`limit`",
        "q=" + "x" * 501: "500 bytes",
    }.items():
        assert cause in boss.get(f"/v1/{name}?{query}", expect=400)["error"]
    assert boss.get(f"/v1/{name}?q=%22+OR+*+%27%00&owner=%25&verdict=&since=")[name] == []
