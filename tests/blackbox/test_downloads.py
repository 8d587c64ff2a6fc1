import hashlib
import io
import os
import random
import tarfile
import zipfile

import pytest
from support.image import symlink, tar_of
from support.packages import PythonIndex, sdist

DATA = random.Random(1).randbytes(300_000)


def tree_of(project, *sources):
    project.component(source=sources, keep_at="/src")
    root = project.build().root / "src"
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())


def fetches_whole(project, web):
    sha256 = hashlib.sha256(DATA).hexdigest()
    project.component(source={"url": web.url + "/data", "sha256": sha256}, keep_at="/src")
    return (project.build().root / "src/data").read_bytes() == DATA


@pytest.mark.parametrize("kind", ["gz", "bz2", "xz"])
def test_an_archive_loses_its_lone_top_folder(project, web, kind):
    web.files["/a.tar"] = tar_of({"a-1/x": "", "a-1/sub/y": ""}, f"w:{kind}")
    assert tree_of(project, {"url": web.url + "/a.tar"}) == ["sub/y", "x"]


def test_several_sources_make_one_tree(project, web):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr("top/deep/naïve", "")
    web.files["/a.zip"] = output.getvalue()
    project.write("local/own", "")
    url = web.url + "/a.zip"
    assert tree_of(
        project,
        {"path": "local"},
        {"url": url, "to": "two", "strip": 2},
        {"url": url, "to": "none", "strip": 0},
        {"url": url, "to": "raw", "extract": False},
    ) == ["none/top/deep/naïve", "own", "raw/a.zip", "two/naïve"]
    assert len(web.seen) == 1


def test_a_wrong_checksum_shows_both(project, web):
    web.files["/data"] = DATA
    project.component(source={"url": web.url + "/data", "sha256": "0" * 64}, run="true")
    project.fails(f"expected sha256:0000.*received sha256:{hashlib.sha256(DATA).hexdigest()}")


def test_a_missing_checksum_is_pinned_and_then_held_to(project, web):
    web.files["/data"] = DATA
    tree_of(project, {"url": web.url + "/data"})
    assert project.pins["one"][0]["sha256"] == hashlib.sha256(DATA).hexdigest()
    web.files["/data"] = b"replaced"
    project.empty_cache()
    project.fails("wrong checksum.*lock --recipe app.yaml --update one")


def test_a_cut_download_resumes(project, web):
    web.answer = lambda request: request.reply_range(DATA, cut_at=100_000)
    assert fetches_whole(project, web)
    assert [one.get("Range") for one in web.seen] == [None, "bytes=100000-", "bytes=200000-"]


def test_a_server_that_ignores_ranges_sends_it_all_again(project, web):
    web.answer = lambda request: request.reply(200, DATA, cut_at=None if web.seen[1:] else 1000)
    assert fetches_whole(project, web)


def test_a_busy_server_is_asked_again_and_a_missing_file_is_not(project, web):
    web.answer = lambda request: request.reply(*((200, DATA) if web.seen[2:] else (503,)))
    assert fetches_whole(project, web)
    project.empty_cache()
    web.seen.clear()
    web.answer = lambda request: request.reply(404)
    project.fails("the server answered 404")
    assert len(web.seen) == 1


@pytest.mark.parametrize("way", ["dots", "symlink", "hard-link", "absolute"])
def test_an_archive_never_writes_outside_its_folder(project, web, scratch, way):
    victim = scratch / "victim"
    victim.write_text("untouched")
    climb = "../" * 20 + str(victim)
    entries = {
        "dots": {climb: "x"},
        "symlink": {"out": symlink(str(scratch)), "out/victim": "x"},
        "hard-link": {"link": {"type": tarfile.LNKTYPE, "linkname": climb}},
        "absolute": {str(victim): "x"},
    }
    web.files["/a.tar"] = tar_of(entries[way])
    project.component(source={"url": web.url + "/a.tar"}, run="touch /x")
    project.verb("image", code=0 if way == "absolute" else 1)
    assert (victim.read_text(), os.stat(victim).st_nlink) == ("untouched", 1)


def test_a_cut_off_archive_is_an_error(project, web):
    web.files["/a.tar.gz"] = tar_of({"a/data": DATA}, "w:gz")[:200_000]
    project.component(source={"url": web.url + "/a.tar.gz"}, run="true")
    project.fails("a.tar.gz: .*[Tt]runcated")


def test_a_pypi_source_comes_from_the_index_that_pip_uses(project, web):
    index = PythonIndex(web)
    index.add(*sdist("widget", "1.0"))
    index.add(*sdist("widget", "1.0.1"))
    project.env["PIP_INDEX_URL"] = index.url
    assert tree_of(project, {"pypi": "Widget==1.0"}) == ["setup.py", "widget.py"]
    assert project.pins["one"][0]["url"] == web.url + "/files/widget-1.0.tar.gz"
    project.edit("==1.0", "==2")
    project.fails("no source distribution of widget 2")


def test_a_repacked_archive_is_told_from_a_changed_one(project, web):
    first = web.files["/a.tar"] = tar_of({"a/x": "1", "a/y": "2"}, "w:gz")
    project.component(source={"url": web.url + "/a.tar"}, keep_at="/src")
    digest = project.digest()
    web.files["/a.tar"] = tar_of({"a/y": "2", "a/x": "1"}, "w:xz")
    project.empty_cache()
    project.verb("fetch", "--locked")
    assert "holds the same files" in project.stderr
    assert project.digest("--locked", "--offline") == digest
    web.files["/a.tar"] = tar_of({"a/x": "1", "a/y": "3"})
    project.empty_cache()
    project.fails("wrong checksum.*the files in it have changed")
    web.files["/a.tar"] = first
    source = {"url": web.url + "/a.tar", "sha256": hashlib.sha256(first).hexdigest()}
    project.component(source=source, keep_at="/src")
    project.verb("lock")
    web.files["/a.tar"] = tar_of({"a/x": "1", "a/y": "2"})
    project.empty_cache()
    project.fails("wrong checksum.*the same files")
