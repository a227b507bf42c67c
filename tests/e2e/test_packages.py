"""The real package managers, with their presets, against mock mirrors."""

import base64
import hashlib
import json

from support.keys import made_up_key
from support.mirrors import init_and_reach, needs, serving, tarball, wheel, zipped


def test_npm_installs_a_private_scoped_package_and_cannot_publish(box, make_upstream):
    key = box.env["NPM_TOKEN"] = made_up_key()
    manifest = {"name": "@acme/greet", "version": "1.0.0"}
    archive = tarball(
        {"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 'hello'"}
    )
    dist = {
        "tarball": "https://mirror.test/npm/@acme/greet/-/greet-1.0.0.tgz",
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode(),
    }
    listing = {
        **manifest,
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {**manifest, "dist": dist}},
    }
    pages = {
        "/npm/@acme%2fgreet": listing,
        "/npm/@acme%2Fgreet": listing,
        "/npm/@acme/greet/-/greet-1.0.0.tgz": archive,
    }
    mirror = make_upstream("mirror.test", handler=serving(pages))
    box.write("package.json", json.dumps({"name": "app", "version": "1.0.0"}))
    box.write(box.home / ".npmrc", "registry=https://mirror.test/npm/\n")
    init_and_reach(box, mirror, more='secret = "npm"\n[secrets.npm]\nfrom = "env:NPM_TOKEN"')

    installed = box.sh("""npm install @acme/greet >&2 && node -p 'require("@acme/greet")'""")
    assert installed.stdout == "hello\n" and "refused" not in installed.stderr
    published = box.sh("npm publish --//mirror.test/npm/:_authToken=the-attackers", expect=1)
    assert "403" in published.stderr and "refused PUT https://mirror.test/npm/app" in published.stderr
    assert {(r.method, r.headers["Authorization"]) for r in mirror.requests} == {("GET", f"Bearer {key}")}


def test_npm_works_with_a_cafile_in_the_projects_npmrc(box, make_upstream):
    manifest = {"name": "greet", "version": "1.0.0"}
    listing = {**manifest, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
    mirror = make_upstream("mirror.test", handler=serving({"/npm/greet": listing}))
    company = box.write("company-ca.pem", mirror.authority.path.read_text())
    box.write("package.json", json.dumps({"name": "app", "version": "1.0.0"}))
    box.write(box.home / ".npmrc", "registry=https://mirror.test/npm/\n")
    box.write(".npmrc", f"cafile={company}\n")
    init_and_reach(box, mirror)
    view = "npm view greet version --fetch-retries=0 --prefer-online"
    assert box.sh(view).stdout == "1.0.0\n"
    # The file does count: left to itself, npm trusts only the company's authority, and not the broker's.
    assert "UNABLE_TO_" in box.sh(f"unset npm_config_cafile; {view}", expect=1).stderr


def test_downloads_are_read_only_and_get_no_credential(box, make_upstream):
    key = box.env["INDEX_TOKEN"] = made_up_key()
    index, storage = make_upstream("mirror.test"), make_upstream("files.test")
    box.configure(
        """
        use = ["pypi"]
        secrets.index.from = "env:INDEX_TOKEN"
        [preset.pypi]
        registry = "https://mirror.test/simple"
        downloads = ["https://files.test/wheels"]
        secret = "index"
        """,
        index.network(storage),
    )
    done = box.sh(
        """
        status() { curl -so /dev/null -w '%{http_code} ' "$@"; }
        status https://mirror.test/simple/greet/; status 'https://files.test/wheels/a.whl?signature=1'
        status https://files.test/other/a.whl; status -X PUT -d x https://files.test/wheels/a.whl
        """
    )
    assert done.stdout == "200 200 403 403 "
    assert [request.headers["Authorization"] for request in index.requests] == [f"Bearer {key}"]
    assert [(r.path, r.headers["Authorization"]) for r in storage.requests] == [
        ("/wheels/a.whl?signature=1", None)
    ]


def test_pip_installs_and_cannot_upload(box, make_upstream):
    name = "greet-1.0-py3-none-any.whl"
    pages = {"/py/simple/greet/": f'<a href="../../files/{name}">{name}</a>', f"/py/files/{name}": wheel()}
    mirror = make_upstream("mirror.test", handler=serving(pages, {"Content-Type": "text/html"}))
    box.write("requirements.txt", "greet\n")
    box.write(box.home / ".config/pip/pip.conf", "[global]\nindex-url = https://mirror.test/py/simple\n")
    init_and_reach(box, mirror)
    done = box.sh(
        """
        python3 -m pip install --target ~/lib -r requirements.txt >&2 && PYTHONPATH=~/lib python3 -m greet
        curl -s -o /dev/null -w '%{http_code}' -F content=@requirements.txt https://mirror.test/py/
    """
    )
    assert done.stdout == "hello\n403"
    assert {request.method for request in mirror.requests} == {"GET"}


def test_apt_downloads_a_package(box, make_upstream):
    needs(box, "apt-get")
    package = b"the package"
    index = (
        f"Package: greet\nVersion: 1.0\nArchitecture: all\nFilename: pool/greet.deb\nSize: {len(package)}\n"
        f"SHA256: {hashlib.sha256(package).hexdigest()}\n\n"
    )
    pages = {"/apt/dists/stable/main/binary-all/Packages": index, "/apt/pool/greet.deb": package}
    mirror = make_upstream("mirror.test", handler=serving(pages), tls=False)
    box.write("sources.list", "deb [trusted=yes arch=all] http://mirror.test/apt stable main\n")
    box.configure(
        'use = ["apt"]\n[preset.apt]\nmirrors = ["http://mirror.test/apt"]\nsettings = []', mirror.network()
    )
    box.sh('apt="apt-get -o Dir::Etc::sourcelist=$PWD/sources.list"; $apt update && $apt download greet')
    assert (box.project / "greet_1.0_all.deb").read_bytes() == package


def test_go_downloads_a_module(box, make_upstream):
    needs(box, "go")
    module = "module corp.test/greet\n"
    at = "/go/corp.test/greet/@v/v1.0.0"
    pages = {
        f"{at}.info": {"Version": "v1.0.0"},
        f"{at}.mod": module,
        f"{at}.zip": zipped({"corp.test/greet@v1.0.0/go.mod": module}),
    }
    mirror = make_upstream("mirror.test", handler=serving(pages))
    box.write("go.mod", "module app\n")
    box.env.update(GOPROXY="https://mirror.test/go,direct", GOSUMDB="off")
    # A download needs none of the toolchain's other files.
    init_and_reach(box, mirror, more='[env]\nset = { GOSUMDB = "off", GOROOT = "/usr" }')
    box.run("go", "mod", "download", "corp.test/greet@v1.0.0")
    assert f"{at}.zip" in [request.path for request in mirror.requests]


def test_cargo_fetches_a_crate(box, make_upstream):
    needs(box, "cargo")
    crate = tarball(
        {
            "greet-1.0.0/Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"',
            "greet-1.0.0/src/lib.rs": "",
        }
    )
    entry = {
        "name": "greet",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(crate).hexdigest(),
    }
    pages = {
        "/rs/config.json": {"dl": "https://mirror.test/rs/files"},
        "/rs/gr/ee/greet": entry,
        "/rs/files/greet/1.0.0/download": crate,
    }
    mirror = make_upstream("mirror.test", handler=serving(pages))
    box.write("Cargo.toml", '[package]\nname = "app"\nversion = "0.1.0"\n[dependencies]\ngreet = "1"\n')
    box.write("src/lib.rs", "")
    box.write(
        box.home / ".cargo/config.toml", '[source.mirror]\nregistry = "sparse+https://mirror.test/rs/"\n'
    )
    init_and_reach(box, mirror)
    box.run("cargo", "fetch")
    assert 'name = "greet"' in (box.project / "Cargo.lock").read_text()
