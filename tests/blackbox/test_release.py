"""What the first release has stored, and the programs written for it, serve with this build."""

import json
import secrets
import subprocess
from pathlib import Path

import pytest
from support.against_pip import listing
from support.image import Image, tar_of, write_layout
from support.packages import AptRepository, PythonIndex, wheel
from support.shell import SYSTEM_PATH, program, sh

RELEASE = "7bb4b41"
TOP = Path(__file__).parents[2]
PATCH = "--- a/note\n+++ b/note\n@@ -1 +1 @@\n-old\n+new\n"


def test_the_keys_of_the_release_are_frozen(project):
    """The release gave these keys, on x86-64. No step runs here, so any base will do."""
    if sh("dpkg", "--print-architecture") != "amd64":
        pytest.skip("these keys are those of x86-64")
    base = write_layout(project.top / "base", [tar_of({"etc/a": "a"})], Env=["PATH=/bin"])
    project.write("fix.patch", PATCH)
    project.write("site.conf", "x")
    project.source({"note": "old\n"})
    project.recipe(
        """
        components:
          one: {source: {path: src}, patches: [fix.patch], build: make, env: {A: b}, check: "true"}
          two: {needs: one, ccache: false, run: cp a b, owner: 7}
        files: [{from: site.conf, to: /etc/site.conf}]
        """,
        base=f"oci:{base}",
    )
    keys = [
        "40d3dd0df4b8c1914a44e4a865e13769b830a9d86205ebfaad0a910c4b9c68a5",
        "5c651788a0a00b677fb18d4d19b4d8982aa9b065a2e37266d8f06fbe09714a4b",
        "67fbdc0fda1932083ff2824a8276bfde2e107a255d81d47d782cae2111ffb82d",
        "70a79b7df1b8922da38a93b8fa221ef4dc64d32dcbd72dc8b78d1849b71f6f14",
        "c6754ee1c42226348fb90ae725db114923b3860b54f63417d55fc32f8595573a",
    ]
    assert {project.plan()[name].split(":")[0] for name in ["one", "files"]} == {"will build"}
    (project.cache / "v1/keys-2").unlink()
    for key in keys:
        (project.cache / "v1/records" / key).write_text("{}")
    assert set(project.plan().values()) == {"cached"}


@pytest.fixture(scope="session")
def release(common):
    """A folder with its source, and in usr its programs."""
    folder = common / "release"
    found = subprocess.run([program("git"), "-C", TOP, "cat-file", "-e", RELEASE], check=False)
    if found.returncode:
        pytest.skip(f"this checkout's history lacks {RELEASE}")
    folder.mkdir()
    sh("git", "-C", TOP, "archive", "--output", folder / "source.tar", RELEASE)
    sh("tar", "--extract", "--file", "source.tar", cwd=folder)
    options = ["-G", "Ninja", "-DPRIMUSBUILD_TESTS=OFF", "-DGPU_TARGETS=none"]
    sh("cmake", "-B", "build", *options, cwd=folder)
    sh("cmake", "--build", "build", cwd=folder)
    sh("cmake", "--install", "build", "--prefix", folder / "usr", cwd=folder)
    return folder


@pytest.fixture
def old(project, release):
    """Calls a method of the project with the release's program."""

    def call(method, *arguments):
        new, project.tool = project.tool, release / "usr/bin/primusbuild"
        try:
            return method(*arguments)
        finally:
            project.tool = new

    return call


@pytest.fixture
def stack(project, debian, web, git):
    """A recipe with each kind of pin and of step. Returns a function that ends its network."""
    apt, index = AptRepository(web), PythonIndex(web)
    apt.add("widget", "1.0")
    apt.add("compiler", "1.0", files={"usr/bin/compile": "#!/bin/sh\necho compiled\n"})
    index.add(*wheel("gear", "1.0"))
    web.files["/data.tar.gz"] = tar_of({"data/note": "old\n"}, "w:gz")
    inner, outer = git.create("inner"), git.create("outer")
    outer.commit({"note": "old\n"})
    outer.add_submodule("inner", inner.url, inner.commit({"part": "part"}))
    project.base, project.env["PIP_INDEX_URL"] = debian, index.url
    project.write("fix.patch", PATCH)
    project.write("overlay/lib/site.conf", "x")
    project.write("overlay/opt/large", bytes(3 << 20))
    project.recipe(f"""
        vars: {{V: "1"}}
        packages: {{apt: [widget], apt_sources: "{apt.source}", pip: [gear]}}
        build_packages: {{apt: [compiler]}}
        components:
          core:
            source: {{git: "{outer.url}", ref: main}}
            patches: [fix.patch]
            run: cat note inner/part >/core; compile >>/core; echo ${{{{ V }}}} >/v
            check: test -s /core
          top:
            source: {{url: "{web.url}/data.tar.gz"}}
            needs: core
            run: cat note /core >/top; echo ${{{{ V }}}} >/w
            test: {{run: test -s /top}}
        files: [{{from: overlay, to: /}}]
    """)

    def go_offline():
        for server in (web, git.server):
            server.seen.clear()
            server.answer = lambda request: request.reply(404)
        return lambda: web.seen + git.server.seen

    return go_offline


@pytest.mark.extended
def test_its_cache_and_lock_file_serve_whole(project, stack, old):
    old(project.digest, "--set", "V=3")
    released = listing(old(project.build).root)
    lock = (project.dir / "app.lock").read_bytes()
    requests = stack()
    # Its wheels become layers of their own, with the same files, so all above them still serves.
    image = project.build("--offline")
    digest = image.digest
    assert (listing(image.root), project.built) == (released, {"packages:pip"})
    assert set(project.plan("--offline").values()) == {"cached"}
    project.digest("--offline", "--set", "V=3")
    assert not project.built

    # Its mirrors, downloads and unpacked build packages serve a change.
    image = project.build("--offline", "--set", "V=2")
    assert project.built == {"core", "core:check", "top", "top:test", "finish"}
    assert image.read("/top") == "old\nnew\npartcompiled\n"

    # Its pins and blobs alone give the same image again.
    sh("rm", "-r", project.cache / "v1/records", *project.cache.glob("v1/trees-*"))
    assert project.digest("--offline") == digest
    assert ((project.dir / "app.lock").read_bytes(), requests()) == (lock, [])


@pytest.mark.extended
@pytest.mark.parametrize("kind", ["oci", "registry"])
def test_its_shared_cache_serves_whole(project, stack, old, new_registry, kind):
    cache = "oci:../shared" if kind == "oci" else f"docker://{new_registry('registry')}/cache"
    digest = old(project.digest, "--cache-to", cache)
    project.empty_cache()
    assert project.digest("--locked", "--cache-from", cache) != digest
    assert project.built - {"base"} == {"packages:pip"}

    # Where the wheels are gone, its single layer of them serves.
    requests = stack()
    project.empty_cache()
    assert project.digest("--locked", "--cache-from", cache, "--cache-to", cache) == digest
    assert "the single layer of the first release serves" in project.stderr
    assert project.built - {"base"} == set() and all("gear" in str(one) for one in requests())


@pytest.mark.extended
def test_results_that_it_may_have_got_wrong_are_built_again(project, toolchain, old):
    project.base = toolchain
    secret = f"id=token,src={project.write('../token', 'a-long-token-0123456789')}"
    project.recipe("""
        components:
          plain: {run: touch /plain}
          secret: {secrets: [token], run: touch /secret}
          with-ccache: {needs: plain, run: touch /with}
          without: {needs: plain, ccache: false, run: touch /without}
    """)
    digest = old(project.digest, "--secret", secret)
    assert project.digest("--secret", secret) == digest
    assert project.built == {"secret", "with-ccache"}


@pytest.mark.extended
def test_its_prefix_is_current_and_can_be_changed(project, old):
    project.recipe("""
        vars: {V: "1"}
        components:
          one: {run: mkdir $PREFIX/bin; echo one >$PREFIX/bin/one}
          two: {needs: one, ccache: false, run: "echo ${{ V }} >$PREFIX/bin/two"}
    """)
    install = ["install", "--prefix", "../soft"]
    old(project.result, *install)
    project.result(*install, "--offline")
    assert project.statuses == {"one": "cached", "two": "cached"}
    project.result(*install, "--offline", "--set", "V=2")
    assert [(project.top / "soft/bin" / name).read_text() for name in ["one", "two"]] == [
        "one\n",
        "2\n",
    ]


@pytest.mark.extended
def test_its_image_is_verified_and_built_upon(project, code, old):
    library = project.write("libk.so", code.library(code.hip("gfx942")).read_bytes())
    project.write("hooks/50-site.yaml", "hook: 1\nsteps: [{default: {FROM_SITE: kept}}]\n")
    project.recipe(f"""
        gpu: {{arch: gfx942}}
        components:
          one: {{source: {{path: {library.name}}}, run: cp libk.so /opt, optional_libraries: libc*}}
        hooks: [default, hooks]
    """)
    old(project.digest, "--output", "oci:../released", "--report", "../report.json")
    assert "gfx942" in project.call("verify", "--arch", "gfx942", "oci:../released")
    record = json.loads(Image(project.top / "released").settings["Labels"]["primusbuild.record"])
    assert record["record"] == 1

    project.recipe("hooks: [default]", base="oci:../released")
    hooked = "/usr/local/bin/primusbuild hook run -- sh -c 'echo $FROM_SITE; ls /opt/libk.so'"
    assert project.run(hooked, "--offline").split() == ["kept", "/opt/libk.so"]


def run_ranks(command, count, **env):
    env |= {"WORLD_SIZE": str(count), "MASTER_ADDR": "127.0.0.1"}
    env["PRIMUSCOMM_SECRET"] = secrets.token_hex()
    ranks = [
        subprocess.Popen(command, env=env | {"RANK": str(rank)}, stdout=subprocess.PIPE, text=True)
        for rank in range(count)
    ]
    return [rank.communicate(timeout=120)[0] for rank in ranks]


@pytest.mark.extended
def test_a_c_program_that_was_linked_with_it_runs(release, tool, scratch):
    source, library = Path(__file__).parent / "jobs/first_release.c", tool.parent / "../lib"
    flags = [f"-I{release}/usr/include", f"-L{release}/usr/lib", "-lprimuscomm"]
    sh("gcc", source, *flags, "-o", scratch / "caller")
    assert str(library) in sh("ldd", scratch / "caller", env={"LD_LIBRARY_PATH": str(library)})
    printed = run_ranks([scratch / "caller"], 2, LD_LIBRARY_PATH=str(library))
    assert printed == ["sum 3 of 1 2\ncombined 1 4 3\n"] * 2


@pytest.mark.extended
def test_a_python_program_that_was_written_for_it_runs(release, comm_python):
    command = ["/usr/bin/python3", release / "tests/blackbox/jobs/buffers.py"]
    printed = run_ranks(command, 3, PYTHONPATH=str(comm_python), PATH=SYSTEM_PATH)
    assert printed == ["passed\n", "passed\n", ""]
