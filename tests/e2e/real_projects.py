"""Other people's projects, from `init --yes` to their own build or tests.

Not among the usual tests: scripts/real-projects fetches the projects and runs this.
"""

import os
from pathlib import Path

import pytest

from support.keys import made_up_key
from support.models import ScriptedClaude, with_clients

HOME = Path(os.environ["COFFERDAM_PROJECTS"])
ON_PATH = (
    ".local/bin .nvm/versions/node/system/bin micromamba/envs/rust/bin .sdkman/candidates/gradle/current/bin"
)
VENV = "uv venv -q --system-site-packages --python /usr/bin/python3"
COMPILER = "org.apache.maven.plugins:maven-compiler-plugin:3.10.1"

# What the user has done outside, what is then run inside, and what that prints. Packages that are installed
# inside come from the user's caches, since no registry can be reached.
PROJECTS = {
    "minimist": ("rm -rf node_modules", "npm ci --offline && npx tape 'test/*.js'", "# ok"),
    "object-inspect": (
        "pnpm install --offline --frozen-lockfile && rm -r node_modules/.pnpm/tape@*",
        "pnpm install --offline --frozen-lockfile && pnpm exec tape test/{circular,deep,holes}.js",
        "# ok",
    ),
    "shell-quote": (
        "rm -rf node_modules",
        "yarn --offline --frozen-lockfile && yarn tape 'test/*.js'",
        "# ok",
    ),
    "pyjwt": (
        VENV,
        "uv run --no-project python -m pytest -q tests/test_api_jwt.py tests/test_algorithms.py",
        "passed",
    ),
    "golang-jwt": ("go vet .", "go test -count=1 . ./request", "ok"),
    "uuid": ("go build", "go test -count=1", "ok"),
    "fnv": ("cargo build -q", "cargo test --lib", "test result: ok"),
    "itoa": ("cargo build -q", "cargo test --test test", "test result: ok"),
    # Debian does not have the extension that this one publishes with.
    "string-similarity": (
        "sed -i '/<extensions>/d' pom.xml",
        f"mvn -B -o {COMPILER}:compile",
        "BUILD SUCCESS",
    ),
    "cjson": ("true", "make test", "Version: "),
    "try-tiny": ("true", "prove -l t", "All tests successful"),
}


def enter(box, name):
    box.home, box.project = HOME, HOME / "work" / name
    box.env.update(
        HOME=str(HOME), PATH=":".join([*(str(HOME / p) for p in ON_PATH.split()), box.env["PATH"]])
    )
    box.host("sh", "-c", "git reset -q --hard fetched && git clean -qfdx -e node_modules")


def run_after_init(box, script):
    box.cli("init", "--yes")
    done = box.run("bash", "-c", script, timeout=900)
    said = [line for line in done.stderr.splitlines() if line.startswith("cofferdam: ")]
    print(*said, sep="\n")
    assert not [line for line in said if "warning" in line]
    return done


@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_builds_or_passes_its_tests(box, name):
    outside, inside, success = PROJECTS[name]
    enter(box, name)
    box.host("bash", "-c", outside, timeout=900)
    environments = {path: path.stat().st_ino for path in box.project.glob(".venv/pyvenv.cfg")}
    assert success in run_after_init(box, inside).stdout
    assert {path: path.stat().st_ino for path in environments} == environments


def test_cargo_does_not_rebuild_what_was_built_outside(box):
    enter(box, "itoa")
    box.host("cargo", "build")
    assert "Fresh itoa" in run_after_init(box, "cargo build -v").stderr


def test_gradle_builds_with_a_build_file_of_ours(box):
    enter(box, "jbcrypt")
    box.write("build.gradle", "plugins { id 'java' }\nsourceSets.main.java.srcDirs = ['src']\n")
    box.host("gradle", "--offline", "--no-daemon", "classes", timeout=900)
    built = run_after_init(box, "gradle --offline jar").stdout
    assert "compileJava UP-TO-DATE" in built and list(box.project.glob("build/libs/*.jar"))


def test_claude_code_edits_tests_and_commits_from_a_subfolder(box, clients, make_upstream):
    enter(box, "try-tiny")
    with_clients(box, clients)
    module = str(box.project / "lib/Try/Tiny.pm")
    model = ScriptedClaude(
        ("Read", {"file_path": module}),
        ("Edit", {"file_path": module, "old_string": "use Carp;", "new_string": "use Carp;  # for croak"}),
        ("Bash", {"command": "prove -I. ../t && git commit -qam 'Say what Carp is for'"}),
    )
    api = make_upstream("api.anthropic.com", handler=model)
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    box.cli("init", "--yes", "--use", "claude-code")
    # All that is added is the way to the mock.
    with open(box.project / "cofferdam.toml", "a") as config:
        config.write(api.network())
    box.cli("trust")
    box.run("claude", "-p", "go", "--allowedTools", "Bash,Read,Edit", cwd=box.project / "lib", timeout=900)
    assert model.errors == [False] * 3 and "All tests successful" in model.results[2]
    shown = box.host("sh", "-c", "git fsck && git status -suno && git show --format=%an --name-only").stdout
    assert shown.split() == ["Ann", "lib/Try/Tiny.pm"]
