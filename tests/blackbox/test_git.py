import getpass
import os

import pytest
from support.git import GitServer
from support.shell import certificate, daemon, free_port, program, sh


@pytest.fixture
def repo(git):
    repo = git.create()
    repo.commit({"file": "first"})
    return repo


def checkout(project, url, **keys):
    project.component(source={"git": url, **keys}, keep_at="/src")
    return project.build().root / "src"


def content(project, url, **keys):
    return (checkout(project, url, **keys) / "file").read_text()


def test_branches_tags_and_commits(project, repo):
    repo.git("tag", "light")
    repo.git("tag", "--annotate", "--message", "release", "v1")
    buried = repo.commit({"file": "buried"})
    repo.commit({"file": "main"})
    repo.git("checkout", "-b", "team/topic")
    repo.commit({"file": "topic"})
    repo.git("checkout", "main")
    assert content(project, repo.url, commit=buried) == "buried"
    assert content(project, repo.url) == "main"
    for ref, text in [("team/topic", "topic"), ("light", "first"), ("v1", "first")]:
        assert content(project, repo.url, ref=ref) == text
    assert content(project, repo.url, ref=buried[:8]) == "buried"
    assert len([one for one in (project.cache / "v1/git").iterdir() if one.is_dir()]) == 1


def test_a_commit_that_only_a_pull_request_holds(project, repo):
    repo.git("checkout", "--detach")
    wanted = repo.commit({"file": "proposed"})
    repo.git("update-ref", "refs/pull/7/head", repo.commit({"file": "amended"}))
    repo.git("checkout", "main")
    assert content(project, repo.url, commit=wanted) == "proposed"
    assert content(project, repo.url, ref="refs/pull/7/head") == "amended"


def test_a_ref_that_is_missing_or_ambiguous(project, repo):
    project.component(source={"git": repo.url, "ref": "mian"}, run="true")
    project.fails('has no branch or tag "mian"; did you mean main')
    repo.git("tag", "main")
    repo.commit()
    project.edit("mian", "main")
    project.fails("both a branch and a tag; write refs/heads/main")


def test_files_come_as_committed_whatever_the_users_settings(project, repo):
    (project.home / ".gitconfig").write_text("[core]\nautocrlf = true\n")
    os.symlink("../elsewhere", repo.path / "link")
    (repo.path / "file").chmod(0o755)
    repo.commit({"file": "line\n"})
    tree = checkout(project, repo.url)
    assert sorted(os.listdir(tree)) == ["file", "link"]
    assert (tree / "file").read_bytes() == b"line\n"
    assert os.access(tree / "file", os.X_OK)
    assert os.readlink(tree / "link") == "../elsewhere"


def test_submodules_are_recursive_pinned_and_optional(project, git, repo):
    inner, middle = git.create("inner"), git.create("middle")
    pinned = inner.commit({"file": "pinned"})
    inner.commit({"file": "later"})
    repo.add_submodule("third/middle", middle.url, middle.add_submodule("in", "../inner", pinned))
    assert (checkout(project, repo.url) / "third/middle/in/file").read_text() == "pinned"
    assert project.pins["one"][0]["submodules"]["third/middle/in"] == pinned
    assert not os.listdir(checkout(project, repo.url, submodules=False) / "third/middle")


def test_a_remote_repository_cannot_read_a_local_one(project, git, repo):
    private = git.create("private")
    repo.add_submodule("taken", str(private.path), private.commit({"key": "x"}))
    project.component(source={"git": repo.url}, run="true")
    project.fails("names the local folder")


def test_sparse_keeps_only_the_paths_named(project, repo):
    repo.commit({"a/b/x": "", "a/c": "", "d/y": ""})
    tree = checkout(project, repo.url, sparse=["a/b", "file"])
    assert sorted(path.name for path in tree.rglob("*")) == ["a", "b", "file", "x"]
    project.edit("a/b", "a/z")
    project.fails('sparse lists "a/z"')


def test_lfs_pointers_are_reported(project, repo):
    repo.commit({"weights.bin": "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"})
    checkout(project, repo.url)
    assert "1 Git LFS pointer in place of content, such as weights.bin" in project.stderr


def test_a_local_repository_is_relative_to_the_recipe(project, repo):
    assert content(project, os.path.relpath(repo.path, project.dir)) == "first"
    assert content(project, f"file://{repo.path}") == "first"


@pytest.mark.parametrize("way", ["variable", "helper", "url"])
def test_credentials_are_used_and_never_stored(project, git, repo, way):
    git.server.login = ("ann", "t0ken-of-ann")
    project.component(source={"git": repo.url}, run="true")
    project.fails("wants credentials.*PRIMUSBUILD_GIT_TOKENS")
    url = repo.url
    if way == "variable":
        project.env["PRIMUSBUILD_GIT_TOKENS"] = (
            f"other.invalid=x,{git.server.host}=ann:t0ken-of-ann"
        )
    elif way == "helper":
        helper = '"!f() { echo username=ann; echo password=t0ken-of-ann; }; f"'
        (project.home / ".gitconfig").write_text(f"[credential]\nhelper = {helper}\n")
    else:
        url = url.replace("//", "//ann:t0ken-of-ann@")
    assert content(project, url) == "first"
    project.assert_nowhere("t0ken-of-ann")


def test_a_token_goes_to_no_other_host(project, git, repo):
    git.server.login = ("ann", "secret")
    project.env["PRIMUSBUILD_GIT_TOKENS"] = "other.invalid=ann:secret"
    project.component(source={"git": repo.url}, run="true")
    project.fails("wants credentials")
    assert not any("Authorization" in request for request in git.server.seen)


def test_a_proxy_serves_submodules_too(project, git, repo, web):
    inner = git.create("inner")
    repo.add_submodule("inner", "../inner", inner.commit({"file": "inner"}))
    web.answer = lambda request: request.reply(*request.ask(git.server.host))
    project.env["http_proxy"] = web.url
    assert (checkout(project, repo.url) / "inner/file").read_text() == "inner"
    assert web.requests("POST", "/inner/")
    assert len(web.seen) == len(git.server.seen)


def test_https_with_a_private_authority_through_a_proxy(project, scratch, new_server, web):
    tls = certificate(scratch)
    git = GitServer(scratch / "secure", new_server(tls))
    repo = git.create()
    repo.commit({"file": "secure"})
    project.component(source={"git": repo.url}, run="true")
    project.fails("certificate.*SSL_CERT_FILE")
    web.answer = lambda request: request.tunnel(git.server.server_port)
    project.env |= {"SSL_CERT_FILE": str(tls[0]), "https_proxy": web.url}
    assert content(project, repo.url) == "secure"
    assert web.requests("CONNECT")


def test_a_login_does_not_follow_a_repository_to_another_host(project, git, repo, web):
    web.login = ("ann", "secret")
    web.answer = lambda request: (
        request.has_login(web.login)
        and request.reply(301, headers={"Location": git.server.url + request.path})
    )
    project.env["PRIMUSBUILD_GIT_TOKENS"] = f"{web.host}=ann:secret"
    assert content(project, web.url + "/repo") == "first"
    assert not any("Authorization" in request for request in git.server.seen)


def test_a_cut_or_refused_fetch_is_tried_again(project, git, repo, web):
    def answer(request):
        if len(web.seen) == 1:
            request.reply(503)
        else:
            first_pack = len(web.requests("POST")) == 1
            request.reply(*request.ask(git.server.host), cut_at=50 if first_pack else None)

    web.answer = answer
    assert content(project, web.url + "/repo") == "first"
    assert project.stderr.count("trying again") == 2


def test_a_url_that_is_no_repository(project, git, web):
    project.component(source={"git": git.server.url + "/absent"}, run="true")
    project.fails("one: error: http://[^ ]*/absent: the server answered 404")
    web.answer = lambda request: request.reply(200, b"<html>")
    project.component(source={"git": web.url + "/page"}, run="true")
    project.fails("does not answer in git's smart protocol")


def test_the_users_git_settings_for_urls_and_proxies_hold(project, git, repo, web):
    web.answer = lambda request: request.reply(*request.ask(git.server.host))
    settings = f'[url "{git.server.url}/"]\ninsteadOf = site:\n[http]\nproxy = {web.url}\n'
    (project.home / ".gitconfig").write_text(settings)
    assert content(project, "site:repo") == "first"
    assert web.requests("POST")


def test_ssh(project, repo, scratch, servers):
    keys, port = project.home / ".ssh", free_port()
    keys.mkdir()
    for key in [scratch / "host", scratch / "deploy"]:
        sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    settings = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={scratch}/deploy.pub"]
    settings += [f"HostKey={scratch}/host", "StrictModes=no", "PidFile=none", "UsePAM=no"]
    command = [program("sshd"), "-De", "-f", os.devnull, *(f"-o{one}" for one in settings)]
    servers.enter_context(daemon(command, port, scratch / "sshd.log"))
    with open(project.top / "leaks", "a") as leaks:
        # libgit2 1.5 leaks its ssh transport when it cannot connect, and known_hosts when it can.
        leaks.write("leak:libgit2.so\nleak:libssh2.so\n")
    url = f"ssh://{getpass.getuser()}@127.0.0.1:{port}{repo.path}"
    project.component(source={"git": url}, run="true")
    project.fails("known_hosts")
    (keys / "known_hosts").write_text(f"[127.0.0.1]:{port} " + (scratch / "host.pub").read_text())
    project.fails("PRIMUSBUILD_SSH_KEY")
    project.env["PRIMUSBUILD_SSH_KEY"] = str(scratch / "deploy")
    assert content(project, url) == "first"


def test_a_branch_may_become_a_folder_of_branches(project, git):
    repository = git.create()
    repository.commit({"word": "old"})
    project.component(source={"git": repository.url, "ref": "main"}, run="cp word /word")
    project.verb("fetch")
    repository.git("branch", "-M", "main/2")
    repository.commit({"word": "new"})
    project.edit('"main"', '"main/2"')
    assert project.build().read("/word") == "new"
