"""What Slack, PagerDuty and a command are sent, and how their answers are taken."""

import json

import pytest

from support.box import json_lines, wait_for
from support.pagers import ROUTING_KEY, SLACK_PATH, PagerDuty, Slack

CANARY = '[[canary]]\nhost = "vault.test"'
TO_PAGERDUTY = '[[alert]]\ncontact = "on-call"\npagerduty = "env:KEY"'
TO_SLACK = '[[alert]]\ncontact = "team"\nslack = "env:SLACK"'


@pytest.fixture
def pagerduty(box, make_upstream):
    box.env["KEY"] = ROUTING_KEY
    return make_upstream("events.pagerduty.com", handler=PagerDuty())


@pytest.fixture
def slack(box, make_upstream):
    box.env["SLACK"] = "https://hooks.slack.com" + SLACK_PATH
    return make_upstream("hooks.slack.com", handler=Slack())


def send_test(box, **options):
    return box.cli("alert", "test", *box.config_flags(), **options)


def test_every_channel_gets_a_test_in_its_own_form(box, pagerduty, slack):
    command = f'[[alert]]\ncontact = "c"\ncommand = "cat > {box.root}/paged"'
    box.configure(pagerduty.network(slack), TO_PAGERDUTY, TO_SLACK, command)
    send_test(box)
    assert "[TEST]" in slack.handler.messages[0]["text"]
    assert pagerduty.handler.events[0]["payload"]["severity"] == "info"
    assert list(pagerduty.handler.incidents.values()) == ["resolved"]
    assert json.loads((box.root / "paged").read_text())["test"] is True
    assert "SLACK is not set" in send_test(box, env={"SLACK": ""}, expect=1).stdout
    assert list(pagerduty.handler.incidents.values()) == ["resolved"] * 2


def test_a_real_alert_names_its_run_and_pages_until_it_is_acknowledged(box, pagerduty, slack):
    box.configure(pagerduty.network(slack), CANARY, TO_PAGERDUTY, TO_SLACK)
    box.sh("getent hosts vault.test; true")
    [raised] = [event for event in box.events("alert.raised") if not event["test"]]
    assert list(pagerduty.handler.incidents.values()) == ["resolved", "triggered"]
    payload = pagerduty.handler.events[-1]["payload"]
    assert payload["severity"] == "critical" and payload["custom_details"]["run"] == raised["run"]
    message = slack.handler.messages[-1]
    assert all(part in message["text"] for part in ("vault.test", raised["run"], f"alert ack {raised['id']}"))
    assert message["mrkdwn"] is False and message["unfurl_links"] is False
    box.cli("alert", "ack", raised["id"])
    assert pagerduty.handler.incidents["cofferdam-" + raised["id"]] == "acknowledged"


def test_a_test_that_waits_for_a_person_pages_until_then(box, pagerduty):
    box.configure('gate.acknowledge_within = "2m"', pagerduty.network(), TO_PAGERDUTY)
    run = box.start_run("true")
    assert "waiting up to" in run.stderr.readline()
    [(key, state)] = pagerduty.handler.incidents.items()
    assert state == "triggered"
    assert "still open" in box.cli("alert", "ack", key.split("-")[1], env={"KEY": ""}).stderr
    assert run.wait(120) == 0 and pagerduty.handler.incidents == {key: "resolved"}


def test_a_refusal_is_final_and_gives_the_services_reason(box, pagerduty, slack):
    box.configure(pagerduty.network(slack), TO_PAGERDUTY, TO_SLACK)
    wrong = {"KEY": "too-short-a-key", "SLACK": "https://hooks.slack.com/services/revoked"}
    said = send_test(box, env=wrong, expect=1).stdout
    assert "should be 32 characters" in said and "no_service" in said
    assert "too-short" not in said and "revoked" not in said
    assert (len(pagerduty.requests), len(slack.requests)) == (1, 1)


def test_an_outage_is_tried_again_and_retry_after_is_kept(box, pagerduty, slack):
    box.configure(pagerduty.network(slack), TO_PAGERDUTY, TO_SLACK)
    pagerduty.handler.outages.append((500, {}, ""))
    slack.handler.outages.append((429, {"Retry-After": 2}, "rate_limited"))
    send_test(box)
    refused, taken = slack.handler.arrivals
    assert taken - refused >= 2 and list(pagerduty.handler.incidents.values()) == ["resolved"]


def test_pagerdutys_rate_limit_is_not_hammered_and_the_alert_stays_queued(box, pagerduty):
    box.configure(pagerduty.network(), CANARY, TO_PAGERDUTY)
    box.check()
    pagerduty.handler.outages.extend([(429, {}, "")] * 9)
    assert "rate limit" in box.sh("getent hosts vault.test; true").stderr
    assert len(pagerduty.handler.outages) == 8
    pagerduty.handler.outages.clear()
    box.cli("alert", "retry")
    wait_for(lambda: "triggered" in pagerduty.handler.incidents.values())


def test_a_damaged_file_hides_no_other_alert(box):
    box.configure(CANARY)
    box.sh("getent hosts vault.test; true")
    box.write(box.state / "alerts/0123456789ab.json", "")
    listed = box.cli("alert", "list", "--json", expect=2)
    assert [alert["cause"] for alert in json_lines(listed.stdout)] == ["canary"]
    assert "0123456789ab.json" in listed.stderr
