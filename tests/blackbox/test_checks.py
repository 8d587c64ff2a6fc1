"""`check`, and `test` with its JUnit XML."""

import subprocess

import pytest
from support.gpus import add_amd_gpu, add_nvidia_gpu
from support.packages import PythonIndex, wheel
from support.shell import program, sh

INNER = {"pass": "", "fail": "<failure/>", "error": "<error/>", "skip": "<skipped/>"}


def xml(**cases):
    lines = [
        f'<testcase classname="ep.Ops" name="{name}">{INNER[state]}</testcase>'
        for name, state in cases.items()
    ]
    return f'<testsuite name="all">{"".join(lines)}</testsuite>'


def with_test(project, run="cp given r.xml; exit 1", junit="r.xml", **keys):
    project.component(
        source={"path": "src"}, run="touch /x", test={"run": run, "junit": junit, **keys}
    )


@pytest.fixture
def three_failures(project):
    project.source({"given": xml(a="fail", b="fail", c="error", d="pass", e="skip")})


def test_a_check_sees_the_image_as_it_ships(project, debian, web):
    index = PythonIndex(web)
    index.add(*wheel("tool", "1.0"))
    project.env["PIP_INDEX_URL"] = index.url
    project.write("site.conf", "")
    body = """
        build_packages: {pip: [tool]}
        components:
          one:
            run: python3 -c "import tool"; touch /x
            check: ['test "$MODE" = shipped', ls /x /site.conf, python3 -c "import tool"]
        files: [{from: site.conf, to: /site.conf}]
        env: {MODE: shipped}
    """
    project.recipe(body, base=debian)
    project.fails(
        "one:check: error: .*No module named 'tool'.*app.yaml:8:57.*without build packages"
    )
    assert not (project.dir / "app.oci").exists()
    project.edit(', python3 -c "import tool"]', ", touch /litter]")
    assert not (project.build().root / "litter").exists()
    assert project.built == {"one:check"}
    project.digest()
    assert not project.built


def test_a_changed_budget_builds_and_runs_nothing(project, three_failures):
    with_test(project, max_failed=2)
    project.fails(r"3 tests failed, and the budget \(default\) is 2\n  ep.Ops \(3\): a, b, c")
    with_test(project, max_failed=1)
    project.fails("3 tests failed")
    assert "running" not in project.stderr
    project.fails("one:test: running.*3 tests failed")
    with_test(project, max_failed={"default": 3, "sm_70": 0})
    project.digest()
    assert (project.statuses["one"], project.statuses["one:test"]) == ("cached", "cached")
    assert "1 passed, 3 failed of a budget of 3, 1 skipped" in project.stderr


def test_edited_tests_run_again_and_can_be_left_out(project):
    project.source({"given": xml(a="pass")})
    with_test(project, "test -e /x; cp given r.xml")
    digest = project.digest()
    project.source({"given": xml(a="fail")})
    project.fails("1 test failed")
    assert project.digest("--no-tests") == digest


@pytest.mark.parametrize("patterns", [["ep.Ops"], ["a", "Ops.b", "ep.py::Ops::c"], ["ep.O*"]])
def test_excluded_failures_do_not_count(project, three_failures, patterns):
    with_test(project, exclude=["Ops.d", "p.Ops"])
    project.fails("3 tests failed")
    with_test(project, exclude=patterns)
    project.digest()


def test_reruns_merge_within_a_suite_and_not_between_variants(project):
    files = {"gloo/1.xml": xml(a="fail", b="skip", c="pass"), "gloo/2.xml": xml(a="pass", b="fail")}
    files |= {"nccl/1.xml": xml(a="fail", c="fail"), "nccl/rerun.xml": xml(c="pass", a="skip")}
    project.source({f"given/{name}": text for name, text in files.items()})
    for junit in ["reports", "reports/**/*.xml", ["reports/gloo", "reports/nccl/*.xml"]]:
        with_test(project, "cp -r given reports; exit 1", junit)
        project.fails(r"2 tests failed.*gloo \(1\): ep.Ops.b\n  .*nccl \(1\): ep.Ops.a\n")


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("true", "wrote no JUnit XML at r.xml"),
        ("cp given r.xml; kill -SEGV $$", "crashed.*status 139"),
        ("cp good r.xml; exit 1", "crashed.*no JUnit XML with a failure"),
        (["cp given r.xml; exit 1", "exit 2"], "crashed.*status 2"),
        ("cp given r.xml; echo '!!! stopping after 1 failures !!!'", "pytest stopped before"),
        ("head -c 50 given >r.xml", "left r.xml damaged"),
        ("echo '<testsuites/>' >r.xml", "wrote no test case"),
        ("echo '<testsuite errors=\"1\"/>' >r.xml", "counts failures, and lists none"),
    ],
)
def test_no_budget_covers_a_crash(project, three_failures, run, message):
    project.source({"good": xml(a="pass"), "r.xml": xml(stale="pass")})
    with_test(project, run, max_failed=1000)
    project.fails(message)


def test_a_suite_that_never_ran_fails(project, three_failures):
    with_test(project, max_failed=9, suites=["ep.Ops", "ep.Combine"])
    project.fails("these suites did not run, which no budget covers: ep.Combine\n")


def test_the_xml_of_real_pytest_is_understood(project, scratch):
    (scratch / "test_ops.py").write_text(
        "import pytest\n@pytest.mark.parametrize('n', [1, 2, 3])\ndef test_one(n): assert n == 1\n"
    )
    (scratch / "test_broken.py").write_text("import absent\n")
    command = [
        program("pytest-3"),
        "--continue-on-collection-errors",
        f"--junitxml={project.dir}/src/given",
    ]
    subprocess.run([*command, "test_ops.py", "test_broken.py"], cwd=scratch, check=False)
    with_test(project, max_failed=9)
    project.fails("did not run, which no budget covers: test_broken")
    with_test(project, exclude=["test_broken.py", "test_ops.py::test_one[2]"])
    project.fails(r"1 test failed.*test_ops \(1\): test_one\[3\]\n")


def test_ctest_runs_in_the_build_tree_which_is_rebuilt_if_gone(builder):
    lists = "project(p C)\nenable_testing()\nadd_executable(p p.c)\ninstall(TARGETS p)\n"
    lists += "add_test(good p)\nadd_test(bad p x)\n"
    source = builder.source({"CMakeLists.txt": lists, "p.c": "int main(int n) { return n - 1; }"})

    def build(prelude):
        test = {"run": f"{prelude}; ctest --output-junit r.xml", "junit": "r.xml", "max_failed": 1}
        builder.component(source=source, build="cmake", test={**test, "build_tree": True})
        builder.digest()
        assert "1 passed, 1 failed" in builder.stderr
        return "built again" in builder.stderr

    assert not build("mkdir litter")
    assert not build("true; mkdir litter")
    sh("rm", "-r", builder.cache / "v1/builds")
    assert build("true")
    assert builder.built == {"one:test"}


def test_an_amd_gpu_is_handed_over_and_chooses_the_budget(project, three_failures):
    add_amd_gpu(project, 90010)
    run = "cat /dev/kfd /dev/dri/renderD128; cp given r.xml"
    with_test(
        project, run, max_failed={"default": 0, "gfx90a": 2}, exclude={"gfx90a": "a", "7.0": "b"}
    )
    project.fails("/dev/kfd.*No such file")
    project.digest("--gpus")
    assert "2 failed of a budget of 2, 1 skipped, 1 excluded" in project.stderr


def test_nvidias_driver_is_handed_to_checks_and_not_to_builds(project):
    add_nvidia_gpu(project)
    check = ["cat /dev/nvidia0", "nvidia-smi", "grep -q ELF $LD_LIBRARY_PATH/libcuda.so.1"]
    project.component(run="test ! -e /dev/nvidia0; touch /x", check=check)
    project.digest("--gpus")
    assert project.log("one:check") == "nvidiaTesla V100, 7.0, 580.1\n"
    project.fails("the check failed")
    project.write("../bin/nvidia-smi", "#!/bin/sh\nexit 9\n", 0o755)
    project.fails("--gpus was given, but this host shows no GPU", "--gpus")


def test_every_line_of_a_block_runs_and_must_explain_its_failure(builder):
    builder.source({"given": xml(a="fail")})
    with_test(builder, "(cp given r.xml; exit 1)\n(exit 3)\ntrue", max_failed=1)
    builder.fails("status 3, and wrote no JUnit XML")
    with_test(builder, "(cp given r.xml; exit 1)\ntrue", max_failed=1)
    builder.digest()


def test_a_program_that_ctest_cannot_find_is_not_skipped(builder):
    lists = "add_test(absent /absent)\nadd_test(bad /bin/false)\nadd_test(skips /bin/false)\n"
    builder.source(
        {"CTestTestfile.cmake": lists + "set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)"}
    )
    with_test(builder, "ctest --output-junit r.xml", max_failed=9)
    builder.fails("no budget covers: absent\n")
