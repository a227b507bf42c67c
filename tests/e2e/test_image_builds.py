"""Builds, whose steps are runs."""

import json

import pytest

from support.box import json_lines
from support.credentials import github_token
from support.images import USER_WITH_NO_IDS, Registry, digest, layer, make_image, member, needs, needs_users
from support.packages import debian_layers, package_mirror


@pytest.fixture(autouse=True)
def buildah():
    needs("buildah")
    needs_users()


def build(box, dockerfile, *flags, **options):
    box.write("Dockerfile", dockerfile)
    return box.cli("image", "build", *box.config_flags(), "--tag", "built", *flags, **options)


def in_built(box, script):
    return box.cli("run", "--image", "built", "--", "sh", "-ec", script).stdout


def test_a_step_installs_a_package_over_the_configs_routes_and_no_other(
    rootless_box, make_upstream, tmp_path
):
    box = rootless_box
    mirror = make_upstream("mirror.test", handler=package_mirror(tmp_path))
    box.configure('use = ["apt"]\n[preset.apt]\nmirrors = ["https://mirror.test/apt"]', mirror.network())
    box.cli("image", "pull", make_image(box, *debian_layers()), "--tag", "small")
    first = "\ufeffFROM small\r\nRUN apt-get update && apt-get install -y greet\r\nUSER greeter\r\n"
    assert "gate passed" in build(box, first).stderr
    assert (
        in_built(box, "greet; stat -c %U /var/lib/greet; test ! -e /etc/ssl")
        == "hello from greeter\ngreeter\n"
    )

    asked = len(mirror.requests)
    failed = build(box, first + "RUN wget http://elsewhere.test/\n", expect=1)
    assert "the build failed" in failed.stderr and len(mirror.requests) == asked
    assert any("elsewhere.test" in json.dumps(event) for event in box.events("dns"))
    box.cli("image", "prune")
    assert not (box.state / "images/builds").exists()


def test_stages_arguments_mounts_and_a_base_that_moves(box):
    registry = Registry(box)
    base = registry.push(make_image(box, layer(member("which", "first\n"))), "base:1")
    box.write("given", "given\n")
    dockerfile = """ARG BASE
FROM $BASE AS maker
ARG WORD
WORKDIR /src
RUN --mount=type=bind,target=/in cat /in/given > made && echo $WORD >> made
FROM $BASE
COPY --from=maker /src/made /made
ENV FROM_IMAGE=yes
"""
    flags = ["--build-arg", f"BASE={base}", "--build-arg", "WORD=word"]
    built = build(box, dockerfile, *flags).stdout
    assert in_built(box, "cat /made /which; echo $FROM_IMAGE") == "given\nword\nfirst\nyes\n"
    again = build(box, dockerfile, *flags)
    assert again.stdout == built and "gate passed" not in again.stderr

    registry.push(make_image(box, layer(member("which", "second\n"))), "base:1")
    build(box, dockerfile, *flags, "--pull")
    assert in_built(box, "cat /which") == "second\n"
    box.cli("image", "pull", make_image(box, layer(member("which", "third\n"))), "--tag", base)
    build(box, dockerfile, *flags)
    assert in_built(box, "cat /which") == "third\n"


def test_one_user_can_build_on_a_base_that_is_named_by_its_digest(make_box):
    box = make_box(USER_WITH_NO_IDS)
    name = Registry(box).push(make_image(box), "base:1")
    manifest = box.host(
        "skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{name}", text=False
    ).stdout
    build(box, f"FROM {name}@{digest(manifest)}\nRUN echo made > /made\n")
    assert in_built(box, "cat /made") == "made\n"


def test_a_dockerignore_in_utf_16_keeps_its_files_out(box):
    box.cli("image", "pull", make_image(box), "--tag", "small")
    box.write(".dockerignore", "private\r\n*.log\r\n".encode("utf-16"))
    for name in ("private", "a.log", "kept"):
        box.write(name, "")
    build(box, "FROM small\nCOPY . /app/\n")
    assert in_built(box, "ls /app").split() == ["Dockerfile", "kept"]


def test_a_step_that_could_read_a_credential_does_not_run(box):
    box.cli("image", "pull", make_image(box), "--tag", "small")
    box.write("settings", github_token())
    failed = build(box, "FROM small\nCOPY settings /app/\nRUN echo $((6 * 7))\n", expect=1)
    assert "fail credentials.files" in failed.stderr and "/app/settings" in failed.stderr
    assert "\n42\n" not in failed.stderr
    assert len(json_lines(box.cli("image", "list", "--json").stdout)) == 1


def test_a_dockerfile_reaches_neither_the_hosts_files_nor_its_network(box, make_upstream):
    server = make_upstream(tls=False)
    image = make_image(box)
    box.cli("image", "pull", image, "--tag", "small")
    private = box.write(box.home / "private", "the user's own")
    (box.project / "link").symlink_to(box.home)
    for dockerfile in (
        f"FROM {image}\n",
        f"FROM small\nADD http://127.0.0.1:{server.server_address[1]}/ /page\n",
        "FROM small\nCOPY link/private /\n",
        "FROM small\nRUN --mount=type=bind,source=link,target=/in cat /in/private\n",
    ):
        assert private.read_text() not in build(box, dockerfile, expect=1).stderr
    assert server.requests == []
    (box.project / "Dockerfile").unlink()
    assert "no Dockerfile" in box.cli("image", "build", expect=2).stderr
    (box.project / "Dockerfile").symlink_to(private)
    assert "leads out" in box.cli("image", "build", expect=1).stderr
