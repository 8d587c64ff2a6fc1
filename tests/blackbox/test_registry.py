"""docker-registry, seen through a front that counts requests and injects faults."""

import gzip
import json
import random

import pytest
from support.image import Image, podman_run, tar_of, write_layout
from support.registry import skopeo_copy, skopeo_digest
from support.shell import wait_until


@pytest.fixture
def registry(new_registry, busybox):
    host = new_registry("registry")
    skopeo_copy(f"oci:{busybox}", f"docker://{host}/base:1")
    return host


@pytest.fixture
def front(web, registry, project):
    """Its `fault` gets each request first, and returns True if it has answered."""
    web.fault = lambda request: False
    web.answer = lambda request: web.fault(request) or request.reply(*request.ask(registry))
    project.base = f"{web.host}/base:1"
    return web


@pytest.fixture
def base_layer(busybox):
    return Image(busybox).manifest["layers"][0]["digest"]


def push(project, front, registry, name="team/app:v1"):
    digest = project.digest("--output", f"docker://{front.host}/{name}")
    assert skopeo_digest(f"docker://{registry}/{name}") == digest
    skopeo_copy(f"docker://{registry}/{name}", f"oci:{project.top}/project/pulled:latest")
    return Image(project.top / "project/pulled")


def test_pull_build_push_and_run(project, front, registry):
    project.component(run="echo built >/made")
    assert push(project, front, registry).read("/made") == "built\n"
    reference = f"docker://{registry}/team/app:v1"
    assert podman_run(project.top, "--tls-verify=false", reference, "cat", "/made") == "built"
    front.seen.clear()
    push(project, front, registry)
    assert [one["method"] for one in front.seen] == ["GET", "HEAD"]


def test_a_base_in_the_same_registry_is_mounted_and_never_pulled(
    project, front, registry, base_layer
):
    project.write("site.conf", "x")
    project.recipe("files: [{from: site.conf, to: /etc/site.conf}]")
    image = push(project, front, registry)
    assert (image.read("/etc/site.conf"), image.read("/opt/old/a")) == ("x", "a")
    assert front.requests("POST", f"mount={base_layer}&from=base")
    assert not front.requests("GET", base_layer)


def test_a_mount_that_is_declined_becomes_an_upload(project, front, registry, base_layer):
    def decline(request):
        request.path = request.path.partition("?mount")[0]

    front.fault = decline
    project.recipe()
    assert push(project, front, registry).read("/opt/old/a") == "a"
    assert front.requests("PUT", base_layer)


def test_a_tag_is_pinned_and_fetch_makes_the_registry_needless(project, front, registry, scratch):
    project.component(run="cp /opt/old/a /copy")
    project.verb("lock")
    moved = write_layout(scratch / "moved", [tar_of({"other": ""})])
    skopeo_copy(f"oci:{moved}", f"docker://{registry}/base:1")
    project.empty_cache()
    project.verb("fetch")
    front.seen.clear()
    assert project.build("--offline").read("/copy") == "a"
    assert not front.seen


def test_docker_media_types_and_a_base_by_digest(project, registry, busybox):
    skopeo_copy(f"oci:{busybox}", f"docker://{registry}/docker:1", "--format", "v2s2")
    project.recipe(base=f"{registry}/docker@{skopeo_digest(f'docker://{registry}/docker:1')}")
    image = project.build()
    assert image.read("/opt/old/a") == "a"
    assert "docker" not in json.dumps(image.manifest)


def test_a_missing_tag_is_named(project, registry):
    project.recipe(base=f"{registry}/base:2")
    project.fails("base: error: .*/base:2: .*404")


def test_429_is_waited_out(project, front, registry):
    refused = set()

    def busy_once(request):
        if request.command not in refused and request.path != "/v2/":
            refused.add(request.command)
            request.reply(429, headers={"Retry-After": "1"})
            return True

    front.fault = busy_once
    project.component(run="touch /x")
    push(project, front, registry)
    assert refused == {"GET", "HEAD", "POST", "PATCH", "PUT"}
    assert "answered 429; trying again in 1.0 s" in project.stderr


def test_a_cut_pull_resumes(project, front, registry, base_layer):
    def cut(request):
        if base_layer in request.path and not request.headers["Range"]:
            request.reply(*request.ask(registry), cut_at=500_000)
            return True

    front.fault = cut
    project.recipe()
    assert project.build().read("/opt/old/a") == "a"
    assert [one.get("Range") for one in front.requests("GET", base_layer)] == [
        None,
        "bytes=500000-",
    ]


def test_a_corrupt_blob_never_reaches_an_output(project, front, registry, base_layer):
    def corrupt(request):
        if base_layer in request.path:
            status, body, headers = request.ask(registry)
            request.reply(status, body[::-1], headers)
            return True

    front.fault = corrupt
    project.recipe()
    project.fails("wrong checksum")
    assert not (project.dir / "app.oci").exists()


@pytest.mark.parametrize("remembers", [True, False])
def test_a_cut_push_resumes_or_starts_again(project, front, registry, remembers):
    """docker-registry 2 drops a cut upload, unless the front supplies the URL that was lost."""
    lost = []

    def cut(request):
        if len(request.body) > 2_500_000 and not lost:
            lost.append(dict(request.ask(registry, request.body[:1_000_000])[2])["Location"])
            request.close_connection = True
            return True
        if remembers and request.command == "GET" and "/uploads/" in request.path:
            request.path = lost[0]

    front.fault = cut
    data = random.Random(1).randbytes(3_000_000)
    project.write("data", data)
    project.recipe("files: [{from: data, to: /x/data}]")
    assert (push(project, front, registry).root / "x/data").read_bytes() == data
    last = [one for one in front.requests("PATCH") if int(one["Content-Length"]) > 1e6][-1]
    assert last.get("Content-Range", "all").startswith("1000000-" if remembers else "all")


def test_a_push_that_fails_sets_no_tag(project, front):
    front.fault = lambda request: request.command == "PATCH" and not request.reply(413, b"too big")
    project.component(run="touch /x")
    project.fails("413: too big", "--output", f"docker://{front.host}/app:v1")
    assert not front.requests("PUT", "/manifests/")


def test_a_layer_is_pushed_while_later_steps_run(project, front, registry, new_server):
    gate = new_server()

    def open_once_pushed(request):
        wait_until(lambda: front.requests("PUT", "/blobs/"), "a blob is pushed")
        request.reply(200)

    gate.answer = open_once_pushed
    project.recipe(f"""
        components:
          one: {{run: head -c 2000000 /dev/urandom >/one}}
          two: {{needs: [one], network: true, run: "wget -O /two {gate.url}"}}
    """)
    assert (push(project, front, registry).root / "two").exists()


@pytest.mark.parametrize("takes_streams", [True, False])
def test_a_large_layer_is_pushed_while_it_is_packed(
    project, front, registry, scratch, takes_streams
):
    front.fault = lambda request: (
        request.headers["Transfer-Encoding"] and not takes_streams and not request.reply(411)
    )
    project.write("data", random.Random(1).randbytes(1 << 20) * 200)
    project.recipe("files: [{from: data, to: /data.bin}]")
    digest = project.digest("--output", f"docker://{front.host}/app:v1")
    assert skopeo_digest(f"docker://{registry}/app:v1") == digest
    patches = front.requests("PATCH")
    assert sum("Transfer-Encoding" in one for one in patches) == 1
    assert any(int(one.get("Content-Length", 0)) > 1e8 for one in patches) != takes_streams
    project.empty_cache()
    assert project.digest("--output", f"docker://{front.host}/app:v2") == digest
    assert front.requests("DELETE") and not list(scratch.glob("registry/**/_uploads/*/data"))


@pytest.mark.parametrize("to", ["/srv/new/data", "/bin/data", "/tmp/data"])
def test_files_are_packed_while_their_base_is_pulled(project, front, registry, base_layer, to):
    """The base has a symlink on the second way, and a special folder on the third."""

    def hold_the_base(request):
        if request.command == "GET" and base_layer in request.path:
            wait_until(lambda: front.requests("POST", "/app/"), "the files are on their way")

    front.fault = hold_the_base
    project.write("data", random.Random(1).randbytes(1 << 20) * 40)
    project.recipe(f"files: [{{from: data, to: {to}, look: true}}]")
    guessed = project.digest("--output", f"docker://{front.host}/app:v1")
    front.fault = lambda request: False
    project.empty_cache()
    project.edit("files:", "#files:")
    project.run("true")
    project.edit("#files:", "files:")
    assert project.digest("--output", f"docker://{registry}/app:v2") == guessed
    assert project.built == {"files"}


def test_a_pull_that_starts_over_with_other_bytes_unpacks_the_right_ones(
    project, front, registry, base_layer
):
    other = gzip.compress(
        tar_of({"opt/old/a": "wrong", "noise": random.Random(1).randbytes(99999)})
    )

    def mislead(request):
        if base_layer in request.path and len(front.requests("GET", base_layer)) == 1:
            request.reply(200, other, cut_at=50_000)
            return True

    front.fault = mislead
    project.component(run="cp /opt/old/a /seen; test ! -e /noise")
    assert project.build().read("/seen") == "a"


def test_a_cache_mounts_what_the_output_has_got(project, front):
    project.write("data", random.Random(1).randbytes(3_000_000))
    project.recipe("files: [{from: data, to: /data.bin}]")
    places = [f"--output=docker://{front.host}/app", f"--cache-to=docker://{front.host}/cache"]
    digest = project.digest(*places)
    assert sum(int(one["Content-Length"]) > 1e6 for one in front.requests("PATCH")) == 1
    project.empty_cache()
    assert project.digest(f"--cache-from=docker://{front.host}/cache") == digest
    assert project.statuses["files"] == "cached"
