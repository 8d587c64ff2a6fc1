"""The passive health check, on model nodes with planted faults."""

import json
import re
import shutil
import socket
import subprocess

import pytest
from support import health_nodes, nodes
from support.health_nodes import GPUS, PCI, hgx, mi300x
from support.hooks import TWO_NODES
from support.shell import sh, wait_until
from support.slurm import run_slurm

HOST = socket.gethostname()
GPU, NIC, PORT = GPUS[5], "0001:05:00.0", "sys/class/infiniband/mlx5_5/ports/1"
ECC = "ecc.errors.uncorrected.volatile.total"
KFD = "sys/class/kfd/kfd/topology/nodes"


def on(hooks, make):
    node = hooks.on(make)
    hooks.env["PATH"] = f"{node.root}/bin:{hooks.env['PATH']}"
    return node


def health(hooks, *words, code=0):
    hooks.project.env = hooks.env
    return hooks.project.call("hook", "health", "--sysroot", hooks.node.root, *words, code=code)


def result(hooks, *words, code=0):
    return json.loads(health(hooks, "--json", *words, code=code))


def put(name, text):
    return lambda node: node.write(name, text)


def smi(fields):
    return lambda node: node.tell_nvidia_smi(5, fields)


def idle(node):
    for address in GPUS[1:]:
        node.set_link(node.bridges[address][-2], 16, 32 if len(node.bridges[address]) == 3 else 2.5)
        node.set_link(address, 16, 2.5)
    node.set_link(GPUS[1], 1, 2.5)
    node.write(f"{PCI}/{GPUS[1]}/power/runtime_status", "suspended")


def narrow_slots(node):
    for address in (GPU, NIC):
        node.set_link(address, 8, 16)
        node.set_link(node.bridges[address][-1], 8, 16, "max")


def cloud(node):
    """The host has slower slots than the cards, and the hypervisor's bridges hide that."""
    for address, above in node.bridges.items():
        if address.startswith("0002"):
            node.write(f"{PCI}/{address}/vendor", "0x1b36")
            node.set_link(address, 1, 2.5)
        else:
            node.set_link(address, 16, 16)
            node.set_link(above[-1], 32, 32, "max")


def nvidia_container(node):
    for index in range(2, 8):
        node.hide_gpu(index, "nvidia")


def amd_cgroup(node):
    for index in range(4, 10):
        (node.root / KFD / f"{index}/properties").unlink()
        (node.root / KFD / f"{index}/properties").mkdir()


def vfio(count):
    return lambda node: [node.hide_gpu(index, "vfio-pci") for index in range(count)]


HEALTHY = {
    "hgx": (hgx, None),
    "mi300x": (mi300x, None),
    "bare h100": (nodes.h100_infiniband, None),
    "bare mi300x": (nodes.mi300x_ainic, None),
    "intel": (nodes.intel, None),
    "no gpu": (nodes.Node, None),
    "idle hgx": (hgx, idle),
    "idle mi300x": (mi300x, idle),
    "narrow slots": (hgx, narrow_slots),
    "cloud": (hgx, cloud),
    "container": (hgx, nvidia_container),
    "cgroup": (mi300x, amd_cgroup),
    "some for vfio": (hgx, vfio(4)),
    "all for vfio": (mi300x, vfio(8)),
    "console": (hgx, lambda node: node.add_pci("0000:03:00.0", 0x10DE, 0x1CB3, 0x030000)),
    "mig": (hgx, smi({"mig.mode.current": "Enabled", "links": 0})),
}


@pytest.mark.parametrize(("make", "change"), HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_node_raises_no_alarm(hooks, make, change):
    node = on(hooks, make)
    if change:
        change(node)
    assert result(hooks)["findings"] == []
    assert (hooks.run("--", "echo", "started", **TWO_NODES), hooks.said) == ("started\n", "")


BAD_PAGES = f"{PCI}/{GPU}/ras/gpu_vram_bad_pages"
LOST = f"Unable to determine the device handle for GPU5: {GPU.upper()}: Unknown Error"
BROKEN = [
    (hgx, lambda node: node.hide_gpu(5, None), GPU, "not in the driver, which has 7 of 8"),
    (mi300x, lambda node: node.hide_gpu(5, "amdgpu"), GPU, "not in the driver"),
    (hgx, lambda node: (node.root / PCI / GPU).unlink(), GPU, "has left the bus"),
    (hgx, lambda node: node.set_link(GPU, 63), GPU, "fallen off the PCIe bus"),
    (hgx, lambda node: node.set_link(GPU, 4), GPU, "link of x4, in place of x16"),
    (mi300x, lambda node: node.set_link("0002:a6:04.0", 4), GPU, "x4 at 0002:a6:04.0"),
    (hgx, lambda node: node.set_link(NIC, 2), "mlx5_5:1", f"x2 at {NIC}"),
    (hgx, smi({ECC: 2}), GPU, "2 uncorrected ECC"),
    (hgx, smi({"remapped_rows.failure": "Yes"}), GPU, "failed to remap"),
    (hgx, smi({"says": LOST}), GPU, "does not answer"),
    (hgx, smi(None), GPU, "nvidia-smi does not list it"),
    (mi300x, put(f"{PCI}/{GPU}/ras/umc_err_count", "ue: 2\nce: 0"), GPU, "2 uncorrected ECC"),
    (mi300x, put(f"{PCI}/{GPU}/ras/aca_gfx", "ue: 1\nce: 0\nde: 0"), GPU, "block gfx"),
    (mi300x, put(BAD_PAGES, "0x00000002 : 0x00001000 : F"), GPU, "could not be retired"),
]
DOUBTFUL = [
    (hgx, lambda node: node.set_link(GPU, 8), GPU, "link of x8"),
    (hgx, lambda node: node.set_link(GPU, 16, 8), GPU, "8 GT/s, in place of 32"),
    (hgx, lambda node: node.set_link(NIC, 16, 2.5), "mlx5_5:1", "2.5 GT/s"),
    (hgx, smi({"links": 17}), GPU, "17 active NVLink links"),
    (hgx, smi({"links": 0}), GPU, "0 active NVLink links"),
    (hgx, smi({"remapped_rows.pending": 1}), GPU, "waits for a reset"),
    (hgx, smi({"retired_pages.sbe": 50, "retired_pages.dbe": 11}), GPU, "61 retired pages"),
    (mi300x, put(BAD_PAGES, "0x00000002 : 0x00001000 : P"), GPU, "wait to be retired"),
    (mi300x, put(f"{PCI}/{GPU}/xgmi_num_links", "01 01 01 00 01 00 01 01"), GPU, "6 active xGMI"),
    (mi300x, put(f"{PCI}/{GPU}/ras/xgmi_wafl_err_count", "ue: 1\nce: 0"), GPU, "its xGMI links"),
    (hgx, put(f"{PORT}/state", "1: DOWN"), "mlx5_5:1", "DOWN"),
    (hgx, put(f"{PORT}/state", "2: INIT"), "mlx5_5:1", "INIT"),
    (hgx, put(f"{PORT}/rate", "200 Gb/sec (2X NDR)"), "mlx5_5:1", "200 Gb/s"),
    (hgx, put(f"{PORT}/rate", "100 Gb/sec (1X NDR)"), "mlx5_5:1", "100 Gb/s"),
    (hgx, put(f"{PORT}/counters/symbol_error", 65535), "mlx5_5:1", "symbol_error at 65535"),
    (hgx, put("proc/sys/kernel/osrelease", "5.4.0"), "", "load nvidia_peermem"),
]
FAULTS = [("broken", *one) for one in BROKEN] + [("warning", *one) for one in DOUBTFUL]


@pytest.mark.parametrize(
    ("severity", "make", "plant", "device", "words"), FAULTS, ids=[one[-1] for one in FAULTS]
)
def test_a_fault_is_named_with_its_node_and_device(hooks, severity, make, plant, device, words):
    plant(on(hooks, make))
    code = int(severity == "broken")
    found = result(hooks, code=code)
    (finding,) = found["findings"]
    assert (found["host"], found["status"], finding["device"]) == (HOST, severity, device)
    assert words in finding["message"]
    assert hooks.run("--", "echo", "started", code=code, **TWO_NODES) == "started\n" * (1 - code)
    assert re.search(f"on {HOST} .*{device}.*{words}", hooks.said), hooks.said


def test_an_older_kernel_shows_xgmi_links_in_the_topology(hooks):
    node = on(hooks, nodes.mi300x_broadcom)
    for index in range(8):
        for link in range(1 if index == 5 else 7):
            node.write(f"{KFD}/{index + 2}/io_links/{link}/properties", f"type {11 if link else 2}")
    assert [one["device"] for one in result(hooks)["findings"]] == [GPU]


def test_only_a_job_that_needs_a_broken_gpu_is_stopped(hooks):
    node = on(hooks, mi300x)
    node.write(f"{PCI}/{GPU}/ras/umc_err_count", "ue: 2\nce: 0")
    node.hide_gpu(7, None)
    hooks.run("--", "true", ROCR_VISIBLE_DEVICES="0,1", SLURM_GPUS_ON_NODE="2")
    hooks.warns(f"GPU {GPU} has had 2")
    hooks.warns(f"GPU {GPUS[7]} is on the bus")
    hooks.fails(f"error: .*{GPU} has had 2.*--skip health", ROCR_VISIBLE_DEVICES="4,5")
    hooks.run("--skip", "health", "--", "true")


def test_the_gpus_that_are_asked_for_are_counted(hooks):
    on(hooks, hgx).hide_gpu(7, None)
    (hooks.node.root / PCI / GPUS[7]).unlink()
    hooks.fails("Slurm has given the job 8 GPUs here, and the driver has 7", SLURM_GPUS_ON_NODE="8")
    hooks.changes("--", "torchrun", "--nproc_per_node=8", "train.py")
    hooks.warns("start 8 ranks, and the number of visible GPUs is 7")
    hooks.changes(GPUS_PER_NODE="8")
    hooks.warns("GPUS_PER_NODE is 8")


def test_nvidia_smi_is_asked_by_one_task_and_may_fail(hooks):
    node = on(hooks, hgx)
    hooks.changes(LOCAL_RANK="1")
    assert result(hooks, "--sysfs-only")["unchecked"] == [
        "ECC errors, retired memory and NVLink: nvidia-smi was not asked"
    ]
    assert not (node.root / "bin/nvidia-smi.calls").exists()
    node.tell_nvidia_smi(0, {"hangs": 600})
    hooks.changes("--timeout", "1s")
    hooks.warns("nvidia-smi gives no answer: it has not finished within 1 s")
    node.write("bin/nvidia-smi", "#!/bin/sh\necho Failed to initialize NVML: mismatch; exit 18")
    (finding,) = result(hooks)["findings"]
    assert (finding["severity"], finding["check"]) == ("warning", "vendor_tool")
    assert finding["message"].endswith("it says: Failed to initialize NVML: mismatch")


def test_a_node_is_held_to_the_record_of_a_good_one(hooks):
    node = on(hooks, hgx)
    health(hooks, "--record", node.root / "etc/primusbuild/node.yaml")
    assert health(hooks).startswith(f"{HOST}: healthy")
    node.write("sys/module/nvidia/version", "590.1")
    (finding,) = result(hooks)["findings"]
    assert (finding["severity"], finding["check"]) == ("warning", "expected")
    assert finding["message"].startswith("gpu.driver is 590.1, and ")
    node.tell_nvidia_smi(5, {"links": 16})
    node.write(f"{PORT}/state", "1: DOWN")
    hooks.fails(rf"{GPU} has gpu.links 16, and \S*node.yaml:7 asks for 18.*rdma.count is 7")
    node.tell_nvidia_smi(5, {ECC: 1})
    health(hooks, "--record", "bad.yaml", code=1)
    assert not (hooks.project.dir / "bad.yaml").exists()


def test_a_container_with_some_gpus_meets_the_record_of_its_node(hooks):
    node = on(hooks, hgx)
    health(hooks, "--record", "good.yaml")
    nvidia_container(node)
    shutil.rmtree(node.root / "dev/infiniband")
    hooks.run("--expect", "good.yaml", "--", "true")
    assert hooks.said == ""


def test_a_site_writes_what_a_node_must_have(hooks):
    on(hooks, mi300x)
    text = (
        "\ufeffhealth: 1\n\nmust:\n  gpu.count: 4\n  gpu.driver: 5.*, 6.12.*\n  rdma.link: roce\n"
    )
    hooks.project.write("site.yaml", text.replace("\n", "\r\n"))
    assert result(hooks, "--expect", "site.yaml")["findings"] == []
    hooks.project.write("site.yaml", text + "  rdma.gbps: 800\n")
    assert "bnxt_re7:1 has rdma.gbps 400" in health(hooks, "--expect", "site.yaml", code=1)
    for wrong, cause in [
        ("must: {}", 'starts with "health: 1"'),
        ("health: 2", "reads health format 1"),
        ("health: 1\nmust: {gpu.cuont: 8}", "site.yaml:2:8: .*did you mean gpu.count"),
        ("health: 1\nmust: {gpu.pcie_width: x16}", "least number"),
        ("health: 1\ngpu.count: 8", "expected must or should"),
    ]:
        hooks.project.write("site.yaml", wrong)
        health(hooks, "--expect", "site.yaml", code=2)
        assert re.search(cause, hooks.said)


def test_results_are_kept_by_the_command_and_by_the_hook(hooks):
    node, folder = on(hooks, mi300x), hooks.project.dir / "kept"
    health(hooks, "--results", folder)
    assert (
        f'primusbuild_health_ok{{host="{HOST}"}} 1\n'
        in (folder / f"{HOST}.health.prom").read_text()
    )
    for block in ("umc", "gfx"):
        node.write(f"{PCI}/{GPU}/ras/{block}_err_count", "ue: 2\nce: 0")
    hooks.fails("ECC", PRIMUSBUILD_RESULTS_DIR=str(folder))
    assert sorted(one.name for one in folder.iterdir()) == [
        f"{HOST}.health.{end}" for end in ("json", "prom")
    ]
    kept = json.loads((folder / f"{HOST}.health.json").read_text())
    assert (kept["health"], kept["status"], kept["inventory"]["gpu.count"]) == (1, "broken", "8")
    lines = (folder / f"{HOST}.health.prom").read_text().splitlines()
    samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
    assert len(dict(samples)) == len(samples)
    assert all(
        re.fullmatch(r'primusbuild_health_\w+\{(\w+="[^"]*",?)+\}', one) for one, _ in samples
    )
    labels = f'host="{HOST}",severity="broken",check="ecc",device="{GPU}"'
    assert dict(samples)[f"primusbuild_health_findings{{{labels}}}"] == "2"
    hooks.run("--", "true", PRIMUSBUILD_RESULTS_DIR="/dev/null/kept", ROCR_VISIBLE_DEVICES="0")
    hooks.warns("the result is not kept")


def test_comm_check_is_given_the_inventory_and_the_settings_of_nccl_conf(hooks, tool):
    """The static program starts the primuscomm that lies beside it."""
    node = on(hooks, mi300x)
    program = shutil.copy(
        tool.parent / "../share/primusbuild/primusbuild-node", node.root / "primusbuild"
    )
    node.write(
        "primuscomm", '#!/bin/sh\necho "$NCCL_IB_HCA,$NCCL_IB_TC"; echo "$PRIMUSCOMM_INVENTORY"'
    )
    (node.root / "primuscomm").chmod(0o755)
    node.write(".nccl.conf", "NCCL_IB_HCA==bnxt_re1\nNCCL_IB_TC=41")
    env = hooks.env | {"HOME": str(node.root)}
    assert re.match(r"=bnxt_re1,41\n(.*\n)*gpu.count=\d", sh(program, "comm", "check", env=env))
    assert sh(program, "comm", "check", env=env | {"PRIMUSCOMM_INVENTORY": "a=b"}).endswith("\na=b")
    hooks.site({"10-check.yaml": "hook: 1\nsteps: [{do: comm_check}]"})
    hooks.project.tool = program
    hooks.changes(HOME=str(node.root))
    expected = """=bnxt_re1,41 gpu.count=8 gpu.driver=6.12.12 gpu.links=7 gpu.model=1002:74a1
        gpu.pcie_width=16 gpudirect=dma-buf rdma.count=8 rdma.firmware=28.39.1002 rdma.gbps=400
        rdma.link=RoCE rdma.pcie_width=16"""
    assert hooks.said.split() == expected.split()


@pytest.mark.extended
@pytest.mark.parametrize("setting", ["Prolog", "HealthCheckInterval=1\nHealthCheckProgram"])
def test_slurm_drains_a_broken_node_with_the_reason(scratch, servers, tool, setting):
    for name in ("gpu09", "gpu10"):
        node = health_nodes.mi300x(scratch / name)
    script = tool.parent / "../share/primusbuild/slurm/primusbuild-health"
    config, wrapper = scratch / "slurm/slurm.conf", scratch / "check"
    wrapper.write_text(
        f"#!/bin/sh\nexport SLURM_CONF={config}\n"
        f"exec {script} --sysroot {scratch}/$SLURMD_NODENAME --results {scratch}/kept\n"
    )
    wrapper.chmod(0o755)
    login = servers.enter_context(run_slurm(scratch / "slurm", f"{setting}={wrapper}\n"))
    node.write(f"{PCI}/{GPU}/ras/umc_err_count", "ue: 2\nce: 0")
    if setting == "Prolog":
        assert sh(*login, "srun", "--nodelist=gpu09", "echo", "started") == "started"
        job = [*login, "srun", "--nodelist=gpu10", "echo", "started"]
        assert subprocess.run(job, capture_output=True, timeout=120, check=False).stdout == b""

    def state(name):
        return sh(*login, "sinfo", "--noheader", f"--nodes={name}", "--format=%T %E")

    wait_until(lambda: state("gpu10").startswith("drained"), "the node is drained")
    assert f"primusbuild: GPU {GPU} has had 2 uncorrected ECC errors" in state("gpu10")
    wait_until((scratch / "kept/gpu09.health.json").exists, "the good node has been checked")
    assert "drain" not in state("gpu09")
