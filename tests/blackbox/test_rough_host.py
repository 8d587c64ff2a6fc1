"""How the tool is started must not change what it builds."""

import os
import threading

import pytest
from support.shell import need_root, sh


@pytest.mark.parametrize("start", ['exec "$@" <&- 2>&-', 'exec env --ignore-signal=CHLD "$@"'])
def test_closed_streams_and_ignored_children(project, start):
    project.component(source=project.source({"a": "a"}), run="cp a /opt; ls /proc/self/fd >/opt/fd")
    usual = project.digest()
    project.empty_cache()
    project.launcher = ["timeout", "60", "sh", "-c", start, "sh"]
    assert project.digest() == usual


def test_two_variants_keep_each_others_pins(project, web):
    """Each run has read the lock file before the other writes it."""
    both, waiting = threading.Barrier(2, timeout=60), {"/a", "/b"}

    def answer(request):
        if request.path in waiting:
            waiting.remove(request.path)
            both.wait()
        request.reply(200, request.path.encode())

    web.answer = answer
    project.recipe(f"""
        vars: {{V: a}}
        matrix: {{V: [a, b]}}
        components: {{one: {{source: {{url: "{web.url}/${{{{ V }}}}"}}, run: cp * /opt}}}}
    """)
    runs = [project.start("lock", "--recipe", "app.yaml", "--set", f"V={one}") for one in "ab"]
    for run in runs:
        assert run.communicate() and run.returncode == 0
    project.verb("lock", "--locked")


def test_a_pipe_keeps_its_mode_through_a_shared_cache(project):
    first = "components:\n  one: {run: mkfifo -m 666 /opt/p}\n"
    project.recipe(first)
    project.digest("--cache-to", "oci:shared")
    project.empty_cache()
    project.recipe(first + "  two: {needs: one, run: stat -c %a /opt/p >/opt/mode}")
    assert project.build("--cache-from", "oci:shared").read("opt/mode") == "666\n"
    assert project.statuses["one"] == "cached"


def test_a_hard_link_elsewhere_on_the_host_changes_nothing(project):
    file = project.write("site.conf", "x")
    project.recipe("files: [{from: site.conf, to: /etc/a}, {from: site.conf, to: /etc/b}]")
    before = project.digest()
    (project.top / "backup").hardlink_to(file)
    project.empty_cache()
    assert project.digest() == before


@pytest.mark.parametrize("umask", [0o077, 0o002])
def test_outputs_obey_the_umask_and_the_image_does_not(project, umask):
    project.recipe("""
        components: {one: {source: {path: src}, run: cp -a . /opt/src, rebuild: true}}
        files: [{from: src, to: /opt/files}]
        hooks: [default]
    """)
    project.source({"a/b": "b"})
    usual = project.digest()
    sh("rm", "-r", project.cache, project.dir / "app.lock")
    project.launcher = ["sh", "-c", f'umask {umask:o}; exec "$@"', "sh"]
    outputs = ["oci:../out/layout", "oci-archive:../out/a.tar", "squashfs:../out/a.sqsh"]
    flags = [f"--output={output}" for output in outputs]
    flags += ["--report=../out/report.json", "--sbom=../out/sbom.json", "--cache-to=oci:../out/c"]
    assert project.digest(*flags) == usual
    for path in [*(project.top / "out").rglob("*"), project.cache, project.dir / "app.lock"]:
        assert path.stat().st_mode & 0o777 == (0o777 if path.is_dir() else 0o666) & ~umask, path


def test_the_members_of_a_group_share_a_cache_that_others_cannot_read(new_project, scratch):
    need_root("become other users")
    (team := scratch / "team").mkdir()
    os.chown(team, 0, 54300)
    team.chmod(0o2770)
    for user, reads in [(54301, None), (54302, "cached")]:
        project = new_project(str(user))
        sh("chown", "-R", f"{user}:{user}", project.top)
        become = f'umask 007; exec setpriv --reuid {user} --regid {user} --groups 54300 "$@"'
        project.launcher = ["sh", "-c", become, "sh"]
        project.recipe(f"components: {{all: {{run: touch /opt/a}}, own: {{run: touch /{user}}}}}")
        project.digest(f"--cache-from=oci:{team}/cache", f"--cache-to=oci:{team}/cache")
        assert "warning" not in project.stderr
        assert project.statuses["all"] == (reads or "built")
    assert {path.stat().st_gid for path in team.rglob("*")} == {54300}


def test_a_result_made_with_one_uid_does_not_serve_root(new_project, scratch):
    (shared := scratch / "shared").mkdir()
    shared.chmod(0o777)
    user, root = new_project("user"), new_project("root")
    user.become_ordinary()
    for project in (user, root):
        project.component(run="chown -R 1000 /opt/old; touch /opt/a")
    assert user.digest(f"--cache-to=oci:{shared}") != root.digest(f"--cache-from=oci:{shared}")
    assert root.statuses["one"] == "built"
