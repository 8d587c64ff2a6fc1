"""Each failure of the manual's page is provoked, and must print what the page shows."""

import re

import pytest
from support import nodes
from support.guides import GUIDES, assert_printed
from support.hooks import TWO_NODES
from support.shell import need_root, sh

PAGE = (GUIDES / "troubleshooting.md").read_text()
SHOWN = dict(re.findall(r"(?ms)^### ([^\n]*)\n\n```text\n(.*?)^```", PAGE))
CAUSES = {}


def cause(heading):
    return lambda function: CAUSES.setdefault(heading, function)


def fail(project, *flags, code=1, **component):
    project.component(**component)
    project.verb("image", *flags, code=code)


def confine(project, script):
    need_root("make a host with fewer rights")
    project.env["PRIMUSBUILD_ISOLATION"] = "userns"
    project.launcher = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh"]
    fail(project, run="true")


@cause("No user namespaces")
def no_namespaces(project, _):
    script = "echo 0 >/proc/sys/user/max_user_namespaces; "
    confine(project, script + 'exec setpriv --bounding-set -sys_admin "$@"')


@cause("The cache cannot hold an overlay")
def cache_on_overlay(project, _):
    layers = "lowerdir=../home,upperdir=upper,workdir=work,userxattr"
    confine(project, f'mkdir upper work ../cache; mount -t overlay -o {layers} x ../cache; "$@"')


@cause("A template needs quotes")
def unquoted_template(project, _):
    project.recipe("env: {DATA: ${{ prefix }}/data}")
    project.verb("image", code=2)


@cause("The lock file lacks a pin")
def no_pin(project, _):
    project.recipe(base="debian:trixie")
    project.verb("image", "--locked", code=1)


@cause("The registry wants a login")
def no_login(project, get):
    sh("htpasswd", "-Bbc", project.top / "users", "ann", "secret")
    auth = {"htpasswd": {"realm": "x", "path": f"{project.top}/users"}}
    project.recipe(base=f"{get('new_registry')('registry', auth=auth)}/base:1")
    project.verb("image", code=1)


@cause("A step cannot download")
def no_network(project, _):
    fail(project, run="wget http://files.example/weights.tar")


@cause("A patch does not apply")
def stale_patch(project, _):
    project.write("fix.patch", "--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-old\n+new\n")
    fail(project, source=project.source({"a.c": "other\n"}), patches="fix.patch", run="true")


@cause("The compiler is killed")
def out_of_memory(project, _):
    fail(project, run="echo 'c++: fatal error: Killed signal terminated program cc1plus'; false")


@cause("An arch is missing")
def missing_arch(project, get):
    code = get("code")
    project.write("src/libep.so", code.library(code.hip("gfx942")).read_bytes())
    fail(project, archs="gfx942,gfx950", source={"path": "src"}, run="cp libep.so /opt")


@cause("There is no device code")
def no_kernels(project, _):
    fail(project, archs="sm_90", run="touch /opt/a", device_code="required")


@cause("A shared library is missing")
def missing_library(project, get):
    code = get("code")
    project.write("src/libep.so", code.library(code.hip("gfx942")).read_bytes())
    fail(project, source={"path": "src"}, run="cp libep.so /opt")


@cause("Two components write one file")
def conflict(project, _):
    project.recipe("components: {one: {run: echo 1 >/opt/a}, two: {run: echo 2 >/opt/a}}")
    project.verb("image", code=1)


@cause("The node has another GPU")
def other_gpu(project, get):
    project.recipe("hooks: default\ngpu: {arch: sm_80}")
    hooks = get("hooks")
    hooks.node.add_nvidia_gpus()
    hooks.in_image(project.build(), "--", "true", code=1)


@cause("Too little locked memory")
def memlock(_, get):
    hooks = get("hooks")
    hooks.on(nodes.mi300x_broadcom).write("proc/self/limits", nodes.LIMITS.format(8 << 20))
    hooks.run("--", "true", code=1, **TWO_NODES)


@cause("A network variable matches nothing")
def wrong_interface(_, get):
    hooks = get("hooks")
    hooks.on(nodes.h100_infiniband)
    hooks.run("--", "true", NCCL_SOCKET_IFNAME="bond7", **TWO_NODES)


def test_the_page_has_just_these():
    assert list(SHOWN) == list(CAUSES)


@pytest.mark.parametrize("heading", CAUSES)
def test_the_message_is_the_one_shown(project, request, heading):
    CAUSES[heading](project, request.getfixturevalue)
    assert_printed(SHOWN[heading], project.stderr)
