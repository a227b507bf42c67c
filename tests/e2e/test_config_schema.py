"""schemas/config.schema.json agrees with the program, the presets and the examples."""

import json
import re
import tomllib

import jsonschema
import pytest

from support.box import REPOSITORY

SCHEMA = json.loads((REPOSITORY / "schemas/config.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
PRESETS = sorted(path.stem for path in (REPOSITORY / "presets").glob("[a-z]*.toml"))
UNKNOWN = "zzzzzzzzzz"

# What a table needs before the program looks at the tables within it.
NEEDED = {
    "route": {"host": "a.test"},
    "rules": {"request": "GET /"},
    "secrets": {"from": "file:f", "field": "f"},
}
# A remote server takes more keys than a local one.
MOST_KEYS = {"mcp": {"url": "https://a.test/mcp"}}


def closed_tables(schema, wrap=lambda table: table, path=(), seen=None):
    """For each table with fixed keys: its path, its keys, and a function that puts it in a config."""
    seen = set() if seen is None else seen
    if "$ref" in schema and schema["$ref"] not in seen:
        seen.add(schema["$ref"])
        yield from closed_tables(SCHEMA["$defs"][schema["$ref"].split("/")[-1]], wrap, path, seen)
    for choice in schema.get("anyOf", []):
        yield from closed_tables(choice, wrap, path, seen)
    if "items" in schema:
        yield from closed_tables(schema["items"], lambda table: wrap([table]), path, seen)
    if isinstance(schema.get("additionalProperties"), dict):
        yield from closed_tables(schema["additionalProperties"], lambda table: wrap({"a": table}), path, seen)
    if schema.get("additionalProperties") is False:
        needed = {**NEEDED, **MOST_KEYS}.get(path[-1], {}) if path else {}
        yield path, set(schema["properties"]), lambda table: wrap({**needed, **table})
        for key, inner in schema["properties"].items():
            yield from closed_tables(
                inner, lambda table, key=key: wrap({**needed, key: table}), (*path, key), seen
            )


def test_each_table_has_the_keys_that_the_program_knows(box):
    tables = [table for table in closed_tables(SCHEMA) if table[0] != ("preset",)]
    assert len(tables) > 30
    for path, keys, wrap in tables:
        config = wrap({UNKNOWN: 1})
        assert not VALIDATOR.is_valid(config)
        if path[:1] == ("preset",):
            config["use"] = [path[1]]
        errors = box.cli("trust", "--check", box.write("config.json", json.dumps(config)), expect=2).stderr
        listed = re.search(f"{UNKNOWN}.*the keys are (.*)", errors)
        assert listed and set(listed[1].split(", ")) == keys, (path, errors)


def test_it_lists_the_presets():
    assert (
        SCHEMA["$defs"]["use"]["items"]["enum"] == sorted(SCHEMA["$defs"]["preset"]["properties"]) == PRESETS
    )


def configs_in_docs():
    for page in [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]:
        for number, block in enumerate(re.findall(r"```toml.*\n((?s:.*?))```", page.read_text())):
            yield pytest.param(block, id=f"{page.name}-{number}")


def example_configs():
    for path in [
        REPOSITORY / "tests/fixtures/config-v1.toml",
        *sorted((REPOSITORY / "examples").rglob("*.toml")),
    ]:
        yield pytest.param(path.read_text(), id=path.name)


@pytest.mark.parametrize("text", [*example_configs(), *configs_in_docs()])
def test_an_example_is_valid(text):
    document = tomllib.loads(text)
    if not document.keys() & SCHEMA["properties"].keys():
        pytest.skip("this is some other kind of TOML file")
    if isinstance(document.get("route"), dict):  # An excerpt that starts within a route.
        document["route"] = [document["route"]]
    faults = [error for error in VALIDATOR.iter_errors(document) if error.validator != "required"]
    assert not faults, jsonschema.exceptions.best_match(faults)
