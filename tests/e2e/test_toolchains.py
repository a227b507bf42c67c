"""The user's toolchains and caches: what `init` finds, and that nothing is rebuilt or poisoned."""

import json
import shutil
import tomllib

import pytest

from support.box import wait_for
from support.keys import made_up_key


def install(box, path, script):
    return box.write(box.home / path, f"#!/bin/sh\n{script}\n", 0o755)


def put_on_path(box, *folders):
    box.env["PATH"] = ":".join([*(str(box.home / folder) for folder in folders), box.env["PATH"]])


def install_pyenv(box):
    python = install(box, ".pyenv/versions/3.99/bin/python", "echo pyenv")
    install(box, ".pyenv/shims/snake", 'exec "$HOME/.pyenv/versions/$(cat ~/.pyenv/version)/bin/python"')
    box.write(box.home / ".pyenv/version", "3.99\n")
    return python


def install_rustup(box):
    install(box, ".rustup/toolchains/stable/bin/cargo", "echo rustup")
    box.write(box.home / ".rustup/settings.toml", "stable")
    install(
        box, ".cargo/bin/rustup", 'exec ~/.rustup/toolchains/"$(cat ~/.rustup/settings.toml)"/bin/"${0##*/}"'
    )
    (box.home / ".cargo/bin/cargo").symlink_to("rustup")
    box.write(box.home / ".cargo/credentials.toml", "private")


def test_init_finds_the_toolchains_and_shows_them_read_only(any_box):
    box = any_box
    install_pyenv(box)
    install_rustup(box)
    install(box, "elsewhere/nvm/versions/node/v99/bin/node", "echo nvm")
    install(box, ".sdkman/candidates/java/99/bin/java", "echo sdkman")
    (box.home / ".sdkman/candidates/java/current").symlink_to("99")
    install(box, "miniforge3/envs/work/bin/solver", "echo conda")
    install(box, ".local/bin/uv", "echo uv; ls ~/.local/share/uv/python")
    box.write(box.home / ".local/share/uv/python/cpython-3.99/lib", "")
    for private in (".sdkman/etc/config", "miniforge3/.condarc", ".local/share/keyrings/login", ".npmrc"):
        box.write(box.home / private, "private")
    box.write(box.home / ".cache/ms-playwright/mcp-chrome-profile/Cookies", "private")
    install(box, ".cache/ms-playwright/chromium-1/chrome", "")
    put_on_path(box, ".pyenv/shims", ".cargo/bin", "elsewhere/nvm/versions/node/v99/bin", ".local/bin")
    put_on_path(box, ".sdkman/candidates/java/current/bin", "miniforge3/envs/work/bin")
    box.env["NVM_DIR"] = str(box.home / "elsewhere/nvm")
    box.write("service/.python-version", "")

    assert "programs" not in box.cli("init", "--print", "--bare").stdout
    assert "rustup: ~/.rustup/toolchains" in box.cli("init", "--yes").stderr
    script = "snake; cargo; node; java; solver; uv; ~/.cache/*/chromium-1/chrome || exit; echo $NVM_DIR; "
    script += "! grep -r private ~ && ! touch ~/.cargo/bin/x"
    done = box.sh(script + " 2> /dev/null")
    assert done.stdout.split() == "pyenv rustup nvm sdkman conda uv cpython-3.99".split() + [
        box.env["NVM_DIR"]
    ]
    assert len(done.stderr.splitlines()) == 1

    shutil.rmtree(box.home / ".pyenv")
    assert "warning" not in box.run("true").stderr


def test_cargo_from_rustup_finds_its_toolchain_with_no_config(box):
    install_rustup(box)
    put_on_path(box, ".cargo/bin")
    assert box.run("cargo").stdout == "rustup\n"


def test_a_cache_starts_warm_is_kept_for_the_project_and_never_reaches_the_host(any_box):
    box = any_box
    warm = box.write(box.home / ".npm/_cacache/lib/a.tgz", "genuine\n")
    box.write(box.home / ".npm/_logs/a", "private")
    box.write(".nvmrc", "")
    box.cli("init", "--yes")
    poison = (
        "cd ~/.npm; ls; cd _cacache; cat lib/a.tgz; echo poisoned > lib/a.tgz; mv lib moved; echo new > b"
    )
    assert box.sh(poison).stdout == "_cacache\ngenuine\n"
    assert warm.read_text() == "genuine\n" and len(list(warm.parents[1].iterdir())) == 1

    look = "cd ~/.npm/_cacache; cat */a.tgz; ls"
    box.write(box.home / ".npm/_cacache/later", "")
    assert box.sh(look).stdout == "poisoned\nb\nlater\nmoved\n"
    other = box.write(box.root / "other/.nvmrc", "").parent
    box.cli("init", "--yes", cwd=other)
    assert box.sh(look, cwd=other).stdout == "genuine\nlater\nlib\n"

    first = box.start_run("sh", "-c", "echo up; read _")
    assert first.stdout.readline() == "up\n"
    assert box.sh(look).stdout == "genuine\nlater\nlib\n"
    assert json.loads(box.cli("cache", "clear", "--json", expect=1).stdout) == {"removed": 1, "in_use": 1}
    first.communicate("\n")
    box.cli("cache", "clear")
    assert box.sh(look).stdout == "genuine\nlater\nlib\n"


def test_the_jobs_of_a_batch_leave_nothing_in_a_cache(box):
    box.configure('files.cache = ["~/.cache/absent", "~/.cache/absent/"]')
    command = ["sh", "-c", "cd ~/.cache/absent && test ! -e left && touch left"]
    jobs = box.write(
        box.root / "jobs", "".join(json.dumps({"id": n, "command": command}) + "\n" for n in "ab")
    )
    results = box.cli(
        "batch", *box.config_flags(), "--parallel", "1", "--output", box.root / "out", jobs, "--json"
    )
    assert [json.loads(line)["exit_code"] for line in results.stdout.splitlines()] == [0, 0]
    wait_for(lambda: not list(box.state.glob("caches/*/*")), "the layers to go")


def test_a_cache_and_its_layer_are_searched_for_credentials(box):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    box.configure('files.cache = ["~/.cache/tool"]')
    box.sh("cat > ~/.cache/tool/stored", input=token)
    stopped = box.run("true", expect=125).stderr
    assert ".cache/tool/stored" in stopped and "cofferdam cache clear" in stopped
    box.cli("cache", "clear")
    key = box.env["KEY"] = made_up_key()
    box.sh("cat > ~/.cache/tool/plain", input=key)
    box.configure('files.cache = ["~/.cache/tool"]\nsecrets.a.from = "env:KEY"')
    assert ".cache/tool/plain" in box.run("true", expect=125).stderr
    box.cli("cache", "clear")
    box.write(box.home / ".cache/tool/hosts", token)
    assert ".cache/tool/hosts" in box.run("true", expect=125).stderr


def link_environment(box, python):
    box.write(".venv/pyvenv.cfg", f"home = {python.parent}\n")
    (box.project / ".venv/bin").mkdir()
    (box.project / ".venv/bin/python").symlink_to(python)


def test_an_environment_whose_python_is_out_of_sight_cannot_be_rebuilt(box):
    python = install(box, "built/bin/python", "echo mine")
    link_environment(box, python)
    done = box.sh("! .venv/bin/python && ! rm -rf .venv")
    assert f"add {python} to `programs`" in done.stderr and (box.project / ".venv/pyvenv.cfg").exists()
    box.configure(f'files.programs = ["{python}"]')
    done = box.sh(".venv/bin/python && touch .venv/new")
    assert done.stdout == "mine\n" and "warning" not in done.stderr

    box.configure("")
    box.host("sh", "-c", "git init -q && mkdir -p service/src && mv .venv service/")
    for folder in (".", "service/src"):
        box.sh(f"! rm -r {box.project}/service/.venv", cwd=box.project / folder)


def test_uv_keeps_an_environment_whose_python_came_from_pyenv(box, tools):
    python = box.home / ".pyenv/versions/mine/bin/python3"
    python.parent.mkdir(parents=True)
    shutil.copy("/usr/bin/python3", python)
    shutil.copy(tools("uv"), install(box, ".local/bin/uv", ""))
    put_on_path(box, ".local/bin")
    box.write("pyproject.toml", '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3"\n')
    box.host("uv", "sync", "--offline", "--python", python)
    marker = box.write(".venv/mine", "")
    done = box.run(
        "uv", "run", "--offline", "python", "-c", "import os, sys; print(os.path.realpath(sys.executable))"
    )
    assert done.stdout == f"{python}\n" and marker.exists()


@pytest.mark.parametrize("configured", [False, True])
def test_pnpm_keeps_its_store(box, clients, configured):
    shutil.copytree(clients / "pnpm", box.home / ".local/lib/node_modules/pnpm")
    (box.home / ".local/bin").mkdir()
    (box.home / ".local/bin/pnpm").symlink_to("../lib/node_modules/pnpm/bin/pnpm.cjs")
    put_on_path(box, ".local/bin")
    for name in "ab":
        box.write(box.root / "package/package.json", json.dumps({"name": name, "version": "1.0.0"}))
        box.host("tar", "czf", f"{name}.tgz", "-C", box.root, "package")
    box.write("package.json", "{}")
    box.host("pnpm", "add", "--offline", "./a.tgz")
    record = box.project / "node_modules/.modules.yaml"
    [store] = [line for line in record.read_text().splitlines() if "storeDir" in line]
    stored = set((box.home / ".local/share/pnpm/store").rglob("*"))
    if configured:
        box.cli("init", "--yes")
        config = tomllib.loads((box.project / "cofferdam.toml").read_text())
        assert "~/.local/share/pnpm/store" in config["files"]["cache"]
    box.run("pnpm", "add", "--offline", "./b.tgz")
    assert store in record.read_text() and (box.project / "node_modules/b/package.json").exists()
    assert set((box.home / ".local/share/pnpm/store").rglob("*")) == stored


def test_maven_fetches_through_the_users_mirror(box, make_upstream):
    if not shutil.which("mvn"):
        pytest.skip("Maven is not installed")
    name = "<groupId>test</groupId><artifactId>base</artifactId><version>1</version>"
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    at = "/m2/test/base/1/base-1.pom"
    mirror = make_upstream(
        "mirror.test", handler=lambda r: (200, {}, pom.format(name)) if r.path == at else (404, {}, "")
    )
    box.write("pom.xml", pom.format(f"<parent>{name}</parent><artifactId>app</artifactId>"))
    mirrors = "<!-- <mirror><url>https://sample.test</url></mirror> -->\n"
    mirrors += "<mirror>\n<url>https://mirror.test/m2</url></mirror>"
    box.write(box.home / ".m2/settings.xml", f"<settings><mirrors>{mirrors}</mirrors></settings>")
    (box.home / ".m2/repository").mkdir()
    box.configure(box.cli("init", "--print").stdout, mirror.network())
    assert "BUILD SUCCESS" in box.run("mvn", "-B", "validate").stdout
    assert mirror.requests[0].path == at and not list((box.home / ".m2/repository").iterdir())


def test_yarns_own_address_is_asked_for_only_with_its_lock_file(box):
    install(box, "bin/npm", "echo https://mirror.test/")
    install(box, "bin/yarn", "echo https://yarn.test")
    put_on_path(box, "bin")
    box.write("package.json", "{}")
    assert "yarn.test" not in box.cli("init", "--print").stdout
    box.write("yarn.lock", "")
    assert 'downloads = ["https://yarn.test"]' in box.cli("init", "--print").stdout
