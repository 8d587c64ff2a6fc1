import re
import signal

import pytest
from support.project import ORDINARY_ID
from support.shell import program, sh, wait_until
from support.slurm import run_slurm

# A step waits while it sees a file named gate, through a secret, which is in no key.
SIX = """
    components:
      a: {run: echo a > /opt/a, resources: {cores: 2, time: "5", partition: all}}
      b: {run: echo b > /opt/b, resources: {cores: 2}}
      c: {needs: a, run: cat /opt/a > /opt/c, check: test -s /opt/c}
      d: {needs: [a, b], source: {path: .}, run: ls > /opt/d}
      e:
        needs: d
        secrets: gate
        run: echo waiting; while [ -s /run/secrets/gate ]; do sleep 0.1; done; touch /opt/e
      f: {needs: [c, e], run: cat /opt/c /opt/d > /opt/f}
"""
ON_SLURM = ("--executor=slurm", "--cache-to=oci:shared")


class Slurm:
    def __init__(self, project, folder, enter):
        self.project, self.folder, self.enter = project, folder, enter
        self.gate = folder / "gate"
        self.gate.write_text("x")
        self.flags = ["--secret", f"id=gate,src={self.gate}"]
        project.launcher = [*enter, *project.launcher]
        project.env["PRIMUSBUILD_NODE_DIR"] = str(project.top / "nodes")

    def jobs(self, columns, *flags):
        return sh(*self.enter, "squeue", "--noheader", "--format", columns, *flags).split()

    def start(self):
        words = ["image", "--recipe=app.yaml", *ON_SLURM, *self.flags]
        driver = self.project.start(*words)

        def waits():
            assert driver.poll() is None, driver.communicate()
            return any(
                "waiting" in log.read_text() for log in self.project.cache.glob("v1/logs/e-*")
            )

        wait_until(waits, "the log of e has come back")
        return driver

    def finish(self, driver):
        self.gate.write_text("")
        digest, errors = driver.communicate(timeout=120)
        assert driver.returncode == 0, errors
        return digest.strip(), errors


@pytest.fixture
def slurm(project, scratch, servers):
    project.recipe(SIX)
    return Slurm(project, scratch / "slurm", servers.enter_context(run_slurm(scratch / "slurm")))


def test_a_build_over_two_nodes_survives_one_and_gives_the_local_digest(project, slurm):
    driver = slurm.start()
    (node,) = [job.split(":")[1] for job in slurm.jobs("%j:%N") if job.startswith("primusbuild-e-")]
    sh("pkill", "-KILL", "-f", f"slurmd -D -N {node} -f {slurm.folder}|{slurm.folder}/spool-{node}")
    sh(*slurm.enter, "scontrol", "update", f"nodename={node}", "state=down", "reason=killed")
    wait_until(
        lambda: len([job for job in slurm.jobs("%j", "-tall") if "-e-" in job]) == 2,
        "e is sent again",
    )
    digest, errors = slurm.finish(driver)
    assert re.search(r"e: warning: job \d+ was lost on .*NODE_FAIL", errors)
    assert len(list((project.top / "nodes").iterdir())) == 2
    assert "2/5:00" in slurm.jobs("%C/%l", "-tall")
    project.empty_cache()
    assert project.digest("--cache-to=oci:shared", *slurm.flags) == digest
    assert project.built >= set("abcdef")


def test_a_restarted_driver_picks_up_its_job_and_ctrl_c_cancels_it(project, slurm):
    first = slurm.start()
    first.kill()
    first.communicate()
    for log in project.cache.glob("v1/logs/e-*"):
        log.unlink()
    second = slurm.start()
    second.send_signal(signal.SIGINT)
    assert "e: picked up Slurm job" in second.communicate(timeout=60)[1]
    assert second.returncode == -signal.SIGINT
    (state,) = [job for job in slurm.jobs("%j:%T", "-tall") if "-e-" in job]
    assert state.endswith(("CANCELLED", "COMPLETING"))


def test_an_ordinary_user_sees_the_log_of_a_failed_job(project, scratch, servers):
    project.become_ordinary()
    Slurm(project, scratch / "slurm", servers.enter_context(run_slurm(scratch / "slurm")))
    project.component(run="echo the last words; exit 7")
    project.fails(r"one: error: its Slurm job \d+ failed.*the last words.*exit status 7", *ON_SLURM)
    assert {path.stat().st_uid for path in (project.top / "nodes").iterdir()} == {ORDINARY_ID}
    project.component(run="true", resources={"partition": "none"})
    project.fails("sbatch failed: .*partition", *ON_SLURM)
    project.refuses("needs --cache-to", "--executor=slurm")


def test_a_held_job_says_why_whatever_the_defaults_for_squeue(project, slurm):
    project.component(run="touch /x")
    project.write("bin/sbatch", f'#!/bin/sh\nexec {program("sbatch")} --hold "$@"\n', 0o755)
    project.env["PATH"] = f"{project.dir}/bin:{project.env['PATH']}"
    project.env |= {"SQUEUE_PARTITION": "other", "SQUEUE_ACCOUNT": "other", "SCANCEL_STATE": "R"}
    driver = project.start("image", "--recipe=app.yaml", *ON_SLURM)
    said = next(line for line in driver.stderr if "warning" in line or "error" in line)
    driver.send_signal(signal.SIGINT)
    driver.communicate(timeout=60)
    assert re.search(r"job (\d+) is held \(JobHeldUser\).*scontrol release \1", said)
    assert slurm.jobs("%T", "-tall") == ["CANCELLED"]
