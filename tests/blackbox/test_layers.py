"""What a step changes, as Python's tar and umoci read it back."""

import json
import os
import random

import pytest
from support.bases import busybox_tar
from support.image import folder, symlink, tar_of, write_layout
from support.shell import need_root, sh

EPOCH = 315532800


def test_deletions_become_whiteouts_before_their_siblings(project):
    project.component(run="rm /opt/old/a; rm -r /opt/old/deep; touch /opt/old/+new")
    image = project.build()
    inside = [name for name in image.layer("one") if name.startswith("opt/old/")]
    assert inside == ["opt/old/.wh.a", "opt/old/.wh.deep", "opt/old/+new"]
    assert os.listdir(image.root / "opt/old") == ["+new"]


def test_a_folder_that_is_made_anew_hides_all_that_it_held(project):
    project.recipe("""
        components:
          one: {run: "rm -r /opt/old; mkdir -p /opt/old/deep; touch /opt/old/deep/new"}
          two: {needs: one, run: find /opt/old >/seen}
    """)
    image = project.build()
    expected = ["/opt/old", "/opt/old/deep", "/opt/old/deep/new"]
    assert image.read("/seen").split() == expected
    assert sorted(path.name for path in (image.root / "opt/old").rglob("*")) == ["deep", "new"]
    assert not any(member.pax_headers for member in image.layer("one").values())


def test_the_whiteouts_of_a_base_are_honoured(project, scratch):
    upper = {"etc/.wh.group": "", "opt/old/kept": "", "opt/old/.wh..wh..opq": ""}
    base = write_layout(scratch / "layered", [busybox_tar(), tar_of(upper)])
    project.recipe(base=f"oci:{base}")
    assert project.run("ls /opt/old; ls /etc/group || echo none") == "kept\nnone"


@pytest.mark.parametrize("count", [130, 600])
def test_a_base_may_have_many_layers(project, scratch, count):
    layers = [tar_of({f"n/{number}": "", "top": str(number)}) for number in range(count)]
    layers[5], layers[-2] = tar_of({"n/.wh.1": ""}), tar_of({"n/.wh.2": ""})
    project.recipe(base=f"oci:{write_layout(scratch / 'tall', [busybox_tar(), *layers])}")
    assert project.run("ls /n | wc -l; cat /top").split() == [str(count - 4), str(count - 1)]


def test_a_layer_may_lack_its_last_padding(project, scratch):
    cut = tar_of({"last": "whole"})[: 512 + len("whole")]
    project.recipe(base=f"oci:{write_layout(scratch / 'cut', [busybox_tar(), cut])}")
    assert project.run("cat /last") == "whole"
    project.recipe(base=f"oci:{write_layout(scratch / 'short', [busybox_tar(), cut[:-1]])}")
    project.fails("last: Truncated", "--", "true", verb="run")


def test_links_pipes_modes_and_odd_names_survive(project):
    long = "/".join(["d" * 200] * 5)
    project.component(
        run=f"""
            mkdir -p /{long} /x; echo deep >/{long}/file; cd /x
            ln /{long}/file hard; ln -s /{long}/file soft; mkfifo pipe
            touch setuid 'a b' "$(printf 'new\\nline')" "$(printf 'caf\\351')" naïve
            chmod 4711 setuid; mkdir -m 1777 sticky
        """
    )
    image = project.build()
    top = image.root / "x"
    assert (top / "hard").samefile(image.root / long / "file")
    assert os.readlink(top / "soft") == f"/{long}/file"
    assert (top / "pipe").is_fifo()
    assert {b"a b", b"new\nline", b"caf\xe9", "naïve".encode()} < set(os.listdir(bytes(top)))
    layer = image.layer("one")
    assert (layer["x/setuid"].mode, layer["x/sticky"].mode) == (0o4711, 0o1777)


def test_attributes_survive_a_step(project, scratch):
    marked = {"marked": {"data": "x", "pax_headers": {"SCHILY.xattr.user.note": "kept"}}}
    base = write_layout(scratch / "marked", [busybox_tar(), tar_of(marked)])
    project.recipe("components: {one: {run: echo y >>/marked}}", base=f"oci:{base}")
    image = project.build()
    assert image.layer("one")["marked"].pax_headers == {"SCHILY.xattr.user.note": "kept"}
    assert os.getxattr(image.root / "marked", "user.note") == b"kept"


def test_a_layer_tells_nothing_of_its_build(project):
    project.write("src/file", "")
    project.component(
        source={"path": "src"},
        run="touch object /tmp/junk /home/ann/x; chown 5:6 /home/ann/x; echo x >>/etc/hosts",
    )
    layer = project.build().layer("one")
    assert {name: (one.uid, one.gid) for name, one in layer.items()} == {
        "home": (0, 0),
        "home/ann": (1000, 1000),
        "home/ann/x": (0, 0),
    }
    assert {(one.mtime, one.uname) for one in layer.values()} == {(EPOCH, "")}


def test_source_date_epoch_sets_every_time(project):
    project.env["SOURCE_DATE_EPOCH"] = "1700000000"
    project.component(run="touch /x")
    image = project.build()
    assert image.layer("one")["x"].mtime == 1700000000
    assert image.config["created"] == "2023-11-14T22:13:20Z"
    project.env["SOURCE_DATE_EPOCH"] = "yesterday"
    project.refuses("must be seconds since 1970")


def test_owner_and_keep_at_ship_a_source_tree(project):
    project.write("src/train.py", "pass")
    project.component(source={"path": "src"}, keep_at="/opt/app", owner="7:8", run="touch built")
    layer = project.build().layer("one")
    owners = {name: one.uid for name, one in layer.items()}
    assert owners == {"opt": 0, "opt/app": 7, "opt/app/built": 7, "opt/app/train.py": 7}


def test_a_name_that_would_delete_a_file_is_refused(project):
    project.component(run="touch /.wh.etc")
    project.fails(r"/\.wh\.etc cannot be in an image")


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_the_bytes_do_not_depend_on_the_cores(new_project, compression):
    words = random.Random(1).choices([b"alpha ", b"beta\n", b"\0" * 9, b"\xff\x01"], k=3_000_000)
    digests = set()
    for name, launcher in [
        ("all", []),
        ("one", ["taskset", "-c", str(min(os.sched_getaffinity(0)))]),
    ]:
        project = new_project(name)
        project.launcher = launcher
        size = project.write("data", b"".join(words)).stat().st_size
        project.recipe("files: [{from: data, to: /x/data}]")
        image = project.build("--compression", compression)
        assert image.layer("files")["x/data"].size == size
        assert image.manifest["layers"][-1]["mediaType"].endswith(compression)
        digests.add(image.digest)
    assert len(digests) == 1


def test_another_compression_rebuilds_nothing(project, new_project):
    project.component(run="seq 100000 >/numbers")
    project.build()
    converted = project.build("--compression", "zstd")
    assert not project.built
    direct = new_project("direct")
    direct.component(run="seq 100000 >/numbers")
    assert direct.digest("--compression", "zstd") == converted.digest


def test_a_base_layer_cannot_write_outside_its_root(project, scratch):
    (scratch / "outside").mkdir()
    layer = tar_of({"way": symlink(str(scratch / "outside")), "way/file": "x"})
    project.recipe(base=f"oci:{write_layout(scratch / 'bad', [busybox_tar(), layer])}")
    project.fails("leads to no folder inside", "--", "true", verb="run")
    assert not os.listdir(scratch / "outside")


def test_a_folder_keeps_the_owner_and_mode_that_the_base_gave_it(project, scratch):
    need_root("see the owners that umoci gives")
    shared = tar_of({"srv": folder(0o2770, uid=3, gid=4)})
    base = write_layout(scratch / "owned", [busybox_tar(), shared])
    project.recipe("components: {one: {run: touch /srv/x}}", base=f"oci:{base}")
    status = (project.build().root / "srv").stat()
    assert (status.st_mode & 0o7777, status.st_uid, status.st_gid) == (0o2770, 3, 4)


@pytest.mark.parametrize("bit", ["u+s", "g+s"])
def test_a_setuid_file_of_a_user_does_not_become_roots(project, bit):
    need_root("give a file to another user")
    run = f"touch /opt/tool; chown 1000:1000 /opt/tool; chmod +x,{bit} /opt/tool"
    project.component(run=run)
    project.fails("/opt/tool is setuid or setgid for 1000:1000.*`owner`")
    project.component(run=run, owner="1000:1000")
    project.digest()


def test_a_folder_of_the_base_can_be_given_to_the_owner(project):
    need_root("give a folder to another user")
    project.component(run="chown 1000:1000 /opt; chown 7:7 /etc; touch /etc/a", owner="1000:1000")
    layer = project.build().layer("one")
    assert [(layer[name].uid, layer[name].gid) for name in ["opt", "etc"]] == [(1000, 1000), (0, 0)]


def test_a_component_can_keep_the_owners_that_it_gave(project):
    need_root("give files away")
    run = "touch /opt/a /opt/b /home/ann/c; chown 7:8 /opt/a /etc; chmod u+s /opt/a"
    project.component(run=run)
    project.fails("/opt/a is setuid")
    project.component(run=run, owner="keep")
    owners = {name: one.uid for name, one in project.build().layer("one").items()}
    assert {name: uid for name, uid in owners.items() if uid} == {
        "etc": 7,
        "home/ann": 1000,
        "opt/a": 7,
    }


def test_unordered_components_must_agree_on_an_owner(project):
    project.recipe("""
        components:
          a: {owner: "1000:1000", run: mkdir -m 700 /opt/data; touch /opt/data/a}
          b: {run: mkdir -m 700 /opt/data; touch /opt/data/b}
    """)
    project.fails("a and b both write /opt/data, with different owners")
    project.edit("b: {", "b: {after: a, ")
    project.digest()


def test_a_layer_that_lists_no_parents_leaves_them_as_they_are(project, scratch):
    first = tar_of({"srv": folder(0o2750, gid=9, mtime=77), "etc": folder(0o711, mtime=88)})
    second = tar_of({"srv/new/a": "a", "etc/b": "b"})
    project.base = f"oci:{write_layout(scratch / 'implied', [busybox_tar(), first, second])}"
    project.component(run="stat -c '%a %g %Y' /srv /srv/new /etc >/opt/seen; touch /srv/b /etc/c")
    image = project.build()
    assert image.read("/opt/seen") == "2750 9 77\n755 0 315532800\n711 0 88\n"
    layer = image.layer("one")
    assert (layer["srv"].mode, layer["srv"].gid, layer["etc"].mode) == (0o2750, 9, 0o711)


def test_a_layer_that_writes_through_a_lower_symlink_is_named(project, scratch):
    second = tar_of({"lib/extra.so": ""})
    project.base = f"oci:{write_layout(scratch / 'through', [busybox_tar(), second])}"
    project.component(run="touch /opt/a")
    project.digest()
    assert "has files in /lib, which the layers below make a symlink" in project.stderr


def test_a_dependant_sees_the_same_whether_a_layer_was_made_or_unpacked(project):
    make = [
        "mkdir /opt/t; cd /opt/t; mkdir -m 1730 folder; mkfifo -m 606 pipe; ln pipe twin-pipe",
        "echo a >file; chmod 4711 file; ln file twin; ln -s file link; ln -P link twin-link || :",
    ]
    one = {"run": make, "owner": "5:6"}
    two = {"needs": "one", "run": "cd /opt/t; stat -c '%n %a %u:%g %Y' * >../seen"}
    two["run"] += "; stat -c '%n %h' file pipe link >>../seen"
    project.recipe("components: " + json.dumps({"one": one, "two": two}))
    assert {line.split()[2] for line in project.build().read("/opt/seen").splitlines()[:-3]} == {
        "5:6"
    }
    one["owner"] = "0:0"
    project.recipe("components: " + json.dumps({"one": one, "two": two}))
    clean = project.digest()
    project.empty_cache()
    project.recipe("components: " + json.dumps({"one": one}))
    project.digest()
    sh("rm", "-r", *project.cache.glob("v1/trees-*"))
    project.recipe("components: " + json.dumps({"one": one, "two": two}))
    assert (project.digest(), project.statuses["one"]) == (clean, "cached")


@pytest.mark.parametrize("count", [124, 125])
def test_more_layers_than_docker_takes_give_a_warning(project, count):
    base = write_layout(
        project.top / "deep", [tar_of({f"n{number}": ""}) for number in range(count)]
    )
    project.write("one", "")
    project.recipe("files: [{from: one, to: /one}]", base=f"oci:{base}")
    project.digest()
    assert ("the image has 126 layers" in project.stderr) == (count == 125)
