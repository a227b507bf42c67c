"""Pulling, naming and deleting images, and layers that are hostile or damaged."""

import os
import signal
import subprocess
import tarfile

import pytest

from support.box import json_lines
from support.images import Registry, busybox_layer, digest, layer, make_image, member, symlink, write_image


def stored(box):
    areas = [box.state / "images" / area for area in ("blobs", "layers", "records", "scratch")]
    return sorted(str(path) for area in areas for path in area.glob("*") if path.name != "lock")


def listed(box):
    return json_lines(box.cli("image", "list", "--json").stdout)


def test_images_come_from_a_registry_once_and_share_their_layers(any_box):
    box = any_box
    registry = Registry(box)
    first = registry.push(
        make_image(box, layer(member("which", "first")), name="a"), "team/tools:1", "--format=v2s2"
    )
    second = registry.push(make_image(box, layer(member("which", "second")), name="b"), "team/tools:2")
    assert box.run("cat", "/which", flags=["--image", first]).stdout == "first"
    box.cli("image", "pull", second)
    assert len(list((box.state / "images/layers").iterdir())) == 3
    assert "manifest unknown" in box.cli("image", "pull", f"{registry.address}/team/tools:3", expect=2).stderr

    manifest = box.host(
        "skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{second}", text=False
    ).stdout
    pinned = f"{registry.address}/team/tools@{digest(manifest)}"
    box.cli("image", "pull", pinned)
    registry.process.send_signal(signal.SIGKILL)
    assert box.run("cat", "/which", flags=["--image", pinned]).stdout == "second"
    assert [image["names"] for image in listed(box)] == [[second, pinned], [first]]

    box.cli("image", "delete", first, pinned)
    assert box.run("cat", "/which", flags=["--image", listed(box)[0]["id"][7:19]]).stdout == "second"
    box.cli("image", "delete", second)
    assert listed(box) == stored(box) == []


@pytest.mark.parametrize("form", ["docker-archive", "oci-archive"])
def test_an_archive_is_read_again_only_when_it_has_changed(box, form):
    for text in ("first", "second"):
        (box.project / "image.tar").unlink(missing_ok=True)
        image = make_image(box, layer(member("which", text)))
        box.host("skopeo", "--insecure-policy", "copy", image, f"{form}:image.tar")
        for is_new in (True, False):
            done = box.run("cat", "/which", flags=["--image", f"{form}:image.tar"])
            assert done.stdout == text and ("pulling" in done.stderr) == is_new


def bomb():
    """The start of 100 GiB of zeros."""
    entry = tarfile.TarInfo("zeros")
    entry.size = 100 << 30
    return entry.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 20)


HOSTILE = {
    "climbs": (
        lambda outside: layer(member(f"a/../../../../../../../..{outside}/made")),
        "outside the image",
    ),
    "through a link": (lambda outside: layer(symlink("a", str(outside)), member("a/made")), "through a link"),
    "hard link out": (
        lambda outside: layer(member("a", kind=b"1", linkname=f"{outside}/file")),
        "no file of this layer",
    ),
    "hard link through a link": (
        lambda outside: layer(symlink("a", str(outside)), member("b", kind=b"1", linkname="a/file")),
        "no file of this layer",
    ),
    "deletes through a link": (
        lambda outside: layer(symlink("a", str(outside)), member("a/.wh.file")),
        "through a link",
    ),
    "deletes its parent": (lambda outside: layer(member("a/.wh...")), "outside its folder"),
    "disk": (lambda outside: layer(member("dev/sda", kind=b"4", devmajor=8)), "a device"),
    "memory": (lambda outside: layer(member("dev/mem", kind=b"3", devmajor=1, devminor=1)), "a device"),
    "deep": (lambda outside: layer(member("a/" * 300 + "file")), "256 deep"),
    "bomb": (lambda outside: bomb(), "decompression bomb"),
    "cut": (lambda outside: layer(member("a", b"x" * 50_000))[:20_000], "damaged"),
    "no archive": (lambda outside: b"text\n" * 500, "no tar archive"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_layer_is_refused_and_changes_nothing(box, name):
    make, cause = HOSTILE[name]
    outside = box.write(box.root / "outside/file", "mine").parent
    image, _ = write_image(box.root / "image", [layer(member("harmless")), make(outside)], compress=True)
    assert cause in box.cli("image", "pull", image, expect=2).stderr
    assert stored(box) == listed(box) == []
    assert os.listdir(outside) == ["file"] and (outside / "file").stat().st_nlink == 1


def test_a_wrong_digest_is_refused_and_changes_nothing(box):
    box.cli("image", "pull", make_image(box, name="sound"))
    before = stored(box)
    own = layer(member("file", "true"))
    image = make_image(box, own, diff_ids=[digest(busybox_layer()), digest(b"other")])
    assert "does not have the digest" in box.run("true", flags=["--image", image], expect=125).stderr
    image = make_image(box, own)
    (box.root / "image/blobs/sha256" / digest(own)[7:]).write_bytes(layer(member("file", "fake")))
    assert "digest" in box.cli("image", "pull", image, expect=2).stderr.lower()
    assert stored(box) == before


def test_a_layer_cannot_set_the_overlays_own_attributes(box):
    headers = {"SCHILY.xattr.user.overlay.opaque": "y", "SCHILY.xattr.user.note": "kept"}
    image = make_image(box, layer(member("bin", kind=tarfile.DIRTYPE, pax_headers=headers)))
    box.run("/bin/true", flags=["--image", image])
    assert ["user.note"] in [os.listxattr(path) for path in box.state.glob("images/layers/*/*/bin")]


def test_a_zstd_layer_is_read(box):
    own = layer(member("which", "packed"))
    packed = subprocess.run(["zstd"], input=own, capture_output=True, check=True).stdout
    image = make_image(box, packed, diff_ids=[digest(busybox_layer()), digest(own)])
    assert box.run("cat", "/which", flags=["--image", image]).stdout == "packed"


@pytest.mark.parametrize(
    "reference, cause",
    [
        ("Debian", "small letters"),
        ("debian:", "tag is malformed"),
        ("debian@sha256:12", "64 hexadecimal"),
        ("oci:absent", "no image at"),
        ("oci-archive:.", "no archive"),
        ("docker-archive:", "names no path"),
    ],
)
def test_a_bad_reference_is_named(box, reference, cause):
    assert cause in box.run("true", flags=["--image", reference], expect=125).stderr


def test_a_missing_tool_is_named_with_its_package(box):
    image = make_image(box)
    box.write("Dockerfile", "FROM scratch\n")
    bare = {"PATH": "/nowhere"}
    assert (
        "install the package skopeo" in box.run("true", flags=["--image", image], env=bare, expect=125).stderr
    )
    assert "install the package buildah" in box.cli("image", "build", env=bare, expect=3).stderr
    box.cli("image", "pull", image)
    box.run("true", flags=["--image", image], env=bare)
    box.run("true", env=bare)
