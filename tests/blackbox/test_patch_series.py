"""Patches, with `git am` and GNU patch as the judges."""

import base64
import hashlib
import os
import quopri
import random
import shutil
import subprocess

import pytest
from support.git import ENV, Repository, files_of
from support.shell import program

NAMES = ["a", "b.c", "with space", "naïve", 'quo"te', "tab\there", "back\\slash", "d/e", "d/f g/h"]
NAMES += ["d", "a/b", "x b/x"]


def text(chance):
    """Few different lines, so that a hunk often fits in several places."""
    end = chance.choice(["\n", "\n", "\n", "\r\n"])
    words = ["one", "two", "", "-- ", "++ x", "From me", "\tthree", *map(str, range(9))]
    lines = [chance.choice(words) + end for _ in range(chance.choice([0, 1, 40, 40, 40]))]
    return "".join(lines).encode() + chance.choice([b"", b"", b"no end"])


def edited(chance, data):
    if b"\0" in data:
        cut = chance.randrange(len(data))
        return data[:cut] + chance.randbytes(9) + data[cut:]
    lines = data.splitlines(keepends=True)
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(lines))
        lines[at : at + chance.randint(0, 2)] = [b"new %d\n" % chance.randrange(99)]
    return b"".join(lines)


def make_room(top, name):
    path = top / name
    for parent in path.relative_to(top).parents[:-1]:
        if (top / parent).is_symlink() or (top / parent).is_file():
            (top / parent).unlink()
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def change(chance, top):
    files = files_of(top)
    plain = sorted(name for name, entry in files.items() if entry and entry[0] != "symlink")
    kinds = [
        "text",
        "binary",
        "symlink",
        "edit",
        "edit",
        "mode",
        "remove",
        "rename",
        "copy",
        "swap",
    ]
    kind = chance.choice(kinds if len(plain) > 1 else kinds[:2])
    old, other = chance.sample(plain, 2) if len(plain) > 1 else (None, None)
    if kind in ("text", "binary"):
        data = text(chance) if kind == "text" else b"\0" + chance.randbytes(3000)
        make_room(top, chance.choice(NAMES)).write_bytes(data)
    elif kind == "symlink":
        make_room(top, chance.choice(NAMES)).symlink_to(chance.choice(["/etc", "../x", "nowhere"]))
    elif kind == "edit":
        (top / old).write_bytes(edited(chance, files[old][1]))
    elif kind == "mode":
        (top / old).chmod((top / old).stat().st_mode ^ 0o111)
    elif kind == "swap":
        (top / old).write_bytes(files[other][1])
        (top / other).write_bytes(files[old][1])
    else:
        if kind != "copy":
            (top / old).unlink()
        if kind != "remove":
            data = chance.choice([files[old][1], edited(chance, files[old][1])])
            make_room(top, chance.choice(NAMES)).write_bytes(data)


def commit_all(repo):
    repo.git("add", "--all")
    return repo.commit()


def output_of(repo, *words):
    return subprocess.check_output(["git", *words], cwd=repo.path, env=ENV)


def patched(project, sources, patches):
    """One build applies each patch to a folder of its own."""
    entries = []
    for name, patch in patches.items():
        shutil.copytree(sources[name], project.dir / "code" / name, symlinks=True)
        project.write(f"{name}.patch", patch)
        entries.append({"file": f"{name}.patch", "subdir": name})
    project.component(source={"path": "code"}, patches=entries, keep_at="/s")
    return project.build().root / "s"


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 100), marks=pytest.mark.extended)]
)
def test_random_series_give_the_tree_that_git_am_gives(project, scratch, seeds):
    sources, patches, expected = {}, {}, {}
    for seed in seeds:
        chance, repo = random.Random(seed), Repository(scratch / f"repo{seed}", None)
        commits = []
        for count in [8, *chance.choices([1, 2, 5], k=6)]:
            for _ in range(count):
                change(chance, repo.path)
            commits.append(commit_all(repo))
        flags = chance.choice([["-M"], ["-C", "-C"], ["-B", "-M"], ["--no-renames"], ["-U1"]])
        patch = output_of(repo, "format-patch", "--stdout", *flags, commits[0])
        repo.git("reset", "--hard", commits[0])
        repo.git("clean", "-fd")
        before = shutil.copytree(repo.path, scratch / f"before{seed}", symlinks=True)
        (scratch / "mbox").write_bytes(patch)
        try:
            repo.git("am", "--keep-cr", "--empty=drop", scratch / "mbox")
        except AssertionError:
            continue  # git cannot apply some of its own broken-up renames
        sources[f"s{seed}"], patches[f"s{seed}"] = before, patch
        expected[f"s{seed}"] = files_of(repo.path)
    assert len(expected) > len(seeds) * 0.8
    everything = b"".join(patches.values())
    for sign in [b"\nrename from", b"\ncopy from", b"\ndelta ", b"\nliteral ", b"120000", b'"a/']:
        assert sign in everything
    root = patched(project, sources, patches)
    for name, files in expected.items():
        assert files_of(root / name) == files, name


@pytest.mark.parametrize(
    "seeds", [[*range(150), 382], pytest.param(range(150, 5000), marks=pytest.mark.extended)]
)
def test_plain_diffs_on_a_drifted_source_give_what_gnu_patch_gives(project, scratch, seeds):
    sources, patches, expected = {}, {}, {}
    for seed in seeds:
        chance, name = random.Random(seed), f"s{seed}"
        old = b"".join(b"%d\n" % chance.randrange(chance.choice([2, 30])) for _ in range(40))
        (scratch / "f.orig").write_bytes(old)
        (scratch / "f").write_bytes(edited(chance, old))
        diff = ["diff", f"-U{chance.choice([0, 1, 3, 3])}", "f.orig", "f"]
        patch = subprocess.run(diff, cwd=scratch, capture_output=True, check=False).stdout
        source = scratch / name
        source.mkdir()
        drifted = edited(chance, old)
        (scratch / "f").write_bytes(drifted)
        (source / "f").write_bytes(drifted)
        judge = [program("patch"), "--batch", "--forward", "f"]
        done = subprocess.run(judge, cwd=scratch, input=patch, capture_output=True, check=False)
        if done.returncode == 0:
            sources[name], patches[name], expected[name] = (
                source,
                patch,
                (scratch / "f").read_bytes(),
            )
    assert len(expected) > len(seeds) / 2
    root = patched(project, sources, patches)
    assert "with fuzz 2" in project.stderr
    assert [name for name in expected if (root / name / "f").read_bytes() != expected[name]] == []


@pytest.fixture
def series(scratch):
    """An edit, a rename of the edited file, another rename, and a binary file."""
    repo = Repository(scratch / "series", None)
    repo.commit({"src/a.c": "".join(f"línea = {n}\n" for n in range(30)), "Makefile": "top\n"})
    shutil.copytree(repo.path, scratch / "before")
    repo.commit({"src/a.c": (repo.path / "src/a.c").read_text() + "x" * 200 + " \n"})
    for old, new in ["ab", "bc"]:
        repo.git("mv", f"src/{old}.c", f"src/{new}.c")
        repo.commit()
    repo.commit({"table": "\0\1\2", "src/Makefile": "inner\n"})
    return repo


def encoded_mails(repo, encoding, encode):
    mails = b""
    for age in range(3, -1, -1):
        mail = output_of(repo, "format-patch", "--stdout", "-1", f"HEAD~{age}")
        head, _, body = mail.partition(b"\n\n")
        mails += head + b"\nContent-Transfer-Encoding: " + encoding + b"\n\n" + encode(body)
    return mails


def test_a_series_in_each_form_that_it_travels_in(project, scratch, series):
    mbox = output_of(series, "format-patch", "--stdout", "-4")
    forms = {
        "crlf": mbox.replace(b"\n", b"\r\n"),
        "attached": output_of(series, "format-patch", "--stdout", "--attach", "-4"),
        "no-prefix": output_of(series, "format-patch", "--stdout", "--no-prefix", "-4"),
        "log": output_of(series, "log", "--reverse", "--binary", "-4"),
        "joined": output_of(series, "log", "--reverse", "--binary", "--format=", "-4"),
        "printable": encoded_mails(series, b"quoted-printable", quopri.encodestring),
        "base64": encoded_mails(series, b"base64", base64.encodebytes),
    }
    root = patched(project, dict.fromkeys(forms, scratch / "before"), forms)
    for name in forms:
        assert files_of(root / name) == files_of(series.path), name


def test_a_new_file_is_not_taken_for_one_of_its_name_further_up(project, scratch, series):
    patch = output_of(series, "format-patch", "--stdout", "-1")
    root = patched(project, {"s": scratch / "before"}, {"s": patch})
    assert (root / "s/Makefile").read_text() + (
        root / "s/src/Makefile"
    ).read_text() == "top\ninner\n"


def test_what_git_am_would_refuse_or_leave_undone_is_refused(project, scratch, series):
    project.component(source={"path": str(scratch / "before")}, patches="p", run="true")
    series.commit({"table": "\0other"})
    project.write("p", output_of(series, "format-patch", "--stdout", "-1"))
    project.fails("there is no file table")
    (scratch / "before/table").write_text("\0changed")
    project.fails("table: it is not the binary file that the patch was made from")
    project.write("p", output_of(series, "format-patch", "--stdout", "-1", "HEAD~"))
    project.fails("table already exists")
    series.add_submodule("sub", "../sub", "1" * 40)
    project.write("p", output_of(series, "format-patch", "--stdout", "-1"))
    project.fails("which commit the submodule sub is at")


def test_a_symlink_that_a_series_makes_leads_no_file_out_of_the_tree(project, scratch):
    link = "new file mode 120000\n--- /dev/null\n+++ b/out\n"
    link += f"@@ -0,0 +1 @@\n+{scratch}\n\\ No newline\n"
    file = "new file mode 100644\n--- /dev/null\n+++ b/out/x\n@@ -0,0 +1 @@\n+x\n"
    project.write("p", f"diff --git a/out b/out\n{link}diff --git a/out/x b/out/x\n{file}")
    project.component(source=project.source({"a": ""}), patches="p", run="true")
    project.fails("behind a symlink")
    assert not os.path.lexists(scratch / "x")


def test_a_patch_from_a_url_is_pinned_and_cached(project, scratch, series, web):
    patch = web.files["/fix.patch"] = output_of(series, "format-patch", "--stdout", "-4")
    source = {"path": str(scratch / "before"), "to": "lib"}
    entry = {"url": web.url + "/fix.patch", "subdir": "lib"}
    project.component(source=source, patches=[entry], keep_at="/s")
    project.verb("lock")
    assert project.pins["one"][0]["sha256"] == hashlib.sha256(patch).hexdigest()
    project.empty_cache()
    project.verb("fetch", "--locked")
    web.files["/fix.patch"] += b"\n"
    assert files_of(project.build("--offline").root / "s/lib") == files_of(series.path)
    project.empty_cache()
    project.fails("wrong checksum.*--update one")
    project.component(source=source, patches=[{**entry, "sha256": "0" * 64}], keep_at="/s")
    project.fails("wrong checksum")
    project.component(source=source, patches=[{**entry, "subdir": "absent"}], keep_at="/s")
    project.fails('has the subdir "absent", but the source has no such folder')


@pytest.mark.parametrize("style", ["-u", "-c"])
def test_the_hosts_variables_do_not_steer_a_patch(project, scratch, style):
    for name in ["old/gone/file", "old/kept", "new/kept", "new/made"]:
        project.write(name, name + "\n")
    diff = ["diff", "-Nr", style, "old", "new"]
    project.write(
        "p", subprocess.run(diff, cwd=project.dir, capture_output=True, check=False).stdout
    )
    project.env |= {"POSIXLY_CORRECT": "1", "VERSION_CONTROL": "numbered", "PATCH_GET": "1"}
    project.component(source={"path": "old"}, patches="p", keep_at="/s")
    assert files_of(project.build().root / "s") == files_of(project.dir / "new")
