import shutil

import pytest
from support import nodes
from support.hooks import TWO_NODES
from support.shell import need_root, sh

BACKEND = "PRIMUS_TURBO_MOE_DISPATCH_COMBINE_BACKEND"
PLACE = ["NNODES", "NODE_RANK", "MASTER_ADDR", "RANK", "WORLD_SIZE", "LOCAL_RANK"]


def variables(text):
    return dict(word.split("=", 1) for word in text.split())


def exact_list(prefix, numbers):
    return "=" + ",".join(f"{prefix}{number}:1" for number in numbers)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", "1 0 localhost - - -"),
        ("SLURM_NODEID=2 SLURM_JOB_NODELIST=10.1.0.[8-10,12],10.1.1.1", "5 2 10.1.0.8 - - -"),
        (
            "SLURM_NODEID=1 SLURM_NNODES=2 SLURM_NODELIST=10.1.0.[1-2] SLURM_PROCID=11 "
            "SLURM_LOCALID=3 SLURM_NTASKS=16",
            "2 1 10.1.0.1 11 16 3",
        ),
        (
            "OMPI_COMM_WORLD_RANK=9 OMPI_COMM_WORLD_SIZE=16 OMPI_COMM_WORLD_LOCAL_RANK=1 "
            "OMPI_COMM_WORLD_LOCAL_SIZE=8",
            "2 1 - 9 16 1",
        ),
        ("PMI_RANK=9 PMI_SIZE=16", "- - - 9 16 -"),
        ("GROUP_RANK=3 GROUP_WORLD_SIZE=4 MASTER_ADDR=10.1.0.1 RANK=24", "4 3 - - - -"),
    ],
)
def test_ranks_come_from_the_launcher(hooks, given, expected):
    found = hooks.changes(**variables(given))
    assert [found.get(name, "-") for name in PLACE] == expected.split()


@pytest.mark.parametrize(("node", "tasks"), [("0", "8"), ("2", "8"), ("3", "4")])
def test_a_node_finds_its_own_count_among_slurms_tasks(hooks, node, tasks):
    hooks.project.env = hooks.env | variables(
        f"SLURM_NODELIST=10.1.0.[1-4] SLURM_NODEID={node} SLURM_PROCID=0 "
        "SLURM_TASKS_PER_NODE=8(x3),4"
    )
    facts = hooks.project.call("hook", "facts", "--sysroot", hooks.node.root).splitlines()
    assert {f"launch.local_size={tasks}", "launch.nodes=4", "launch.peer=10.1.0.2"} <= set(facts)


def test_a_malformed_node_list_stops_the_job(hooks):
    cause = r'node list "gpu\[1-3" cannot be read: its brackets do not match'
    hooks.fails(cause, SLURM_NODELIST="gpu[1-3")


def test_ranks_come_from_the_options_of_torchrun(hooks):
    job = "torchrun --nnodes=4 --node_rank 2 --rdzv-endpoint 10.1.0.1:29400 train.py --nnodes 9"
    found = hooks.changes("--", *job.split())
    expected = variables("NNODES=4 NODE_RANK=2 MASTER_PORT=29400 GLOO_SOCKET_IFNAME=eno1")
    assert expected.items() <= found.items()


def test_a_node_without_gpus_gets_no_gpu_settings(hooks):
    assert set(hooks.changes()) == {"NNODES", "NODE_RANK", "MASTER_ADDR", "MASTER_PORT", BACKEND}
    assert hooks.said == ""


def test_mi300x_with_ainic(hooks):
    hooks.on(nodes.mi300x_ainic)
    found = hooks.changes(**TWO_NODES)
    assert found["NCCL_IB_HCA"] == exact_list("ionic_", range(8))
    expected = "GPUS_PER_NODE=8 NCCL_IB_GID_INDEX=1 NCCL_IB_TC=104 NCCL_SOCKET_IFNAME=eno1"
    assert variables(expected).items() <= found.items()
    assert hooks.said == ""
    assert "NCCL_IB_TC" not in hooks.changes(USING_AINIC="0")
    assert "NCCL_IB_TC" not in hooks.changes(NCCL_IB_TC="96")
    text = hooks.run("--explain")
    assert "GPUs: 8 visible; amd gfx942; driver 6.12.12" in text
    assert "Left out: mlx5_0:1 (mellanox RoCE at 100 Gb/s)" in text


def test_using_ainic_works_where_sysfs_shows_none(hooks):
    expected = variables("NCCL_IB_GID_INDEX=1 RCCL_AINIC_ROCE=1 NCCL_NET_PLUGIN=none")
    assert expected.items() <= hooks.changes(USING_AINIC="1").items()
    assert "RCCL_AINIC_ROCE" not in hooks.changes(USING_AINIC="true")
    hooks.warns("USING_AINIC=true counts as unset")


def test_mi300x_with_broadcom(hooks):
    node = hooks.on(nodes.mi300x_broadcom)
    assert hooks.changes()["NCCL_IB_GID_INDEX"] == "5"
    hooks.changes(NCCL_IB_GID_INDEX="3")
    hooks.warns("NCCL_IB_GID_INDEX is 3, .* is at 5")
    node.write("sys/class/infiniband/bnxt_re3/ports/1/state", "1: DOWN")
    node.write("sys/class/infiniband/bnxt_re4/ports/1/rate", "200 Gb/sec (2X NDR)")
    assert hooks.changes()["NCCL_IB_HCA"] == exact_list("bnxt_re", [0, 1, 2, 4, 5, 6, 7])
    hooks.warns(r"goes without the RDMA ports bnxt_re3:1 \(DOWN\)")
    hooks.warns(r"will wait for bnxt_re4:1 \(200 Gb/s\)")


def test_h100_with_infiniband(hooks):
    hooks.on(nodes.h100_infiniband)
    found = hooks.changes(**TWO_NODES)
    assert found["NCCL_IB_HCA"] == exact_list("mlx5_", [0, 3, 4, 5, 6, 9, 10, 11])
    assert "NCCL_IB_GID_INDEX" not in found
    assert hooks.changes(NCCL_IB_HCA="=mlx5_1,mlx5_7")["NCCL_IB_GID_INDEX"] == "3"
    assert hooks.changes(CUDA_VISIBLE_DEVICES="GPU-1f3a,5")["GPUS_PER_NODE"] == "2"


def test_the_gid_index_is_left_unset_where_ports_disagree(hooks):
    hooks.node.add_port("ionic_0", gids=nodes.roce_gids("fd00::7"))
    assert hooks.changes()["NCCL_IB_GID_INDEX"] == "3"
    hooks.node.add_port("rocep9s0", vendor=0x1DD8, gids=nodes.roce_gids("fd00::8", "::ffff:a00:1"))
    found = hooks.changes()
    assert "NCCL_IB_GID_INDEX" not in found
    assert found["NCCL_IB_HCA"] == "=ionic_0:1,rocep9s0:1"


def test_efa_goes_through_libfabric(hooks):
    hooks.node.add_port("rdmap16s27", "Unknown", gbps=100)
    found = hooks.changes()
    assert found["FI_PROVIDER"] == "efa"
    assert "NCCL_IB_HCA" not in found


def test_ports_that_a_container_withholds_are_reported(hooks):
    node = hooks.on(nodes.mi300x_broadcom)
    shutil.rmtree(node.root / "dev/infiniband")
    assert "NCCL_IB_HCA" not in hooks.changes(**TWO_NODES)
    hooks.warns("falls back to TCP: bnxt_re0:1 .no access to its device file")


@pytest.mark.parametrize(
    ("env", "nccl", "gloo"),
    [
        ("MASTER_ADDR=10.1.0.9", "=eth1", "eth1"),
        ("MASTER_ADDR=10.7.0.9", "eth10", "eth10"),
        ("MASTER_ADDR=fd00::9", "eth10", "eth10"),
        ("MASTER_ADDR=10.1.0.2", "=eth1", "eth1"),
        ("MASTER_ADDR=192.0.2.1", None, None),
        ("MASTER_ADDR=10.1.0.9 NCCL_SOCKET_IFNAME=^lo,docker", None, "eth1"),
        ("MASTER_ADDR=10.1.0.9 NCCL_SOCKET_IFNAME==eth10", None, "eth10"),
    ],
)
def test_the_socket_interface_is_the_one_that_the_kernel_routes_by(hooks, env, nccl, gloo):
    need_root("make network interfaces")
    script = """
        ip link add eth1 type veth peer name eth10
        for name in lo eth1 eth10; do ip link set $name up; done
        ip address add 10.1.0.2/24 dev eth1
        ip address add 10.2.0.2/24 dev eth10
        ip address add fd00::2/64 dev eth10 nodad
        ip route add 10.7.0.0/16 via 10.2.0.1
        exec "$@"
    """
    sh("ip", "-V")
    hooks.project.launcher = ["unshare", "--net", "sh", "-ec", script, "sh"]
    (hooks.node.root / "proc/net/route").unlink()
    found = hooks.changes(NNODES="2", **variables(env))
    assert (found.get("NCCL_SOCKET_IFNAME"), found.get("GLOO_SOCKET_IFNAME")) == (nccl, gloo)
    assert gloo or "there is no route to the master, 192.0.2.1" in hooks.said


@pytest.mark.parametrize(
    ("node", "limit"),
    [
        (nodes.mi300x_ainic, "4194304"),
        (nodes.mi300x_broadcom, "1572864"),
        (nodes.h100_infiniband, None),
    ],
)
def test_uep_follows_the_network(hooks, node, limit):
    hooks.on(node)
    hooks.install_deep_ep()
    found = hooks.changes(USING_UEP="1", UCCL_IB_MAX_INFLIGHT_BYTES="", **TWO_NODES)
    assert found[BACKEND] == "DEEP_EP"
    assert found.get("UCCL_IB_MAX_INFLIGHT_BYTES") == limit
    assert found.get("PRIMUSCOMM_FP8") == (None if node is nodes.h100_infiniband else "e4m3fnuz")
    for name in ("IB_HCA", "IB_GID_INDEX", "SOCKET_IFNAME", "IB_TC", "IB_SL"):
        assert found.get(f"UCCL_{name}") == found.get(f"NCCL_{name}")
    hooks.warns("without ENABLE_NUMA_BINDING=1")
    assert "UCCL_IB_SL=\n" not in hooks.run("--", "env", USING_UEP="1", UCCL_IB_SL="")


def test_uep_needs_its_packages_in_the_interpreter_of_the_job(hooks):
    hooks.fails("60-uep.yaml: error: .*cannot import deep_ep", USING_UEP="1")
    sh("/usr/bin/python3", "-m", "venv", "--without-pip", hooks.project.dir / "venv")
    (packages,) = hooks.project.dir.glob("venv/lib/*/site-packages")
    (packages / "deep_ep.py").write_text("class Buffer: pass")
    job = ["venv/bin/python", "-c", "print('started')"]
    hooks.fails("neither uccl nor primus_comm", *job, USING_UEP="1")
    (packages / "primus_comm.py").touch()
    assert hooks.run("--", *job, USING_UEP="1") == "started\n"
    assert hooks.run("--", "timeout", "1h", *job, USING_UEP="1") == "started\n"
    hooks.run("--", "true", USING_UEP="1", PRIMUSBUILD_PYTHON=job[0])
    hooks.fails("cannot import deep_ep", "python3", "-V", USING_UEP="1")
    hooks.run("--", "python3", packages / "deep_ep.py", USING_UEP="1")


@pytest.mark.parametrize(
    ("deep_ep", "cause"),
    [
        ("", "ImportError: cannot import name 'Buffer'"),
        ("raise OSError('libuccl.so:\\n no such file')", "OSError: libuccl.so: no such file"),
        ("import os; os.abort()", "the import ends the interpreter with status 134"),
    ],
)
def test_uep_needs_a_buffer_that_imports(hooks, deep_ep, cause):
    hooks.install_deep_ep()
    hooks.project.write("packages/deep_ep/__init__.py", deep_ep)
    hooks.fails(f"cannot import deep_ep.Buffer: {cause}", USING_UEP="1")
    assert hooks.run("--", "echo", "started") == "started\n"


def test_uep_refuses_our_own_deep_ep_without_pytorch(hooks, comm_python):
    job = ["/usr/bin/python3", "-S", "-c", "import deep_ep; print('started')"]
    assert hooks.run("--", *job, PYTHONPATH=str(comm_python)) == "started\n"
    cause = "deep_ep.Buffer: ModuleNotFoundError: No module named 'torch'"
    hooks.fails(cause, *job, USING_UEP="1", PYTHONPATH=str(comm_python))


def test_the_turbo_backend_takes_at_most_32_cus(hooks):
    job = "true --use_turbo_deepep {} --expert-model-parallel-size={} --turbo_deepep_num_cu {}"
    hooks.fails("turbo_deepep_num_cu is 64.*at most 32", *job.format("true", 16, 64).split())
    for settings in [("true", 16, 32), ("true", 8, 64), ("False", 16, 64)]:
        hooks.run("--", *job.format(*settings).split())
    hooks.install_deep_ep()
    hooks.run("--", *job.format("true", 16, 64).split(), USING_UEP="1")


def test_user_buffers_force_nvls(hooks):
    for job in ["true ddp.nccl_ub=True", "true --nccl-ub", "true --use-nccl-ub --lr 1"]:
        assert hooks.changes("--", *job.split())["NCCL_CTA_POLICY"] == "1"
    assert "NCCL_CTA_POLICY" not in hooks.changes("--", "true", "--nccl_ub", "false")
    assert hooks.changes(NCCL_UB="1", NCCL_NVLS_ENABLE="0")["NCCL_NVLS_ENABLE"] == "1"
    hooks.warns("NCCL_NVLS_ENABLE was 0, and is now 1: .*memory; --env NCCL_NVLS_ENABLE=VALUE")


def test_deterministic_forces_its_values(hooks):
    found = hooks.changes(PRIMUS_DETERMINISTIC="1", NCCL_ALGO="Tree")
    assert variables("NCCL_ALGO=Ring TORCH_COMPILE_DISABLE=1").items() <= found.items()


@pytest.mark.parametrize(
    ("packages", "backend", "said"),
    [
        ("torch-2.10.0+xpu", "xccl", ""),
        ("torch-2.5.1 oneccl_bindings_for_pytorch-2.5.0", "ccl", ""),
        ("torch-2.8.0 oneccl_bindings_for_pytorch-2.5.0", "ccl", "torch-ccl is left over"),
        ("torch-2.7.1+xpu", None, "PyTorch 2.7.1.xpu has no xccl"),
    ],
)
def test_intel_gpus_get_the_backend_that_deepspeed_takes(hooks, packages, backend, said):
    hooks.on(nodes.intel)
    hooks.install_python(*packages.split())
    if not backend:
        hooks.fails(said)
        return
    assert hooks.changes()["PRIMUS_XPU_BACKEND"] == backend
    assert said in hooks.said if said else hooks.said == ""


def test_a_low_locked_memory_limit_stops_a_job_of_several_nodes(hooks):
    hooks.on(nodes.mi300x_broadcom).write("proc/self/limits", nodes.LIMITS.format(8 << 20))
    hooks.changes()
    hooks.warns("locked-memory limit is 8 MiB")
    hooks.fails("locked-memory limit is 8 MiB.*--ulimit memlock=-1", **TWO_NODES)


def test_a_small_shm_is_reported(hooks):
    need_root("mount a tmpfs")
    shm = hooks.on(nodes.mi300x_ainic).root / "dev/shm"
    script = f'mkdir {shm}; mount -t tmpfs -o size=64m shm {shm}; exec "$@"'
    hooks.project.launcher = ["unshare", "--mount", "sh", "-ec", script, "sh"]
    hooks.changes()
    hooks.warns("/dev/shm has 64 MiB free.*--shm-size")


def test_gpus_that_the_job_cannot_use_are_reported(hooks):
    node = hooks.on(nodes.h100_infiniband)
    hooks.changes(CUDA_VISIBLE_DEVICES="8")
    hooks.warns("CUDA_VISIBLE_DEVICES=8 names none of this node's 8 GPUs")
    for device in node.root.glob("dev/nvidia*"):
        device.unlink()
    assert "GPUS_PER_NODE" not in hooks.changes()
    hooks.warns("the job may open none of them")
    shutil.rmtree(node.root / "proc/driver")
    hooks.fails("nvidia GPUs, and their driver is not loaded")


def test_a_nested_call_sees_what_a_launch_script_has_changed(hooks):
    hooks.on(nodes.mi300x_broadcom)
    hooks.install_deep_ep()
    again = [hooks.project.tool, *hooks.words("--", "printenv", BACKEND, "UCCL_SOCKET_IFNAME")]
    script = 'export USING_UEP=1 MASTER_ADDR=10.1.0.1; exec "$@"'
    assert hooks.run("--", "sh", "-c", script, "sh", *again).split() == ["DEEP_EP", "eno1"]
    hooks.run("--", *again, USING_UEP="1", MASTER_ADDR="10.1.0.1")
    assert hooks.said.count("without ENABLE_NUMA_BINDING") == 1


def test_a_slow_management_port_is_no_part_of_the_fabric(hooks):
    for index in range(2):
        hooks.node.add_port(f"mlx5_{index}", gids=nodes.roce_gids())
    hooks.node.add_port("mlx5_bond_0", gids=nodes.roce_gids("::ffff:10.1.0.7"), gbps=25)
    assert hooks.changes()["NCCL_IB_HCA"] == exact_list("mlx5_", range(2))


def test_a_console_chip_is_no_gpu(hooks):
    hooks.node.add_pci("0000:03:00.0", 0x1002, 0x515E, 0x030000)
    assert "GPUs: none" in hooks.run("--explain")
