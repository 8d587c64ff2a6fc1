import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.bases import busybox_tar, write_debian_tar
from support.cluster import run_cluster
from support.device_code import DeviceCode
from support.git import GitServer
from support.hooks import Hooks
from support.image import write_layout
from support.packages import PythonIndex, wheel
from support.platforms import MACHINES, cpu_program, write_two_bases
from support.project import Project
from support.registry import run_registry
from support.shell import SYSTEM_PATH, program, sh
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
def cpu_programs(common):
    return {cpu: cpu_program(common, cpu) for cpu in MACHINES}


@pytest.fixture(scope="session")
def two_bases(common, cpu_programs):
    return write_two_bases(common / "two-bases", cpu_programs)


def pack_debian(folder, tool, packages):
    packer = Project(folder, tool, f"rootfs:{folder}/debian.tar")
    write_debian_tar(folder / "debian.tar", folder / "status", packages.split())
    packer.recipe()
    return f"oci:{packer.build().layout}"


@pytest.fixture(scope="session")
def debian(common, tool):
    return pack_debian(common / "debian", tool, "apt python3-pip")


@pytest.fixture(scope="session")
def toolchain(common, tool):
    packages = "apt g++ make cmake ninja-build ccache automake mawk python3-pip python3-wheel git"
    return pack_debian(common / "toolchain", tool, packages)


@pytest.fixture
def builder(project, toolchain, common):
    """A project on a base with compilers. Tests share a cache, so that it is unpacked once."""
    project.base = toolchain
    project.use_cache(common / "shared-cache")
    return project


@pytest.fixture(scope="session")
def code(common):
    return DeviceCode(common / "code")


@pytest.fixture
def new_project(scratch, tool, busybox):
    return lambda name: Project(scratch / name, tool, f"oci:{busybox}")


@pytest.fixture
def project(new_project):
    return new_project("first")


@pytest.fixture
def hooks(project):
    return Hooks(project)


@pytest.fixture
def torch():
    """The bin folder of a Python that has PyTorch."""
    return Path(program("torchrun")).parent


@pytest.fixture(scope="session")
def comm_python(tool, common):
    """A folder where pip has installed primus_comm, with a library that has no sanitizers."""
    source, target = common / "comm-source", common / "comm-python"
    shutil.copytree(tool.parent / "../share/primusbuild/bundled/comm", source)
    pip = ["/usr/bin/python3", "-m", "pip", "install", "--no-build-isolation", "--no-index"]
    sh(*pip, "--target", target, source, env={"PATH": SYSTEM_PATH, "GPU_TARGETS": "none"})
    return target


@pytest.fixture
def new_cluster(project, servers):
    return lambda hosts, **shape: servers.enter_context(run_cluster(project, hosts, **shape))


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
def index(project, debian, web, common):
    """The host's Python index, for a project on a base with pip."""
    program("uv")
    index = PythonIndex(web)
    index.add(*wheel("gear", "1.0"))
    index.add(*wheel("widget", "1.0", ["gear"]))
    project.base = debian
    project.use_cache(common / "shared-cache")
    project.env["PIP_INDEX_URL"] = index.url
    return index


@pytest.fixture
def git(scratch, new_server):
    return GitServer(scratch / "git", new_server())


@pytest.fixture
def new_registry(scratch, servers):
    return lambda name, **options: servers.enter_context(run_registry(scratch / name, **options))


@pytest.fixture
def fake_gpu(project, request):
    """Gives the project a fake GPU, and returns the program that tests ranks on it."""
    build = Path(request.config.getoption("--build-dir"), "lib/comm").resolve()
    env = {"LD_LIBRARY_PATH": str(build / "tests/fakes")}
    if "HIP archs: gfx" not in sh(build / "bin/primuscomm-selftest", env=env):
        pytest.skip("the library has no device code")
    project.env |= env | {"FAKE_HIP_GPUS": "1"}
    return build / "bin/primuscomm-ranktest"
