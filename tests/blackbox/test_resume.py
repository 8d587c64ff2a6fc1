"""A gate in the build holds it up, or fails it, for as long as a server on loopback says so."""

import json
import os
import random
import signal
import time

import pytest
from support.shell import sh, wait_until

COUNT, HELD = 8, 5
# Stands in front of the compiler. At the gate it leaves half an object behind.
LAUNCHER = """#!/usr/bin/python3
import os, re, sys, time, urllib.request
if found := re.search(r"-o (\\S*part(\\d)\\S*)", " ".join(sys.argv)):
    open(found[1], "w").write("half")
    answer = urllib.request.urlopen(f"URL/{found[2]}").read()
    if answer != b"go":
        time.sleep(1000 if answer == b"wait" else 0)
        sys.exit(1)
os.execvp(sys.argv[1], sys.argv[1:])
"""
PARTS = [f"part{number}" for number in range(COUNT)]
CMAKE = f"""cmake_minimum_required(VERSION 3.20)
project(parts C)
set(CMAKE_C_COMPILER_LAUNCHER ${{PROJECT_SOURCE_DIR}}/launcher)
add_library(parts SHARED {".c ".join(PARTS)}.c)
install(TARGETS parts)
"""
MAKE = f"""libparts.so: {".o ".join(PARTS)}.o
\tgcc -shared $^ -o $@
%.o: %.c
\t@true
\t./launcher gcc -c $< -o $@
install: libparts.so
\tinstall -D $< $(PREFIX)/lib/$<
"""
KINDS = {
    "ninja": {"build": "cmake"},
    "cmake-make": {"build": "cmake", "options": ["-G", "Unix Makefiles"]},
    "make": {"build": "make"},
    "run": {"run": "make && make install", "resume": True},
}


class Gated:
    def __init__(self, project, web):
        self.project, self.web = project, web
        files = {f"{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in PARTS}
        files |= {"CMakeLists.txt": CMAKE, "Makefile": MAKE, "note": ""}
        project.source({**files, "launcher": LAUNCHER.replace("URL", web.url)})
        web.files |= {f"/{number}": b"go" for number in range(COUNT)}

    def recipe(self, kind, **keys):
        keys = {"env": {"JOBS": 1}, "network": True, "ccache": False, **KINDS[kind], **keys}
        self.project.component(source={"path": "src"}, **keys)

    @property
    def compiled(self):
        return [int(request["path"][1:]) for request in self.web.seen]

    def kill_at_the_gate(self, before_the_kill=lambda: None, watched=True):
        """Every process dies at once, so that neither make nor the tool can clean up."""
        self.web.files[f"/{HELD}"] = b"wait"
        process = self.project.start("image", "--recipe", "app.yaml")
        wait_until(lambda: HELD in self.compiled or process.poll() is not None, "the gate")
        assert process.poll() is None, process.communicate()[1]
        if watched:
            self.wait_for_a_look()
        before_the_kill()
        for child in sh("pgrep", "--parent", process.pid).split():
            os.kill(process.pid, signal.SIGSTOP)
            os.kill(int(child), signal.SIGKILL)
        process.kill()
        process.communicate()
        self.open()

    def wait_for_a_look(self):
        """The time of this file is that of the tool's last look at the build's processes."""
        since, (tree,) = time.time() + 0.05, self.trees()
        wait_until(lambda: (tree / "progress").stat().st_mtime > since, "a look at the build")

    def open(self):
        self.web.files[f"/{HELD}"] = b"go"
        self.web.seen.clear()

    def trees(self):
        launchers = self.project.cache.glob("v1/builds/*/tree/one/launcher")
        return [path.parents[2] for path in launchers if self.web.url in path.read_text()]

    def clean_digest(self):
        sh("rm", "-r", self.project.cache / "v1/records")
        self.open()
        digest = self.project.digest("--no-resume")
        assert sorted(self.compiled) == list(range(COUNT))
        return digest


@pytest.fixture
def gated(builder, web):
    return Gated(builder, web)


@pytest.mark.parametrize("kind", KINDS)
def test_a_killed_build_compiles_only_the_rest(gated, builder, kind):
    gated.recipe(kind, pre="echo once >>note; echo pre >>/before", post="cp note /note")
    gated.kill_at_the_gate()
    resumed = builder.digest()
    assert gated.compiled == list(range(HELD, COUNT))
    assert builder.run("cat /note /before") == "once\npre"
    assert not gated.trees()
    assert gated.clean_digest() == resumed


def test_a_failed_step_goes_on_and_its_install_starts_clean(gated, builder, web):
    post = "echo post >>note; cat note >>/note; "
    gated.recipe("make", post=post + "false")
    web.files[f"/{HELD}"] = b"fail"
    builder.fails("the same command resumes in this build tree")
    gated.open()
    builder.fails("the build failed")
    assert gated.compiled == list(range(HELD, COUNT))
    gated.recipe("make", post=post + "true")
    gated.open()
    assert builder.run("cat /note") == "post"
    assert not gated.compiled


def test_no_resume_starts_clean(gated, builder):
    gated.recipe("ninja")
    gated.kill_at_the_gate()
    builder.digest("--no-resume")
    assert gated.compiled == list(range(COUNT))


def test_run_starts_clean_unless_it_says_otherwise(gated, builder):
    gated.recipe("run", resume=False)
    gated.kill_at_the_gate(watched=False)
    builder.digest()
    assert gated.compiled == list(range(COUNT))


def test_a_make_that_cannot_be_watched_is_not_trusted(gated, builder):
    gated.recipe("run", run="env -u MAKEFLAGS make && make install")
    gated.kill_at_the_gate(watched=False)
    builder.digest()
    assert HELD in gated.compiled


def test_another_source_gets_another_tree_and_the_old_one_goes(gated, builder):
    gated.recipe("make")
    gated.kill_at_the_gate()
    builder.source({"note": "edited"})
    builder.digest()
    assert gated.compiled == list(range(COUNT))
    assert not gated.trees()


@pytest.mark.parametrize("kind", ["ninja", "make"])
def test_after_a_crash_only_what_was_synced_counts(gated, builder, kind):
    gated.recipe(kind)
    builder.env["PRIMUSBUILD_SYNC_SECONDS"] = "0.2"

    def is_synced_at_the_gate(since):
        return any((tree / "synced").stat().st_mtime > since for tree in gated.trees())

    def wait_for_a_sync():
        since = time.time() + 1
        wait_until(lambda: (gated.trees()[0] / "synced").exists(), "a sync")
        wait_until(lambda: is_synced_at_the_gate(since), "another sync")

    gated.kill_at_the_gate(wait_for_a_sync)
    (tree,) = gated.trees()
    progress = json.loads((tree / "progress").read_text())
    (tree / "progress").write_text(json.dumps({**progress, "boot": "before the crash"}))
    next(tree.rglob("part1*.o")).write_bytes(bytes(100))
    resumed = builder.digest()
    assert gated.compiled == [1, *range(HELD, COUNT)]
    assert gated.clean_digest() == resumed


def test_a_precious_target_of_a_failed_job_is_made_again(gated, builder, web):
    builder.source({"Makefile": MAKE + ".PRECIOUS: %.o\n"})
    gated.recipe("make")
    web.files[f"/{HELD}"] = b"fail"
    builder.digest(code=1)
    gated.open()
    builder.digest()
    assert gated.compiled == list(range(HELD, COUNT))


def test_a_half_filled_folder_is_made_again(gated, builder):
    rules = (
        f"made:\n\tmkdir made; ./launcher gcc -c part{HELD}.c -o part{HELD}.o; touch made/last\n"
    )
    builder.source({"Makefile": rules + "install:\n\tcp -r made /made\n"})
    gated.recipe("make")
    gated.kill_at_the_gate()
    assert builder.run("ls /made") == "last"


def test_a_file_that_python_was_writing_is_written_again(gated, builder):
    setup = f"""import os, setuptools, subprocess
for name in ["early", "late"]:
    if not os.path.exists(f"{{name}}.py"):
        with open(f"{{name}}.py", "w") as file:
            number = {HELD} if name == "late" else 0
            subprocess.run(["./launcher", "true", "-o", f"part{{number}}.o"], check=True)
            file.write("print('whole')")
setuptools.setup(name="p", version="1", py_modules=["early", "late"])
"""
    builder.component(source=builder.source({"setup.py": setup}), build="python", network=True)
    gated.kill_at_the_gate()
    assert builder.run("python3 -c 'import early, late'") == "whole\nwhole"
    assert gated.compiled == [HELD]


@pytest.mark.extended
@pytest.mark.parametrize("kind", ["ninja", "cmake-make", "make", "autotools"])
def test_kills_at_random_moments_give_the_clean_digest(builder, kind):
    body = "(int x) { int s = 0; for (int k = 0; k < x; k++) s += k * k ^ N; return s; }\n"
    files = {
        f"p{part}.c": "".join(f"int f{part}_{n}" + body.replace("N", str(n)) for n in range(60))
        for part in range(40)
    }
    sources = " ".join(files)
    files["CMakeLists.txt"] = f"project(p C)\nadd_library(p {sources})\ninstall(TARGETS p)"
    files["Makefile.am"] = f"lib_LIBRARIES = libp.a\nlibp_a_SOURCES = {sources}\n"
    files["configure.ac"] = (
        "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_PROG_RANLIB\n"
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
    )
    files["Makefile"] = (
        f"libp.so: {sources.replace('.c', '.o')}\n\tgcc -shared $^ -o $@\n\tstrip $@\n"
        "%.o: %.c\n\tgcc -O2 -g -MD -fPIC -c $<\n\tobjcopy --strip-debug $@\n"
        "install:\n\tcp libp.so /\n-include *.d\n"
    )
    keys = KINDS.get(kind, {"build": kind})
    builder.component(source=builder.source(files), ccache=False, **keys)
    clean = builder.digest()
    sh("rm", "-r", builder.cache / "v1/records")
    chance, resumed, longest = random.Random(1), 0, 0.5
    while True:
        process = builder.start("image", "--recipe", "app.yaml")
        time.sleep(chance.uniform(0.1, longest))
        process.kill()
        said = process.communicate()[1]
        resumed += "resuming in the build tree" in said
        longest += 0.01 if "resuming" in said else 0.3
        if process.returncode != -signal.SIGKILL:
            break
    assert (process.returncode, resumed > 0) == (0, True), said
    assert builder.digest() == clean


def test_what_a_compile_wrote_to_tmp_is_resumed_with_it(builder, web):
    makefile = f"""
done: /tmp/whole /tmp/half
\ttouch done
/tmp/whole:
\techo compiling whole; cat /tmp/from-pre >$@
/tmp/half:
\techo first >$@
\tpython3 -c "import urllib.request as u; u.urlopen('{web.url}/gate')"
\techo second >>$@
install:
\tcat /tmp/whole /tmp/half >/result
.PRECIOUS: /tmp/half
"""
    keys = {"build": "make", "network": True, "env": {"JOBS": 1}, "pre": "echo pre >/tmp/from-pre"}
    builder.component(source=builder.source({"Makefile": makefile}), **keys)
    builder.fails("exit status 2")
    web.files["/gate"] = b""
    assert builder.run("cat /result") == "pre\nfirst\nsecond"
    assert "compiling whole" not in builder.log("one")
