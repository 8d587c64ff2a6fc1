import json
import re

import pytest
from support import nodes
from support.stand_ins import base_with_stand_ins, noting_component

MAKE_TOOL = """
    mkdir -p $PREFIX/bin
    words="$(cat word) ${{ arch.rocm | comma }} $FLAVOUR"
    printf '#!/bin/sh\\necho %s\\n' "$words" >$PREFIX/bin/tool
    chmod +x $PREFIX/bin/tool
"""
PATCH = "--- a/word\n+++ b/word\n@@ -1 +1 @@\n-plain\n+patched\n"
MAIN = "#include <stdio.h>\nint main(void) { puts(WORD); }\n"


def opt_in(project, top="", **keys):
    components = json.dumps({"my-ops": {"rebuild": True, **keys}})
    project.recipe(f"hooks: [default]\ncomponents: {components}\n{top}")


@pytest.fixture
def image(hooks):
    project = hooks.project
    project.write("fix.patch", PATCH)
    opt_in(
        project,
        "gpu: {arch: [gfx942, gfx950]}",
        source=project.source({"word": "plain\n"}),
        patches=["fix.patch"],
        pre='[ -z "$BREAK" ] && echo built >>/tmp/builds',
        run=MAKE_TOOL,
        env={"FLAVOUR": "${{ '${{' }} mild"},
        exports={"OPS_HOME": "${{ prefix }}"},
    )
    built = project.build()
    (built.root / "tmp").mkdir(exist_ok=True)
    built.env["PATH"] += ":/usr/local/bin"
    return built


def test_the_job_prefers_what_was_rebuilt_for_its_gpus(hooks, image):
    hooks.on(nodes.mi300x_ainic)
    job = ["--", "sh", "-c", "head -n2 $OPS_HOME/bin/tool | tail -n1; command -v tool"]
    said = hooks.in_image(image, *job)
    assert said.splitlines() == ["echo patched gfx942,gfx950 ${{ mild", "/usr/local/bin/tool"]
    text, path = hooks.in_image(image, *job, REBUILD_MY_OPS="1").splitlines()
    assert text == "echo patched gfx942 ${{ mild"
    assert path.startswith("/tmp/primusbuild-0/my-ops-")


def test_a_node_builds_once_for_each_arch(hooks, image):
    hooks.on(nodes.mi300x_ainic)
    ranks = [hooks.start_in_image(image, "--", "true", REBUILD_MY_OPS="1") for _ in range(8)]
    assert [rank.communicate() and rank.returncode for rank in ranks] == [0] * 8
    assert image.read("/tmp/builds") == "built\n"
    hooks.node = nodes.Node(hooks.project.top / "mi355x").add_amd_gpus(90500)
    hooks.in_image(image, "--", "true", REBUILD_MY_OPS="1")
    assert image.read("/tmp/builds") == "built\n" * 2


def test_a_failed_rebuild_stops_the_job_and_is_not_kept(hooks, image):
    assert hooks.in_image(image, "--", "echo", code=1, REBUILD_MY_OPS="1", BREAK="1") == ""
    assert "cannot rebuild my-ops: the build failed" in hooks.said
    hooks.in_image(image, "--", "true", REBUILD_MY_OPS="1")
    assert image.read("/tmp/builds") == "built\n"
    hooks.in_image(image, "--", "true", code=1, REBUILD_MY_OPS="1", MY_OPS_REF="main")
    assert "not built from one git repository" in hooks.said


def test_a_component_that_did_not_opt_in_is_told_how(hooks):
    hooks.project.recipe("hooks: [default]\ncomponents: {comm: {run: touch /x}}")
    hooks.in_image(hooks.project.build(), "--", "true", code=1, REBUILD_COMM="1")
    assert "the component comm has not opted in" in hooks.said
    assert "`rebuild: true`" in hooks.said


def test_a_switch_that_a_site_hook_serves_is_left_to_it(hooks):
    hooks.site({"05-bnxt.sh": 'echo "env.DONE=${REBUILD_BNXT}"'}, alone=False)
    assert hooks.changes(REBUILD_BNXT="1")["DONE"] == "1"
    hooks.fails("REBUILD_BNX=1, but this is no image", REBUILD_BNX="1")


def test_no_secret_ships_with_the_kit(project):
    keys = {"run": "touch $PREFIX-file", "env": {"HUB": "${{ HUB_TOKEN }}"}}
    opt_in(project, "vars: {HUB_TOKEN: ''}", **keys)
    image = project.build("--set", "HUB_TOKEN=s3cr3t-value")
    assert "s3cr3t" not in image.read("/usr/local/share/primusbuild/rebuild/my-ops/build.json")
    assert "HUB holds a secret" in project.stderr
    project.edit("touch", "echo ${{ HUB_TOKEN }}")
    project.refuses("would ship the secret", "--set", "HUB_TOKEN=s3cr3t-value")


@pytest.mark.parametrize(
    ("build", "files", "options"),
    [
        (
            "cmake",
            {
                "CMakeLists.txt": "cmake_minimum_required(VERSION 3.22)\nproject(tool C)\n"
                'add_definitions(-DWORD="${WORD}")\nadd_executable(tool main.c)\n'
                "install(TARGETS tool)"
            },
            {"WORD": "${{ prefix }}"},
        ),
        (
            "make",
            {
                "Makefile": "tool:\n\tcc -DWORD='\"$(WORD)\"' main.c -o tool\n"
                "install:\n\tinstall -D tool $(PREFIX)/bin/tool\n"
            },
            "WORD=${{ prefix }} OTHER=1",
        ),
        (
            "autotools",
            {
                "configure.ac": "AC_INIT([tool],[1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
                "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
                "Makefile.am": "bin_PROGRAMS = tool\ntool_SOURCES = main.c\n",
            },
            ['CPPFLAGS=-DWORD=\\"${{ prefix }}\\"'],
        ),
        (
            "python",
            {
                "setup.py": "from setuptools import setup\nsetup(name='tool', version='1', "
                "py_modules=['ops'], entry_points={'console_scripts': ['tool=ops:main']})",
                "ops.py": "def main(): print(__file__.split('/lib/')[0])",
            },
            [],
        ),
    ],
)
def test_each_build_system_rebuilds(hooks, builder, build, files, options):
    opt_in(builder, source=builder.source({"main.c": MAIN, **files}), build=build, options=options)
    image = builder.build()
    assert hooks.in_image(image, "--", "tool", REBUILD_MY_OPS="1").startswith("/tmp/primusbuild-0/")
    assert hooks.in_image(image, "--", "tool") == "/usr/local\n"


@pytest.mark.parametrize("system", ["cmake", "make", "autotools", "python"])
def test_a_rebuild_runs_the_commands_of_the_build(hooks, project, system):
    project.base = base_with_stand_ins(project)
    opt_in(project, "gpu: {arch: gfx942}", **noting_component(project, system, "$PREFIX/calls"))
    image = project.build()
    hooks.on(nodes.mi300x_ainic)
    job = ["--", "sh", "-c", "cat /tmp/primusbuild-0/my-ops-*/prefix/calls"]
    calls = hooks.in_image(image, *job, REBUILD_MY_OPS="1")
    calls = re.sub(r"/tmp/[^]]*?/work/objects", "/primusbuild/build/my-ops.build", calls)
    assert re.sub(r"/tmp/[^]]*?/prefix", "/usr/local", calls) == image.read("/usr/local/calls")


def test_a_rebuild_must_prove_its_device_code(hooks, code):
    hooks.project.write("src/k.hsaco", code.bundle("gfx942").read_bytes())
    run = "mkdir -p $PREFIX; cp k.hsaco $PREFIX"
    opt_in(hooks.project, "gpu: {arch: gfx942}", source={"path": "src"}, run=run)
    hooks.node.add_amd_gpus(90500)
    hooks.in_image(hooks.project.build(), "--", "true", code=1, REBUILD_MY_OPS="1")
    assert "has code for gfx942, but none for gfx950" in hooks.said


def test_another_ref_comes_through_git_and_gets_the_patches(hooks, builder, git):
    repository = git.create()
    repository.commit({"word": "plain\n", "other": "first"})
    builder.write("fix.patch", PATCH)
    run = MAKE_TOOL.replace("cat word", "cat other word")
    opt_in(builder, source={"git": repository.url, "ref": "main"}, patches=["fix.patch"], run=run)
    image = builder.build()

    def tool(**env):
        return hooks.in_image(image, "--", "tool", REBUILD_MY_OPS="1", **env).strip()

    second = repository.commit({"other": "second"})
    assert tool() == "firstpatched"
    assert tool(MY_OPS_REF="main") == "secondpatched"
    repository.commit({"other": "third"})
    assert tool(MY_OPS_REF="main") == "thirdpatched"
    repository.commit({"word": "moved on\n"})
    assert tool(MY_OPS_REF="main", code=1) == ""
    assert "1-fix.patch does not apply" in hooks.said
    tool(MY_OPS_REF="mian", code=1)
    assert 'has no branch or tag "mian"' in hooks.said
    git.server.stop()
    assert tool(MY_OPS_COMMIT=second) == "secondpatched"
