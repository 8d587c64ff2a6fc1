import os
import re

import pytest
from support.packages import AptRepository, PythonIndex, wheel

MAIN = "#include <stdio.h>\nint main(void) { puts(WORD); }\n"
CMAKE = """cmake_minimum_required(VERSION 3.20)
project(hello C)
add_executable(hello main.c)
string(REPLACE ";" "+" archs "${GPU_TARGETS};${CMAKE_CUDA_ARCHITECTURES}")
target_compile_definitions(hello PRIVATE WORD="${WORD} ${archs}")
install(TARGETS hello)
"""
MAKE = """hello: main.c
\t$(CC) -DWORD='"$(WORD) $(GPU_ARCHS)"' -c main.c && $(CC) main.o -o hello
install: hello
\tinstall -D hello $(PREFIX)/bin/hello
"""


def test_cmake_gets_options_and_archs(builder):
    source = builder.source({"sub/main.c": MAIN, "sub/CMakeLists.txt": CMAKE})
    keys = {"source": source, "build": "cmake", "options": {"WORD": "two words"}}
    builder.component("gfx942,gfx950,9.0", **keys)
    builder.fails("the source has no CMakeLists.txt; set subdir")
    builder.component("gfx942,gfx950,9.0", subdir="sub", **keys)
    assert builder.run("hello") == "two words gfx942+gfx950+90-real"


def test_make_gets_options_and_what_pre_exports(builder):
    source = builder.source({"main.c": MAIN, "Makefile": MAKE})
    pre = ["export GPU_ARCHS=changed", "echo pre >/before"]
    post = "$PREFIX/bin/hello >/after"
    builder.component(source=source, build="make", options="WORD=a;b", pre=pre, post=post)
    assert builder.run("cat /before /after") == "pre\na;b changed"


def test_autotools_makes_its_own_configure(builder):
    files = {
        "main.c": MAIN,
        "configure.ac": "AC_INIT([hello], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
        'AC_ARG_WITH([word], [], [AC_DEFINE_UNQUOTED([WORD], ["$withval"])])\n'
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "bin_PROGRAMS = hello\nhello_SOURCES = main.c\n",
    }
    builder.component(source=builder.source(files), build="autotools", options=["--with-word=auto"])
    assert builder.run("hello") == "auto"


def test_python_builds_a_wheel_without_isolation_or_dependencies(builder):
    setup = """import os, setuptools
open("gear.py", "w").write(f"archs = {os.environ['TORCH_CUDA_ARCH_LIST']!r}")
setuptools.setup(name="my-gear", version="1.0+x", py_modules=["gear"], install_requires=NEEDS)
"""
    keys = {"build": "python", "env": {"TORCH_CUDA_ARCH_LIST": "${{ arch.rocm | comma }}"}}
    source = builder.source({"setup.py": setup.replace("NEEDS", "[]")})
    builder.component("gfx942 gfx950", source=source, **keys)
    assert builder.run("python3 -c 'import gear; print(gear.archs)'") == "gfx942,gfx950"
    assert "my-gear==1.0+x" in builder.run("python3 -m pip freeze")
    builder.source({"setup.py": setup.replace("NEEDS", "['absent']")})
    builder.fails("my-gear 1.0.x requires absent")


def test_a_missing_tool_is_named(project):
    project.component(source=project.source({"CMakeLists.txt": ""}), build="cmake")
    project.fails("the build needs cmake; add its package under build_packages")


def test_jobs_are_bounded_by_cores_and_memory(project):
    script = "echo $JOBS $MAX_JOBS $CMAKE_BUILD_PARALLEL_LEVEL >/jobs"
    project.component(run=script, memory_per_job="1M")
    assert project.run("cat /jobs").split() == [str(len(os.sched_getaffinity(0)))] * 3
    project.component(run=script + " ", memory_per_job="100000 GiB")
    assert project.run("cat /jobs") == "1 1 1"


@pytest.mark.parametrize("system", ["cmake", "make"])
def test_ccache_outlasts_a_commit(builder, system):
    files = {"main.c": MAIN, "CMakeLists.txt": CMAKE, "Makefile": MAKE, "README": system}
    keys = {"source": builder.source(files), "build": system, "options": {"WORD": "cached"}}
    builder.component(pre="ccache --zero-stats", post="ccache --print-stats", **keys)
    first = builder.digest()
    builder.source({"README": system + ", edited"})
    assert builder.digest() == first
    assert "one" in builder.built
    counts = dict(re.findall(r"^(\w+)\t(\d+)$", builder.log("one"), re.MULTILINE))
    assert int(counts["direct_cache_hit"]) > int(counts["cache_miss"]) == 0


@pytest.mark.parametrize("manager", ["apt", "pip"])
def test_ccache_outlasts_a_package_that_no_compiler_needs(builder, web, manager):
    """The driver stays the same, and so only its package's pin tells that the back end has not."""
    apt, index = AptRepository(web), PythonIndex(web)
    driver = '#!/bin/sh\nexec /usr/local/bin/back-end "$@"\n'

    def build(other, level):
        end = f'#!/bin/sh\nexec /usr/bin/gcc -O{level} "$@"\n'
        if manager == "apt":
            offered = [
                ("driver", "1", "back-end", {"usr/local/bin/hipcc": driver}),
                ("other", other),
            ]
            for one in [*offered, ("back-end", level, "libc6", {"usr/local/bin/back-end": end})]:
                if f"Package: {one[0]}\nVersion: {one[1]}\n" not in "".join(apt.stanzas):
                    apt.add(*one)
            wanted = {
                "apt": ["driver", f"back-end={level}", f"other={other}"],
                "apt_sources": apt.source,
            }
        else:
            scripts = {
                f"driver-{level}.data/scripts/{name}": text
                for name, text in [("hipcc", driver), ("back-end", end)]
            }
            index.add(*wheel("driver", level, files=scripts))
            index.add(*wheel("other", other))
            wanted = {"pip": [f"driver=={level}", f"other=={other}"], "pip_index": index.url}
        run = (
            "ccache -z; hipcc -frecord-gcc-switches -c main.c -o /opt/main.o; ccache --print-stats"
        )
        source = builder.source({"main.c": f"int {manager};"})
        builder.component(source=source, build_packages=wanted, run=f"mkdir -p /opt; {run}")
        assert builder.run("grep -ao -e -O[0-9] /opt/main.o") == f"-O{level}"
        return re.search(r"(?m)^cache_miss\t(\d)", builder.log("one"))[1]

    assert [build("1", "1"), build("2", "1"), build("2", "2")] == ["1", "0", "1"]


def test_ccache_notices_the_compiler_behind_a_driver(builder):
    builder.source({"main.c": "int main() { return 0; }"})
    builder.recipe(r"""
        vars: {LEVEL: "3"}
        components:
          toolchain:
            run: |
              mkdir -p /opt /usr/local/bin
              printf '#!/bin/sh\nexec /opt/clang "$@"\n' >/usr/local/bin/hipcc
              printf '#!/bin/sh\nexec /usr/bin/gcc -O${{ LEVEL }} "$@"\n' >/opt/clang
              chmod +x /usr/local/bin/hipcc /opt/clang
          behind:
            needs: toolchain
            source: {path: src}
            run: hipcc -frecord-gcc-switches -c main.c -o /opt/main.o
    """)
    for level in "32":
        assert (
            builder.run("grep -ao -e -O[0-9] /opt/main.o", "--set", f"LEVEL={level}")
            == f"-O{level}"
        )


def test_a_compile_error_is_shown_though_much_follows_it(builder):
    source = builder.source({"a.c": "int main(void) { return factr; }\n"})
    builder.component(source=source, run="cc a.c || { seq 100; false; }")
    builder.fails(r"\| a.c:1:\d+: error: .factr. undeclared[^\n]*\n  \| \.\.\.\n  \| 76\n")
