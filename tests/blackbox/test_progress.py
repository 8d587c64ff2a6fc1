import contextlib
import os
import pty

STEP = "echo first words; sleep 1; touch /x"


def on_a_terminal(project):
    ours, theirs = pty.openpty()
    tool = project.start("image", "--recipe", "app.yaml", stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):  # the end of a terminal's output
        while data := os.read(ours, 1 << 16):
            shown += data
    os.close(ours)
    assert tool.communicate()[0].startswith("sha256:")
    return shown.decode()


def test_a_terminal_gets_a_live_view(project):
    project.component(run=STEP)
    shown = on_a_terminal(project)
    assert "one: building, " in shown
    assert "| first words" in shown
    assert "\033[1A" in shown


def test_ci_gets_plain_lines_even_on_a_terminal(project):
    project.env["CI"] = "true"
    project.component(run=STEP)
    shown = on_a_terminal(project)
    assert "one: building\r\n" in shown
    assert "\033" not in shown
