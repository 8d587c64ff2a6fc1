"""`inspect` and `diff`, on images that others have made too."""

import json
import os
import random
import re
import tarfile

import pytest
from support.image import Image, folder, symlink, tar_of, write_layout
from support.packages import heavy_wheel
from support.registry import skopeo_copy
from support.reports import read_page
from support.shell import sh

KB = 1000


def blob(seed, size):
    return random.Random(seed).randbytes(size)


def inspect(project, *words):
    return json.loads(project.call("inspect", "--json", *words))


def diff(project, *words):
    return json.loads(project.call("diff", "--json", *words))


def test_shadowed_files_and_duplicates_are_found_through_every_kind_of_entry(project):
    link = {"type": tarfile.LNKTYPE, "linkname": "linked/first"}
    lower = {"replaced": blob(1, 100 * KB), "deleted/deep/file": blob(2, 200 * KB)}
    lower |= {
        "emptied/file": blob(3, 300 * KB),
        "again": blob(4, 400 * KB),
        "was-folder/x": blob(5, 70 * KB),
    }
    lower |= {
        "linked/first": blob(6, 500 * KB),
        "linked/second": link,
        "./original": blob(7, 600 * KB),
    }
    upper = {"replaced": "new", ".wh.deleted": "", "emptied/own": "own", "emptied/.wh..wh..opq": ""}
    upper |= {"again": blob(4, 400 * KB), "was-folder": symlink("x"), "linked/.wh.first": ""}
    upper |= {"opt/copy": blob(7, 600 * KB)}
    history = [
        {"created_by": "ADD all \x1b[31m"},
        {"empty_layer": True},
        {"created_by": "RUN <tidy>"},
    ]
    layout = write_layout(project.top / "image", [tar_of(lower), tar_of(upper)], history=history)
    found = inspect(project, layout)
    assert [(one["path"], one["bytes"], one["fate"]) for one in found["shadowed"]] == [
        ("/again", 400 * KB, "copied again"),
        ("/emptied/file", 300 * KB, "deleted"),
        ("/deleted/deep/file", 200 * KB, "deleted"),
        ("/replaced", 100 * KB, "replaced"),
        ("/was-folder/x", 70 * KB, "deleted"),
    ]
    assert found["duplicates"] == [{"bytes": 600 * KB, "paths": ["/original", "/opt/copy"]}]
    assert [one["made_by"] for one in found["layers"]] == ["ADD all \x1b[31m", "RUN <tidy>"]
    image, totals = Image(layout), found["totals"]
    assert totals["bytes"] == sum(layer["size"] for layer in image.manifest["layers"])
    seen = [path for path in image.root.rglob("*") if path.is_file() and not path.is_symlink()]
    assert totals["unpacked"] - totals["shadowed"] == sum(map(os.path.getsize, seen))

    said = project.call("inspect", layout, "--report", "sizes.html", "--report", "sizes.md")
    assert re.search(r"400.0 kB +1 +copied again +/again", said) and "\x1b" not in said
    page, md = (read_page(project.dir / name) for name in ["sizes.html", "sizes.md"])
    first, second = (layer["size"] for layer in image.manifest["layers"])
    assert page.bars["Layers"] == [100, round(100 * second / first, 2)]
    for shown in [page, md]:
        assert "RUN <tidy>" in shown.sections["Layers"][2]
        assert "tidy" not in dict(shown.tags)


def test_packages_are_weighed_by_their_lists(project, index):
    index.add(*heavy_wheel("big"))
    about = {"name": "mkl", "version": "2025.1", "files": ["lib/libmkl.so"]}
    project.write("conda/conda-meta/mkl-2025.1-h0.json", json.dumps(about))
    project.write("conda/lib/libmkl.so", blob(1, 90 * KB))
    project.write("conda/pkgs/cached/libmkl.tar", blob(2, 9000 * KB))
    project.recipe("packages: {pip: [big]}\nfiles: [{from: conda, to: /opt/conda}]")
    root = project.build("--report", "report.json", "--report", "report.html").root
    found = inspect(project, "oci:app.oci")
    packages = {(one["kind"], one["name"]): one for one in found["packages"]}
    of_big = [
        path
        for path in root.glob("usr/local/**/*")
        if "big" in str(path.relative_to(root)) and path.is_file()
    ]
    assert packages["pip", "big"] == {
        "kind": "pip",
        "name": "big",
        "version": "1.0",
        "files": len(of_big),
        "bytes": sum(map(os.path.getsize, of_big)),
    }
    assert packages["conda", "mkl"]["bytes"] == 90 * KB
    installed = sh("dpkg-query", f"--admindir={root}/var/lib/dpkg", "--show").splitlines()
    assert {
        f"{name}\t{one['version']}" for (kind, name), one in packages.items() if kind == "deb"
    } == {re.sub(r":\w+\t", "\t", line) for line in installed}
    assert {"path": "/opt/conda/pkgs", "bytes": 9000 * KB} in found["other_files"]
    layers = {one["made_by"]: one["bytes"] for one in found["layers"]}
    reported = json.loads((project.dir / "report.json").read_text())["layers"]
    assert {"name": "packages:pip:big", "bytes": layers["packages:pip:big"]} in reported
    rows = read_page(project.dir / "report.html").sections["Sizes"]
    assert [row[0] for row in rows[1:]] == [layer["name"] for layer in reported]


def test_it_says_what_pruning_would_drop_and_pruning_drops_that(project, code, new_registry):
    project.write("lib/libamd.so", code.library(code.hip("gfx90a gfx942")).read_bytes())
    project.write("lib/rocblas/library/a_gfx90a.co", blob(1, 5 * KB))
    project.recipe("files: [{from: lib, to: /opt/lib}]")
    remote = f"docker://{new_registry('registry')}/app:1"
    project.digest("--output", remote)
    found = inspect(project, remote)
    sizes = {one["arch"]: one["bytes"] for one in found["device_code"]}
    assert sizes["gfx90a"] > 5 * KB + 1000 and set(sizes) == {"gfx90a", "gfx942"}
    savings = {one["arch"]: one["bytes"] for one in found["pruning"]}
    assert savings["gfx942"] == sizes["gfx90a"] and set(savings) == {"gfx90a", "gfx942", "gfx950"}
    assert inspect(project, remote, "--arch", "gfx90a,gfx942")["pruning"][0]["bytes"] == 0

    project.edit("files:", "gpu: {arch: gfx942, prune: true}\nfiles:")
    project.digest()
    after = inspect(project, "app.oci")
    assert after["device_code"] == [{"arch": "gfx942", "bytes": sizes["gfx942"]}]
    assert (after["pruned_for"], after["pruning"]) == (["gfx942"], [{"arch": "gfx942", "bytes": 0}])


def test_each_way_in_which_a_file_can_change_is_named(project):
    same = tar_of({"same": "same"})
    before = {
        "content": "a",
        "mode": "m",
        "owner": "o",
        "type": "t",
        "target": symlink("a"),
        "gone": "12345",
        "attributes": "x",
        "time": "t",
    }
    after = {
        "content": "bcd",
        "mode": {"data": "m", "mode": 0o755},
        "owner": {"data": "o", "uid": 7},
        "type": folder(),
        "target": symlink("b"),
        "new": "1234",
    }
    after |= {
        "attributes": {"data": "x", "pax_headers": {"SCHILY.xattr.user.a": "b"}},
        "time": {"data": "t", "mtime": 9},
    }
    first = write_layout(
        project.top / "a", [same, tar_of(before)], Env=["A=1", "B=2"], Cmd=["sh"], User=""
    )
    second = write_layout(
        project.top / "b", [same, tar_of(after)], Env=["A=1", "B=3=4"], Labels={"team": "x"}
    )
    skopeo_copy(f"oci:{second}", f"docker-archive:{project.dir}/b.tar")
    found = diff(project, first, "b.tar")
    assert {one["path"]: (one["change"], one["bytes"]) for one in found["files"]} == {
        "/content": ("content", 2),
        "/mode": ("mode", 0),
        "/owner": ("owner", 0),
        "/type": ("type", -1),
        "/target": ("target", 0),
        "/attributes": ("attributes", 0),
        "/gone": ("removed", -5),
        "/new": ("added", 4),
    }
    assert [tuple(one.values()) for one in found["settings"]] == [
        ("Cmd", '["sh"]', None),
        ("Env B", "2", "3=4"),
        ("Label team", None, "x"),
    ]
    assert len(diff(project, first, second)["added_layers"]) == 1
    nothing = diff(project, first, first)
    assert not any(
        nothing[key]
        for key in ["files", "settings", "packages", "pins", "added_layers", "removed_layers"]
    )


def test_a_name_that_is_not_utf_8_is_escaped(project):
    first = write_layout(project.top / "a", [tar_of({"a": ""})])
    second = write_layout(project.top / "b", [tar_of({"a": "", "caf\udce9/b": "b"})])
    assert [one["path"] for one in diff(project, first, second)["files"]] == ["/caf%E9/b"]
    assert inspect(project, second)["other_files"] == [{"path": "/caf%E9", "bytes": 1}]


def test_changed_pins_and_packages_are_named(project, index, git):
    repository = git.create("ops")
    commits = [repository.commit({"note": text}) for text in "ab"]
    for number, wanted in enumerate(["big==1.0, gear", "big==2.0"]):
        index.add(*heavy_wheel("big", f"{number + 1}.0"))
        project.recipe(f"""
            packages: {{pip: [{wanted}]}}
            components:
              ops:
                source: {{git: "{repository.url}", commit: {commits[number]}}}
                run: cp note /
        """)
        project.digest("--output", f"oci:../images:v{number}")
    images = "oci:../images:v0", "oci:../images:v1"
    found = diff(project, *images)
    assert found["pins"] == [{"name": "source of ops", "from": commits[0], "to": commits[1]}]
    assert [(one["name"], one["from"], one["to"]) for one in found["packages"]] == [
        ("big", "1.0", "2.0"),
        ("gear", "1.0", None),
    ]
    assert {one["made_by"] for one in found["added_layers"]} == {"packages:pip:big", "ops"}
    assert {one.get("package") for one in found["files"] if one["path"].endswith("ballast")} == {
        "big"
    }
    assert re.search(r"pip +gear +1.0 +\(none\) +-\d", project.call("diff", *images))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["inspect"], "inspect takes one image"),
        (["diff", "a"], "diff takes two images"),
        (["inspect", "."], "is no OCI layout"),
        (["inspect", "nope.tar"], "there is no nope.tar"),
        (["inspect", "oci:x", "--arch", "sm_900"], "sm_900"),
        (["inspect", "oci:x", "--report", "x.txt"], "ends in .md"),
    ],
)
def test_a_wrong_call_is_explained(project, words, said):
    project.call(*words, code=2)
    assert said in project.stderr
