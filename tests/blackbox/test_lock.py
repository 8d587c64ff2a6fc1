import json
import shutil

import pytest
from support.image import tar_of

PATCH = "--- a/tool.sh\n+++ b/tool.sh\n@@ -1 +1 @@\n-echo plain\n+echo patched\n"


@pytest.fixture
def repo(git):
    repo = git.create()
    repo.commit({"file": "first", "tool.sh": "echo plain\n"})
    return repo


@pytest.fixture
def pinned(project, repo):
    step = {"source": {"git": repo.url, "ref": "main"}}
    steps = {name: {**step, "run": f"cp file /{name}"} for name in "ab"}
    project.recipe("components: " + json.dumps(steps))
    project.verb("lock")
    return project


def versions(project, *flags):
    image = project.build(*flags)
    return image.read("/a"), image.read("/b")


@pytest.mark.parametrize("who", ["as-is", "single-uid", "subordinate-ids"])
def test_the_same_digest_for_anyone_anywhere_after_the_branch_moved(
    project, new_project, repo, who
):
    project.write("fix.patch", PATCH)
    project.write("site.conf", "x")
    project.recipe(f"""
        components:
          tool:
            source: {{git: "{repo.url}", ref: main}}
            patches: [fix.patch]
            run:
              - mkdir $PREFIX/bin; cp tool.sh $PREFIX/bin
              - (pwd; ls -l --full-time; sh tool.sh) >/home/ann/trace
              - rm -r /opt/old
        files: [{{from: site.conf, to: /home/ann/site.conf}}]
    """)
    image = project.build()
    assert image.read("/usr/local/bin/tool.sh") == "echo patched\n"
    repo.commit({"tool.sh": "echo moved\n"})
    other = new_project("somewhere else" if who == "as-is" else "elsewhere")
    for name in ["app.yaml", "app.lock", "fix.patch", "site.conf"]:
        other.write(name, (project.dir / name).read_bytes(), 0o666)
    if who != "as-is":
        other.become_ordinary(subordinate_ids=who == "subordinate-ids")
    other.env |= {"TZ": "Asia/Tokyo", "LANG": "C.UTF-8"}
    other.launcher += ["sh", "-c", 'umask 077; exec "$@"', "sh"]
    assert other.digest("--locked") == image.digest
    assert "tool" in other.built


def test_a_pin_moves_only_when_it_is_told_to(pinned, repo):
    first = repo.git("rev-parse", "HEAD")
    second = repo.commit({"file": "second"})
    assert versions(pinned) == ("first", "first")
    pinned.verb("lock", "--update", "a")
    assert pinned.plan()["a"].endswith(f'from "commit {first}" to "commit {second}"')
    assert versions(pinned) == ("second", "first")
    pinned.verb("lock", "--update")
    assert versions(pinned) == ("second", "second")


def test_a_pin_follows_its_entry_unless_the_build_is_locked(pinned, repo):
    repo.commit({"file": "second"})
    repo.git("tag", "v2")
    lock = (pinned.dir / "app.lock").read_text()
    pinned.edit('"main"}, "run": "cp file /b"', '"v2"}, "run": "cp file /b"')
    pinned.fails("has no pin for b as the recipe now has it", "--locked")
    pinned.verb("plan")
    assert (pinned.dir / "app.lock").read_text() == lock
    assert versions(pinned) == ("first", "second")


def test_a_pin_that_is_gone_upstream_says_how_to_move_it(pinned, repo):
    repo.forget_history({"file": "rewritten"})
    assert versions(pinned) == ("first", "first")
    pinned.empty_cache()
    pinned.fails("has no commit .*primusbuild lock --recipe app.yaml --update [ab]")


def test_after_fetch_no_server_is_needed(project, git, repo, web):
    inner = git.create("inner")
    repo.add_submodule("inner", "../inner", inner.commit({"file": "inner"}))
    web.files["/a.tar"] = tar_of({"a/extra": "extra"})
    sources = [{"git": repo.url}, {"url": web.url + "/a.tar"}]
    project.component(source=sources, run="cat inner/file extra >/all")
    project.fails("--offline was given.*primusbuild fetch", "--offline")
    project.verb("lock")
    project.empty_cache()
    project.fails("not in the cache.*primusbuild fetch", "--offline")
    project.verb("fetch")
    asked = len(git.server.seen + web.seen)
    assert project.build("--offline").read("/all") == "innerextra"
    assert len(git.server.seen + web.seen) == asked


def test_a_child_inherits_the_pins_of_its_parent(pinned, repo):
    repo.commit({"file": "second"})
    for ending in ["yaml", "lock"]:
        shutil.move(pinned.dir / f"app.{ending}", pinned.dir / f"parent.{ending}")
    pinned.write("app.yaml", "extends: parent.yaml\nenv: {A: 1}\n")
    assert versions(pinned) == ("first", "first")
    pinned.call("lock", "--recipe", "parent.yaml", "--update", "b")
    assert versions(pinned) == ("first", "second")


def test_a_lock_that_windows_saved_still_holds(pinned):
    path = pinned.dir / "app.lock"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert versions(pinned, "--locked") == ("first", "first")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"pins"', '<<<<<<< HEAD\n"pins"', "app.lock:3:.*not valid JSON.*restore it"),
        ('"lock": 1', '"lock": 2', "needs a newer primusbuild"),
        ('"commit": "', '"commit": "zz', "the pin for a is damaged"),
    ],
)
def test_a_damaged_lock_is_refused_and_left_alone(pinned, old, new, message):
    pinned.edit(old, new, "app.lock")
    pinned.refuses(message)
    assert new in (pinned.dir / "app.lock").read_text()
