import os

from support.bases import busybox_tar
from support.image import symlink, tar_of, write_layout
from support.shell import sh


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


def test_files_may_not_hide_the_symlink_of_a_component(project):
    project.write("note", "")
    project.recipe("""
        components: {one: {run: mkdir /opt/v2; ln -s v2 /opt/current}}
        files: [{from: note, to: /opt/current/note}]
    """)
    project.fails("a component has made lead to /opt/v2")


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
    project.refuses("app.yaml:5:.*write /srv/private/")
    project.edit("to: /srv/private", "to: /srv/private/")
    assert (project.build().root / "srv/private").stat().st_mode & 0o777 == 0o700
    assert project.run("stat -c %a /srv/private; cat /srv/private/note") == "700\nx"


def test_a_registry_base_is_looked_at_on_request(project, scratch, new_registry):
    extra = tar_of({"opt/current": symlink("old")})
    base = write_layout(scratch / "linked", [busybox_tar(), extra])
    project.write("note", "x")
    project.recipe("files: [{from: note, to: /opt/current/note}]", base=f"oci:{base}")
    assert "opt/old/note" in project.build().layer("files")
    reference = f"docker://{new_registry('registry')}/base"
    sh("skopeo", "copy", "--dest-tls-verify=false", f"oci:{base}", reference)
    project.edit(f"oci:{base}", reference)
    assert "opt/current/note" in project.build().layer("files")
    assert "warning: the base is not pulled" in project.stderr
    project.edit("to:", "look: true, to:")
    assert "opt/old/note" in project.build().layer("files")
