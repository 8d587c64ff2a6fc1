import os
import subprocess
from pathlib import Path

import pytest
from support.shell import program, sh, wait_until

CORE = """project(core C)
add_library(core SHARED core.c)
install(TARGETS core)
install(FILES core.h TYPE INCLUDE)
"""
TRICKY = 'a "b" $(c) [d] \\e'
RECIPE = f"""
    components:
      core: {{source: {{path: src/core}}, build: cmake}}
      hello:
        source: {{path: src/hello}}
        needs: core
        run: mkdir $PREFIX/bin; gcc hello.c -lcore -o $PREFIX/bin/hello
        exports: {{HELLO_HOME: "${{{{ prefix }}}}/share", TRICKY: '{TRICKY}'}}
        check: hello
"""


@pytest.fixture
def site(project):
    project.source({"core/CMakeLists.txt": CORE, "core/core.h": "int core(void);"})
    project.source({"core/core.c": "int core(void) { return 7; }"})
    greet(project, "one")
    project.recipe(RECIPE)
    return project


def greet(project, word):
    head = "#include <core.h>\n#include <stdio.h>\n"
    project.source({"hello/hello.c": head + f'int main(void) {{ printf("{word} %d", core()); }}'})


def install(project, *flags, code=0):
    return project.result("install", "--prefix", "../soft", *flags, code=code)


def module_command(system):
    """Debian's two packages conflict, so the second may lie unpacked in a folder of its own."""
    unpacked = os.environ.get("UNPACKED_ENVIRONMENT_MODULES", "/")
    if system == "lmod":
        paths = list(Path("/usr/share/lmod").glob("lmod/libexec/lmod"))
    else:
        paths = list(Path(unpacked, "usr/lib").glob("*/modulecmd.tcl"))
    if not paths:
        pytest.skip(f"{system} is not installed")
    return paths[0] if system == "lmod" else f"{program('tclsh')} {paths[0]}"


def with_module(project, script, system="lmod"):
    command = module_command(system)
    env = {
        "PATH": "/usr/bin:/bin",
        "HOME": project.home,
        "MODULEPATH": project.top / "soft/modulefiles",
    }
    return sh(
        "bash",
        "-ec",
        f'module() {{ eval "$({command} bash "$@")"; }}; module load app; {script}',
        env=env,
    )


@pytest.mark.parametrize("system", ["lmod", "environment-modules"])
def test_module_load_gives_programs_libraries_python_and_exports(site, system):
    setup = "import setuptools\nsetuptools.setup(name='gear', version='1', py_modules=['gear'])"
    site.source({"gear/setup.py": setup, "gear/gear.py": "print('gear')"})
    site.recipe(RECIPE + "      gear: {source: {path: src/gear}, build: python}")
    site.env["PATH"] = "/usr/bin:/bin"
    assert install(site)["prefix"] == str(site.top / "soft")
    script = 'hello; echo; python3 -c "import gear"; printenv HELLO_HOME TRICKY; '
    script += "module unload app; echo $PATH"
    expected = ["one 7", "gear", f"{site.top}/soft/share", TRICKY, "/usr/bin:/bin"]
    assert with_module(site, script, system).splitlines() == expected


def test_a_failed_install_leaves_the_previous_one_working(site):
    install(site)
    install(site)
    assert not site.built
    greet(site, '"broken')
    install(site, code=1)
    assert with_module(site, "hello") == "one 7"
    greet(site, "two")
    site.edit("check: hello", "check: hello; false")
    install(site, code=1)
    assert site.built == {"hello"}
    assert with_module(site, "hello") == "one 7"
    site.edit("; false", "")
    install(site)
    assert with_module(site, "hello") == "two 7"


def test_a_killed_install_leaves_no_process_and_the_previous_one_working(site):
    install(site)
    marker = f"1000.{os.getpid()}"
    site.edit("run: mkdir", f"run: (setsid sleep {marker} &); sleep {marker}; mkdir")

    def sleepers():
        found = subprocess.run(
            [program("pgrep"), "-fx", f"sleep {marker}"], capture_output=True, check=False
        )
        return len(found.stdout.split())

    process = site.start("install", "--recipe", "app.yaml", "--prefix", "../soft")
    wait_until(lambda: sleepers() == 2, "the build runs")
    process.kill()
    process.communicate()
    wait_until(lambda: not sleepers(), "the build is gone")
    assert with_module(site, "hello") == "one 7"


def test_a_component_that_is_dropped_goes_and_the_image_keeps_its_pins(site):
    site.verb("lock")
    pins = site.pins
    install(site)
    site.recipe(RECIPE.split("      hello:")[0])
    install(site)
    assert sorted(os.listdir(site.top / "soft")) == [
        ".primusbuild",
        "include",
        "lib",
        "modulefiles",
    ]
    assert site.pins == pins


def test_what_belongs_to_others_is_left_alone(site):
    install(site)
    site.edit("name: app", "name: other")
    site.fails(
        "holds app; give each recipe a prefix", "--prefix", "../soft", verb="install", code=2
    )
    site.write("mine/bin/tool", "")
    site.fails("did not install it", "--prefix", "mine", verb="install", code=2)
    assert os.listdir(site.dir / "mine") == ["bin"]


def test_an_ordinary_user_builds_as_who_they_are(project):
    project.become_ordinary()
    project.component(run="id -u >$PREFIX/who")
    install(project)
    assert (project.top / "soft/who").read_text() == "54321\n"


def test_nvcc_is_asked_first_and_its_code_is_judged_after(project):
    project.env["PATH"] += ":" + os.path.dirname(program("nvcc"))
    rules = "k.o:\n\tnvcc -c k.cu $(FLAGS)\ninstall:\n\tcp k.o $(PREFIX)\n"
    source = project.source({"Makefile": rules, "k.cu": "__global__ void k() {}"})
    project.component("sm_50,sm_90", source=source, build="make")
    install(project, code=1)
    assert "nvcc cannot build for sm_50" in project.stderr
    assert not project.log("one").count("k.cu")
    install(project, "--arch", "sm_90", code=1)
    assert "k.o has code for compute_75, sm_75, but none for sm_90" in project.stderr
    project.component(
        "sm_90", source=source, build="make", options={"FLAGS": "-arch ${{ arch.sm }}"}
    )
    install(project)


def test_nvcc_repeats_itself_and_ccache_sees_its_variables(project):
    project.env["PATH"] += ":" + os.path.dirname(program("nvcc"))
    kernel = "static __device__ int v;\ntemplate <int N> __global__ void k(int *p) { *p = v; }\n"
    source = project.source({"k.cu": kernel + "template __global__ void k<1>(int *);\n"})
    run = "export NVCC_PREPEND_FLAGS=-arch=${{ arch.sm }}; nvcc -c k.cu; cp k.o $PREFIX"
    for arch in ["sm_80", "sm_90"]:
        project.component(arch, source=source, run=run, ccache=True)
        install(project)
    twice = "nvcc -c k.cu; mv k.o first.o; nvcc -c k.cu; cmp k.o first.o"
    project.component("sm_90", source=source, run=twice, ccache=False)
    install(project)


def test_a_build_without_gpu_code_is_not_held_to_a_gpu_compiler(site):
    site.env["PATH"] += ":" + os.path.dirname(program("nvcc"))
    install(site, "--arch", "sm_50")


def test_a_reinstall_gives_what_a_clean_one_gives(project):
    project.recipe("""
        vars: {CHANGE: chmod 600 tool; chmod 700 ., N: "0"}
        components:
          a: {run: mkdir $PREFIX/bin; echo $FLAVOUR >$PREFIX/bin/tool; chmod 755 $PREFIX/bin/tool}
          b: {needs: a, run: "cd $PREFIX/bin; ${{ CHANGE }}; echo ${{ N }} >b"}
    """)
    tool = project.top / "soft/bin/tool"
    install(project)
    for number in "12":
        install(project, "--set=CHANGE=true", f"--set=N={number}")
    assert (tool.stat().st_mode & 0o777, tool.parent.stat().st_mode & 0o777) == (0o755, 0o755)
    project.env["FLAVOUR"] = "mint"
    install(project, "--set=CHANGE=true", "--set=N=2")
    assert tool.read_text() == "mint\n"
    project.env["UNRELATED"] = "1"
    install(project, "--set=CHANGE=true", "--set=N=2")
    assert not project.built
