import json
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
from support.shell import program, sh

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


def torchrun(torch, comm_python, *job, ranks=3, **env):
    options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    env |= {"PYTHONPATH": comm_python, "GLOO_SOCKET_IFNAME": "lo"}
    return sh(torch / "torchrun", *options, *job, env=env)


@pytest.mark.extended
def test_the_backend_matches_gloo(comm_python, torch, scratch):
    job = JOBS / "backend.py"
    assert torchrun(torch, comm_python, job, PRIMUSCOMM_CACHE_DIR=scratch) == "passed"


@pytest.mark.extended
def test_the_backend_survives_the_life_of_a_job(comm_python, torch, scratch):
    assert torchrun(torch, comm_python, JOBS / "life_cycle.py", scratch) == "passed"


@pytest.mark.extended
@pytest.mark.parametrize("how", ["raises", "destroys", "exits", "killed"])
def test_a_rank_that_fails_ends_the_others_long_before_their_timeout(
    comm_python, torch, scratch, how
):
    job, env = [torch / "python", JOBS / "crash.py", scratch / "store"], {"PYTHONPATH": comm_python}
    ranks = [
        subprocess.Popen([*job, str(rank), how], env=env, stderr=subprocess.PIPE, text=True)
        for rank in range(3)
    ]
    try:
        said = [rank.communicate(timeout=120)[1] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [1, {"exits": 3, "killed": -9}.get(how, 1), 1]
    assert "rank 1 on" in said[0] and ("the stage fails" in said[0]) == (
        how in ("raises", "destroys")
    )


@pytest.mark.extended
def test_pytorchs_own_tests_pass_wherever_they_do_with_gloo(comm_python, torch):
    def passed(backend, *names):
        job = [torch / "python", JOBS / "pytorchs_tests.py", backend, *names]
        results = json.loads(sh(*job, env={"PYTHONPATH": comm_python}).splitlines()[-1])
        return [name for name in results if results[name] == "passed"]

    control = passed("gloo")
    assert len(control) > 80 and passed("primus", *control) == control


@pytest.mark.extended
@pytest.mark.parametrize("caller", ["interface", "megatron", "torchtitan"])
def test_callers_of_deep_ep_train_as_one_process_does(comm_python, torch, caller):
    job = JOBS / "callers.py", caller
    assert torchrun(torch, comm_python, *job, ranks=2, TORCHDYNAMO_DISABLE="1") == "passed"


@pytest.mark.parametrize(
    "place", ["nowhere", "beside", "before", "after", "editable", "left behind"]
)
def test_a_real_deep_ep_is_neither_overwritten_nor_hidden(comm_python, scratch, place):
    ours, other = scratch / "ours", scratch / "other"
    shutil.copytree(comm_python, ours)
    assert not (ours / "deep_ep").exists()
    real = (ours if place in ("beside", "left behind") else other) / "deep_ep"
    real.mkdir(parents=True)
    if place not in ("nowhere", "left behind"):
        (real / "__init__.py").write_text("from .utils import EventOverlap")
        (real / "utils.py").write_text("class EventOverlap: pass")
    finder = f"""
import importlib.machinery, sys
class Editable:
    def find_spec(name, *_):
        return importlib.machinery.PathFinder.find_spec(name, ["{other}"])
sys.meta_path.append(Editable)
"""
    script = (
        "import deep_ep, deep_ep.utils; assert deep_ep.EventOverlap is deep_ep.utils.EventOverlap"
    )
    path = {"before": f"{other}:{ours}", "editable": ours}.get(place, f"{ours}:{other}")
    script = f"{finder * (place == 'editable')}\n{script}; print(deep_ep.__file__)"
    found = Path(sh("/usr/bin/python3", "-c", script, env={"PYTHONPATH": path})).parent
    assert found == (ours / "primus_comm/deep_ep" if place in ("nowhere", "left behind") else real)


def symbols(flag, library):
    return set(re.findall(r" (nccl\w+)$", sh("nm", "-D", flag, library), re.MULTILINE))


@pytest.mark.parametrize("source", ["toolkit", pytest.param("torch", marks=pytest.mark.extended)])
def test_our_nccl_library_has_all_that_the_headers_declare(tool, request, source):
    if source == "torch":
        (headers,) = request.getfixturevalue("torch").parent.glob("lib/*/*/nvidia/nccl/include")
    else:
        headers = Path(program("nvcc")).parents[1] / "include"
    if not (headers / "nccl_device").exists():
        pytest.skip(f"{headers} lacks the headers of NCCL 2.28 or later")
    declared = sh(str(Path(__file__).parents[2] / "scripts/nccl-symbols"), headers).split()
    ours = symbols("--defined-only", tool.parent / "../lib/libprimuscomm-nccl.so")
    assert {"ncclAllReduce", "ncclTeamLsa"} < {*declared} and {*declared} - ours == set()


@pytest.mark.extended
def test_the_manual_leads_from_an_algorithm_to_a_job_that_uses_it(comm_python, torch, scratch):
    manual = (Path(__file__).parents[2] / "docs/reference/execution-plans.md").read_text()
    (scratch / "train.py").write_text("".join(re.findall(r"(?s)```python\n(.*?)```", manual)[:2]))
    said = torchrun(torch, comm_python, scratch / "train.py", PRIMUSCOMM_CACHE_DIR=scratch)
    assert said.count("the plan has run 10 times") == 3


@pytest.mark.extended
def test_our_nccl_library_has_all_that_pytorch_imports(comm_python, torch):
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
