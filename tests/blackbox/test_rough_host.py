"""How the tool is started must not change what it builds."""

import threading

import pytest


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
