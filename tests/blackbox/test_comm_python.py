import re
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
    assert torchrun(torch, comm_python, JOBS / "moe.py") == "passed over shm"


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


def test_the_language_and_the_selector(comm_python, scratch):
    env = {"PYTHONPATH": comm_python, "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
    env |= {"PRIMUSCOMM_SECRET": secrets.token_hex(), "PRIMUSCOMM_CACHE_DIR": scratch}
    command = ["/usr/bin/python3", JOBS / "selector.py"]
    ranks = [
        subprocess.Popen(command, env=env | {"RANK": str(rank)}, stdout=subprocess.PIPE, text=True)
        for rank in range(2)
    ]
    assert [rank.communicate(timeout=120)[0] for rank in ranks] == ["passed\n"] * 2


def torchrun(torch, comm_python, *job, **env):
    options = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3"]
    env |= {"PYTHONPATH": comm_python, "GLOO_SOCKET_IFNAME": "lo"}
    return sh(torch / "torchrun", *options, *job, env=env)


@pytest.mark.extended
def test_the_backend_matches_gloo(comm_python, torch, scratch):
    job = JOBS / "backend.py"
    assert torchrun(torch, comm_python, job, PRIMUSCOMM_CACHE_DIR=scratch) == "passed"


@pytest.mark.extended
def test_the_manual_leads_from_an_algorithm_to_a_job_that_uses_it(comm_python, torch, scratch):
    manual = (Path(__file__).parents[2] / "docs/plans.md").read_text()
    (scratch / "train.py").write_text("".join(re.findall(r"(?s)```python\n(.*?)```", manual)[:2]))
    said = torchrun(torch, comm_python, scratch / "train.py", PRIMUSCOMM_CACHE_DIR=scratch)
    assert said.count("the plan has run 10 times") == 3


@pytest.mark.extended
def test_our_nccl_library_has_all_that_pytorch_imports(comm_python, torch):
    def symbols(flag, library):
        return set(re.findall(r" (nccl\w+)$", sh("nm", "-D", flag, library), re.MULTILINE))

    ours = comm_python / "primus_comm/libprimuscomm-nccl.so"
    (theirs,) = torch.parent.glob("lib/*/site-packages/torch/lib/libtorch_cuda.so")
    assert (
        {"ncclAllReduce"} < symbols("--undefined-only", theirs) <= symbols("--defined-only", ours)
    )
    script = (
        "import ctypes, torch; ctypes.CDLL({}).ncclGetVersion(n := (ctypes.c_int * 1)()); print(*n)"
    )
    real = sh(torch / "python", "-c", script.format("'libnccl.so.2'"), env={})
    ask = [torch / "python", "-c", script.format(None)]
    assert sh(*ask, env={"LD_PRELOAD": ours}) == real
    assert sh(*ask, env={"LD_PRELOAD": ours, "PRIMUSCOMM_NCCL_LIBRARY": "none"}) == "21000" != real
