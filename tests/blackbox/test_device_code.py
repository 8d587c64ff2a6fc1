"""What a component's layer is held to after its build."""

import pytest
from support.shell import sh

ARCHS = "gfx942,gfx950"
INSTALL = "mkdir $PREFIX/lib; cp ${ARCHS_OF_ITS_OWN:-gfx942}.o $PREFIX/lib/ep.o"


@pytest.fixture
def ep(project, code):
    for archs in ["gfx942", "gfx942 gfx950"]:
        project.write(f"src/{archs.replace(' ', ',')}.o", code.hip(archs).read_bytes())
    return lambda **keys: project.component(ARCHS, source={"path": "src"}, run=INSTALL, **keys)


def test_a_build_that_ignores_the_list_fails_with_file_arch_and_cure(project, ep):
    ep()
    for _ in range(2):
        assert project.digest(code=1) is None
        assert project.statuses["one"] == "failed"
        assert (
            "one: error: /usr/local/lib/ep.o has code for gfx942, but none for gfx950\n"
            "  the build was given PYTORCH_ROCM_ARCH=gfx942;gfx950; if it reads another variable, "
            "set that under `env`\n"
        ) in project.stderr
    assert not (project.dir / "app.oci").exists()
    ep(env={"ARCHS_OF_ITS_OWN": "${{ arch.rocm | comma }}"})
    project.digest()
    assert "verified the device code of 1 file" in project.stderr


@pytest.mark.parametrize("pattern", ["ep.o", "/usr/local/lib/ep.o", "lib/*.o", "/usr/local"])
def test_an_ignore_list_rebuilds_nothing(project, ep, pattern):
    ep(device_code={"ignore": "other.o"})
    project.digest(code=1)
    ep(device_code={"ignore": pattern})
    project.digest()
    assert project.statuses["one"] == "cached"


def test_a_narrowed_component_is_held_to_its_own_list(project, ep):
    ep(arch="gfx942", device_code="required")
    project.digest()


def test_required_code_must_be_there(project):
    project.component(ARCHS, run="touch /x", device_code="required")
    project.fails("one: error: no file has device code for gfx942, gfx950")


def test_a_library_that_only_the_build_has_fails_the_image(project):
    project.write("empty.c", "")
    link = ["gcc", "-shared", "-nostdlib", "empty.c", "-Wl,--no-as-needed"]
    (project.dir / "src").mkdir()
    for name in ["libcore.so.1", "libcuda.so.1"]:
        sh(*link, f"-Wl,-soname,{name}", "-o", f"src/{name}", cwd=project.dir)
    sh(*link, "src/libcore.so.1", "src/libcuda.so.1", "-o", "src/ep.so", cwd=project.dir)
    source = {"path": "src"}
    project.component(source=source, run="cp ep.so /opt")
    project.fails("/opt/ep.so of one needs libcore.so.1\n  build_packages do not ship")
    project.component(source=source, run="cp ep.so /opt", optional_libraries="libcore.*")
    project.digest()
    assert project.built == {"finish"}
    project.component(source=source, run="cp ep.so /opt; cp lib* /opt/old/deep")
    project.digest()
    assert "warning: /opt/old/deep/libcuda.so.1 belongs to a GPU driver" in project.stderr
