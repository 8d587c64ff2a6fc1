"""A build under every fault that we can make. The ordinary suite takes a sample of each series."""

import itertools
import json
import os
import random
import shutil
import stat
import threading
import time
from pathlib import Path

import pytest
from support.fault_scenario import FaultScenario
from support.image import Image, put_blob, put_index, tar_of, write_layout
from support.shell import need_root, sh, wait_until


@pytest.fixture
def scenario(project, new_registry, busybox, git, new_server):
    return FaultScenario(
        project, new_registry("registry"), busybox, git, new_server(), new_server()
    )


@pytest.fixture(params=[17, pytest.param(1, marks=pytest.mark.extended)], ids=["some", "all"])
def stride(request):
    return request.param


@pytest.fixture
def tally(request, capsys):
    def say(count):
        assert count
        with capsys.disabled():
            print(f"\n{request.node.name}: {count} faults")

    return say


@pytest.fixture(scope="session")
def failing_calls(common):
    source = Path(__file__).parent / "support/failing_calls.c"
    sh("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", common / "failing_calls.so", source)
    return common / "failing_calls.so"


@pytest.mark.parametrize("kind", ["write", "write-on", "mkdir", "rename", "fsync", "network"])
def test_the_nth_call_fails(scenario, failing_calls, kind, stride, tally):
    """With -on, so does each later one."""
    mark = scenario.project.top / "struck"
    env = {"LD_PRELOAD": str(failing_calls), "FAULT_MARK": str(mark)}
    env["ASAN_OPTIONS"] = scenario.project.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    for count, nth in enumerate(itertools.count(1 + stride // 2, stride)):
        scenario.reset()
        fault = f"{kind.removesuffix('-on')} {nth} {nth + 10**6 * kind.endswith('-on')}"
        print(fault)
        print(scenario.finish(scenario.start(FAULT=fault, **env)))
        if not mark.exists():
            return tally(count)
        mark.unlink()
        scenario.assert_recovery()


def test_the_disk_fills(scenario, stride, servers, tally):
    need_root("mount a small disk")
    cache = scenario.project.cache
    sh("mount", "-t", "tmpfs", "tmpfs", cache)
    servers.callback(sh, "umount", cache)
    try:
        os.setxattr(cache, "user.test", b"")
    except OSError:
        pytest.skip("an overlay on tmpfs needs Linux 6.6")
    # The base's blob and tree take most of the room, and the steps the last pages.
    scenario.reset()
    scenario.assert_recovery()
    needed = shutil.disk_usage(cache).used // 4096
    sizes = [*range(1, needed - 60, 40), *range(needed - 60, needed)][::stride]
    for pages in sizes:
        scenario.reset()
        sh("mount", "-o", f"remount,nr_blocks={pages}", cache)
        assert "No space left" in (scenario.finish(scenario.start()) or "No space left")
        sh("mount", "-o", "remount,size=1G", cache)
        scenario.assert_recovery()
    tally(len(sizes))


def test_the_tool_is_killed(scenario, stride, tally):
    scenario.reset()
    began = time.monotonic()
    scenario.finish(scenario.start())
    duration, moments, killed = time.monotonic() - began, random.Random(1), 0
    while killed < 200 // stride:
        scenario.reset()
        process = scenario.start()
        time.sleep(moments.uniform(0, duration))
        process.kill()
        process.communicate()
        killed += process.returncode < 0
        scenario.assert_recovery()
    tally(killed)


def flipped(data):
    """A digit or a letter stays one, so that text still parses."""
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("damage", ["cut", "corrupt"])
def test_the_nth_transfer_is_damaged(scenario, damage, stride, tally):
    for count, nth in enumerate(itertools.count(0, min(stride, 3))):
        answers = itertools.count()

        def tamper(request, answer, nth=nth, answers=answers):
            status, body, headers = answer
            if not body or next(answers) != nth:
                return answer
            return (
                (*answer, len(body) // 2) if damage == "cut" else (status, flipped(body), headers)
            )

        scenario.reset(lock=True)
        scenario.proxy.tamper = tamper
        scenario.finish(scenario.start())
        if next(answers) <= nth:
            return tally(count)
        scenario.assert_recovery()


def test_a_tag_whose_manifest_is_corrupted_is_not_pinned(scenario):
    def tamper(request, answer):
        status, body, headers = answer
        return status, flipped(body) if request.path.endswith("manifests/1") else body, headers

    scenario.reset()
    scenario.proxy.tamper = tamper
    assert "another digest" in scenario.finish(scenario.start())
    assert not (scenario.project.dir / "app.lock").exists()


@pytest.mark.parametrize("damage", ["emptied", "changed", "rotted"])
def test_each_file_of_the_cache_is_damaged(scenario, damage, stride, tally):
    """Rot leaves a file's time alone, and goes unnoticed in an unpacked tree."""
    project, cache = scenario.project, scenario.project.cache / "v1"
    other = project.digest("--set", "WORD=two", "--output", "oci:other")
    scenario.reset()
    scenario.assert_recovery()
    sh("cp", "--archive", cache, project.top / "whole")
    parts = ["blobs", "records", "memos", "git"] + ["trees-*"] * (damage != "rotted")
    files = sorted(one for part in parts for one in cache.glob(f"{part}/**/*"))
    files = [one for one in files if stat.S_ISREG(one.lstat().st_mode) and one.stat().st_size]
    files = files[:: min(stride, 5)]
    for file in files:
        print(file)
        shutil.rmtree(cache)
        sh("cp", "--archive", project.top / "whole", cache)
        before = file.stat()
        file.chmod(before.st_mode | 0o200)
        file.write_bytes(b"" if damage == "emptied" else flipped(file.read_bytes()))
        if damage == "rotted":
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        scenario.forget_outputs()
        assert project.digest(*scenario.flags) == scenario.clean
        assert (project.dir / "app.tar").read_bytes() == scenario.files["app.tar"]
        # Without the records of its steps, a build reads the sources and the trees.
        assert project.digest("--set", "WORD=two", "--output", "oci:other") == other
        for record in cache.glob("records/*"):
            record.unlink()
        assert project.digest(*scenario.flags) == scenario.clean
    tally(len(files))


def test_an_output_that_shares_a_damaged_blob_is_mended(scenario):
    blob = max(scenario.project.cache.glob("v1/blobs/*"), key=os.path.getsize)
    assert blob.stat().st_nlink > 1
    blob.write_bytes(flipped(blob.read_bytes()))
    assert scenario.project.digest(*scenario.flags) == scenario.clean
    scenario.assert_nothing_is_half_done()


def test_a_tree_is_mended_beside_a_build_that_has_it_mounted(project, web):
    gate = threading.Event()
    web.answer = lambda request: gate.wait(60) and request.reply(200)
    project.component(network=True, run=f"wget -O- {web.url}; echo /opt/old/* >/seen")
    first = project.start("image", "--recipe", "app.yaml")
    wait_until(lambda: web.seen, "the step runs")
    os.utime(next(project.cache.glob("v1/trees-*/*/opt/old/a")))
    project.write("other.yaml", f"{{recipe: 1, base: '{project.base}'}}")
    project.call("run", "--recipe", "other.yaml", "--", "true")
    assert "was damaged" in project.stderr
    project.call("cache", "gc", "--max-size", "0")
    gate.set()
    first.communicate()
    assert Image(project.dir / "app.oci").read("/seen") == "/opt/old/a /opt/old/deep\n"


def test_a_mended_mirror_keeps_what_upstream_has_lost(project, git):
    repository = git.create()
    lost = repository.commit({"word": "lost"})
    project.component(source={"git": repository.url, "commit": lost}, run="cp word /word")
    project.verb("fetch")
    known = set(project.cache.glob("v1/git/*/objects/pack/*.pack"))
    repository.forget_history({"word": "new"})
    project.edit(lost, new := repository.git("rev-parse", "HEAD"))
    project.verb("fetch")
    (pack,) = set(project.cache.glob("v1/git/*/objects/pack/*.pack")) - known
    pack.chmod(0o644)
    pack.write_bytes(pack.read_bytes()[:-30] + bytes(10) + pack.read_bytes()[-20:])
    assert project.build().read("/word") == "new" and "may be damaged" in project.stderr
    project.edit(new, lost)
    assert project.build().read("/word") == "lost"


def test_a_wrong_size_in_a_manifest_is_an_error(project, scratch):
    layout = scratch / "wrong"
    manifest = Image(write_layout(layout, [tar_of({"a": "a"})])).manifest
    manifest["layers"][0]["size"] += 1
    put_index(layout, put_blob(layout, json.dumps(manifest).encode(), "manifest.v1+json"))
    project.recipe(base=f"oci:{layout}")
    project.fails("manifest has a wrong size")


def test_a_cache_without_integrity_stamps_is_still_used(scenario):
    project = scenario.project
    project.cache.rename(project.top / "stamped")
    sh("cp", "--recursive", project.top / "stamped", project.cache)
    assert project.digest("--offline") == scenario.clean
    assert not project.built and "damaged" not in project.stderr


def test_eight_builds_and_a_gc_share_a_cache(scenario, stride, tally):
    rounds, collections = max(20 // stride, 2), random.Random(1)
    for _ in range(rounds):
        scenario.forget_outputs()
        builds = []
        while len(builds) < 8 or any(one.poll() is None for one in builds):
            if len(builds) < 8 and collections.random() < 0.7:
                builds.append(scenario.start())
            else:
                scenario.project.call("cache", "gc", "--max-size", "0")
        assert [scenario.finish(one) for one in builds] == [""] * 8
        scenario.assert_recovery()
        scenario.project.call("cache", "gc", "--max-size", "2M")
    tally(rounds)
