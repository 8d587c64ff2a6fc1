import gzip

import pytest

LINES = "".join(f"line {number}\n" for number in range(1, 10))
HUNK = "@@ -2,7 +2,7 @@\n line 2\n line 3\n line 4\n-line 5\n+five\n line 6\n line 7\n line 8\n"
PATCH = "--- a/src/x.c\n+++ b/src/x.c\n" + HUNK


def prepare(project, patch, source=LINES, **keys):
    project.write("code/src/x.c", source)
    project.write("fix.patch", patch)
    project.component(
        source={"path": "code"}, patches=[{"file": "fix.patch", **keys}], keep_at="/s"
    )


@pytest.mark.parametrize(
    "patch",
    [
        PATCH,
        "Why this is needed.\nAuthor: someone\n\n" + PATCH,
        "--- src/x.c.orig\t2020-01-01\n+++ src/x.c\t2020-01-02\n" + HUNK,
        "--- old/pkg-1/src/x.c  2020-01-01 10:00\n+++ new/pkg-1/src/x.c  2020-01-02 10:00\n" + HUNK,
        PATCH.rstrip("\n"),
        PATCH.replace("\n", "\r\n"),
        "\ufeff" + PATCH,
        gzip.compress(PATCH.encode()),
    ],
    ids=["git", "prose", "p0", "p2", "no-final-newline", "crlf", "bom", "gzip"],
)
def test_patches_as_people_make_them(project, patch):
    prepare(project, patch)
    image = project.build()
    assert image.read("/s/src/x.c") == LINES.replace("line 5", "five")
    assert list(image.layer("one")) == ["s", "s/src", "s/src/x.c"]
    assert (project.dir / "code/src/x.c").read_text() == LINES


def test_a_patch_that_only_creates_a_file(project):
    prepare(project, "--- /dev/null\n+++ b/new/y.c\n@@ -0,0 +1 @@\n+made\n")
    assert project.build().read("/s/new/y.c") == "made\n"


def test_offsets_and_fuzz_are_reported(project):
    prepare(project, PATCH, "added\n" + LINES)
    project.build()
    assert "one: fix.patch: src/x.c: Hunk #1 succeeded at 3 (offset 1 line)" in project.stderr
    prepare(project, PATCH, LINES.replace("line 2", "two"))
    project.build()
    assert "warning: fix.patch: src/x.c: Hunk #1 succeeded at 2 with fuzz 1" in project.stderr


@pytest.mark.parametrize(
    ("patch", "source", "message"),
    [
        (PATCH, LINES.replace("line 5", "5"), r"\| -line 5.*the source has changed where"),
        (PATCH, LINES.replace("line 5", "five"), r"\| \+five.*has this change already"),
        (PATCH, LINES.replace("\n", "\r\n"), "differ in line endings"),
        (PATCH.replace("x.c", "y.c"), LINES, "the file is not in this source"),
        (PATCH.replace("+five", "+line 5"), LINES, "changes nothing"),
        ("Only words.\n", LINES, "changes nothing"),
        ("", LINES, "changes nothing"),
    ],
    ids=["moved-on", "applied", "crlf-source", "no-file", "no-op", "prose", "empty"],
)
def test_a_patch_that_fails_shows_the_hunk_and_the_cause(project, patch, source, message):
    prepare(project, patch, source)
    project.fails(f"one: error: the patch fix.patch .*{message}")


def test_strip_and_checksum_are_obeyed(project):
    prepare(project, PATCH, strip=0)
    project.fails(r"does not apply \(strip 0\)")
    prepare(project, PATCH, sha256="0" * 64)
    project.fails("has the wrong checksum")


def test_an_edited_patch_applies_to_a_clean_tree(project):
    prepare(project, PATCH)
    project.build()
    project.edit("five", "FIVE", "fix.patch")
    assert project.plan()["one"] == "will build: patch 1 (fix.patch) changed"
    assert "FIVE" in project.build().read("/s/src/x.c")


def test_a_patch_cannot_follow_a_symlink_out_of_the_tree(project, scratch):
    (scratch / "x.c").write_text(LINES)
    prepare(project, PATCH.replace("src", "out"))
    (project.dir / "code/out").symlink_to(scratch)
    project.fails("does not apply")
    assert (scratch / "x.c").read_text() == LINES


def test_a_binary_change_that_git_left_out_is_refused(project):
    notice = (
        "diff --git a/bin b/bin\nnew file mode 100644\nBinary files /dev/null and b/bin differ\n"
    )
    prepare(project, notice + PATCH)
    project.fails("leaves out a binary file's change")
