"""The manual points only at things that exist."""

import re

import pytest

from support.box import REPOSITORY

PAGES = sorted(
    [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("examples/**/*.md")]
)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_each_promise_names_a_test_that_exists():
    promises = re.findall(r"`(tests/\S+)::(\S+)`", (REPOSITORY / "docs/security.md").read_text())
    assert len(promises) > 50
    for path, name in promises:
        assert re.search(rf"\b{name.rpartition('.')[2]}\b", (REPOSITORY / path).read_text()), (path, name)


def test_each_named_process_is_in_the_threat_model():
    named = re.compile(r'(?:^COFFERDAM_WORKER \w+\{|PR_SET_NAME, )"(cofferdam-\w+)"', re.M)
    names = {name for path in REPOSITORY.glob("src/**/*.cpp") for name in named.findall(path.read_text())}
    page = (REPOSITORY / "docs/security.md").read_text()
    assert len(names) > 10 and names == set(re.findall(r"^\| `(cofferdam-\w+)`", page, re.M))
