"""The console in Chromium: what needs an operator now, and that one click has one effect."""

import json
import signal
import time

import pytest
from selenium.webdriver import ActionChains, Keys

from support.box import wait_for
from support.browser import PHONE
from support.pagers import ROUTING_KEY, SLACK_PATH, PagerDuty, Slack
from support.service import Service
from test_ledger_faults import connect

MARKUP = '<img src=x onerror="document.title=1">'
CANARY = '[[canary]]\nhost = "vault.corp.test"'
ASKING = 'rules = [{effect = "ask", tool = "pay"}]'


@pytest.fixture
def serve(box, page):
    """Gives the service, a user with a sandbox, and the operator who is logged in."""

    def start(*config):
        box.configure(*config)
        service = Service(box)
        ann, boss = service.user("ann"), service.user("boss", "operator", "approver")
        ann.create()
        page.log_in(service, boss)
        return service, ann, boss

    return start


def ask_to_pay(user, amount, label="work"):
    call = {"tool": "pay", "arguments": {"amount": amount}}
    return user.send("POST", f"/v1/sandboxes/{label}/decisions", call)


def open_alerts(boss):
    return boss.get("/v1/alerts?open=true")["alerts"]


def test_an_operator_approves_and_acknowledges(box, page):
    box.configure('rules = [{effect = "allow", tool = "*"}]', CANARY)
    service = Service(box)
    ann, boss = service.user("ann"), service.user("boss", "operator", "approver")
    ann.create(policy={"rules": []})
    ann.decide(MARKUP + "\u202e")
    ann.sh("getent hosts vault.corp.test")
    widening = ann.send("PUT", "/v1/sandboxes/work/policy", {"rules": [{"effect": "allow", "tool": "pay"}]})

    page.log_in(service, boss)
    page.shows("verdict", "1 alert to acknowledge, 1 question to answer")
    page.shows("runs", "ann/work")
    page.shows("denials", MARKUP + "\\u{202e}")
    assert not page.find("img") and page.driver.title.startswith("(2) Now")
    page.shows("alerts", "vault.corp.test", "Not delivered to anybody")
    page.check("now")

    page.press("approvals", "Approve")
    assert json.load(widening.getresponse())["approved_by"] == "boss"
    page.shows("approvals", "Approved")
    page.press("alerts", "Acknowledge")
    page.shows("verdict", "Nothing needs you")
    assert [alert["acknowledged_by"] for alert in boss.get("/v1/alerts")["alerts"]] == ["boss"]


def test_held_requests_get_each_answer_and_the_runs_page_sums_them_up(box, page, make_upstream):
    docs = make_upstream("docs.corp.test")
    box.configure(docs.network() + "ask = true")
    service = Service(box)
    boss = service.user("boss", "operator", "approver")
    fetch = "curl -so /dev/null -w '%{http_code} ' https://docs.corp.test/$path"
    running = box.start_run("sh", "-c", f"for path in a b b c d; do {fetch}; done; echo > note")
    page.log_in(service, boss)
    page.shows("approvals", "GET https://docs.corp.test/a")
    page.check("held")
    for label, done in [
        ("Allow once", "Allowed once"),
        ("Allow for this run", "Allowed for this run"),
        ("Always allow", "saved in the config"),
        ("Deny", "Denied"),
    ]:
        page.press("approvals", label)
        page.shows("approvals", done)
    assert running.communicate(timeout=60)[0] == "200 200 200 200 403 "
    assert "GET /c" in box.config.read_text() and "GET /b" not in box.config.read_text()

    page.go(f"#/runs/{box.events('run.end')[0]['run']}")
    page.shows("summary", "docs.corp.test (4)", "curl (5)")
    page.shows("policy", "One request, approved by boss", "docs.corp.test: allow GET /b", "saved a yes")
    page.check("run-held")


def test_a_frozen_run_looks_frozen_and_only_an_operator_thaws_it(serve, page):
    _, ann, boss = serve(CANARY, 'action = "freeze"')
    run = ann.get("/v1/sandboxes/work")["run"]
    script = "getent hosts vault.corp.test; sleep 1; echo on"
    command = ann.send("POST", "/v1/sandboxes/work/commands", {"command": ["sh", "-c", script]})
    page.shows("stuck", "frozen", "ann/work")
    page.press("alerts", "Acknowledge")
    page.until(lambda: page.texts("h1") == ["1 run frozen"])
    assert page.tone() == "alarm"
    page.check("frozen")
    ann.post(f"/v1/runs/{run}/thaw", expect=403)

    page.press("stuck", "Thaw")
    assert b'"on\\n"' in command.getresponse().read()
    page.press("runs", "Freeze")
    page.press("stuck", "Thaw")
    page.shows("verdict", "Nothing needs you")
    assert boss.get(f"/v1/runs/{run}")["state"] == "live"


def test_a_service_that_hangs_is_announced_on_every_view(serve, page):
    service, _, _ = serve()
    page.shows("verdict", "Nothing needs you")
    service.process.send_signal(signal.SIGSTOP)
    stopped = time.monotonic()
    page.shows("problem", "The service does not answer. What you see is from")
    assert time.monotonic() - stopped < 30
    assert page.tone() == "alarm" and page.driver.title.startswith("(!)")
    page.check("hung")
    page.go("#/runs")
    assert "does not answer" in page.text("problem") and "There are no" not in page.text("view")
    service.process.send_signal(signal.SIGCONT)
    page.until(lambda: page.text("problem") == "")
    page.shows("runs", "ann/work")


def test_a_run_that_hangs_is_named_and_hides_no_question(box, serve, page):
    _, ann, _ = serve(ASKING)
    hung = box.start_run("sh", "-c", "echo; exec cat")
    hung.stdout.readline()
    hung.send_signal(signal.SIGSTOP)
    asking = ask_to_pay(ann, 5)
    page.shows("verdict", "1 run not answering", "1 question to answer")
    page.shows("stuck", "exec cat")
    hung.kill()
    page.go("#/runs")
    page.shows("runs", "cut off")
    asking.close()


def test_an_undelivered_alert_says_so_and_a_test_raises_no_alarm(box, serve, page, make_upstream):
    box.env.update(KEY=ROUTING_KEY, SLACK="https://hooks.slack.com" + SLACK_PATH)
    pagerduty = make_upstream("events.pagerduty.com", handler=PagerDuty())
    slack = make_upstream("hooks.slack.com", handler=Slack())
    _, ann, boss = serve(
        pagerduty.network(slack),
        CANARY,
        '[[alert]]\ncontact = "on-call"\npagerduty = "env:KEY"',
        '[[alert]]\ncontact = "team"\nslack = "env:SLACK"',
    )
    page.shows("tests", "Delivered to on-call", "Delivered to team")
    assert page.texts("h1") == ["Nothing needs you"] and page.tone() == "pass"

    slack.handler = lambda request: (410, {}, "channel_is_archived")
    ann.sh("getent hosts vault.corp.test")
    run = ann.get("/v1/sandboxes/work")["run"]
    page.shows("alerts", f"in run {run} of ann/work", "Delivered to on-call", "channel_is_archived")
    assert "Not delivered to team (slack)" in page.text("alerts")
    page.shows("verdict", "1 alert did not reach every contact")
    page.check("undelivered")

    [alert] = open_alerts(boss)
    page.press("alerts", "Acknowledge")
    wait_for(lambda: pagerduty.handler.incidents["cofferdam-" + alert["id"]] == "acknowledged")
    box.cli("alert", "test", *box.config_flags(), expect=1)
    page.until(lambda: page.texts("h1") == ["1 test alert not delivered"])
    assert page.tone() == "attention"


def test_damage_is_named_while_the_rest_shows(box, serve, page):
    _, ann, _ = serve(CANARY)
    ann.sh("getent hosts vault.corp.test")
    box.write(box.state / "alerts/0123456789ab.json", "")
    page.shows("faults", "An alert is damaged", "0123456789ab.json")
    page.shows("alerts", "vault.corp.test")
    page.shows("runs", "ann/work")
    page.check("damaged")
    page.go("#/alerts")
    page.shows("alerts", "0123456789ab.json", "vault.corp.test")


def test_a_chain_that_breaks_later_is_the_first_thing_said(box, page):
    box.sh("getent hosts out.test; true")
    [start] = box.events("run.start")
    service = Service(box)
    page.log_in(service, service.user("boss", "operator"), f"#/runs/{start['run']}")
    page.shows("verdict", "The run tried to get out, and was stopped")
    assert page.tone() == "attention"
    with connect(box) as ledger:
        ledger.execute("DELETE FROM events WHERE kind = 'dns'")
    page.shows("problem", "The ledger does not verify")
    page.shows("verdict", "The record is broken")
    page.go("#/")
    page.until(lambda: page.texts("h1") == ["The record is broken"])


def test_a_double_click_has_one_effect(serve, page):
    _, ann, boss = serve(ASKING, CANARY, '[[canary]]\nhost = "safe.corp.test"')
    ann.sh("getent hosts vault.corp.test; getent hosts safe.corp.test")
    asking = [ask_to_pay(ann, amount) for amount in (1, 2)]
    page.shows("verdict", "2 alerts to acknowledge, 2 questions to answer")
    for part, label, left in ("approvals", "Deny", "1 question"), ("alerts", "Acknowledge", "1 alert"):
        pointer = ActionChains(page.driver)
        pointer.double_click(page.control(part, label)).perform()
        # However slow the second click is, and however the list has changed by then.
        page.shows("verdict", left)
        page.until(lambda: not page.find("[aria-disabled]"))
        pointer.click().perform()
    page.until(lambda: "Sending" not in page.text("view"))
    assert (len(open_alerts(boss)), len(boss.get("/v1/approvals")["approvals"])) == (1, 1)
    for link in asking:
        link.close()


def test_a_button_that_has_just_moved_takes_no_click(serve, page):
    _, ann, boss = serve(ASKING)
    asking = [ask_to_pay(ann, amount) for amount in (1, 2)]
    page.shows("verdict", "2 questions")
    page.until(lambda: not page.find("[aria-disabled]"))
    page.script("""
        const list = document.querySelector("#approvals ul");
        const click = () => { list.querySelector(".primary").click(); document.body.dataset.clicked = 1; };
        new MutationObserver(click).observe(list, { childList: true });""")
    first = min(
        boss.get("/v1/approvals")["approvals"], key=lambda question: question["expires"] + question["id"]
    )
    boss.post(f"/v1/runs/{first['run']}/approvals/{first['id']}", {"approved": False})
    page.until(lambda: page.find("body[data-clicked]"))
    page.press("approvals", "Deny")
    assert [json.load(link.getresponse())["decision"] for link in asking] == ["deny", "deny"]


def test_a_yes_that_comes_too_late_is_an_error_in_view(serve, page):
    _, ann, boss = serve(ASKING, '[approvals]\ntimeout = "10s"')
    asking = ask_to_pay(ann, "x " * 900)
    page.emulate(PHONE, height=500)
    page.shows("approvals", "pay")
    # As in a tab that has not been refreshed since.
    page.driver.execute_cdp_cmd("Network.enable", {})
    page.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/v1/overview"]})
    assert json.load(asking.getresponse())["decision"] == "deny"
    page.shows("problem", "does not answer")
    page.press("approvals", "Approve")
    late = "Not approved: the question is closed, because no answer came in time."
    page.shows("problem", late)
    assert page.script("return scrollY") > 500 and page.in_view("#problem")

    page.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})
    page.shows("verdict", "Nothing needs you")
    assert late in page.text("problem") and late in page.text("approvals")
    page.check("too-late")
    page.press("problem", "Dismiss")
    page.until(lambda: page.text("problem") == "")


def test_the_keyboard_alone_answers_and_searches(serve, page):
    _, ann, _ = serve(ASKING)
    asking = ask_to_pay(ann, 5)
    page.control("approvals", "Approve")

    def tab_to(wanted):
        for _ in range(30):
            ActionChains(page.driver).send_keys(Keys.TAB).perform()
            if (
                page.script("return document.activeElement.name || document.activeElement.innerText")
                == wanted
            ):
                return
        raise AssertionError(f"Tab never reaches {wanted}")

    tab_to("Approve")
    assert page.script("return getComputedStyle(document.activeElement).outlineStyle") == "solid"
    ActionChains(page.driver).send_keys(Keys.ENTER, Keys.ENTER).perform()
    assert json.load(asking.getresponse())["decision"] == "allow"
    page.shows("verdict", "Nothing needs you")
    assert page.script("return document.activeElement.innerText") == "Approved"

    page.go("#/runs")
    page.shows("runs", "ann/work")
    tab_to("q")
    ActionChains(page.driver).send_keys("no such").perform()
    ann.sh("echo later")
    page.shows("runs", "echo later")
    ActionChains(page.driver).send_keys(" thing", Keys.ENTER).perform()
    page.shows("runs", "There are no such runs")
    assert page.driver.current_url.endswith("#/runs?q=no+such+thing")


def test_nobody_is_offered_a_yes_to_their_own_question(box, page):
    box.configure(ASKING)
    service = Service(box)
    dana = service.user("dana", "user", "approver")
    dana.create()
    asking = ask_to_pay(dana, 5)
    page.log_in(service, dana)
    page.shows("approvals", "another approver must say yes")
    assert page.texts("#approvals button") == ["Deny"]
    assert [text.rstrip("1") for text in page.texts("nav a")] == ["Now", "Runs", "Questions"]
    asking.close()
