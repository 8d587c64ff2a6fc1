"""A shared cache that is large, slow or silent."""

import fcntl
import json
import threading

import pytest
from support.image import Image
from support.registry import skopeo_digest
from support.shell import sh

STEPS = 12
CHAIN = {"c0": {"run": "touch /opt/0"}}
CHAIN |= {f"c{i}": {"needs": f"c{i - 1}", "run": f"touch /opt/{i}"} for i in range(1, STEPS)}


@pytest.fixture
def released(web):
    """Ends the requests that a test has left hanging."""
    event = threading.Event()
    yield event
    event.set()


def test_silent_caches_hold_up_no_step_and_are_given_up(project, scratch, web, released):
    web.answer = lambda request: (
        released.wait() if request.command == "POST" else request.reply(404)
    )
    project.component(run="true")
    project.digest(f"--cache-to=oci:{scratch}/locked")
    project.recipe("components: " + json.dumps(CHAIN))
    with open(scratch / "locked/.index.json.partial", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        web_cache, folder = f"docker://{web.host}/cache", f"oci:{scratch}/locked"
        project.digest("--jobs=2", f"--cache-to={folder}")
        assert project.stderr.index("finish: built") < project.stderr.index("is given up")
        project.empty_cache()
        project.digest("--jobs=2", f"--cache-to={web_cache}")
    assert project.stderr.index("finish: built") < project.stderr.index("is given up")
    assert len(web.requests("POST")) <= 8


@pytest.mark.parametrize("answer", ["busy", pytest.param("silent", marks=pytest.mark.extended)])
def test_a_cache_that_gives_no_answer_is_asked_once(project, web, released, answer):
    web.answer = lambda request: (
        request.reply(200)
        if request.path == "/v2/"
        else request.reply(503, headers={"Retry-After": 100})
        if answer == "busy"
        else released.wait()
    )
    project.recipe("components: " + json.dumps(CHAIN))
    cache = f"docker://{web.host}/cache"
    project.digest("--cache-from", cache, "--cache-to", cache)
    assert len([one for one in web.seen if one["path"] != "/v2/"]) == 1
    assert "the build goes on without this cache" in project.stderr


@pytest.mark.extended
def test_a_slow_commit_is_waited_for(project, web, new_registry, released):
    registry = new_registry("registry")

    def answer(request):
        if request.command == "PUT" and "digest=" in request.path:
            released.wait(20)
            released.set()
        request.reply(*request.ask(registry))

    web.answer = answer
    project.component(run="touch /opt/a")
    project.digest("--cache-to", f"docker://{web.host}/cache")
    assert "warning" not in project.stderr
    project.empty_cache()
    project.digest("--cache-from", f"docker://{registry}/cache")
    assert project.statuses["one"] == "cached"


def test_a_large_layout_stays_an_ordinary_one(project, scratch):
    shared, flags = (
        scratch / "shared",
        [f"--cache-{way}=oci:{scratch}/shared" for way in ["to", "from"]],
    )
    project.component(run="touch /opt/a")
    project.digest(*flags)
    index = json.loads((shared / "index.json").read_text())
    ours, name = len(index["manifests"]), "org.opencontainers.image.ref.name"
    others = [index["manifests"][0] | {"annotations": {name: f"other-{i}"}} for i in range(3000)]
    index["manifests"] = others[:1000] + index["manifests"] + others[1000:]
    (shared / "index.json").write_text(json.dumps(index | {"annotations": {"a": "]"}}, indent=1))

    def on_a_fresh_runner(command):
        project.empty_cache()
        project.component(run=command)
        project.digest(*flags, f"--output=oci:{shared}:other-5")
        return project.statuses["one"]

    assert [on_a_fresh_runner(f"touch /opt/{one}") for one in "abab"] == [
        "cached",
        "built",
        "cached",
        "cached",
    ]
    assert skopeo_digest(f"oci:{shared}:other-5") == Image(shared, "other-5").digest
    entries = json.loads((shared / "index.json").read_text())["manifests"]
    assert len({entry["annotations"][name] for entry in entries}) == len(entries) == 3000 + 2 * ours

    # Another tool's change counts at once.
    for entry in entries[-ours:]:
        sh("umoci", "rm", "--image", f"{shared}:{entry['annotations'][name]}")
    assert [on_a_fresh_runner(f"touch /opt/{one}") for one in "ba"] == ["built", "cached"]
