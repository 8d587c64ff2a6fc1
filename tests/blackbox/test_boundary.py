"""What a step leaves behind must not lead the tool to the host's files."""

import os
import stat

import pytest
from support.shell import need_root

NAMES = "environment identify-compiler compilers ccache journal statuses cuda certificates.pem"
TRAPS = {
    "link to a file": "ln -s {host}/canary $1",
    "link to a folder": "ln -s {host} $1",
    "relative link": "ln -s ../../../../../../../../../..{host}/canary $1",
    "pipe": "mkfifo $1",
}


@pytest.fixture
def host(project):
    """A folder of the host, whose canary is also a list of variables and a report of tests."""
    folder = project.top / "host"
    (folder / "lib.linux").mkdir(parents=True)
    text = '<testsuite><testcase name="a=canary-of-the-host"/></testsuite>'
    (folder / "canary").write_text(text)
    yield folder
    assert sorted(os.listdir(folder)) == ["canary", "lib.linux"]
    assert (folder / "canary").read_text() == text
    project.assert_nowhere("canary-of-the-host")


@pytest.mark.parametrize("trap", TRAPS)
def test_traps_in_the_folder_of_the_tool(project, host, trap):
    plant = f"plant() {{ rm -rf $1 || :; {TRAPS[trap].format(host=host)} || :; }}"
    pre = f"""
        {plant}; cd /primusbuild; for name in {NAMES}; do plant $name; done
        ln -s true /bin/ccache; ln -s true /bin/gcc; exit 0
    """
    project.component(resume=True, pre=pre, run="env >/opt/env; find /primusbuild/ -type f")
    project.digest()
    assert "canary" not in project.log("one") + project.run("cat /opt/env")


@pytest.mark.parametrize("trap", TRAPS)
def test_traps_in_the_place_of_test_results(project, host, trap):
    plant = f"plant() {{ rm -f $1; {TRAPS[trap].format(host=host)}; }}"
    run = f"{plant}; plant /tmp/out; plant /primusbuild/statuses"
    junit = "/tmp/out/canary" if trap == "link to a folder" else "/tmp/out"
    project.component(run="touch /opt/a", test={"run": run, "junit": junit})
    project.fails("one:test: error", "--report", "report.json")


def test_a_build_folder_that_is_a_link(project, host):
    pre = f"cd ..; mv one moved; ln -s {host.parent} one"
    (host.parent / "build").symlink_to(host)
    (host.parent / "setup.py").touch()
    project.component(source=project.source({"setup.py": ""}), build="python", pre=pre)
    project.fails("the source has no pyproject.toml")


def test_a_step_sees_neither_the_command_line_nor_the_environment(project):
    project.env["FOR_THE_TOOL"] = "canary"
    project.recipe("""
        vars: {URL: none}
        components: {one: {run: "cat /proc/*/cmdline /proc/*/environ >/opt/seen || :"}}
    """)
    seen = project.run("cat /opt/seen", "--set", "URL=https://ann:canary@git.example")
    assert "PREFIX=" in seen and "canary" not in seen


def test_a_step_cannot_change_a_device_node(project):
    need_root("make a device node")
    node = project.top / "null"
    os.mknod(node, stat.S_IFCHR | 0o644, os.makedev(1, 3))
    before = node.stat()
    bind = f'mount --bind {node} /dev/null; exec "$@"'
    project.launcher = ["unshare", "--mount", "sh", "-ec", bind, "sh"]
    change = "chmod 600 $one || :; chown 7 $one || :"
    project.component(run=f"echo >/dev/null; for one in /dev/null /dev/stdin; do {change}; done")
    project.digest()
    assert (node.stat().st_mode, node.stat().st_uid) == (before.st_mode, 0)
