"""Pushes through a front for each hosted registry. skopeo judges what arrives behind it."""

import json
import random
import urllib.request

import pytest
from support.hosted import INDEX, MIB, PROFILES, Profile, run_hosted
from support.image import Image, put_blob, put_image, put_index, tar_of
from support.registry import log_in, skopeo_copy, skopeo_digest

LOGIN = ("ann", "a-password")


@pytest.fixture
def behind(new_registry):
    return new_registry("behind")


@pytest.fixture
def new_front(project, servers, behind):
    def start(profile):
        front = servers.enter_context(run_hosted(profile, behind, LOGIN))
        log_in(project, front.host, LOGIN)
        return front

    return start


def push_data(project, front, size):
    data = random.Random(1).randbytes(size)
    project.write("data", data)
    project.recipe("files: [{from: data, to: /data}]", base="scratch")
    digest = project.digest(f"--output=docker://{front.host}/app")
    assert skopeo_digest(f"docker://{front.registry}/app") == digest
    skopeo_copy(f"docker://{front.registry}/app", f"oci:{project.dir}/pulled:latest")


def get(host, path):
    headers = {"Accept": f"{INDEX}, application/vnd.oci.image.manifest.v1+json"}
    request = urllib.request.Request(f"http://{host}/v2/app/{path}", headers=headers)
    with urllib.request.urlopen(request) as answer:
        return json.load(answer)


@pytest.mark.parametrize("name", PROFILES)
def test_an_image_its_cache_and_its_attestations_arrive(project, new_front, behind, busybox, name):
    front = new_front(name)
    skopeo_copy(f"oci:{busybox}", f"docker://{behind}/base")
    project.write("data", random.Random(1).randbytes(6 * MIB))
    body = "files: [{from: data, to: /data}]\ncomponents: {one: {run: touch /x, check: ls /x}}"
    project.recipe(body, base=f"{front.host}/base")
    flags = [f"--output=docker://{front.host}/app", "--attest", "--sbom=sbom.json"]
    digest = project.digest(*flags, f"--cache-to=docker://{front.host}/cache")
    assert "warning" not in project.stderr
    assert skopeo_digest(f"docker://{behind}/app") == digest
    skopeo_copy(f"docker://{behind}/app", f"oci:{project.top}/pulled:latest")

    tag = f"manifests/{digest.replace(':', '-')}"
    if front.profile.has_referrers:
        entries = list(front.referrers[f"/v2/app/referrers/{digest}"].values())
        assert not front.requests("PUT", tag)
    else:
        entries = get(behind, tag)["manifests"]
    types = [entry["artifactType"] for entry in entries]
    assert types == ["application/spdx+json", "application/vnd.in-toto+json"]
    (layer,) = get(behind, f"manifests/{entries[0]['digest']}")["layers"]
    bill = json.loads((project.dir / "sbom.json").read_text())
    assert get(behind, f"blobs/{layer['digest']}") == bill

    project.empty_cache()
    assert project.digest(*flags, f"--cache-from=docker://{front.host}/cache") == digest
    assert (project.built, project.statuses["one:check"]) == (set(), "cached")
    assert "pulling" not in project.stderr


@pytest.mark.parametrize(
    ("profile", "size", "chunk"),
    [("azure", 21, 16), (Profile(largest_request=5 * MIB), 6, 4)],
    ids=["azure", "proxy"],
)
def test_a_server_that_bounds_requests_gets_chunks(project, new_front, profile, size, chunk):
    front = new_front(profile)
    push_data(project, front, size * MIB)
    assert f"0-{chunk * MIB - 1}" in [one.get("Content-Range") for one in front.requests("PATCH")]


@pytest.mark.parametrize("name", ["ghcr", "ecr", "google"])
def test_a_cut_upload_starts_again_where_the_rest_is_refused(project, new_front, behind, name):
    front, lost = new_front(name), []

    def cut(request):
        if len(request.body) > 5 * MIB and not lost:
            request.body = request.body[:MIB]
            lost.append(front.upload(request, request.path.partition("?")[0])[2]["Location"])
            request.close_connection = True
            return True
        if request.command == "GET" and "/uploads/" in request.path:
            request.path = lost[0]

    front.fault = cut
    push_data(project, front, 6 * MIB)
    large = [one for one in front.requests("PATCH") if int(one["Content-Length"]) > MIB]
    resumed = ["Content-Range" in one for one in large]
    assert resumed == ([False, False] if name == "ghcr" else [False, True, False])


@pytest.mark.parametrize(
    ("profile", "stall"),
    [("harbor", ""), pytest.param(Profile(commit_seconds=15), "10", marks=pytest.mark.extended)],
    ids=["504", "silent"],
)
def test_a_slow_commit_is_waited_for_and_the_layer_is_sent_once(project, new_front, profile, stall):
    project.env["PRIMUSBUILD_STALL_SECONDS"] = stall
    front = new_front(profile)
    push_data(project, front, 2 * MIB)
    assert sum(int(one["Content-Length"]) > MIB for one in front.requests("PATCH")) == 1


def test_any_other_silence_ends_the_request(project, new_front):
    project.env["PRIMUSBUILD_STALL_SECONDS"] = "1"
    front = new_front("ghcr")

    def hang_once(request):
        if request.command == "POST" and len(front.requests("POST")) == 1:
            request.close_connection = not request.connection.recv(1)
            return True

    front.fault = hang_once
    project.recipe()
    project.digest(f"--output=docker://{front.host}/app")
    assert "the server was silent" in project.stderr


def test_an_image_without_layers_is_refused_with_the_cure(project, new_front):
    project.write("Dockerfile", "FROM scratch\nENV A=b\n")
    project.call("build", "--push", "-t", f"{new_front('ecr').host}/app", ".", code=1)
    assert "take no image without a layer" in project.stderr


@pytest.mark.parametrize("verb", ["image", "build"])
def test_a_bases_layers_keep_their_annotations(project, scratch, verb):
    layout, notes = scratch / "noted", {"containerd.io/snapshot/stargz/toc.digest": "sha256:1"}
    tars = [tar_of({"a": ""}), tar_of({"b": ""})]
    manifest = Image(put_index(layout, put_image(layout, tars))).manifest
    manifest["layers"][1]["annotations"] = notes
    put_index(layout, put_blob(layout, json.dumps(manifest).encode(), "manifest.v1+json"))
    project.write("data", "x")
    if verb == "image":
        project.recipe("files: [{from: data, to: /data}]", base=f"oci:{layout}")
        project.digest()
    else:
        project.write("Dockerfile", "FROM noted AS a\nFROM a\nCOPY data /\n")
        project.call("build", f"--build-context=noted=oci-layout://{layout}", "-o=oci:app.oci", ".")
    layers = Image(project.dir / "app.oci").manifest["layers"]
    assert [layer.get("annotations") for layer in layers] == [None, notes, None]
