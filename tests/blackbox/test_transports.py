"""Bases and outputs that are files."""

import gzip
import json
import os

import pytest
from support.bases import busybox_tar
from support.image import Image, podman_run, put_blob, put_image, put_index, tar_of, write_layout
from support.registry import skopeo_copy, skopeo_digest

STEP = "components: {one: {run: cat /opt/old/a >/copy}}"


@pytest.mark.parametrize("kind", ["oci", "oci-archive", "docker-archive"])
def test_a_base_that_skopeo_wrote(project, kind):
    skopeo_copy(project.base, f"{kind}:{project.dir}/base")
    project.recipe(STEP, base=f"{kind}:base")
    image = project.build()
    assert (image.read("/copy"), image.env["FROM"]) == ("a", "base")
    project.empty_cache()
    assert project.digest("--locked") == image.digest


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_root_file_system_as_a_base(project, pack):
    project.write("root.tar", pack(busybox_tar()))
    project.recipe(STEP, base="rootfs:root.tar")
    assert project.build().read("/copy") == "a"


def test_a_base_with_zstd_layers(project):
    skopeo_copy(project.base, f"oci:{project.dir}/base", "--dest-compress-format", "zstd")
    project.recipe(base="oci:base")
    assert project.run("cat /opt/old/a") == "a"


def test_an_index_gives_the_image_for_this_host(project):
    layout = project.dir / "base"
    entries = [put_image(layout, [tar_of({"cpu": cpu or "ours"})], cpu) for cpu in ["s390x", None]]
    index = json.dumps({"schemaVersion": 2, "manifests": entries}).encode()
    put_index(layout, put_blob(layout, index, "index.v1+json"))
    project.recipe(base="oci:base")
    assert project.build().read("/cpu") == "ours"
    put_index(layout, entries[0])
    project.fails("it is an image for s390x", "--update", verb="lock")


def test_a_local_base_that_changed_keeps_its_pin_and_says_so(project):
    project.write("root.tar", tar_of({"version": "1"}))
    project.recipe(base="rootfs:root.tar")
    project.build()
    project.write("root.tar", tar_of({"version": "2"}))
    assert project.build().read("/version") == "1"
    assert "has changed since it was pinned" in project.stderr
    project.empty_cache()
    project.fails("--update base")
    project.verb("lock", "--update", "base")
    assert project.build().read("/version") == "2"


def test_a_damaged_base_is_refused(project):
    layout = write_layout(project.dir / "base", [tar_of({"file": "x" * 9999})])
    blob = layout / "blobs/sha256" / Image(layout).manifest["layers"][0]["digest"][7:]
    blob.write_bytes(blob.read_bytes()[:-1] + b"!")
    project.recipe(base="oci:base")
    project.fails("is damaged")
    assert sorted(os.listdir(project.dir)) == ["app.lock", "app.yaml", "base"]


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
@pytest.mark.parametrize("output", ["oci:out:v1", "oci-archive:out", "docker-archive:out"])
def test_skopeo_copies_and_podman_runs_each_output(project, output, compression):
    project.recipe(STEP + "\ncmd: [cat, /copy]")
    digest = project.digest("--output", output, "--compression", compression)
    source = output.replace("out", str(project.dir / "out"))
    skopeo_copy(source, f"dir:{project.top}/copy")
    if output.startswith("oci"):
        assert skopeo_digest(source) == digest
    assert podman_run(project.dir, output) == "a"


def test_several_outputs_and_tags(project):
    project.recipe("vars: {N: 1}\nenv: {N: '${{ N }}'}")
    first = project.digest("--output", "oci:all:one", "--output", "oci-archive:deep/one.tar")
    second = project.digest("--output", "oci:all:two", "--set", "N=2")
    assert skopeo_digest(f"oci:{project.dir}/all:one") == first
    assert skopeo_digest(f"oci:{project.dir}/all:two") == second != first
    assert skopeo_digest(f"oci-archive:{project.dir}/deep/one.tar") == first


def test_a_folder_that_is_no_layout_is_not_touched(project):
    project.write("docs/notes", "mine")
    project.recipe()
    project.refuses("docs exists and is not an OCI layout", "--output", "oci:docs")
    assert os.listdir(project.dir / "docs") == ["notes"]


@pytest.mark.parametrize("kind", ["oci", "oci-archive"])
def test_a_full_disk_leaves_no_output(project, kind):
    project.recipe()
    (project.dir / "small").mkdir()
    script = 'mount -t tmpfs -o size=64k none small; "$@" || code=$?; ls -A small; exit $code'
    project.launcher = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh"]
    project.fails("No space left", "--output", f"{kind}:small/out")
    assert project.stdout == ""
