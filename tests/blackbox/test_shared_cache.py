import json
import os
import re
import shutil

import pytest
from support.registry import skopeo_copy, skopeo_digest
from support.shell import free_port, sh, wait_until

CHAIN = """
    components:
      core: {run: echo core > /opt/core}
      ep: {needs: core, run: cat /opt/core > /opt/ep, check: test -s /opt/ep}
"""


@pytest.fixture(params=["folder", "registry"])
def place(request, scratch, new_registry):
    """A cache's name, and the folder that holds its blobs."""
    if request.param == "folder":
        return f"oci:{scratch}/shared", scratch / "shared"
    return f"docker://{new_registry('shared')}/cache", scratch / "shared"


def blob_of(folder, layer):
    (path,) = [
        p
        for p in folder.rglob("*")
        if layer["digest"][7:] in str(p) and p.is_file() and p.name != "link"
    ]
    return path


def test_steps_before_a_failure_serve_a_fresh_runner(project, place):
    project.recipe(CHAIN + "      last: {needs: ep, run: exit 3}")
    project.fails("exit status 3", "--cache-to", place[0])
    project.empty_cache()
    project.edit("exit 3", "cp /opt/ep /opt/last")
    image = project.build("--cache-from", place[0])
    assert (project.statuses["core"], project.statuses["ep"]) == ("cached", "cached")
    assert image.read("opt/last") == "core\n"


def test_a_fresh_runner_pushes_without_a_layer(project, new_registry, scratch):
    registry = new_registry("registry")
    skopeo_copy(project.base, f"docker://{registry}/base")
    project.recipe(CHAIN + "    hooks: default", base=f"{registry}/base")
    cache = f"docker://{registry}/cache:main"
    image = project.build("--cache-to", cache)
    project.empty_cache()
    seen = len((scratch / "registry/log").read_text())
    pushed = project.digest("--cache-from", cache, "--output", f"docker://{registry}/app")
    assert pushed == image.digest == skopeo_digest(f"docker://{registry}/app")
    assert not project.built
    fetched = re.findall(r'"GET \S+/blobs/(\S+)', (scratch / "registry/log").read_text()[seen:])
    assert fetched
    assert not set(fetched) & {layer["digest"] for layer in image.manifest["layers"]}


@pytest.mark.parametrize("for_a_step", [False, True])
def test_a_damaged_layer_is_a_warning_and_a_rebuild(project, place, for_a_step):
    project.recipe(CHAIN)
    image = project.build("--cache-to", place[0])
    path = blob_of(place[1], image.manifest["layers"][1])
    project.empty_cache()
    shutil.rmtree(project.dir / "app.oci")
    path.write_bytes(bytes(path.stat().st_size))
    if for_a_step:
        project.edit("/opt/ep,", "/opt/ep && true,")
    flags = ["--cache-from", place[0], "--cache-to", place[0]]
    assert project.build(*flags).digest == image.digest
    assert "core" in project.built
    assert "core: warning: the shared cache has lost" in project.stderr
    assert "error" not in project.stderr


def test_a_cache_that_is_down_or_garbled_is_a_warning(project):
    project.recipe(CHAIN)
    project.write("garbled/index.json", "{")
    down = f"docker://127.0.0.1:{free_port()}/cache"
    project.build("--cache-from", down, "--cache-from=oci:garbled", "--cache-to", down)
    assert project.stderr.count("cache: warning: ") == 3


def test_compiler_caches_travel(builder, scratch):
    source = builder.source({"a.c": "int a;", "b.c": "int b;"})
    builder.recipe(
        "components: "
        + json.dumps(
            {
                "travel": {
                    "source": source,
                    "run": "gcc -c a.c; gcc -c b.c; ccache --print-stats > /stats",
                }
            }
        )
    )
    flags = ["--cache-compilers", f"--cache-from=oci:{scratch}/c", f"--cache-to=oci:{scratch}/c"]
    assert "direct_cache_hit\t0" in builder.build(*flags).read("stats")
    shutil.rmtree(builder.cache / "v1/ccache/travel")
    builder.write("src/b.c", "int c;")
    assert "direct_cache_hit\t1" in builder.build(*flags).read("stats")


def test_gc_removes_the_longest_unused_first(project):
    def usage():
        return json.loads(project.call("cache", "du", "--json"))["total"]["bytes"]

    for name in ["first", "second"]:
        project.component(run=f"head -c 3000000 /dev/urandom > /opt/{name}")
        project.build()
    project.run("true")
    before = usage()
    assert abs(before - int(sh("du", "-slB1", project.cache).split()[0])) < 100_000
    assert "removed 0" in project.call("cache", "gc", "--max-age=1d")
    project.call("cache", "gc", "--max-size=0", "--dry-run")
    assert usage() == before
    project.call("cache", "gc", f"--max-size={before - 5_500_000}")
    assert usage() <= before - 5_500_000
    project.build()
    assert project.statuses["one"] == "cached"
    project.call("cache", "gc", "--max-size=0")
    assert usage() == 0


def test_gc_leaves_what_a_running_build_uses(project, web):
    project.recipe(CHAIN)
    project.build()
    gate = project.dir / "gate"
    web.answer = lambda request: request.reply(200 if gate.exists() else 404, b"")
    wait = f"echo waits; until wget -qO- {web.url}; do sleep 0.1; done; cp /opt/ep /opt/last"
    project.recipe(CHAIN + f"      last: {{needs: ep, network: true, run: '{wait}'}}")
    running = project.start("image", "--recipe=app.yaml", "--output=oci:other")
    wait_until(
        lambda: any(os.path.getsize(p) for p in project.cache.glob("v1/logs/last-*")), "it waits"
    )
    assert "removed 0" not in project.call("cache", "gc", "--max-size=0")
    gate.touch()
    errors = running.communicate()[1]
    assert running.returncode == 0, errors


def test_gc_beside_a_build_removes_what_that_has_not_used(new_project, web, git):
    old, running = new_project("old"), new_project("running")
    running.use_cache(old.cache)
    repository = git.create()
    repository.commit({"a": "a"})
    old.component(source={"git": repository.url}, run="false", resume=True)
    old.fails("exit status 1")
    (old.cache / "v1/blobs/.abandoned.partial").write_text("half")
    wait = f"wget -qO- {web.url}/started || :; until wget -qO- {web.url}/go; do sleep 0.05; done"
    running.component(run=f"{wait}; touch /opt/a", network=True)
    build = running.start("image", "--recipe", "app.yaml")
    wait_until(lambda: web.requests("GET", "/started"), "the step runs")
    old.call("cache", "gc", "--max-size", "0")
    left = {part: os.listdir(old.cache / "v1" / part) for part in ["git", "builds"]}
    web.files["/go"] = b""
    assert build.communicate() and build.returncode == 0
    assert (left["git"], len(left["builds"])) == ([], 1)
    assert not list(old.cache.glob("v1/blobs/.*"))

    old.call("cache", "gc", "--max-size", "0")
    assert {path.name for path in old.cache.glob("v1/*/*")} == {"work"}
