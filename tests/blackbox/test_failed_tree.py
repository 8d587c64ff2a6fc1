"""The command that a failure prints opens what the failed commands left."""

import re
import shlex
import subprocess

import pytest

GOOD, BAD = "int good(void) { return 1; }\n", "#error no\n"
CMAKE = "project(x C)\nadd_library(x good.c z.c)\ninstall(TARGETS x)\n"


def printed(project):
    """The words between the program and `-- sh`, for each failure."""
    lines = re.findall(r"to open [a-z ]+: primusbuild (.*) -- sh\n", project.stderr)
    return [shlex.split(line) for line in lines]


def look(project, words, script):
    return project.call(*words, "--", "sh", "-ec", script).strip()


@pytest.mark.parametrize("keys", [{}, {"resume": True}, {"keep_at": "/opt/one"}], ids=str)
@pytest.mark.parametrize("subordinate_ids", [True, False])
def test_it_opens_the_tree_the_image_and_the_variables(project, keys, subordinate_ids):
    project.become_ordinary(subordinate_ids)
    run = "echo a >config.log; rm gone /bin/vi; echo b >/tmp/log; echo c >/etc/made; exit 1"
    project.component(source=project.source({"gone": ""}), pre="export X=d", run=run, **keys)
    project.digest(code=1)
    (words,) = printed(project)
    script = "test ! -e gone -a ! -e /bin/vi; echo $(cat config.log /tmp/log /etc/made) $X"
    for _ in range(2):
        assert look(project, words, f"{script}; rm config.log /tmp/log /etc/made") == "a b c d"
    assert look(project, [*words, "--no-resume"], "ls . /tmp | xargs") == ".: gone /tmp:"


@pytest.mark.parametrize(
    ("build", "files", "script"),
    [
        ("autotools", {"configure": "#!/bin/sh\necho >config.log; exit 1"}, "cat config.log"),
        ("make", {"Makefile": "all: good.o z.o\n"}, "nm good.o; : >z.c; make"),
        ("cmake", {"CMakeLists.txt": CMAKE}, ": >z.c; ninja -C ../one.build"),
        ("make", {"Makefile": "all: good.o\ninstall:\n\ttouch late; false\n"}, "ls good.o late"),
    ],
    ids=["configure", "make", "cmake", "install"],
)
def test_a_build_system_leaves_its_logs_and_objects(builder, build, files, script):
    source = builder.source({"good.c": GOOD, "z.c": BAD, **files})
    builder.component(source=source, build=build, env={"JOBS": 1})
    builder.digest(code=1)
    look(builder, *printed(builder), script)
    builder.digest(code=1)  # the mending in that shell is gone


def test_it_has_the_flags_of_the_failed_command_for_each_variant(project):
    project.recipe("""
        vars: {A: "", B: ""}
        matrix: {B: [x, y]}
        components:
          one: {source: {path: .}, run: "echo ${{ A }} ${{ B }} $GPU_ARCHS >log; exit 1"}
    """)
    flags = ["--set", "A=a  b", "--arch", "gfx942", "--cache-dir", project.top / "other cache"]
    project.verb("image", *flags, "--report", "report.md", code=1)
    logs = [look(project, words, "cat log") for words in printed(project)]
    assert logs == ["a b x gfx942", "a b y gfx942"]


def test_changed_source_is_opened_fresh_and_a_success_leaves_nothing(project):
    project.component(source=project.source({"go": "touch log; false"}), run=". ./go")
    project.digest(code=1)
    project.write("src/go", "touch /done")
    assert project.run("ls", "--step", "one") == "go"
    assert "changed since it failed" in project.stderr
    project.build()
    assert not list(project.cache.glob("v1/builds/*"))


@pytest.mark.parametrize("resume", [True, False])
def test_a_tree_that_saw_a_secret_is_not_kept(project, resume):
    (project.top / "token").write_text("s3cret-of-the-team")
    run = "for to in . /tmp /etc; do cat /run/secrets/token >$to/copy; done; exit 1"
    pre = "export TOKEN=$(cat /run/secrets/token)"
    project.component(secrets=["token"], pre=pre, run=run, resume=resume)
    project.fails("not kept", "--secret", f"id=token,src={project.top}/token")
    project.assert_nowhere("s3cret-of-the-team")
    assert look(project, *printed(project), "ls; cat /run/secrets/token") == "s3cret-of-the-team"


def test_a_build_waits_while_its_failed_tree_is_open(project):
    project.component(run="echo why >log; exit 1")
    project.digest(code=1)
    (words,) = printed(project)
    shell = project.start(*words, "sh", "-c", "echo; read x; cat log", stdin=subprocess.PIPE)
    shell.stdout.readline()
    assert look(project, words, "cat log") == "why"
    build = project.start("image", "--recipe", "app.yaml")
    assert any("waiting for another build, or a `run" in line for line in build.stderr)
    assert shell.communicate("\n")[0] == "why\n"
    build.communicate()
    assert build.returncode == 1
