"""The comparison with BuildKit sees each kind of difference, and none in how layers are cut."""

import pytest
from support.dockerfiles import outcome
from support.dockerfiles.case import file, hard_link
from support.image import folder, symlink, tar_of, write_layout

FILES = {"d": folder(), "d/a": "1\n", "d/b": "1\n", "l": symlink("d")}
REFUSED = {"refused": "no"}


@pytest.fixture
def image(tmp_path_factory):
    def describe(*layers, **settings):
        layout = tmp_path_factory.mktemp("image")
        return outcome.of_image(write_layout(layout, list(map(tar_of, layers)), **settings))

    return describe


@pytest.mark.parametrize(
    ("layer", "line"),
    [
        ({"d/a": "2\n"}, r"/d/a: +'2\n'"),
        ({"d/a": ""}, r"/d/a: content -'1\n' +''"),
        ({"d/a": file("1\n", 0o4644)}, "/d/a: mode -'644' +'4644'"),
        ({"d": folder(gid=5)}, "/d: owner -'0:0' +'0:5'"),
        ({"l": symlink("/d")}, "/l: target -'d' +'/d'"),
        ({"l/a": "1\n"}, "/l: type -'symlink' +'folder'"),
        ({"d/b": hard_link("d/a")}, "/d/b: links -None +'/d/a /d/b'"),
        ({".wh.d": ""}, "-/d (folder 0:0 755)"),
        ({"d/.wh..wh..opq": ""}, r"-/d/a (file 0:0 644 '1\n')"),
        ({"new": folder()}, "+/new (folder 0:0 755)"),
    ],
)
def test_a_changed_file_is_named(image, layer, line):
    assert line in outcome.differences(image(FILES), image(FILES, layer))


@pytest.mark.parametrize("name", outcome.SETTINGS)
def test_a_changed_setting_is_named(image, name):
    (line,) = outcome.differences(image(FILES), image(FILES, **{name: ["A=1"]}))
    assert line.startswith(f"config: {name} ")


def test_order_and_history_count(image):
    assert outcome.differences(image(Env=["A=1", "B=2"]), image(Env=["B=2", "A=1"]))
    assert outcome.differences(image(), image(history=[{"created_by": "x"}])) == ["history +'x'"]


def test_only_one_refusal_is_a_difference(image):
    assert outcome.differences(REFUSED, image())
    assert outcome.differences(image(), REFUSED)
    assert not outcome.differences(REFUSED, REFUSED)


def test_layers_and_times_do_not_count(image):
    lower = {"d/old": "", "l": folder(), "l/old": ""}
    upper = FILES | {"d/a": file("1\n", mtime=5), "d/.wh..wh..opq": ""}
    assert not outcome.differences(image(FILES), image(lower, upper))
