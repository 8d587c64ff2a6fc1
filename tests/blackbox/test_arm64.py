"""Real arm64 software under qemu-user: Debian, wheels, and our own programs from a cross build."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest
from support.image import podman_run
from support.platforms import ARM64, BOTH, MACHINES, emulation, images_of, need_private_emulation
from support.shell import sh

pytestmark = pytest.mark.extended
TOP = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def cross(request):
    """The cross build's folder, and the words that run one of its programs."""
    need_private_emulation()
    build = Path(request.config.getoption("--build-dir")).resolve()
    sh(TOP / "scripts/cross-build", "all", env=os.environ | {"BUILD_DIR": str(build)})
    return build / "cross", ["qemu-aarch64-static", "-L", build / "sysroot-arm64"]


def test_debian_with_a_wheel_a_compiled_component_and_hooks(project, cross, scratch, servers):
    sh("cmake", "--install", cross[0].parent, "--prefix", scratch / "installed")
    project.tool = scratch / "installed/bin/primusbuild"
    project.use_host_network_settings()
    project.write("site/10-site.sh", 'echo "env.SITE=$(uname -m)"')
    project.write("src/hello.c", '#include <stdio.h>\nint main(void) { puts("compiled"); }\n')
    project.recipe(
        """
        packages: {apt: [python3-pip], pip: [markupsafe]}
        build_packages: {apt: [gcc, libc6-dev]}
        components:
          hello:
            source: {path: src}
            run: gcc hello.c -o $PREFIX/bin/hello
            check: [hello, python3 -c "import markupsafe._speedups"]
        hooks: [default, site]
        """,
        base="debian:trixie",
    )
    digest = project.digest(BOTH)
    assert "another CPU" not in project.stderr
    images = images_of(project.dir / "app.oci", digest)
    launcher = servers.enter_context(emulation())
    script = "echo $SITE $MASTER_PORT; hello; dpkg --print-architecture; python3 -c '{}'".format(
        "import markupsafe._speedups as module; print(module.__file__)"
    )
    for cpu, machine in MACHINES.items():
        for name in ("hello", "primusbuild"):
            kind = sh("file", "--brief", images[cpu].root / "usr/local/bin" / name)
            assert machine in kind.replace("x86-64", "x86_64")
        options = {"flags": [f"--platform=linux/{cpu}"], "launcher": launcher}
        *said, module = podman_run(
            project.dir, "oci:app.oci", "sh", "-c", script, **options
        ).split()
        assert said == [machine, "1234", "compiled", cpu] and machine in module
    for owner, count in [("base", 1), ("packages", 2), ("build_packages", 1)]:
        users = [pin.get("platforms") for pin in project.pins[owner]]
        assert users == [None] * count + [["linux/arm64"]] * count
    assert project.digest(ARM64, "--locked", "--offline") == images["arm64"].digest


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_the_tool_on_arm64_packs_the_same_image(project, cross, compression):
    folder, qemu = cross
    words = [random.Random(number).randbytes(5).hex() for number in range(3000)]
    project.write("data/wörter", " ".join(random.Random(0).choices(words, k=500_000)))
    shutil.copy(folder / "primusbuild-node", project.dir / "data")
    project.recipe("files: [{from: data, to: /data}]", base="scratch")
    here = project.build(ARM64, f"--compression={compression}")
    members = list(here.layer("files"))
    project.empty_cache()
    project.launcher, project.tool = qemu, folder / "primusbuild"
    there = project.build(f"--compression={compression}")
    assert there.config == here.config
    assert list(there.layer("files")) == members
    # ISA-L finds other matches on arm64, so its bytes differ, though they inflate to the same tar.
    assert there.digest == here.digest or compression == "gzip"


@pytest.mark.parametrize("isa", ["neon", "portable"])
def test_libprimuscomm_on_arm64(cross, isa):
    folder, qemu = cross
    tests = folder / "lib/comm/tests"
    env = {"PRIMUSCOMM_ISA": isa, "LD_LIBRARY_PATH": str(tests / "fakes")}
    assert f"with {isa}" in sh(*qemu, tests / "primuscomm-test-formats", env=env)
    for name in ("reference", "collectives", "experts", "faults"):
        sh(*qemu, tests / f"primuscomm-test-{name}", env=env)
    sh(*qemu, folder / "lib/comm/bin/primuscomm-selftest", "--quick", env=env)


def test_only_the_neon_loops_have_vector_arithmetic(cross):
    def additions(target):
        path = cross[0] / f"lib/comm/CMakeFiles/primuscomm-{target}.dir/src/reduce_loops.c.o"
        return re.findall(r"fadd\s+v\d+\.4s", sh("aarch64-linux-gnu-objdump", "-d", path))

    assert additions("neon") and not additions("core")
