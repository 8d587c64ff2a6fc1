import secrets
import subprocess
from pathlib import Path

import pytest
from support.shell import sh

JOBS = Path(__file__).parent / "jobs"


def test_the_package_works_on_plain_buffers(comm_python):
    env = {"PYTHONPATH": comm_python, "WORLD_SIZE": "3", "MASTER_ADDR": "127.0.0.1"}
    env["PRIMUSCOMM_SECRET"] = secrets.token_hex()
    command = ["/usr/bin/python3", JOBS / "buffers.py"]
    ranks = [
        subprocess.Popen(command, env=env | {"RANK": str(rank)}, stdout=subprocess.PIPE, text=True)
        for rank in range(3)
    ]
    results = [(rank.communicate(timeout=120)[0], rank.returncode) for rank in ranks]
    assert results == [("passed\n", 0), ("passed\n", 0), ("", 3)]


@pytest.mark.extended
def test_a_moe_layer_matches_one_process(comm_python, torch):
    options = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3"]
    env = {"PYTHONPATH": comm_python, "GLOO_SOCKET_IFNAME": "lo"}
    assert sh(torch / "torchrun", *options, JOBS / "moe.py", env=env) == "passed over shm"


@pytest.mark.extended
def test_a_moe_layer_matches_one_process_across_hosts(comm_python, torch, new_cluster):
    cluster = new_cluster(2)
    options = ["--nnodes=2", "--nproc-per-node=2", "--master-addr=10.5.0.1", "--master-port=29500"]
    env = {"PYTHONPATH": str(comm_python), "GLOO_SOCKET_IFNAME": "eth0"}
    hosts = [
        cluster.start(
            host, torch / "torchrun", f"--node-rank={host}", *options, JOBS / "moe.py", **env
        )
        for host in range(2)
    ]
    assert cluster.finish(hosts) == "passed over tcp/eth0\n"
