"""The hooks under real launchers."""

import json
import socket

import pytest
from support.shell import program
from support.slurm import run_slurm

pytestmark = pytest.mark.extended

PLACE = 'echo "$NODE_RANK/$NNODES $RANK/$WORLD_SIZE $LOCAL_RANK $MASTER_ADDR $GLOO_SOCKET_IFNAME"'


@pytest.fixture
def srun(hooks, scratch, servers):
    (hooks.node.root / "proc/net/route").unlink()
    return [*servers.enter_context(run_slurm(scratch / "slurm")), "srun", "--nodes=2"]


def test_each_task_of_srun_learns_its_place(hooks, srun):
    hooks.project.launcher = [*srun, "--ntasks=3"]
    assert sorted(hooks.run("--", "sh", "-c", PLACE).splitlines()) == [
        "0/2 0/3 0 gpu09 eth0",
        "0/2 1/3 1 gpu09 eth0",
        "1/2 2/3 0 gpu09 eth0",
    ]


def test_a_batch_script_does_not_pass_its_rank_to_its_steps(hooks, srun):
    hook_run = " ".join(map(str, [hooks.project.tool, *hooks.words()]))
    script = f"#!/bin/sh\neval \"$({hook_run})\"\nsrun {hook_run} -- sh -c '{PLACE}'\n"
    hooks.project.write("job", script)
    hooks.project.launcher, hooks.project.tool = srun[:-2], "sbatch"
    hooks.project.call("--nodes=2", "--wait", "--output=said", "job")
    said = (hooks.project.dir / "said").read_text()
    assert sorted(said.splitlines()) == ["0/2 0/2 0 gpu09 eth0", "1/2 1/2 0 gpu09 eth0"]


def test_a_batch_script_gives_its_nodes_one_port_and_no_rank(hooks, srun):
    hook_run = " ".join(map(str, [hooks.project.tool, *hooks.words()]))
    task = "echo ${NODE_RANK-none} $MASTER_PORT"
    hooks.project.write("job", f"#!/bin/sh\neval \"$({hook_run})\"\nsrun sh -c '{task}'\n")
    hooks.project.launcher, hooks.project.tool = srun[:-2], "sbatch"
    for name in ("first", "second"):
        hooks.project.call("--nodes=2", "--wait", f"--output={name}", "job")
    first, second = ((hooks.project.dir / name).read_text().split() for name in ("first", "second"))
    assert first == ["none", first[1]] * 2 and second == ["none", second[1]] * 2
    assert first != second


def test_one_bad_node_ends_the_job_and_is_named(hooks, srun):
    hooks.site({"10-disk.sh": '[ "$NODE_RANK" = 0 ] || { LOG_ERROR_RANK0 "no disk"; exit 1; }'})
    hooks.project.launcher = [*srun, "--kill-on-bad-exit"]
    process = hooks.project.start(*hooks.words("--", "sleep", "600"))
    said = process.communicate(timeout=120)[1]
    assert process.returncode != 0
    assert "10-disk.sh: error: on " in said
    assert "(node 1): it failed with exit status 1" in said
    assert "no disk" in said


def test_each_rank_of_mpirun_learns_its_place(hooks):
    hooks.project.launcher = [
        program("mpirun"),
        "--allow-run-as-root",
        "--oversubscribe",
        "-n",
        "2",
    ]
    said = hooks.run("--", "sh", "-c", PLACE)
    assert sorted(said.splitlines()) == ["0/1 0/2 0 localhost ", "0/1 1/2 1 localhost "]


def test_comm_check_takes_the_ranks_of_each_launcher(project, srun, torch):
    torchrun = [torch / "torchrun", "--standalone", "--local-addr=127.0.0.1", "--no-python"]
    for launcher, hosts in [
        ([*srun, "--ntasks=3"], ["gpu09", "gpu09", "gpu10"]),
        ([program("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", "2"], None),
        ([*torchrun, "--nproc-per-node=2"], None),
    ]:
        project.launcher = launcher
        report = json.loads(project.call("comm", "check", "--json", "--slow-below=0.05"))
        assert [one["host"] for one in report["members"]] == (hosts or [socket.gethostname()] * 2)
