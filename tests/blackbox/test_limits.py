"""Input past a stated limit is refused, within caps on the tool's memory and processor time."""

import gzip
import json
import re

import pytest
from support.image import put_blob, put_index, tar_of
from support.shell import sh

HEAD = "recipe: 1\nbase: scratch\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
DOUBLING = "".join(f'  V{n + 1}: "${{{{ V{n} }}}}${{{{ V{n} }}}}"\n' for n in range(60))
RECIPE, HOOK = "image --recipe input", "hook list --dir hooks"
PLAN, IMPORT = "comm plan verify input", "import input"
CASES = {
    "a large recipe": (RECIPE, lambda: HEAD + "#" * (5 << 20), "limit of 4 MiB"),
    "an endless recipe": ("image --recipe /dev/zero", str, "limit of 4 MiB"),
    "aliases": (RECIPE, lambda: HEAD + BOMB, "aliases expand this past the limit"),
    "deep lists": (RECIPE, lambda: HEAD + "env: " + "[" * 10**6, "limit of 32 levels"),
    "many keys": (RECIPE, lambda: "".join(f"k{n}: 1\n" for n in range(10**5)), "5000 keys"),
    "vars that double": (RECIPE, lambda: HEAD + "vars:\n  V0: xx\n" + DOUBLING, "limit"),
    "extends itself": (RECIPE, lambda: "extends: input\n", "cycle"),
    "a wide matrix": (RECIPE, lambda: HEAD + f"matrix: {{arch: {[*range(999)]}}}", "256 variants"),
    "aliases in a hook": (HOOK, lambda: "hook: 1\n" + BOMB, "aliases expand"),
    "a deep condition": (HOOK, lambda: "hook: 1\nwhen: " + "(" * 10**6, "limit|deep"),
    "a deep plan": (PLAN, lambda: "[" * 10**6, "deep"),
    "an endless plan": ("comm plan verify /dev/zero", str, "limit"),
    "an endless Dockerfile": ("import /dev/zero", str, "limit"),
    "variables that double": (
        IMPORT,
        lambda: "FROM scratch\nENV A=x\n" + "ENV A=$A$A\n" * 60,
        "limit",
    ),
}


@pytest.fixture
def capped(project):
    """A sanitizer reserves terabytes of addresses, and has a cap of its own."""
    cap = ["--cpu=20"] + ["--as=2000000000"] * ("libasan" not in sh("ldd", project.tool))
    project.launcher = ["prlimit", *cap]
    project.env["ASAN_OPTIONS"] += ":hard_rss_limit_mb=2000"
    return project


def assert_refused(project, command, pattern):
    process = project.start(*command.split())
    said = "".join(process.communicate(timeout=120))
    assert process.returncode in (1, 2) and re.search(pattern, said), said[:2000]


@pytest.mark.parametrize("case", CASES)
def test_text_past_a_limit_is_refused(capped, case):
    command, make, pattern = CASES[case]
    capped.write("hooks/10-one.yaml" if command == HOOK else "input", make())
    assert_refused(capped, command, pattern)


def test_a_deep_lock_file_is_refused(capped):
    capped.recipe()
    capped.write("app.lock", "[" * 10**6)
    assert_refused(capped, "image --recipe app.yaml", "app.lock.*depth")


def test_a_patch_that_inflates_is_refused(capped):
    capped.write("fix.patch.gz", gzip.compress(bytes(1 << 20)) * 9000)
    capped.component(source=capped.source({"a": ""}), patches="fix.patch.gz", run="true")
    assert_refused(capped, "image --recipe app.yaml", "limit of 256 MiB")


def test_indexes_that_nest_are_refused(capped):
    layout, entry = capped.dir / "nested", {"digest": "sha256:" + "0" * 64}
    for _ in range(50):
        entry = put_blob(layout, json.dumps({"manifests": [entry]}).encode(), "index.v1+json")
    capped.recipe(base=f"oci:{put_index(layout, entry)}")
    assert_refused(capped, "image --recipe app.yaml", "names no config")


def test_a_folder_too_deep_for_a_path_is_refused(capped):
    capped.write("deep.tar", tar_of({"d/" * 100_000 + "file": ""}))
    capped.component(source={"url": f"file://{capped.dir}/deep.tar"}, run="true")
    assert_refused(capped, "image --recipe app.yaml", "too long|limit")
