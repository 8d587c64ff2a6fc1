import mmap
import os
import shutil
import time

import pytest
from support.bases import busybox_tar
from support.image import Image, folder, symlink, tar_of, write_layout
from support.registry import skopeo_copy


def test_files_and_folders_get_normal_modes_and_owners(project):
    project.write("site.conf", "a", 0o600)
    project.write("tools/run.sh", "b", 0o700)
    project.write("tools/cache/junk.pyc", "")
    os.link(project.dir / "tools/run.sh", project.dir / "tools/twin.sh")
    os.symlink("run.sh", project.dir / "tools/alias")
    os.setxattr(project.dir / "site.conf", "user.note", b"kept")
    project.recipe("""
        files:
          - {from: site.conf, to: /etc/site.conf}
          - {from: site.conf, to: /etc/private/, mode: 0400, owner: 1000}
          - {from: tools, to: /opt/tools, exclude: ["*.pyc"]}
    """)
    image = project.build()
    layer = image.layer("files")
    names = ["etc/site.conf", "etc/private/site.conf", "opt/tools/run.sh"]
    found = [(layer[name].mode, layer[name].uid) for name in names]
    assert found == [(0o644, 0), (0o400, 1000), (0o755, 0)]
    assert os.getxattr(image.root / "etc/site.conf", "user.note") == b"kept"
    assert layer["opt/tools/twin.sh"].islnk()
    assert layer["opt/tools/alias"].linkname == "run.sh"
    assert not os.listdir(image.root / "opt/tools/cache")


def test_files_go_through_the_symlinks_of_the_base(project):
    project.write("root/bin/tool", "x")
    project.write("root/tmp/note", "y")
    project.write("lone", "z")
    project.recipe("files: [{from: root, to: /}, {from: lone, to: /bin}]")
    image = project.build()
    assert (image.root / "bin").is_symlink()
    assert (image.read("/usr/bin/tool"), image.read("/usr/bin/lone")) == ("x", "z")
    assert image.layer("files")["tmp"].mode == 0o1777


def test_files_win_over_components_and_later_entries_over_earlier(project):
    project.write("first", "first")
    project.write("second", "second")
    project.recipe("""
        components: {one: {run: echo component >/etc/x}}
        files: [{from: first, to: /etc/x}, {from: second, to: /etc/x}]
    """)
    assert project.build().read("/etc/x") == "second"
    project.write("second", "edited")
    assert project.build().read("/etc/x") == "edited"
    assert project.built == {"files"}


def test_files_respect_what_components_make_at_any_depth(project):
    project.write("overlay/opt/a/current/note", "x")
    project.write("overlay/opt/a/keys/public", "y")
    project.recipe("""
        vars: {V: v2, N: "0"}
        components:
          one:
            owner: 7
            run:
              - mkdir -p /opt/a/${{ V }}; ln -s ${{ V }} /opt/a/current; mkdir -m 700 /opt/a/keys
              - echo ${{ N }} >/opt/n
        files: [{from: overlay, to: /}]
    """)
    for version in ["v2", "v3"]:
        root = project.build("--set", f"V={version}").root / "opt/a"
        assert (root / "current").is_symlink() and (root / version / "note").read_text() == "x"
        assert ((root / "keys").stat().st_mode & 0o777, (root / "keys").stat().st_uid) == (0o700, 7)


def test_files_are_not_packed_again_for_a_component_that_is_not_in_their_way(project):
    project.write("note", "x")
    project.recipe("""
        components: {one: {run: echo 1 >/opt/n}}
        files: [{from: note, to: /opt/note}]
    """)
    project.digest("--cache-to", "oci:shared")
    project.empty_cache()
    project.edit("echo 1", "echo 2")
    assert project.build("--cache-from", "oci:shared").read("/opt/note") == "x"
    assert project.statuses["files"] == "cached"


def test_a_file_does_not_take_the_place_of_a_folder_with_content(project):
    project.write("overlay/opt/old", "x")
    project.recipe("files: [{from: overlay, to: /}]")
    project.refuses("app.yaml:4:.*/opt/old is a folder in the image")


def test_a_local_base_is_never_guessed_at(project, scratch):
    odd = {"etc/.wh..wh..opq": "", "usr/local/bin": symlink("/opt/old"), "etc": folder(0o750)}
    base = write_layout(scratch / "odd", [busybox_tar(), tar_of(odd)])
    project.write("note", "x")
    files = "files: [{from: note, to: /usr/local/bin/tool}, {from: note, to: /etc/a.conf}]"
    project.recipe(files, base=f"oci:{base}")
    layer = project.build().layer("files")
    assert "opt/old/tool" in layer and layer["etc"].mode == 0o750


def test_the_output_and_the_lock_are_no_part_of_the_folder_that_holds_them(project):
    project.recipe("files: [{from: ., to: /src}]")
    first = project.build("--cache-dir", "cache")
    assert project.digest("--cache-dir", "cache") == first.digest
    assert os.listdir(first.root / "src") == ["app.yaml"]


def test_an_image_from_scratch_has_only_its_files(project):
    project.write("note", "alone")
    project.recipe("files: [{from: note, to: /a/note}]", base="scratch")
    image = project.build()
    assert (image.steps, list(image.layer("files"))) == (["files"], ["a", "a/note"])


def test_files_leave_the_folders_of_a_component_alone(project):
    project.write("note", "x")
    project.recipe("""
        components: {one: {run: mkdir -p /srv/private; chmod 700 /srv/private}}
        files: [{from: note, to: /srv/private}]
    """)
    assert (project.build().root / "srv/private").stat().st_mode & 0o777 == 0o700
    assert project.run("stat -c %a /srv/private; cat /srv/private/note") == "700\nx"


def test_a_registry_base_is_indexed_once_or_guessed_at_aloud(project, scratch, new_registry):
    base = write_layout(scratch / "linked", [busybox_tar(), tar_of({"opt/now": symlink("old")})])
    registry = new_registry("registry")
    skopeo_copy(f"oci:{base}", f"docker://{registry}/base")
    project.write("note", "x")
    project.recipe("files: [{from: note, to: /opt/now/note}]", base=f"{registry}/base")
    push = ["--output", f"docker://{registry}/app"]

    def pushed():
        project.digest(*push)
        shutil.rmtree(scratch / "pushed", ignore_errors=True)
        skopeo_copy(f"docker://{registry}/app", f"oci:{scratch}/pushed:latest")
        return list(Image(scratch / "pushed").layer("files"))[-1]

    for _ in range(2):
        assert pushed() == "opt/now/note"
        assert "warning: the base is not pulled" in project.stderr
    project.edit("to:", "look: false, to:")
    assert pushed() == "opt/now/note" and "warning" not in project.stderr
    project.edit("look: false", "look: true")
    assert pushed() == "opt/old/note"

    # The index answers without the layers, also where the recipe does not ask for it.
    for layer in Image(base).manifest["layers"]:
        (project.cache / "v1/blobs" / layer["digest"][7:]).unlink()
    project.edit("look: true, ", "")
    assert pushed() == "opt/old/note"
    assert "warning" not in project.stderr and "pulling" not in project.stderr
    assert not [
        path for path in project.cache.glob("v1/trees-*/*/usr/bin/busybox") if path.stat().st_size
    ]


def test_what_an_earlier_run_wrote_or_took_as_a_secret_is_left_out(project):
    project.write("token", "a-token-0123456789")
    project.recipe("files: [{from: ., to: /src}]")
    flags = ["--secret", "id=token,src=token", "--report", "report.json", "--sbom", "sbom.json"]
    first = project.digest(*flags, "--output", "oci-archive:a.tar", "--cache-to", "oci:shared")
    assert project.build().digest == first
    assert "token is left out" in project.stderr

    (project.dir / "sbom.json").unlink()
    project.write("sbom.json", "the user's own")
    assert sorted(os.listdir(project.build().root / "src")) == ["app.yaml", "sbom.json"]


def test_a_write_through_a_mapping_is_seen(project):
    path = project.write("table", "one")
    project.recipe("files: [{from: table, to: /etc/table}]")
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as table:
        for text in ["two", "six"]:
            table[:] = text.encode()
            time.sleep(0.05)  # a file that has only just changed is always read again
            assert project.build().read("/etc/table") == text


@pytest.mark.parametrize("where", ["tree", "tree/inner"])
def test_an_attribute_of_a_folder_is_an_input(project, where):
    project.write("tree/inner/note", "x")
    project.recipe("files: [{from: tree, to: /opt/tree}]")
    time.sleep(0.05)
    project.digest()
    os.setxattr(project.dir / where, "user.note", b"new")
    assert os.getxattr(project.build().root / "opt" / where, "user.note") == b"new"


@pytest.mark.parametrize("place", [0, (512 << 10) - 1, 512 << 10, -1])
def test_any_byte_of_a_large_file_is_in_its_key_on_any_number_of_cores(project, place):
    data = bytearray((3 << 20) + 1)
    project.write("large", bytes(data))
    project.recipe("files: [{from: large, to: /large}]")
    project.digest()
    project.write("large", bytes(data))
    project.launcher = ["taskset", "-c", "0"]
    project.digest()
    assert not project.built
    data[place] = 1
    project.write("large", bytes(data))
    assert (project.build().root / "large").read_bytes() == data
