"""Components: their order, their environment, their cache and how they merge."""

import json
import os
import threading

import pytest

CHAIN = """
    components:
      app: {needs: core, run: cat /usr/local/core >/app}
      core: {source: {path: core}, run: head -1 text >/usr/local/core}
      other: {run: touch /other}
"""


@pytest.fixture
def chain(project):
    project.write("core/text", "one\ncomment\n")
    project.recipe(CHAIN)
    assert project.build().steps == ["the base", "core", "app", "other"]
    return project


def test_a_second_build_does_nothing(chain):
    chain.digest()
    assert set(chain.statuses.values()) == {"cached"}
    assert set(chain.plan().values()) == {"cached"}


def test_a_dependant_rebuilds_only_if_the_layer_changed(chain):
    chain.write("core/text", "one\nanother comment\n")
    chain.build()
    assert chain.built == {"core"}
    chain.write("core/text", "two\n")
    assert chain.build().read("/app") == "two\n"
    assert chain.built == {"core", "app", "finish"}


def test_plan_names_the_input_that_changed(chain):
    chain.write("core/text", "two\n")
    chain.edit("{run: touch", "{env: {CC: gcc}, run: touch")
    plan = chain.plan()
    assert plan["core"] == "will build: the source changed"
    assert plan["app"] == "may build: only if the result of core changes"
    assert plan["other"] == "will build: the variable CC is new"
    steps = json.loads(chain.verb("plan", "--json"))["steps"]
    assert {"name": "core", "status": "build", "reasons": ["the source changed"]} in steps


def test_an_edit_that_keeps_size_and_time_is_noticed(chain):
    before = os.stat(chain.dir / "core/text")
    path = chain.write("core/text", "two\ncomment\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert chain.build().read("/app") == "two\n"


def test_a_lost_blob_is_rebuilt(chain):
    image = chain.build()
    (chain.cache / "v1/blobs" / image.manifest["layers"][1]["digest"][7:]).unlink()
    assert chain.digest() == image.digest
    assert chain.built == {"core"}


def test_after_orders_layers_without_entering_the_key(project):
    project.recipe("""
        components:
          late: {after: early, run: "test ! -e /early; echo late >/both"}
          early: {run: "touch /early; echo early >/both"}
    """)
    assert project.build().read("/both") == "late\n"
    project.edit("echo early", "echo changed")
    project.build()
    assert "late" not in project.built


def test_components_build_side_by_side(project, web):
    both = threading.Barrier(2, timeout=60)
    web.answer = lambda request: (both.wait(), request.reply(200))
    step = {"network": True, "run": f"wget -qO /met {web.url}"}
    project.recipe("components: " + json.dumps({"a": step, "b": step}))
    project.build("--jobs", "2")
    assert "a: warning: unpinned" in project.stderr


def test_one_job_builds_one_at_a_time(project):
    project.recipe("components: {a: {run: touch /a}, b: {run: touch /b}}")
    project.build("--jobs", "1")
    assert project.stderr.index("a: built") < project.stderr.index("b: building")


def test_no_more_steps_than_cores_run_when_memory_is_short(project):
    cores = len(os.sched_getaffinity(0))
    step = {"run": "sleep 1", "memory_per_job": "100000G"}
    project.recipe("components: " + json.dumps({f"part{n}": step for n in range(cores + 1)}))
    project.build()
    events = [line for line in project.stderr.splitlines() if line.startswith("part")]
    before_any_ends = "\n".join(events).partition(": built")[0]
    assert 0 < before_any_ends.count(": building") <= cores


def test_a_failure_skips_its_dependants_and_keeps_the_rest(project):
    project.recipe("""
        components:
          good: {run: touch /good}
          bad: {needs: good, run: seq 100; exit 7}
          above: {needs: bad, run: touch /above}
    """)
    assert project.digest(code=1) is None
    statuses = [project.statuses[name] for name in ["good", "bad", "above"]]
    assert statuses == ["built", "failed", "skipped"]
    assert "bad: error: the build failed with exit status 7" in project.stderr
    assert "| 100\n" in project.stderr
    assert "| 5\n" not in project.stderr
    assert "primusbuild run --recipe app.yaml --step bad -- sh" in project.stderr
    (log,) = (project.cache / "v1/logs").glob("bad-*")
    assert log.read_text().split() == [str(n) for n in range(1, 101)]
    assert not (project.dir / "app.oci").exists()
    project.edit("exit 7", "true")
    project.build()
    assert project.statuses["good"] == "cached"


@pytest.mark.parametrize("run", [["false && true", "touch /x"], "false\ntouch /x"])
def test_no_failed_command_is_passed_over(project, run):
    project.component(run=run)
    project.fails("exit status 1")


def test_phases_share_variables_and_start_in_the_source(project):
    project.write("src/inner/here", "")
    project.component(
        source={"path": "src"},
        subdir="inner",
        pre="export A=1; cd /",
        run="test -e here; A=$A$JOBS",
        post="echo $A $PREFIX $(umask) >/result",
        env={"JOBS": "7"},
    )
    assert project.build().read("/result") == "17 /usr/local 0022\n"


def test_another_shell_can_be_named(project):
    project.component(shell=["sh", "-u"], run="false; echo $UNSET")
    project.fails("UNSET: parameter not set")


def test_a_step_sees_base_then_build_env_then_exports_then_env(project):
    project.recipe("""
        build_env: {A: build, B: build, C: build}
        components:
          lib:
            run: touch /lib-built
            exports: {set: {B: export, C: export}, prepend: {PATH: /opt/bin}, append: {NEW: /x}}
          user: {needs: lib, env: {C: own}, run: echo $FROM $A $B $C $PATH $NEW >/user}
          stranger: {run: echo $B $PATH >/stranger}
    """)
    image = project.build()
    assert image.read("/user") == "base build export own /opt/bin:/bin /x\n"
    assert image.read("/stranger") == "build /bin\n"
    assert (image.env["PATH"], image.env["B"]) == ("/opt/bin:/bin", "export")
    assert "A" not in image.env


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("echo a >/etc/x", "echo b >/etc/x", "a and b both write /etc/x, with different content"),
        ("touch /x", "mkdir /x", "a and b both write /x, with different types"),
        ("rm /opt/old/a", "echo new >/opt/old/a", "a deletes /opt/old/a, and b writes it"),
        ("touch /opt/old/new", "rm -r /opt/old", "b deletes /opt/old, and a writes it"),
    ],
)
def test_unordered_components_may_not_disagree(project, first, second, message):
    project.recipe(f"components: {{a: {{run: {first}}}, b: {{run: {second}}}}}")
    project.fails(message + r".*after: \[a\]")
    project.edit("b: {", "b: {after: a, ")
    project.build()


def test_unordered_components_may_agree(project):
    same = {"run": "mkdir /d; echo same >/d/x; rm /opt/old/a"}
    project.recipe("components: " + json.dumps({"a": same, "b": same}))
    assert project.build().read("/d/x") == "same\n"


def test_builds_at_the_same_time_share_one_cache_and_one_output(project):
    project.component(run="head -c 8 /dev/urandom >/random")
    builds = [project.start("image", "--recipe", "app.yaml") for _ in range(4)]
    results = [build.communicate() for build in builds]
    assert [build.returncode for build in builds] == [0] * 4, results
    assert {digest.strip() for digest, _ in results} == {project.build().digest}


def test_adding_to_a_variable_keeps_what_components_export(project):
    project.recipe("""
        components: {a: {exports: {prepend: {PATH: /opt/a}}}}
        env: {PATH: "/x:${{ base.env.PATH }}", OLD: "${{ base.env.PATH }}", FROM: "$FROM:x"}
    """)
    env = project.build().env
    assert (env["PATH"], env["OLD"]) == ("/x:/opt/a:/bin", "/bin")
    assert "app.yaml:5:75: warning: no shell reads this" in project.stderr
