"""`scripts/check-layers`, on made-up trees."""

import pytest

from support.box import REPOSITORY

DECLARED = """cofferdam_row(base)
cofferdam_row(policy ledger)
cofferdam_folders(policy pattern . rules)
"""


def check(box, path, included, expect):
    box.write("CMakeLists.txt", DECLARED)
    box.write(f"src/{path}", f'#include "{included}"\n')
    return box.host(REPOSITORY / "scripts/check-layers", box.project, expect=expect).stderr


def test_a_folder_may_include_what_is_declared_before_it(box):
    for included in ("base/a.hpp", "policy/pattern/a.hpp", "policy/a.hpp", "policy/rules/a.hpp"):
        assert check(box, "policy/rules/b.cpp", included, expect=0) == ""


@pytest.mark.parametrize(
    "path, included, cause",
    [
        ("policy/pattern/a.hpp", "policy/rules/a.hpp", "may include only pattern"),
        ("policy/a.cpp", "policy/rules/a.hpp", "may include only pattern ."),
        ("policy/rules/a.cpp", "ledger/a.hpp", "ledger is in no row above policy"),
        ("policy/pattern/a.cpp", "../rules/a.hpp", "no declared folder"),
        ("policy/extra/a.cpp", "base/a.hpp", "its folder is not declared"),
        ("base/extra/a.cpp", "base/a.hpp", "its folder is not declared"),
    ],
)
def test_a_violation_fails_and_is_named(box, path, included, cause):
    refusal = check(box, path, included, expect=1)
    assert f"src/{path}" in refusal and cause in refusal
