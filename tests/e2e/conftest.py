"""Fixtures for the end-to-end tests, which drive the built program as a user would."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from support.backends import native_runs, runs_under_both
from support.box import BUILD, ORDINARY_USER, REPOSITORY, Box, can_switch_user
from support.browser import Page, chromium
from support.engine import Engine, give_base, with_docker
from support.images import Registry, give_subordinate_ids, make_image
from support.upstream import Authority, Upstream


def pytest_configure(config):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise pytest.UsageError(
            "these tests run only in a sealed network: use scripts/test or scripts/sealed"
        )


@pytest.fixture(scope="session")
def program():
    """A copy of the program that any user can run, wherever the checkout lies."""
    with tempfile.TemporaryDirectory(prefix="cofferdam-bin-") as folder:
        os.chmod(folder, 0o755)
        yield Path(shutil.copy(BUILD / "cofferdam", folder))


def pytest_addoption(parser):
    parser.addoption("--gvisor", action="store_true", help="run the chosen tests under gVisor alone")
    parser.addoption("--runsc", metavar="FOLDER", help="use the runsc in this folder")


def pytest_generate_tests(metafunc):
    if "backend" not in metafunc.fixturenames:
        return
    backends = ["native"]
    if metafunc.config.getoption("--gvisor", False):
        backends = ["gvisor"]
    elif shutil.which("runsc") and runs_under_both(metafunc.module.__name__, metafunc.definition.name):
        backends.append("gvisor")
    if "any_box" in metafunc.fixturenames:
        # gVisor is slow to start, and the ordinary user is the harder case.
        pairs = [("box", "native")] if "native" in backends else []
        pairs += [("user_box", name) for name in backends]
        metafunc.parametrize(["any_box", "backend"], pairs, indirect=["any_box"])
    elif backends != ["native"]:
        metafunc.parametrize("backend", backends)


@pytest.fixture
def backend():
    return "native"


@pytest.fixture
def make_box(program, backend, pytestconfig):
    boxes = []

    def make(user=None):
        boxes.append(Box(program, user))
        boxes[-1].backend = backend
        if folder := pytestconfig.getoption("--runsc", None):
            boxes[-1].env["PATH"] = f"{folder}:{boxes[-1].env['PATH']}"
        return boxes[-1]

    yield make
    try:
        assert backend == "native" or not [run for made in boxes for run in native_runs(made)]
    finally:
        for made in boxes:
            made.close()


@pytest.fixture
def box(make_box):
    """A made-up home, project and state folder, for the user who runs the tests."""
    return make_box()


@pytest.fixture
def user_box(make_box):
    """The same for an ordinary user. Without real root, whoever runs the tests is one."""
    return make_box(ORDINARY_USER if can_switch_user() else None)


@pytest.fixture
def rootless_box(make_box):
    """An ordinary user who has subordinate ids."""
    give_subordinate_ids()
    return make_box(ORDINARY_USER)


@pytest.fixture
def any_box(request, backend):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def authority():
    with tempfile.TemporaryDirectory(prefix="cofferdam-ca-") as folder:
        os.chmod(folder, 0o755)
        yield Authority(Path(folder))


@pytest.fixture
def make_upstream(authority):
    """make_upstream("api.test", handler=...) starts a recording HTTPS server on loopback."""
    servers = []

    def make(*hosts, handler=None, tls=True):
        servers.append(Upstream(authority, hosts or ("api.test",), handler, tls))
        return servers[-1]

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def upstream(make_upstream):
    return make_upstream("api.test")


@pytest.fixture(scope="session")
def clients():
    """The node_modules that holds the real agents and the MCP packages."""
    modules = Path(os.environ.get("COFFERDAM_CLIENTS", REPOSITORY / "build/clients")) / "node_modules"
    if not modules.is_dir():
        pytest.skip("the npm clients are not installed; scripts/test installs them")
    return modules


@pytest.fixture(scope="session")
def tools():
    """tools("uv") is the path of a program from conda-forge."""

    def find(name):
        folder = Path(os.environ.get("COFFERDAM_TOOLS", REPOSITORY / "build/tools"))
        found = [
            path for path in (folder / "bin" / name, folder / "envs" / name / "bin" / name) if path.exists()
        ]
        return found[0] if found else pytest.skip(f"{name} is not installed; scripts/test installs it")

    return find


@pytest.fixture(scope="session")
def shared_data():
    folder = REPOSITORY.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def page(browser, clients):
    """A new tab, which is closed with any that the test has opened."""
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    yield Page(browser, clients)
    for tab in set(browser.window_handles) - {first}:
        browser.switch_to.window(tab)
        browser.close()
    browser.switch_to.window(first)


@pytest.fixture
def docker_box(box, tools):
    """A box with Docker's clients, and the image `base:1` in its store."""
    with_docker(box, tools)
    give_base(box)
    return box


@pytest.fixture
def registry(docker_box):
    """The name of that image in a registry on loopback."""
    return Registry(docker_box).push(make_image(docker_box), "tools/base:1")


@pytest.fixture
def make_engine(docker_box):
    """make_engine(CONFIG...) starts `cofferdam engine`."""
    engines = []

    def make(*config, flags=()):
        if config:
            docker_box.configure(*config)
        engines.append(Engine(docker_box, *flags))
        return engines[-1]

    yield make
    for started in engines:
        if started.process.poll() is None:
            started.stop()


@pytest.fixture
def engine(make_engine):
    return make_engine()
