"""`primusbuild build` gives the files and the config that BuildKit gives, or both refuse.

UNPACKED_DOCKER names the folder that scripts/unpack-docker filled. BUILDKIT_RESULTS may name a
folder that keeps BuildKit's outcomes between runs, and DOCKERFILE_SEEDS other seeds, as FIRST:END.
"""

import os
import re
import shutil
from pathlib import Path

import pytest
from support.container import in_container
from support.dockerfiles import outcome
from support.dockerfiles.buildkit import StoredOutcomes, run_buildkit
from support.dockerfiles.case import Case
from support.dockerfiles.cases import CASES
from support.dockerfiles.generator import random_case
from support.dockerfiles.site import CLIENT_ENV, run_site
from support.project import Project
from support.shell import need_root

SEEDS = range(*map(int, os.environ.get("DOCKERFILE_SEEDS", "0:8").split(":")))
EXTENDED_SEEDS = range(1000, 1200)


# docs/reference/dockerfile-builds.md lists these.
ONLY_WE_BUILD = {"stages-copy-from-later", "copy-link-with-name"}
LINK_KEPT = "run-hard-link-to-base"
# The manual's page on containers gives the reasons.
NOT_IN_A_CHROOT = {"run-network", "run-network-none", "mounts-tmpfs"}


UNCHANGED = "BuildKit leaves a rewritten but equal file out of its layer, which changes hard links"
DIFFERING_SEEDS = {
    1008: UNCHANGED,
    1171: UNCHANGED,
    1083: "BuildKit fails on a symlink to a file that --exclude leaves out",
}


def seeded(seeds, *marks):
    def marks_of(seed):
        reason = DIFFERING_SEEDS.get(seed)
        return [*marks, pytest.mark.xfail(reason=reason, strict=True)] if reason else marks

    return [pytest.param(random_case(n), id=f"seed-{n:04}", marks=marks_of(n)) for n in seeds]


WRITTEN = [pytest.param(case, id=name) for name, case in CASES.items()]
DELIBERATE = ONLY_WE_BUILD | {LINK_KEPT}
ORDINARY = [case for case in WRITTEN if case.id not in DELIBERATE] + seeded(SEEDS)


@pytest.fixture(scope="module")
def site(common):
    need_root("give files their owners")
    with run_site(common / "site") as site:
        yield site


@pytest.fixture(scope="module")
def selected(request):
    items = [item for item in request.session.items if item.module is request.module]
    return [item.callspec.params["case"] for item in items]


@pytest.fixture(scope="module")
def expected(selected, site, common, tmp_path_factory):
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    outcomes = StoredOutcomes(Path(os.environ.get("BUILDKIT_RESULTS") or shared / "buildkit"))
    outcomes.complete(selected, lambda: run_buildkit(common / "buildkit", site))
    return outcomes


@pytest.fixture(scope="module")
def repeated(site, common):
    with run_buildkit(common / "second-buildkit", site) as buildkit:
        yield buildkit


def build(project, site, case):
    shutil.rmtree(project.dir)
    words = case.write(project.dir, site)
    project.env |= CLIENT_ENV
    output = "local:result" if case.local else "oci:result:latest"
    process = project.start("build", "--cache-dir", project.cache, "--output", output, *words)
    try:
        log = process.communicate(timeout=300)[1]
    finally:
        process.kill()
    assert process.returncode in (0, 1, 2), log
    return outcome.of_build(case, site, process.returncode, log, project.dir / "result")


@pytest.fixture(scope="module")
def working_tool(tool, site, common):
    """A tool that refused everything would pass each case that must be refused."""
    made = build(Project(common / "simplest", tool, None), site, Case("COPY a.txt /"))
    assert "refused" not in made, made["refused"]
    return tool


def assert_same(case, expected, made):
    if lines := outcome.differences(expected, made):
        heading = f"flags: {case.flags}\n{case.dockerfile()}\ndifferences (- is BuildKit's):"
        pytest.fail("\n".join([heading, *lines]), pytrace=False)


@pytest.mark.parametrize("case", WRITTEN)
def test_case_does_in_buildkit_what_it_means_to(expected, case):
    log = expected[case].get("refused")
    if case.refused:
        assert log, "BuildKit builds it"
        assert re.search(case.refused, log[log.rindex("ERROR: ") :]), log
    else:
        assert not log, log


@pytest.mark.parametrize("case", ORDINARY + seeded(EXTENDED_SEEDS, pytest.mark.extended))
def test_same_as_buildkit(expected, working_tool, site, scratch, case):
    project = Project(scratch, working_tool, None)
    if case.earlier:
        build(project, site, case.earlier)
    assert_same(case, expected[case], build(project, site, case))


@pytest.mark.extended
@pytest.mark.parametrize("case", [case for case in ORDINARY if case.id not in NOT_IN_A_CHROOT])
def test_same_as_buildkit_in_a_chroot(expected, working_tool, site, scratch, case):
    project = Project(scratch, working_tool, None)
    with in_container(project):
        if case.earlier:
            build(project, site, case.earlier)
        made = build(project, site, case)
    assert_same(case, expected[case], made)


@pytest.mark.parametrize("case", [case for case in WRITTEN if case.id in DELIBERATE])
def test_known_difference(expected, working_tool, site, scratch, case, request):
    name = request.node.callspec.id
    made = build(Project(scratch, working_tool, None), site, case)
    assert outcome.differences(expected[case], made)
    assert "refused" not in made
    if name == LINK_KEPT:
        assert all("links" in line for line in outcome.differences(expected[case], made))


@pytest.mark.extended
@pytest.mark.parametrize("case", ORDINARY)
def test_buildkit_agrees_with_itself(expected, repeated, case):
    assert_same(case, expected[case], repeated.build(case))
