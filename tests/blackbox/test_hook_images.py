import json

import pytest
from support import nodes
from support.bases import busybox_tar
from support.hooks import PROGRAM
from support.image import podman_run, write_layout
from support.shell import sh

ENTRYPOINT = [PROGRAM, "hook", "run", "--"]


def test_podman_runs_the_hooks_and_then_the_job_in_busybox(project):
    project.write("site/10-site.sh", "LOG_INFO hello; echo env.SITE=$NNODES; echo extra.lr=3")
    project.write("site/70-nccl-ub.yaml", "hook: 1\nsteps: [{default: {REPLACED: yes}}]")
    project.recipe("""
        hooks: [./site, default]
        entrypoint: [sh, -c, 'echo $SITE $REPLACED $MASTER_PORT "$@"', sh]
        cmd: [from-cmd]
        user: "1234"
    """)
    image = project.build()
    assert image.settings["Entrypoint"][:5] == [*ENTRYPOINT, "sh"]
    assert "statically linked" in sh("file", image.root / PROGRAM[1:])
    assert podman_run(project.dir, "oci:app.oci") == "1 yes 1234 from-cmd --lr 3"
    flags = ["--env", "PRIMUSBUILD_HOOK_FLAGS=--skip site --env MASTER_PORT=7"]
    assert podman_run(project.dir, "oci:app.oci", "job", flags=flags) == "yes 7 job"


def test_an_image_has_the_program_only_if_it_asks(project):
    project.recipe()
    assert not (project.build().root / PROGRAM[1:]).exists()


def test_the_entrypoint_of_the_base_stays_behind_the_hooks_once(project, new_project, scratch):
    base = write_layout(scratch / "base", [busybox_tar()], Entrypoint=["/init"], Cmd=["x"])
    project.recipe("hooks: [default]", base=f"oci:{base}")
    image = project.build()
    child = new_project("child")
    child.recipe("hooks: [default]", base=f"oci:{image.layout}")
    for one in (image, child.build()):
        assert (one.settings["Entrypoint"], one.settings["Cmd"]) == ([*ENTRYPOINT, "/init"], ["x"])


def test_hooks_are_cached_and_give_the_same_digest(project, new_project):
    other = new_project("other")
    for one in (project, other):
        one.write("site/10-a.sh", "true")
        one.recipe("hooks: [default, site]\ncomponents: {one: {run: touch /one}}")
    assert project.digest() == other.digest()
    project.write("site/10-a.sh", "echo changed")
    project.digest()
    assert project.built == {"hooks:program"}


def test_a_site_hook_that_would_stop_every_job_fails_the_build(project):
    project.write("site/10-a.sh", "true\r\n")
    project.recipe("hooks: [default, site]")
    project.refuses("app.yaml:4:18: .*site/10-a.sh has CRLF line ends")


def test_every_visible_gpu_must_have_code(hooks, code):
    project = hooks.project
    library = code.library(code.hip("gfx9-4-generic"))
    project.write("src/libk.so", library.read_bytes())
    run = "mkdir -p $PREFIX/lib; cp libk.so $PREFIX/lib"
    one = {"source": {"path": "src"}, "run": run, "optional_libraries": "*"}
    project.recipe(f"hooks: default\ngpu: {{arch: gfx942}}\ncomponents: {json.dumps({'one': one})}")
    image = project.build()
    assert hooks.in_image(image, "--", "echo", "no GPU") == "no GPU\n"
    for version, arch in [(90402, None), (90500, None), (90010, "gfx90a")]:
        hooks.node = nodes.Node(project.top / str(version)).add_amd_gpus(version)
        hooks.in_image(image, "--", "true", code=1 if arch else 0)
    assert "this node has gfx90a, and no code for that is in one (built for gfx942)" in hooks.said
    hooks.in_image(image, "--", "true", HIP_VISIBLE_DEVICES="-1")
    (image.root / "usr/local/lib/libk.so").unlink()
    hooks.in_image(image, "--", "true", code=1)
    assert "lacks files of one (/usr/local/lib/libk.so)" in hooks.said


@pytest.mark.parametrize(
    ("arch", "driver", "code", "said"),
    [
        ("sm_90a", "580.65.06", 0, ""),
        ("sm_80", "580.65.06", 1, "no code for that is in the image (built for sm_80)"),
        ("8.0+PTX", "580.65.06", 0, "must first compile the PTX"),
        ("sm_90", "570.86.15", 1, "the driver, 570.86.15, is too old for the image's CUDA 13"),
    ],
)
def test_an_h100_is_held_against_the_record(hooks, scratch, arch, driver, code, said):
    base = write_layout(scratch / "base", [busybox_tar()], Env=["PATH=/bin", "CUDA_VERSION=13.0.1"])
    hooks.project.recipe(f"hooks: default\ngpu: {{arch: '{arch}'}}", base=f"oci:{base}")
    hooks.node.add_nvidia_gpus(driver)
    hooks.in_image(hooks.project.build(), "--", "true", code=code)
    assert said in hooks.said if said else hooks.said == ""


def test_the_interpreter_of_the_job_must_have_the_packages(hooks, builder):
    setup = "from setuptools import setup\nsetup(name='my-ops', version='1.2', py_modules=['ops'])"
    one = {"source": builder.source({"setup.py": setup, "ops.py": ""}), "build": "python"}
    builder.recipe(f"hooks: default\ncomponents: {json.dumps({'one': one})}")
    image = builder.build()
    assert hooks.in_image(image, "--", "python3", "-c", "import ops; print('ran')") == "ran\n"
    assert hooks.said == ""
    hooks.in_image(image, "--", "python3", "-S", "-V", code=1)
    assert "/usr/bin/python3, lacks the image's packages my_ops" in hooks.said
