"""Local repositories, history and LFS, with git and git-lfs as the judges."""

import hashlib
import json

import pytest
from support.git import ENV, Repository
from support.shell import program, sh


def checkout(project, url, *flags, **keys):
    project.component(source={"git": str(url), **keys}, keep_at="/src")
    return project.build(*flags).root / "src"


def ask(tree, *words):
    return sh("git", "-c", "safe.directory=*", *words, cwd=tree, env=ENV)


@pytest.fixture
def repo(git):
    """Two commits past an annotated tag."""
    repo = git.create()
    repo.commit({"file": "first"})
    repo.git("tag", "v1.0")
    repo.commit({"file": "tagged"})
    repo.git("tag", "--annotate", "--message", "release", "v1.2.3")
    repo.commit({"file": "later"})
    repo.commit({"file": "last"})
    return repo


def test_local_repositories_of_every_kind(project, repo):
    odd = project.dir / "a b%41#c:d"
    repo.git("clone", "--depth=1", f"file://{repo.path}", odd)
    repo.git("clone", "--bare", repo.path, project.dir / "bare.git")
    repo.git("worktree", "add", project.dir / "work tree", "v1.0")
    for url in [odd, odd.name, odd.as_uri(), "bare.git"]:
        assert (checkout(project, url) / "file").read_text() == "last"
    assert (checkout(project, "work tree") / "file").read_text() == "first"
    assert ask(checkout(project, odd, keep_git=True), "rev-list", "--count", "HEAD") == "1"
    assert "shallow clone that reaches no tag" in project.stderr


def test_a_submodule_that_is_marked_not_to_update_stays_empty(project, repo):
    repo.git("config", "--file", ".gitmodules", "submodule.private.update", "none")
    repo.add_submodule("private", "../absent", "1" * 40)
    assert not list((checkout(project, repo.url) / "private").iterdir())


def test_keep_git_gives_the_pinned_history_whatever_upstream_does(project, git, repo):
    inner = git.create("inner")
    repo.add_submodule("inner", "../inner", inner.commit({"x": "x"}))
    described = repo.git("describe")
    tree = checkout(project, repo.url, keep_git=True)
    digest = project.digest()
    assert ask(tree, "describe", "--dirty") == described
    assert ask(tree, "show", "v1.0:file") == "first"
    assert ask(tree, "status", "--porcelain") + ask(tree, "fsck", "--strict") == ""
    assert ask(tree / "inner", "rev-parse", "HEAD") == inner.git("rev-parse", "HEAD")
    assert git.server.host not in (tree / ".git/config").read_text()
    repo.git("tag", "--annotate", "--message", "late", "v2")
    repo.git("tag", "--delete", "v1.2.3")
    project.empty_cache()
    project.verb("fetch", "--locked")
    assert project.digest("--locked", "--offline") == digest


def test_a_project_that_asks_for_its_version_can_ask_git(builder, repo):
    repo.commit({"pyproject.toml": "[tool.setuptools_scm]\n"})
    described = repo.git("describe", "--long")
    builder.write("p", "--- a/file\n+++ b/file\n@@ -1 +1,2 @@\n+new\n last\n\\ No newline\n")
    run = "git describe --dirty --long >/version"
    builder.component(source={"git": repo.url}, patches="p", run=run)
    assert builder.run("cat /version") == described


def test_without_git_the_version_is_in_the_archival_file(project, repo):
    assert not (checkout(project, repo.url) / ".git_archival.txt").exists()
    repo.commit({"python/pyproject.toml": 'requires = ["hatch-vcs"]\n'})
    told = (checkout(project, repo.url, ref="main") / ".git_archival.txt").read_text()
    assert f"describe-name: {repo.git('describe', '--long')}\n" in told


def pointer_to(data):
    oid = hashlib.sha256(data).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(data)}\n"


def test_lfs_over_http_with_a_login_and_a_submodule(project, git, repo, web):
    inner = git.create("inner")
    repo.add_submodule("inner", "../inner", inner.commit({"k.bin": pointer_to(b"kernel")}))
    repo.commit({"w.bin": pointer_to(b"weights")})
    stored = {hashlib.sha256(data).hexdigest(): data for data in [b"kernel", b"weights"]}

    def answer(request):
        if not request.path.endswith(".git/info/lfs/objects/batch"):
            git.answer(request)
        elif request.has_login(git.server.login):
            objects = json.loads(request.body)["objects"]
            for one in objects:
                action = {"href": f"{web.url}/{one['oid']}", "header": {"X-Grant": "yes"}}
                one["actions"] = {"download": action}
            request.reply(200, json.dumps({"objects": objects}).encode())

    git.server.answer, git.server.login = answer, ("ann", "t0ken-of-ann")
    project.env["PRIMUSBUILD_GIT_TOKENS"] = f"{git.server.host}=ann:t0ken-of-ann"
    project.component(source={"git": repo.url, "lfs": True}, keep_at="/src")
    web.files = {f"/{oid}": b"damaged" for oid in stored}
    project.fails("the LFS file .*wrong checksum")
    web.files = {f"/{oid}": data for oid, data in stored.items()}
    project.verb("fetch")
    image = project.build("--offline")
    assert image.read("/src/w.bin") + image.read("/src/inner/k.bin") == "weightskernel"
    assert all(one["X-Grant"] and "Authorization" not in one for one in web.seen)
    project.assert_nowhere("t0ken-of-ann")


def test_lfs_from_a_local_clone_that_has_only_pointers(project, scratch):
    program("git-lfs")
    repo = Repository(scratch / "up stream", None)
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    repo.commit({"w.bin": "weights"})
    repo.git("clone", repo.path, scratch / "clone")
    tree = checkout(project, scratch / "clone", lfs=True, keep_git=True)
    assert (tree / "w.bin").read_text() == "weights"
    assert ask(tree, "status", "--porcelain") == ""
