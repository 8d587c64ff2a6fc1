import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.bases import busybox_tar, write_debian_tar
from support.git import GitServer
from support.image import write_layout
from support.project import Project
from support.registry import run_registry
from support.shell import sh
from support.web import Server


def pytest_addoption(parser):
    parser.addoption("--build-dir", default="build", help="where CMake built the tool")


@contextlib.contextmanager
def open_folder():
    """Unlike pytest's own folders, this one can be entered by the ordinary user of some tests."""
    path = Path(tempfile.mkdtemp(prefix="primusbuild-", dir="/var/tmp"))
    path.chmod(0o755)
    try:
        yield path
    finally:
        sh("chmod", "-R", "u+rwX", path)
        shutil.rmtree(path)


@pytest.fixture(scope="session")
def common():
    os.umask(0o022)
    with open_folder() as path:
        yield path


@pytest.fixture
def scratch():
    with open_folder() as path:
        yield path


@pytest.fixture(scope="session")
def tool(request, common):
    build = request.config.getoption("--build-dir")
    sh("cmake", "--install", build, "--prefix", common / "installed")
    return common / "installed/bin/primusbuild"


@pytest.fixture(scope="session")
def busybox(common):
    return write_layout(common / "busybox.oci", [busybox_tar()], Env=["PATH=/bin", "FROM=base"])


@pytest.fixture(scope="session")
def debian(common, tool):
    write_debian_tar(common / "debian.tar", common / "status")
    packer = Project(common / "packer", tool, f"rootfs:{common}/debian.tar")
    packer.recipe()
    return f"oci:{packer.build().layout}"


@pytest.fixture
def new_project(scratch, tool, busybox):
    return lambda name: Project(scratch / name, tool, f"oci:{busybox}")


@pytest.fixture
def project(new_project):
    return new_project("first")


@pytest.fixture
def servers():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_server(servers):
    def start(tls=None):
        server = Server(tls)
        servers.callback(server.stop)
        return server

    return start


@pytest.fixture
def web(new_server):
    return new_server()


@pytest.fixture
def git(scratch, new_server):
    return GitServer(scratch / "git", new_server())


@pytest.fixture
def new_registry(scratch, servers):
    return lambda name, **options: servers.enter_context(run_registry(scratch / name, **options))
