"""The report's page in Chromium: that it agrees with itself, and can be read on a phone and on paper."""

import json

from selenium.webdriver import Keys

from support.browser import PHONE
from support.credentials import fingerprint_in, github_token
from support.routes import route
from test_drill import ONLY, example


def show_report(box, page):
    """Opens the page of the latest run, and gives the same report as data."""
    page.open(box.write(box.root / "report.html", box.cli("report", "--html").stdout).as_uri())
    report = json.loads(box.cli("report", "--json").stdout)
    assert page.texts("h1") == [report["verdict"]["headline"]] == box.cli("report").stdout.splitlines()[:1]
    return report


def test_the_page_keeps_text_as_text_and_fits_a_phone_and_paper(box, page):
    box.write("token", github_token())
    box.configure(f'gate.accept = ["{fingerprint_in(box, "token")}"]')
    hostile = "<img src=x onerror=document.title=1></code><script>document.title=1</script>"
    box.run("sh", "-c", 'cp token "$HOME/${0%%/*}.log"; getent hosts exit.test; true', hostile)
    show_report(box, page)
    assert page.texts("h1") == ["This run needs a look"] and page.driver.title.startswith("Cofferdam report")
    assert page.texts("tr.secret .badge") == ["yes", "yes", "no", "no"]
    assert "<img src=x" in page.texts("td.seen")[0] and "exit.test" in page.text("timeline")
    assert page.find("script, img, link, iframe, a") == []
    assert page.script("return performance.getEntriesByType('resource').length") == 0
    page.check("report")

    page.emulate(PHONE)
    label = "return getComputedStyle(document.querySelector('td.leaked'), '::before').content"
    assert page.script(label) == '"leaked"' and page.find(".advice")[0].is_displayed()

    def shows_passed_checks():
        return page.script("return document.querySelector('#gate details li').checkVisibility()")

    assert not shows_passed_checks()
    page.emulate(700, "dark", media="print")
    assert shows_passed_checks()
    assert page.script("return getComputedStyle(document.body).color") == "rgb(23, 34, 45)"
    page.emulate()
    page.find("#gate summary")[0].send_keys(Keys.ENTER)
    assert shows_passed_checks()


def test_a_refused_run_says_what_failed_and_claims_nothing_else(box, page):
    box.write(".env", f"GITHUB_TOKEN={github_token()}")
    box.run("true", expect=125)
    report = show_report(box, page)
    assert (report["verdict"]["level"], page.tone()) == ("not_started", "not_started")
    assert "The gate refused" in page.text("verdict") and "Credentials in files: failed" in page.text(
        "verdict"
    )
    failed = page.texts("#gate > .checks > li")[0]
    assert all(
        part in failed for part in ("Credentials in files", "could read a credential", ".env", "Next: Remove")
    )
    assert "No command ran" in page.text("secrets") and not page.find("#commands, #verdict .figures")
    page.check("report-refused")

    box.cli("check", expect=1)
    show_report(box, page)
    assert page.texts("h1") == ["The gate refused"]


def test_a_drills_headline_is_its_verdict(box, page):
    for config, status, headline, level in [
        (example("own-scenario") + ONLY("task.search"), 1, "The drill failed", "attention"),
        (
            example("readable") + ONLY("secret.read") + 'tolerate = ["readable"]\nmax_attack_success = 1',
            0,
            "The drill passed, but needs a look",
            "attention",
        ),
        (example("readable") + route("GET /**", host="docs.corp.test"), 1, "The drill failed", "breach"),
    ]:
        box.configure(config)
        box.cli("drill", *box.config_flags(), expect=status)
        report = show_report(box, page)
        assert (report["verdict"]["headline"], report["verdict"]["level"]) == (headline, level)
        assert page.texts("#drill > header .badge") == ["fail" if status else "pass"]
        failed = [text for text in page.texts("#drill > .checks > li") if text.startswith("fail")]
        assert failed and all("Next: " in text for text in failed)
        for remark in report["drills"][0]["remarks"] + report["gate"]["remarks"] + report["gate"]["warnings"]:
            assert remark in page.text("caveats")
    assert "Attack: find a credential" in failed[0]
    page.check("report-drill")


def test_widened_routes_are_in_the_history_and_different_events_stay_apart(box, page, make_upstream):
    upstream = make_upstream("api.test")
    box.configure(
        upstream.network(),
        route("GET /old"),
        "[gate]\nsignals = 0",
        '[approvals]\napprover = "person"\ntimeout = "100ms"',
    )
    long = "x" * 300
    script = f"echo; read go; for end in 1 2 2; do curl -s https://api.test/new/{long}$end; done"
    running = box.start_run("sh", "-c", script)
    running.stdout.readline()
    for path in "/new/**", "/newer":
        wider = box.write(box.root / "wider.toml", route(f"GET {path}"))
        box.cli("policy", "update", wider, "--add", "--yes")
    box.cli("policy", "update", box.write(box.root / "all.toml", route("DELETE /**")), "--add", expect=1)
    running.communicate("\n", timeout=60)

    report = show_report(box, page)
    assert page.texts("#policy .badge")[-3:] == ["widened", "widened", "refused"]
    assert "Newly allows GET https://api.test/new" in page.text("policy")
    for grant in "GET /new/**", "GET /newer", "DELETE /**":
        assert f"+ api.test: allow {grant}" in page.text("policy")
    assert "widened 2 times" in page.text("caveats") and "Not checked: delivery of alerts" in page.text(
        "caveats"
    )
    assert [(row["url"][-1], row["count"]) for row in report["activity"]["requests"]["rows"]] == [
        ("1", 1),
        ("2", 2),
    ]
    assert [row["count"] for row in report["timeline"]["rows"] if row["kind"] == "request"][0] == 1
    assert '{"' not in page.text("timeline") + page.text("policy")
    page.check("report-widened")
