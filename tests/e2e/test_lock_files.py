"""Each real package manager installs from a lock file with its public addresses, and leaves it unchanged.

The addresses are those that the tool itself has built in, and mocks answer for them.
"""

import base64
import hashlib
import json
import shutil
import tomllib
from urllib.parse import urlsplit

import pytest

from support.mirrors import needs, tarball, wheel, zipped


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Public:
    """`options` is what `init` finds for a preset on a new machine."""

    def __init__(self, box, make_upstream):
        self.box, self.make_upstream, self.pages = box, make_upstream, {}

    def options(self, preset):
        return tomllib.loads(self.box.cli("init", "--print", "--bare").stdout)["preset"][preset]

    def redirect(self, address, target, content):
        self.pages.update({address: (302, {"Location": target}, ""), target: content})

    def answer(self, request):
        page = self.pages.get(f"https://{request.headers['Host']}{request.path}", (404, {}, ""))
        return (
            page
            if isinstance(page, tuple)
            else (200, {"Content-Type": "text/html"} if isinstance(page, str) else {}, page)
        )

    def install(self, script, lock, more=""):
        """Runs the script after `init`, and then tries to publish to each host."""
        hosts = sorted({urlsplit(address).hostname for address in self.pages})
        self.server = self.make_upstream(*hosts, handler=self.answer)
        self.box.configure(self.box.cli("init", "--print", "--bare").stdout, more, self.server.network())
        before = (self.box.project / lock).read_bytes()
        publish = "".join(
            f"\ncurl -so /dev/null -w '%{{http_code}}' -T {lock} '{at}' | grep -q 403" for at in self.pages
        )
        done = self.box.run("sh", "-ec", script + publish, timeout=300)
        assert (self.box.project / lock).read_bytes() == before
        assert not [
            e
            for e in self.box.events("request")
            if e["decision"] == "deny" and e["method"] != "PUT" and "attacker" not in e["path"]
        ]
        assert {request.method for request in self.server.requests} <= {
            "GET",
            "HEAD",
        } and self.server.requests
        return done.stdout


@pytest.fixture
def public(box, make_upstream):
    return Public(box, make_upstream)


def link(box, name, target):
    (box.home / "bin").mkdir(exist_ok=True)
    (box.home / "bin" / name).symlink_to(target)
    box.env["PATH"] = f"{box.home}/bin:{box.env['PATH']}"


def node_project(box):
    box.write(
        "package.json", json.dumps({"name": "app", "version": "1.0.0", "dependencies": {"greet": "1.0.0"}})
    )
    archive = tarball(
        {
            "package/package.json": '{"name": "greet", "version": "1.0.0"}',
            "package/index.js": "console.log('hello')",
        }
    )
    return archive, "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()


def npm_address(box):
    return box.host("npm", "config", "get", "registry").stdout.strip() + "greet/-/greet-1.0.0.tgz"


def test_npm(box, public):
    archive, integrity = node_project(box)
    public.pages[address := npm_address(box)] = archive
    packages = {
        "": json.loads((box.project / "package.json").read_text()),
        "node_modules/greet": {"version": "1.0.0", "resolved": address, "integrity": integrity},
    }
    lock = {"name": "app", "version": "1.0.0", "lockfileVersion": 3, "requires": True, "packages": packages}
    box.write("package-lock.json", json.dumps(lock, indent=2) + "\n")
    assert public.install("npm ci >&2; node -r greet -e ''", "package-lock.json") == "hello\n"


@pytest.mark.parametrize("mirrored", [False, True], ids=["public", "mirror"])
def test_pnpm(box, public, tools, mirrored):
    archive, integrity = node_project(box)
    box.env["PATH"] = f"{tools('pnpm').parent}:{box.env['PATH']}"
    if mirrored:
        box.write(box.home / ".npmrc", "registry=https://mirror.test/npm/\n")
    public.pages[address := npm_address(box)] = archive
    version = {"name": "greet", "version": "1.0.0", "dist": {"tarball": address, "integrity": integrity}}
    listing = {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    public.pages[address.split("/-/")[0]] = {**listing, "time": {"1.0.0": "2020-01-01T00:00:00Z"}}
    box.write(
        "pnpm-lock.yaml",
        "lockfileVersion: '9.0'\nsettings: {autoInstallPeers: true, excludeLinksFromLockfile: false}\n"
        "importers: {.: {dependencies: {greet: {specifier: 1.0.0, version: 1.0.0}}}}\n"
        f"packages: {{greet@1.0.0: {{resolution: {{integrity: {integrity}}}}}}}\n"
        "snapshots: {greet@1.0.0: {}}\n",
    )
    script = "pnpm install --frozen-lockfile >&2; node -r greet -e ''"
    shown = f'[files]\nprograms = ["{tools("pnpm").parents[1]}"]'
    assert public.install(script, "pnpm-lock.yaml", shown) == "hello\n"


@pytest.mark.parametrize("mirrored", [False, True], ids=["public", "mirror"])
def test_yarn(box, public, clients, mirrored):
    archive, integrity = node_project(box)
    link(box, "yarn", shutil.copytree(clients / "yarn", box.home / "node_modules/yarn") / "bin/yarn.js")
    address = (
        box.host("yarn", "--silent", "config", "get", "registry").stdout.strip() + "/greet/-/greet-1.0.0.tgz"
    )
    public.pages[address] = archive
    if mirrored:
        box.write(box.home / ".npmrc", "registry=https://mirror.test/npm/\n")
        box.write(box.home / ".yarnrc", 'registry "https://mirror.test/npm/"\n')
    box.write(
        "yarn.lock",
        f'# yarn lockfile v1\n\n\ngreet@1.0.0:\n  version "1.0.0"\n  '
        f'resolved "{address}"\n  integrity {integrity}\n',
    )
    script = "yarn install --frozen-lockfile >&2; node -r greet -e ''"
    assert public.install(script, "yarn.lock", '[files]\nprograms = ["yarn"]') == "hello\n"


def test_a_lock_file_cannot_grant_an_address(box):
    node_project(box)
    box.write(
        "yarn.lock",
        'greet@1.0.0:\n  resolved "https://evil.test/greet.tgz#1"\n  funding "https://sponsor.test/ann"\n',
    )
    done = box.cli("init", "--print", "--bare")
    assert "evil.test" not in done.stdout and "a lock file names https://evil.test;" in done.stderr


def python_index(box, public):
    box.write("requirements.txt", f"greet==1.0 --hash=sha256:{sha256(content := wheel())}\n")
    options = public.options("pypi")
    index, address = options["registry"], f"{options['downloads'][0]}/packages/ab/greet-1.0-py3-none-any.whl"
    public.pages.update(
        {f"{index}/greet/": f'<a href="{address}">greet-1.0-py3-none-any.whl</a>', address: content}
    )
    return index, address, sha256(content)


def test_pip(box, public):
    python_index(box, public)
    script = "python3 -m pip install --require-hashes --target ~/lib -r requirements.txt >&2; "
    script += "PYTHONPATH=~/lib python3 -m greet"
    assert public.install(script, "requirements.txt") == "hello\n"


@pytest.mark.parametrize("mirrored", [False, True], ids=["public", "a mirror for pip alone"])
def test_uv(box, public, tools, mirrored):
    index, address, digest = python_index(box, public)
    link(box, "uv", shutil.copy(tools("uv"), box.home))
    if mirrored:
        box.write(box.home / ".config/pip/pip.conf", "[global]\nindex-url = https://mirror.test/py/simple\n")
    box.write(
        "pyproject.toml",
        '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["greet"]\n',
    )
    box.write(
        "uv.lock",
        'version = 1\nrevision = 3\nrequires-python = ">=3.8"\n\n[[package]]\nname = "app"\nversion = "1"\n'
        'source = { virtual = "." }\ndependencies = [{ name = "greet" }]\n\n'
        '[package.metadata]\nrequires-dist = [{ name = "greet" }]\n\n'
        '[[package]]\nname = "greet"\nversion = "1.0"\n'
        f'source = {{ registry = "{index}" }}\n'
        f'wheels = [{{ url = "{address}", hash = "sha256:{digest}" }}]\n',
    )
    assert (
        public.install("uv run --locked python -m greet", "uv.lock", '[files]\nprograms = ["uv"]')
        == "hello\n"
    )


def test_cargo(box, public):
    needs(box, "cargo")
    crate = tarball(
        {
            "greet-1.0.0/Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"',
            "greet-1.0.0/src/lib.rs": "",
        }
    )
    box.write("Cargo.toml", '[package]\nname = "app"\nversion = "0.1.0"\n[dependencies]\ngreet = "1"\n')
    box.write("src/lib.rs", "")
    options = public.options("cargo")
    index, files = options["registry"], options["downloads"][0]
    entry = {"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": sha256(crate)}
    public.pages.update(
        {
            f"{index}config.json": {"dl": files},
            f"{index}gr/ee/greet": entry,
            f"{files}/greet/1.0.0/download": crate,
        }
    )
    source = "registry+https://github.com/rust-lang/crates.io-index"
    box.write(
        "Cargo.lock",
        'version = 3\n\n[[package]]\nname = "app"\nversion = "0.1.0"\ndependencies = [\n "greet",\n]\n\n'
        f'[[package]]\nname = "greet"\nversion = "1.0.0"\nsource = "{source}"\n'
        f'checksum = "{sha256(crate)}"\n',
    )
    assert "greet-1.0.0.crate" in public.install(
        "cargo fetch --locked; ls ~/.cargo/registry/cache/*", "Cargo.lock"
    )


def test_go_follows_a_large_module_to_its_storage(box, public):
    needs(box, "go")
    module, inner = "module corp.test/greet\n", "corp.test/greet@v1.0.0/go.mod"
    box.write("go.mod", "module app\n\ngo 1.19\n\nrequire corp.test/greet v1.0.0\n")

    def summed(name):
        return (
            "h1:"
            + base64.b64encode(
                hashlib.sha256(f"{sha256(module.encode())}  {name}\n".encode()).digest()
            ).decode()
        )

    box.write(
        "go.sum",
        f"corp.test/greet v1.0.0 {summed(inner)}\ncorp.test/greet v1.0.0/go.mod {summed('go.mod')}\n",
    )
    at = public.options("go")["registry"] + "/corp.test/greet/@v/v1.0.0"
    public.pages.update({f"{at}.info": {"Version": "v1.0.0"}, f"{at}.mod": module})
    public.redirect(
        f"{at}.zip",
        "https://storage.googleapis.com/modules/greet.zip?Expires=1&Signature=a%2Fb%3D",
        zipped({inner: module}),
    )
    script = "go mod download; go mod verify; "
    script += "curl -so /dev/null -w '%{http_code}' https://storage.googleapis.com/attacker/data"
    assert public.install(script, "go.sum") == "all modules verified\n403"
    assert not any("attacker" in request.path for request in public.server.requests)


def test_apt_reads_a_flat_repository_that_redirects(box, public):
    needs(box, "apt-get")
    package = b"the package"
    index = "Package: greet\nVersion: 1.0\nArchitecture: all\nFilename: ./greet.deb\n"
    index += f"Size: {len(package)}\nSHA256: {sha256(package)}\n\n"
    public.pages["https://mirror.test/flat/Packages"] = index
    public.redirect("https://mirror.test/flat/greet.deb", "https://eu.cdn.test/greet.deb?token=1", package)
    box.write("sources.list", "deb [trusted=yes] https://mirror.test/flat ./\n")
    server = public.make_upstream("mirror.test", "eu.cdn.test", handler=public.answer)
    options = 'mirrors = ["https://mirror.test/flat"]\nredirects = ["https://*.cdn.test"]\nsettings = []'
    box.configure(f'use = ["apt"]\n[preset.apt]\n{options}', server.network())
    box.sh('apt="apt-get -o Dir::Etc::sourcelist=$PWD/sources.list"; $apt update && $apt download greet=1.0')
    assert (box.project / "greet_1.0_all.deb").read_bytes() == package


def pom(artifact, more=""):
    names = f"<groupId>test.corp</groupId><artifactId>{artifact}</artifactId><version>1</version>"
    return f"<project><modelVersion>4.0.0</modelVersion>{names}{more}</project>"


def test_maven(box, public):
    needs(box, "mvn")
    parent = "<parent><groupId>test.corp</groupId><artifactId>base</artifactId><version>1</version></parent>"
    box.write("pom.xml", pom("app", parent))
    at, base = public.options("maven")["registry"] + "/test/corp/base/1/base-1.pom", pom(
        "base", "<packaging>pom</packaging>"
    )
    public.pages.update({at: base, f"{at}.sha1": hashlib.sha1(base.encode()).hexdigest()})
    assert "BUILD SUCCESS" in public.install("mvn -B --strict-checksums validate", "pom.xml")


def test_gradle_with_its_plugin_portal(box, public, tools):
    needs(box, "java")
    link(box, "gradle", tools("gradle").resolve())
    box.write("settings.gradle", "")
    box.write(
        "build.gradle",
        """
        repositories { mavenCentral(); gradlePluginPortal() }
        configurations { used { resolutionStrategy.activateDependencyLocking() } }
        dependencies { used 'test.corp:greet:1', 'test.corp:plugin:1' }
        println configurations.used.files*.name
        """,
    )
    box.write("gradle.lockfile", "test.corp:greet:1=used\ntest.corp:plugin:1=used\nempty=\n")
    options = public.options("gradle")
    files = options["redirects"][0].replace("*", "files")
    for name, content in {"{0}-1.pom": None, "{0}-1.jar": zipped({"a": ""})}.items():
        public.pages[f"{options['registry']}test/corp/greet/1/{name.format('greet')}"] = content or pom(
            "greet"
        )
        at = f"/test/corp/plugin/1/{name.format('plugin')}"
        public.redirect(options["downloads"][0] + at, files + at, content or pom("plugin"))
    shown = f'[files]\nprograms = ["{tools("gradle").resolve().parents[1]}"]'
    script = f"{tools('gradle').resolve()} --no-daemon -q help"
    assert "[greet-1.jar, plugin-1.jar]" in public.install(script, "gradle.lockfile", shown)


def test_conda(box, public, tools):
    box.env["CONDA_EXE"] = str(tools("conda"))
    index = {
        "name": "greet",
        "version": "1.0",
        "build": "0",
        "build_number": 0,
        "depends": [],
        "subdir": "noarch",
    }
    files = {
        "info/index.json": json.dumps(index),
        "info/files": "share/greeting\n",
        "share/greeting": "hello\n",
    }
    package = tarball(files, "w:bz2")
    box.write(box.home / ".condarc", "channels: [conda-forge]\n")
    box.write("environment.yml", "dependencies: [greet]\n")
    address = public.options("conda")["channels"][0] + "/noarch/greet-1.0-0.tar.bz2"
    public.pages[address] = package
    box.write("conda-linux-64.lock", f"@EXPLICIT\n{address}#{hashlib.md5(package).hexdigest()}\n")
    script = f"{tools('conda')} create -qy -p ~/env --file conda-linux-64.lock >&2; cat ~/env/share/greeting"
    shown = f'[files]\nprograms = ["{tools("conda").parents[1]}"]'
    assert public.install(script, "conda-linux-64.lock", shown) == "hello\n"
