"""This machine's first two CPUs stand for the two sockets of a node."""

import ctypes.util
import os
import textwrap

import pytest
from support import nodes
from support.shell import program

CPUS = sorted(os.sched_getaffinity(0))[:2]
REPORT = "grep Cpus_allowed_list /proc/self/status; head -n1 /proc/self/numa_maps"
WHERE = "import os; print(os.environ['LOCAL_RANK'], *os.sched_getaffinity(0))"
SYSTEM = "sys/devices/system/node"


@pytest.fixture
def node(hooks):
    if len(CPUS) < 2 or not os.path.exists("/proc/self/numa_maps"):
        pytest.skip("it takes two CPUs, and a kernel with NUMA")
    made = hooks.on(nodes.mi300x_ainic)
    for number, cpu in enumerate(CPUS):
        made.write(f"{SYSTEM}/node{number}/cpulist", cpu)
    return made


def bind(hooks, rank, *flags, code=0, **env):
    """What the kernel says: the CPUs, and the memory policy."""
    hooks.project.env = hooks.env | {"LOCAL_RANK": str(rank)} | env
    words = ["bind", "--sysroot", hooks.node.root, *flags, "--", "sh", "-c", REPORT]
    said = hooks.project.call(*words, code=code).split()
    return said and (said[1], said[3])


def test_a_rank_is_bound_to_the_node_of_its_gpu(hooks, node):
    assert bind(hooks, 3) == (str(CPUS[0]), "bind:0")
    assert f"GPU 0000:65:00.0: CPUs bound to {CPUS[0]}; memory bound to node 0" in hooks.said
    assert bind(hooks, 4)[0] == str(CPUS[1])


@pytest.mark.parametrize(
    ("make", "env", "bus"),
    [
        (
            nodes.mi300x_broadcom,
            {"ROCR_VISIBLE_DEVICES": "7,0,5", "HIP_VISIBLE_DEVICES": "1,2"},
            "a6",
        ),
        (nodes.mi300x_broadcom, {"CUDA_VISIBLE_DEVICES": "0,6"}, "c6"),
        (nodes.h100_infiniband, {"CUDA_VISIBLE_DEVICES": "0,GPU-7f3a9c10"}, "e5"),
        (nodes.h100_infiniband, {"CUDA_VISIBLE_DEVICES": "5"}, "a6"),
        (nodes.intel, {"ZE_AFFINITY_MASK": "0,3"}, "a6"),
    ],
)
def test_the_rank_counts_among_the_visible_gpus(hooks, make, env, bus):
    hooks.on(make)
    bind(hooks, 1, **env)
    assert f"local rank 1, GPU 0000:{bus}:00.0" in hooks.said


def test_a_gpu_without_a_node_leaves_the_rank_free(hooks, node):
    node.write("sys/bus/pci/devices/0000:05:00.0/numa_node", -1)
    assert bind(hooks, 0)[1] == "default"
    hooks.warns("CPUs not bound: the firmware names no NUMA node")
    assert not bind(hooks, 0, "--strict", code=1)


def test_a_node_without_memory_takes_the_nearest(hooks, node):
    node.set_numa_node(1, CPUS[1], "32 10", kilobytes=0)
    node.write(f"{SYSTEM}/has_memory", "0")
    assert bind(hooks, 7) == (str(CPUS[1]), "bind:0")
    assert "memory bound to node 0 (node 1 has none" in hooks.said


def test_cpus_outside_the_cpuset_are_not_claimed(hooks, node):
    hooks.project.launcher = [program("taskset"), "-c", str(CPUS[1])]
    assert bind(hooks, 0) == (str(CPUS[1]), "bind:0")
    hooks.warns(f"CPUs not bound: .* allows only {CPUS[1]}; memory bound to node 0")


def test_a_denied_memory_policy_is_not_claimed(hooks, node):
    if not ctypes.util.find_library("seccomp"):
        pytest.skip("libseccomp is not installed")
    deny = """
        import ctypes, os, sys
        seccomp = ctypes.CDLL("libseccomp.so.2")
        seccomp.seccomp_init.restype = ctypes.c_void_p
        allow, eperm = 0x7FFF0000, 0x50001
        rules = ctypes.c_void_p(seccomp.seccomp_init(allow))
        call = seccomp.seccomp_syscall_resolve_name(b"set_mempolicy")
        assert seccomp.seccomp_rule_add(rules, eperm, call, 0) == seccomp.seccomp_load(rules) == 0
        os.execv(sys.argv[1], sys.argv[1:])
    """
    hooks.project.launcher = ["python3", "-c", textwrap.dedent(deny)]
    assert bind(hooks, 0) == (str(CPUS[0]), "default")
    hooks.warns("CPUs bound to .*memory not bound: .*--cap-add SYS_NICE")


def test_the_switch_binds_a_rank_that_is_the_job(hooks, node):
    task = {"SLURM_PROCID": "6", "SLURM_LOCALID": "6", "SLURM_NTASKS": "8"}
    said = hooks.run("--", "sh", "-c", REPORT, ENABLE_NUMA_BINDING="1", **task)
    assert said.split()[1] == str(CPUS[1])


def test_the_switch_binds_ranks_that_a_script_starts(hooks, node):
    script = f'for rank in 0 7; do LOCAL_RANK=$rank python3 -c "{WHERE}"; done'
    said = hooks.run("--", "sh", "-c", script, ENABLE_NUMA_BINDING="1")
    assert said.splitlines() == [f"0 {CPUS[0]}", f"7 {CPUS[1]}"]
    assert hooks.said.count("CPUs bound to") == 2


@pytest.mark.extended
def test_the_switch_binds_the_ranks_of_torchrun(hooks, node, torch):
    hooks.project.write("train.py", WHERE.replace("))", "), file=open('ranks', 'a'))"))
    options = ["--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    env = {"ENABLE_NUMA_BINDING": "1", "HIP_VISIBLE_DEVICES": "5,1"}
    by_hand = ["--no-python", hooks.project.tool, "bind", f"--sysroot={node.root}", "--", "python3"]
    for job in [
        [torch / "torchrun", *options, "train.py"],
        [torch / "python", "-m", "torch.distributed.run", *options, "-m", "train"],
        [torch / "torchrun", *options, *by_hand, "train.py"],
        ["sh", "-c", " ".join([f"{torch}/torchrun", *options, "train.py"])],
    ]:
        ranks = hooks.project.write("ranks", "")
        hooks.run("--", *job, **env)
        assert sorted(ranks.read_text().splitlines()) == [f"0 {CPUS[1]}", f"1 {CPUS[0]}"]
        assert hooks.said.count("CPUs bound to") == 2
