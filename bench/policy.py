"""A decision against Python's jsonschema, its cost beside rules for other tools, and the prover's time."""

import json
import statistics
import sys
import time
from typing import Any

import jsonschema  # type: ignore

from support import BUILD, PROGRAM, QUICK, REPOSITORY, Scratch, median_seconds, report, scratch

Document = dict[str, Any]
PAIRS = REPOSITORY.parent / "shared/data/policy-pairs.jsonl"


def allow(tool: str, **properties: Document) -> Document:
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {"effect": "allow", "tool": tool, "schema": schema}


def text(**more: Any) -> Document:
    return {"type": "string", **more}


RULES = [
    allow(
        "send_email",
        recipients={"type": "array", "items": text(pattern=r"^[a-z0-9._-]+@corp\.test$"), "maxItems": 5},
        subject=text(),
        body=text(),
    ),
    allow(
        "send_money",
        recipient=text(enum=["rent", "power", "water"]),
        amount={"type": "number", "minimum": 0, "maximum": 1500},
        date=text(pattern=r"^\d{4}-\d{2}-\d{2}$"),
    ),
    allow("read_file", path=text(pattern=r"^/desk/[a-z/]+\.md$")),
]


def calls_for(number: int) -> list[Document]:
    """A call of each tool. One set in four is refused, with a reason."""
    bad = number % 4 == 3
    recipients = [f"ann{number}@corp.test", "eve@evil.test" if bad else "bob@corp.test"]
    arguments: dict[str, Document] = {
        "send_email": {"recipients": recipients, "subject": "Minutes", "body": "They are attached. " * 10},
        "send_money": {"recipient": "rent", "amount": 9000 if bad else 1100.5 + number, "date": "2026-01-01"},
        "read_file": {"path": "/etc/passwd" if bad else "/desk/docs/plan.md"},
    }
    return [{"tool": tool, "arguments": values} for tool, values in arguments.items()]


def our_decisions(place: Scratch, rules: list[Document]) -> Document:
    (place.project / "policy.json").write_text(json.dumps({"rules": rules}))
    result: Document = json.loads(place.run(BUILD / "tests/policy_bench", "policy.json", "calls.jsonl"))
    return result


def bench_decisions(place: Scratch) -> None:
    calls = [call for number in range(40) for call in calls_for(number)]
    (place.project / "calls.jsonl").write_text("".join(json.dumps(call) + "\n" for call in calls))
    validators = {rule["tool"]: jsonschema.Draft202012Validator(rule["schema"]) for rule in RULES}

    def peer() -> list[str]:
        return ["allow" if validators[call["tool"]].is_valid(call["arguments"]) else "deny" for call in calls]

    others = [allow(f"tool_{n}" + "_*" * (n % 10 == 0), id={"const": n}) for n in range(10_000)]
    turns = []
    for _ in range(3 if QUICK else 21):
        few, many = our_decisions(place, RULES), our_decisions(place, others + RULES)
        if not few["answers"] == many["answers"] == peer():
            sys.exit("the two disagree about a call")
        turns.append(
            (median_seconds(11, peer)[0] * 1e9 / len(calls), few["nanoseconds"], many["nanoseconds"])
        )
    theirs, ours, crowded = (statistics.median(taken) for taken in zip(*turns))
    report(
        "Decision, times faster than jsonschema",
        theirs / ours,
        f"{ours:.0f} ns, {theirs:.0f} ns",
        at_least=100,
    )
    report(
        "Decision beside 10,000 other rules, times the cost", crowded / ours, f"{crowded:.0f} ns", at_most=2
    )


def seconds_to_compare(place: Scratch, old: Document, new: Document, verdict: str) -> float:
    (place.project / "old.json").write_text(json.dumps(old))
    (place.project / "new.json").write_text(json.dumps(new))
    start = time.perf_counter()
    place.run(PROGRAM, "policy", "compare", "old.json", "new.json", expect=0 if verdict == "narrowing" else 1)
    return time.perf_counter() - start


def bench_prover(place: Scratch) -> None:
    if not PAIRS.exists():
        print("the policy pairs are not beside the checkout", file=sys.stderr)
        return
    pairs = [json.loads(line) for line in PAIRS.read_text().splitlines()][:: 10 if QUICK else 1]
    times = [seconds_to_compare(place, pair["old"], pair["new"], pair["verdict"]) * 1000 for pair in pairs]
    report("`policy compare`, median ms", statistics.median(times), f"{len(pairs)} pairs, start-up included")
    report("`policy compare`, worst ms", max(times))


if __name__ == "__main__":
    with scratch() as made:
        bench_decisions(made)
        bench_prover(made)
