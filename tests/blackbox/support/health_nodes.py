"""Complete sysfs trees for the health check, with PCIe switches, driver bindings and error
counters. They follow the kernel's pci-sysfs.c, amdgpu_ras.c and amdgpu_xgmi.c."""

import json
import shutil

from .nodes import GPU_BUSES, Node, roce_gids

GPUS = [f"0000:{bus:02x}:00.0" for bus in GPU_BUSES]
PCI = "sys/bus/pci/devices"
OPEN_DRIVER = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06  Release Build"
COUNTERS = (
    "link_downed link_error_recovery local_link_integrity_errors symbol_error port_rcv_errors"
)
RAS_BLOCKS = "umc sdma gfx mmhub pcie_bif hdp xgmi_wafl"
NVIDIA_SMI = """\
#!/usr/bin/python3 -SE
import json, sys, time

gpus = json.load(open(sys.argv[0] + ".json"))
print(*sys.argv[1:], file=open(sys.argv[0] + ".calls", "a"), flush=True)
for index, gpu in enumerate(gpus):
    time.sleep(gpu.get("hangs", 0))
    if "says" in gpu:
        print(gpu["says"])
    elif sys.argv[1:] == ["nvlink", "--status"]:
        print(f"GPU {index}: NVIDIA H100 80GB HBM3 (UUID: {gpu['uuid']})")
        if not gpu["links"]:
            print("NVML: Unable to retrieve NVLink information as all links are inActive")
        for link in range(18 if gpu["links"] else 0):
            print(f"\\t Link {link}:", "26.562 GB/s" if link < gpu["links"] else "<inactive>")
    else:
        print(*(gpu[name] for name in sys.argv[1].split("=")[1].split(",")), sep=", ")
"""


class HealthNode(Node):
    """Each GPU shares a PCIe switch with its rail."""

    gid_slots = 4

    def __init__(self, root, has_switch_inside=False):
        super().__init__(root)
        self.write("proc/sys/kernel/osrelease", "6.8.0-60-generic")
        for index, bus in enumerate(GPU_BUSES):
            hops = [f"0002:{bus:02x}:{slot:02x}.0" for slot in range(6)]
            root_port, upstream, to_gpu, to_nic, *inside = hops
            way = [root_port, upstream, to_gpu, *inside * has_switch_inside]
            self.bridges[to_nic] = way[:2]
            self.bridges |= {one: way[:depth] for depth, one in enumerate([*way, GPUS[index]])}
            self.bridges[f"0001:{index:02x}:00.0"] = [*way[:2], to_nic]
            for bridge in [*way, to_nic]:
                self.add_pci(bridge, 0x1000, 0xC030, 0x060400)

    def add_pci(self, address, vendor, device, kind):
        folder = super().add_pci(address, vendor, device, kind)
        for end in ("current", "max"):
            self.set_link(address, 16, 32, end)
        self.write(f"{folder}/power/runtime_status", "active")
        return folder

    def set_link(self, address, width=16, speed=32, end="current"):
        self.write(f"{PCI}/{address}/{end}_link_width", width)
        self.write(f"{PCI}/{address}/{end}_link_speed", f"{speed:.1f} GT/s PCIe")

    def bind(self, address, driver):
        link = self.root / PCI / address / "driver"
        link.unlink(missing_ok=True)
        if driver:
            link.symlink_to(f"../../../bus/pci/drivers/{driver}")

    def add_rail(self, name, *arguments, **keys):
        self.add_port(name, *arguments, **keys)
        self.write(f"sys/class/infiniband/{name}/fw_ver", "28.39.1002")
        for counter in COUNTERS.split():
            self.write(f"sys/class/infiniband/{name}/ports/1/counters/{counter}", 1)

    def hide_gpu(self, index, driver):
        """Takes the GPU out of its driver's list, and binds it to `driver`."""
        self.bind(GPUS[index], driver)
        for name in (
            f"proc/driver/nvidia/gpus/{GPUS[index]}",
            f"sys/class/kfd/kfd/topology/nodes/{index + 2}",
        ):
            shutil.rmtree(self.root / name, ignore_errors=True)
        (self.root / f"dev/nvidia{index}").unlink(missing_ok=True)
        self.tell_nvidia_smi(index, None)

    def tell_nvidia_smi(self, index, fields):
        """Changes what the fake nvidia-smi reports for a GPU. None leaves the GPU out."""
        self.nvml[index] = fields and self.nvml[index] | fields
        self.write("bin/nvidia-smi.json", json.dumps([one for one in self.nvml if one]))


def hgx(root):
    """Two storage ports are as fast as the eight rails, and one more port has no cable."""
    node = HealthNode(root).add_nvidia_gpus()
    for index in range(11):
        node.add_rail(
            f"mlx5_{index}", "InfiniBand", state="1: DOWN" if index == 10 else "4: ACTIVE"
        )
    node.write("proc/driver/nvidia/version", OPEN_DRIVER)
    node.write("bin/nvidia-smi", NVIDIA_SMI)
    (root / "bin/nvidia-smi").chmod(0o755)
    node.nvml = [{}] * 8
    for index, address in enumerate(GPUS):
        node.bind(address, "nvidia")
        fields = dict.fromkeys(["pci.bus_id", "gpu_bus_id"], f"0000{address.upper()}")
        fields |= {f"retired_pages.{name}": "[N/A]" for name in ("pending", "sbe", "dbe")}
        fields |= {f"remapped_rows.{name}": 0 for name in ("uncorrectable", "pending", "failure")}
        fields |= {"ecc.errors.uncorrected.volatile.total": 0, "mig.mode.current": "Disabled"}
        node.tell_nvidia_smi(index, fields | {"uuid": f"GPU-{index}f3a9c10-5d2e", "links": 18})
    return node


def mi300x(root):
    node = HealthNode(root, has_switch_inside=True).add_amd_gpus()
    node.nvml = [None] * 8
    for index, address in enumerate(GPUS):
        node.add_rail(f"bnxt_re{index}", gids=roce_gids(f"::ffff:10.2.{index}.7"))
        node.bind(address, "amdgpu")
        for block in RAS_BLOCKS.split():
            node.write(f"{PCI}/{address}/ras/{block}_err_count", "ue: 0\nce: 3")
        node.write(f"{PCI}/{address}/ras/gpu_vram_bad_pages", "0x00000001 : 0x00001000 : R")
        links = ["00" if peer == index else "01" for peer in range(8)]
        node.write(f"{PCI}/{address}/xgmi_num_links", " ".join(links))
    return node
