"""`doctor`, and builds on the hosts that it finds fault with."""

import json
import shlex

import pytest
from support.registry import skopeo_copy
from support.shell import need_root, program

NO_NAMESPACES = "echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --bounding-set -sys_admin"


@pytest.fixture(autouse=True)
def no_chroot(project):
    """Where the tests run in a container, these hosts would get one."""
    project.env["PRIMUSBUILD_ISOLATION"] = "userns"


def examine(project, code=0):
    result = json.loads(project.call("doctor", "--json", code=code))
    assert result["ok"] == (code == 0)
    return {check["name"]: check for check in result["checks"]}


def confine(project, script):
    need_root("make a host with fewer rights")
    words = shlex.split("unshare --map-root-user --mount sh -ec")
    project.launcher = [program(words[0]), *words[1:], f'{script} "$@"', "sh"]


def test_a_sound_host_passes_and_missing_programs_are_named(project):
    assert examine(project)["patch"]["status"] == "ok"
    project.env["PATH"] = str(project.dir)
    checks = examine(project)
    assert (checks["overlay"]["status"], checks["patch"]["cure"]) == ("ok", "install patch")
    assert "This host can build images" in project.call("doctor")


@pytest.mark.parametrize("ids", [True, False])
def test_subordinate_ids_are_found(project, ids):
    project.become_ordinary(subordinate_ids=ids)
    assert examine(project)["subordinate ids"]["status"] == ("ok" if ids else "absent")


def test_a_cache_that_cannot_hold_an_overlay_is_named(project):
    layers = "lowerdir=../home,upperdir=upper,workdir=work,userxattr"
    confine(
        project, f"mkdir upper work ../cache; mount -t overlay -o {layers} overlay ../cache; exec"
    )
    check = examine(project, code=1)["cache"]
    assert "on overlayfs" in check["detail"] and "--cache-dir" in check["cure"]


def test_a_masked_proc_is_found_by_the_trial(project):
    need_root("mask a part of /proc")
    project.launcher = [
        "unshare",
        "--mount",
        "sh",
        "-ec",
        'mount -t tmpfs x /proc/fs; exec "$@"',
        "sh",
    ]
    assert "systempaths=unconfined" in examine(project, code=1)["overlay"]["cure"]


def test_the_root_of_a_container_is_told_before_the_base_is_pulled(project, new_registry, busybox):
    registry = new_registry("registry")
    skopeo_copy(f"oci:{busybox}", f"docker://{registry}/base:1")
    project.base = f"{registry}/base:1"
    confine(project, NO_NAMESPACES)
    assert "seccomp" in examine(project, code=1)["user namespaces"]["cure"]
    project.write("note", "")
    files = "files: [{from: note, to: /etc/note.txt}]\n"
    for more in ["components: {one: {run: 'true'}}", "packages: {apt: [make]}"]:
        project.recipe(files + more)
        project.fails("does not let you make a user namespace.*seccomp")
        assert "pulling" not in project.stderr
    project.recipe(files + "hooks: [default]")
    assert "etc/note.txt" in project.build().layer("files")
