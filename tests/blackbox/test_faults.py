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
from support.image import Image, put_blob, put_index, tar_of, write_layout
from support.ordeal import Ordeal
from support.shell import need_root, sh, wait_until


@pytest.fixture
def ordeal(project, new_registry, busybox, git, new_server):
    return Ordeal(project, new_registry("registry"), busybox, git, new_server(), new_server())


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
def test_the_nth_call_fails(ordeal, failing_calls, kind, stride, tally):
    """With -on, so does each later one."""
    mark = ordeal.project.top / "struck"
    env = {"LD_PRELOAD": str(failing_calls), "FAULT_MARK": str(mark)}
    env["ASAN_OPTIONS"] = ordeal.project.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    for count, nth in enumerate(itertools.count(1 + stride // 2, stride)):
        ordeal.reset()
        fault = f"{kind.removesuffix('-on')} {nth} {nth + 10**6 * kind.endswith('-on')}"
        print(fault)
        print(ordeal.judge(ordeal.start(FAULT=fault, **env)))
        if not mark.exists():
            return tally(count)
        mark.unlink()
        ordeal.assert_recovery()


def test_the_disk_fills(ordeal, stride, servers, tally):
    need_root("mount a small disk")
    cache = ordeal.project.cache
    sh("mount", "-t", "tmpfs", "tmpfs", cache)
    servers.callback(sh, "umount", cache)
    try:
        os.setxattr(cache, "user.test", b"")
    except OSError:
        pytest.skip("an overlay on tmpfs needs Linux 6.6")
    # The base's blob and tree take most of the room, and the steps the last pages.
    ordeal.reset()
    ordeal.assert_recovery()
    needed = shutil.disk_usage(cache).used // 4096
    sizes = [*range(1, needed - 60, 40), *range(needed - 60, needed)][::stride]
    for pages in sizes:
        ordeal.reset()
        sh("mount", "-o", f"remount,nr_blocks={pages}", cache)
        assert "No space left" in (ordeal.judge(ordeal.start()) or "No space left")
        sh("mount", "-o", "remount,size=1G", cache)
        ordeal.assert_recovery()
    tally(len(sizes))


def test_the_tool_is_killed(ordeal, stride, tally):
    ordeal.reset()
    began = time.monotonic()
    ordeal.judge(ordeal.start())
    duration, moments, killed = time.monotonic() - began, random.Random(1), 0
    while killed < 200 // stride:
        ordeal.reset()
        process = ordeal.start()
        time.sleep(moments.uniform(0, duration))
        process.kill()
        process.communicate()
        killed += process.returncode < 0
        ordeal.assert_recovery()
    tally(killed)


def flipped(data):
    """A digit or a letter stays one, so that text still parses."""
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("harm", ["cut", "corrupt"])
def test_the_nth_transfer_is_harmed(ordeal, harm, stride, tally):
    for count, nth in enumerate(itertools.count(0, min(stride, 3))):
        answers = itertools.count()

        def tamper(request, answer, nth=nth, answers=answers):
            status, body, headers = answer
            if not body or next(answers) != nth:
                return answer
            return (*answer, len(body) // 2) if harm == "cut" else (status, flipped(body), headers)

        ordeal.reset(lock=True)
        ordeal.front.tamper = tamper
        ordeal.judge(ordeal.start())
        if next(answers) <= nth:
            return tally(count)
        ordeal.assert_recovery()


def test_a_tag_whose_manifest_is_corrupted_is_not_pinned(ordeal):
    def tamper(request, answer):
        status, body, headers = answer
        return status, flipped(body) if request.path.endswith("manifests/1") else body, headers

    ordeal.reset()
    ordeal.front.tamper = tamper
    assert "another digest" in ordeal.judge(ordeal.start())
    assert not (ordeal.project.dir / "app.lock").exists()


@pytest.mark.parametrize("harm", ["emptied", "changed", "rotted"])
def test_each_file_of_the_cache_is_damaged(ordeal, harm, stride, tally):
    """Rot leaves a file's time alone, and goes unnoticed in an unpacked tree."""
    project, cache = ordeal.project, ordeal.project.cache / "v1"
    other = project.digest("--set", "WORD=two", "--output", "oci:other")
    ordeal.reset()
    ordeal.assert_recovery()
    sh("cp", "--archive", cache, project.top / "whole")
    parts = ["blobs", "records", "memos", "git"] + ["trees-*"] * (harm != "rotted")
    files = sorted(one for part in parts for one in cache.glob(f"{part}/**/*"))
    files = [one for one in files if stat.S_ISREG(one.lstat().st_mode) and one.stat().st_size]
    files = files[:: min(stride, 5)]
    for file in files:
        print(file)
        shutil.rmtree(cache)
        sh("cp", "--archive", project.top / "whole", cache)
        before = file.stat()
        file.chmod(before.st_mode | 0o200)
        file.write_bytes(b"" if harm == "emptied" else flipped(file.read_bytes()))
        if harm == "rotted":
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        ordeal.forget_outputs()
        assert project.digest(*ordeal.flags) == ordeal.clean
        assert (project.dir / "app.tar").read_bytes() == ordeal.files["app.tar"]
        # Without the records of its steps, a build reads the sources and the trees.
        assert project.digest("--set", "WORD=two", "--output", "oci:other") == other
        for record in cache.glob("records/*"):
            record.unlink()
        assert project.digest(*ordeal.flags) == ordeal.clean
    tally(len(files))


def test_an_output_that_shares_a_damaged_blob_is_mended(ordeal):
    blob = max(ordeal.project.cache.glob("v1/blobs/*"), key=os.path.getsize)
    assert blob.stat().st_nlink > 1
    blob.write_bytes(flipped(blob.read_bytes()))
    assert ordeal.project.digest(*ordeal.flags) == ordeal.clean
    ordeal.assert_nothing_is_half_done()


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


def test_a_cache_without_marks_serves_whole(ordeal):
    project = ordeal.project
    project.cache.rename(project.top / "marked")
    sh("cp", "--recursive", project.top / "marked", project.cache)
    assert project.digest("--offline") == ordeal.clean
    assert not project.built and "damaged" not in project.stderr


def test_eight_builds_and_a_gc_share_a_cache(ordeal, stride, tally):
    rounds, collections = max(20 // stride, 2), random.Random(1)
    for _ in range(rounds):
        ordeal.forget_outputs()
        builds = []
        while len(builds) < 8 or any(one.poll() is None for one in builds):
            if len(builds) < 8 and collections.random() < 0.7:
                builds.append(ordeal.start())
            else:
                ordeal.project.call("cache", "gc", "--max-size", "0")
        assert [ordeal.judge(one) for one in builds] == [""] * 8
        ordeal.assert_recovery()
        ordeal.project.call("cache", "gc", "--max-size", "2M")
    tally(rounds)
