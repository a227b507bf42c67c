"""Mocks of PagerDuty's Events API v2 and of a Slack incoming webhook, which refuse what those refuse."""

import json
import time
from datetime import datetime

ROUTING_KEY = "k" * 32
SLACK_PATH = "/services/T0/B0/made-up"


class PagerDuty:
    """`incidents` has each dedup key's state. `outages` are the answers to give before any other."""

    def __init__(self):
        self.incidents, self.events, self.outages = {}, [], []

    @staticmethod
    def faults(event):
        if len(event.get("routing_key", "")) != 32:
            yield "Length of 'routing_key' is incorrect (should be 32 characters)"
        if event.get("event_action") not in ("trigger", "acknowledge", "resolve"):
            yield "'event_action' is invalid"
        if not 0 < len(event.get("dedup_key", "")) <= 255:
            yield "'dedup_key' is invalid"
        if event.get("event_action") == "trigger":
            payload = event["payload"]
            datetime.fromisoformat(payload["timestamp"])
            if not 0 < len(payload["summary"]) <= 1024 or not payload["source"]:
                yield "'payload.summary' or 'payload.source' is invalid"
            if payload["severity"] not in ("critical", "error", "warning", "info"):
                yield "'payload.severity' is invalid"

    def __call__(self, request):
        if self.outages:
            return self.outages.pop(0)
        assert (request.method, request.path) == ("POST", "/v2/enqueue") and len(request.body) <= 512_000
        event = request.json()
        if errors := list(self.faults(event)):
            return (
                400,
                {},
                {"status": "invalid event", "message": "Event object is invalid", "errors": errors},
            )
        self.events.append(event)
        key, action = event["dedup_key"], event["event_action"]
        if action == "trigger":
            self.incidents[key] = "triggered"
        elif self.incidents.get(key) in ("triggered", "acknowledged"):
            self.incidents[key] = action.removesuffix("e") + "ed"
        return 202, {}, {"status": "success", "message": "Event processed", "dedup_key": key}


class Slack:
    """`outages` are the answers to give before any other. `arrivals` are the times of all requests."""

    def __init__(self):
        self.messages, self.outages, self.arrivals = [], [], []

    def __call__(self, request):
        self.arrivals.append(time.monotonic())
        if self.outages:
            return self.outages.pop(0)
        if request.path != SLACK_PATH:
            return 404, {}, "no_service"
        if request.headers.get_content_type() != "application/json":
            return 400, {}, "invalid_payload"
        message = json.loads(request.body)
        if not message.get("text"):
            return 400, {}, "no_text"
        self.messages.append(message)
        return 200, {}, "ok"
