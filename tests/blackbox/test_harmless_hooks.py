"""Values that the shipped hooks must not set, or must set with care."""

import pytest
from support import nodes
from support.hooks import TWO_NODES

STEP = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_NODEID": "0", "SLURM_NNODES": "1"}
STEP |= {"SLURM_NODELIST": "localhost", "SLURM_NTASKS": "4", "SLURM_TASKS_PER_NODE": "4"}
STEP |= {"SLURM_PROCID": "3", "SLURM_LOCALID": "3"}


def ports(found):
    return [int(name[5:-2]) for name in found["NCCL_IB_HCA"][1:].split(",")]


@pytest.mark.parametrize("place", ["etc/nccl.conf", "etc/rccl.conf", ".nccl.conf", "named"])
def test_a_value_in_nccl_conf_counts_as_set(hooks, place):
    node = hooks.on(nodes.mi300x_ainic)
    hooks.install_deep_ep()
    lines = ["\ufeffNCCL_IB_HCA==ionic_1", "", "#NCCL_IB_SL=3", "NCCL_IB_TC=96", "NCCL_ALGO=Tree"]
    node.write(place, "\r\n".join([*lines, "NCCL_SOCKET_IFNAME=eno2"]))
    env = {"HOME": str(node.root), "USING_UEP": "1", **TWO_NODES}
    env |= {"NCCL_CONF_FILE": str(node.root / place)} if place == "named" else {}
    found = hooks.changes(PRIMUS_DETERMINISTIC="1", **env)
    assert not {"NCCL_IB_HCA", "NCCL_IB_TC", "NCCL_SOCKET_IFNAME"} & set(found)
    copies = ["UCCL_IB_HCA", "UCCL_IB_TC", "GLOO_SOCKET_IFNAME", "NCCL_IB_SL"]
    assert [found[name] for name in copies] == ["=ionic_1", "96", "eno2", "0"]
    hooks.warns(f"NCCL_ALGO was Tree from .*{place}, and is now Ring")
    assert f"kept from {node.root}/{place}, in place of 104" in hooks.run("--explain", **env)
    assert hooks.changes(NCCL_IB_TC="8", **env)["UCCL_IB_TC"] == "8"


@pytest.mark.parametrize("master", ["localhost", "127.0.0.1", "127.0.1.1"])
def test_a_job_of_several_nodes_gets_no_loopback_interface(hooks, master):
    assert hooks.changes(MASTER_ADDR=master, NNODES="1")["GLOO_SOCKET_IFNAME"] == "lo"
    found = hooks.changes(MASTER_ADDR=master, NNODES="2", NODE_RANK="0")
    assert (found["NCCL_SOCKET_IFNAME"], found["GLOO_SOCKET_IFNAME"]) == ("eno2", "eno2")
    assert hooks.said == ""
    assert (
        hooks.changes(MASTER_ADDR=master, NNODES="2", NODE_RANK="1")["GLOO_SOCKET_IFNAME"] != "lo"
    )
    hooks.warns("which is this node itself")
    assert "GLOO_SOCKET_IFNAME" not in hooks.changes(NCCL_SOCKET_IFNAME="lo", **TWO_NODES)
    hooks.warns("leaves only the loopback interface")


@pytest.mark.parametrize(
    ("rates", "default_route", "kept"),
    [
        ([400] * 4 + [200], 4, 4),
        ([400] * 8 + [400], 8, 8),
        ([400] * 8 + [200] * 2, None, 8),
        ([400] * 4 + [200], None, 4),
        ([400] * 8, 7, 8),
        ([400] * 7 + [200], None, 8),
        ([400] * 7 + [100], None, 8),
    ],
)
def test_management_and_storage_ports_stay_out(hooks, rates, default_route, kept):
    node = hooks.node.add_nvidia_gpus()
    for index, gbps in enumerate(rates):
        node.add_port(f"mlx5_{index}", gids=nodes.roce_gids(f"::ffff:10.2.{index}.7"), gbps=gbps)
        name = "eno2" if index == default_route else f"rail{index}"
        node.write(f"sys/class/infiniband/mlx5_{index}/ports/1/gid_attrs/ndevs/3", name)
    assert ports(hooks.changes(**TWO_NODES)) == list(range(kept))
    assert ("will wait for" in hooks.said) == (min(rates[:kept]) < 400)


def test_jobs_and_steps_that_share_a_node_get_their_own_port(hooks):
    def port(**env):
        return int(hooks.changes(**STEP | env)["MASTER_PORT"])

    found = [port(), port(SLURM_JOB_ID="8"), port(SLURM_JOB_ID="67108863"), port(SLURM_STEP_ID="1")]
    assert len(set(found)) == 4 and all(1024 < one < 32768 for one in found)
    assert port(SLURM_PROCID="0", SLURM_LOCALID="0") == found[0]
    assert port(SLURM_STEP_ID="1", MASTER_ADDR="10.1.0.1") == found[0]
    assert port(SLURM_JOB_ID="8", **TWO_NODES) == port(**TWO_NODES)
    assert "MASTER_PORT" not in hooks.changes(MASTER_PORT="29500", **STEP)


@pytest.mark.parametrize(
    ("given", "visible", "expected"),
    [
        ({"SLURM_GPUS_PER_TASK": "1"}, "3", "0"),
        ({"SLURM_TRES_PER_TASK": "cpu=8,gres/gpu:h100=2"}, "6,7", "0"),
        ({"SLURM_GPU_BIND": "single:1"}, "3", "0"),
        ({"SLURM_GPUS_PER_TASK": "1", "SLURM_GPU_BIND": "none"}, "0,1,2,3", "3"),
    ],
)
def test_local_rank_names_a_gpu_that_the_task_sees(hooks, given, visible, expected):
    hooks.node.add_nvidia_gpus()
    found = hooks.changes(CUDA_VISIBLE_DEVICES=visible, **STEP, **given)
    assert (found["LOCAL_RANK"], found["RANK"], hooks.said) == (expected, "3", "")
    hooks.changes(CUDA_VISIBLE_DEVICES="0,1", **STEP)
    hooks.warns("LOCAL_RANK is 3, and the number of visible GPUs is 2")


@pytest.mark.parametrize(
    ("files", "chooses"),
    [
        ("packages/nvidia_nccl_cu12-2.27.3.dist-info/METADATA", True),
        ("packages/nvidia_nccl_cu12-2.20.5.dist-info/METADATA usr/lib64/libnccl.so.2.27.3", False),
        ("usr/lib/x86_64-linux-gnu/libnccl.so.2.21.5", True),
        ("opt/rocm/lib/librccl.so.1.0.60401", True),
        ("opt/rocm/lib/librccl.so.1.0.60204", False),
        ("packages/torch-2.8.0+rocm6.4.dist-info/METADATA", True),
    ],
)
def test_a_recent_nccl_chooses_its_own_gid_index(hooks, files, chooses):
    node = hooks.on(nodes.mi300x_broadcom)
    hooks.install_deep_ep()
    for name in files.split():
        (hooks.project if name.startswith("packages") else node).write(name, "")
    found = hooks.changes(USING_UEP="1", ENABLE_NUMA_BINDING="1")
    assert found.get("NCCL_IB_GID_INDEX") == (None if chooses else "5")
    assert found["UCCL_IB_GID_INDEX"] == "5" and "warning" not in hooks.said


def test_a_batch_script_of_several_nodes_exports_no_rank(hooks):
    batch = {"ENVIRONMENT": "BATCH", "SLURM_JOB_ID": "7", "SLURM_NODEID": "0", "SLURM_PROCID": "0"}
    found = hooks.changes(SLURM_JOB_NODELIST="10.1.0.[1-2]", **batch)
    assert found["NNODES"] == "2" and not {"NODE_RANK", "RANK", "LOCAL_RANK"} & set(found)
    assert hooks.changes(SLURM_JOB_NODELIST="10.1.0.1", **batch)["NODE_RANK"] == "0"
