import os
import signal
import subprocess
import uuid

import pytest
from support.shell import wait_until


@pytest.fixture(params=["as-is", "single-uid", "subordinate-ids"])
def anyone(request, project):
    if request.param != "as-is":
        project.become_ordinary(subordinate_ids=request.param == "subordinate-ids")
    return project


def is_running(mark):
    return subprocess.run(["pgrep", "-f", mark], capture_output=True, check=False).returncode == 0


def test_a_step_is_root_of_its_own_host(anyone):
    anyone.env["HOST_SECRET"] = "x"
    anyone.component(
        run=f"""
            test ! -e {anyone.dir}; test -z "$HOST_SECRET"; test $$ -lt 10
            echo $(id -u) $(hostname) $(tail -n +3 /proc/net/dev | grep -o 'lo:') >/seen
            head -c 1 /dev/urandom >/dev/null; touch /dev/shm/x /root/x; chown 7:7 /root/x
        """
    )
    assert anyone.build().read("/seen") == "0 primusbuild lo:\n"


def test_a_step_has_the_network_only_if_it_asks(project, web):
    web.files["/page"] = b"text"
    project.component(run=f"wget -qO /page {web.url}/page")
    project.fails("Connection refused")
    assert not web.seen
    project.component(run=f"wget -qO /page {web.url}/page", network=True)
    assert list(project.build().layer("one")) == ["page"]


def test_the_password_of_a_proxy_reaches_the_step_but_not_its_log(project):
    project.env["http_proxy"] = "http://ann:pr0xy-secret@127.0.0.1:1"
    halves = 'printf %s "${http_proxy%secret*}"; sleep 0.2; printf %s "${http_proxy#*pr0xy-}"'
    project.component(run=f"test ${{#http_proxy}} = 35; {halves}; false", network=True)
    project.fails(r"\| http://127.0.0.1:1\n")
    project.assert_nowhere("ann:pr0xy")


def test_a_step_has_a_loopback_of_its_own(project):
    serve = "httpd -p 127.0.0.1:8080 -h /etc"
    project.component(run=f"{serve}; wget -qO /copy http://localhost:8080/group")
    assert "ann" in project.build().read("/copy")


def test_a_step_leaves_no_process_behind(anyone):
    mark = uuid.uuid4().hex
    anyone.component(run=f"setsid sh -c 'sleep 600; : {mark}' & touch /x")
    anyone.build()
    assert not is_running(mark)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_step_outlives_the_tool(anyone, number):
    mark = uuid.uuid4().hex
    anyone.component(run=f"trap '' TERM INT HUP; setsid sh -c 'sleep 600; : {mark}' & wait")
    tool = anyone.start("image", "--recipe", "app.yaml")
    wait_until(lambda: is_running(mark), "the step runs")
    tool.send_signal(number)
    tool.communicate()
    wait_until(lambda: not is_running(mark), "the step is gone")
    with open("/proc/mounts") as mounts:
        assert str(anyone.cache) not in mounts.read()
    anyone.component(run="touch /x")
    anyone.build()
    assert not os.listdir(anyone.cache / "v1/work")


def test_a_step_cannot_change_the_layers_below_it(project):
    project.component(run="echo changed >/opt/old/a; rm /opt/old/deep/b")
    project.build()
    project.recipe()
    assert project.run("cat /opt/old/a /opt/old/deep/b") == "ab"


def test_run_opens_the_image_with_its_settings(project):
    project.recipe("""
        components: {one: {run: echo made >/made}}
        env: {GREETING: hello}
        workdir: /work
        user: ann
    """)
    assert project.run("echo $(cat /made) $GREETING $PWD $HOME") == "made hello /work /home/ann"
    project.run("exit 42", code=42)
    project.fails("cannot run absent in the image", "--", "absent", verb="run")


def test_run_takes_the_user_of_the_image_and_forgets_its_changes(project):
    project.become_ordinary(subordinate_ids=True)
    project.recipe("user: ann")
    assert project.run("touch /home/ann/x; id -u") == "1000"
    assert project.run("ls /home/ann") == ""


def test_run_opens_the_environment_of_a_step_that_fails(anyone):
    anyone.write("src/main.c", "")
    anyone.recipe("""
        components:
          lib: {run: echo library >/library}
          app: {needs: lib, source: {path: src}, env: {CC: gcc}, run: "false"}
    """)
    assert anyone.run("echo $(ls) $CC $(cat /library)", "--step", "app") == "main.c gcc library"


def test_without_user_namespaces_only_steps_fail(project):
    project.become_ordinary()
    forbid = (
        'echo 1 >/proc/sys/user/max_user_namespaces; exec unshare --map-user 5 --map-group 5 "$@"'
    )
    project.launcher += ["unshare", "--map-root-user", "sh", "-ec", forbid, "sh"]
    project.write("note", "")
    project.recipe("files: [{from: note, to: /etc/note}]")
    assert "etc/note" in project.build().layer("files")
    project.component(run="true")
    project.fails("does not let you make a user namespace.*user.max_user_namespaces")
