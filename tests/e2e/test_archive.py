"""The archive runs on its own libraries, wherever an ordinary user unpacks it."""

import os
import re

import pytest

from support.box import BUILD, REPOSITORY


@pytest.mark.skipif("COFFERDAM_SANITIZED" in os.environ, reason="packs the optimised program")
def test_the_archive_runs_a_gated_command_on_its_own_libraries(user_box, upstream):
    box = user_box
    packing = box.popen_options()["env"]
    user, box.user = box.user, None
    archive = box.host(REPOSITORY / "scripts/archive", BUILD, box.root, env=packing).stdout.strip()
    box.user = user
    folder = box.home / "my tools"
    folder.mkdir()
    box.host("tar", "--strip-components=1", "-xf", archive, cwd=folder)
    box.host(folder / "setup")
    box.program = folder / "bin/cofferdam"
    box.configure(upstream.network(), '[[route]]\nhost = "api.test"\nallow = ["GET /user"]')
    assert box.run("curl", "-fsw%{http_code}", "-o/dev/null", "https://api.test/user").stdout == "200"
    loaded = box.run("true", env={"LD_DEBUG": "libs"}).stderr
    libraries = re.findall("calling init: (.*)", loaded)
    assert any("libssl" in path for path in libraries)
    assert all(path.startswith(f"{folder}/lib/") for path in libraries), libraries
