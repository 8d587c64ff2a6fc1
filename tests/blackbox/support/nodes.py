"""Trees for --sysroot. They follow the kernel's sysfs-class-infiniband, sysfs-bus-pci and
sysfs-devices-node under Documentation/ABI, and what amdkfd and NVIDIA's driver print."""

import ipaddress
import os

GPU_BUSES = [0x05, 0x26, 0x46, 0x65, 0x85, 0xA6, 0xC6, 0xE5]
NIC_VENDORS = {"mlx5_": 0x15B3, "bnxt_re": 0x14E4, "ionic_": 0x1DD8, "rdmap": 0x1D0F}
LIMITS = """\
Limit                     Soft Limit           Hard Limit           Units
Max locked memory         {0:<20} {0:<20} bytes
"""
# 10.1.0.0/16 is on eno1, and the default route on eno2.
ROUTES = """\
Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\tMTU\tWindow\tIRTT
eno2\t00000000\t0100A8C0\t0003\t0\t0\t100\t00000000\t0\t0\t0
eno1\t0000010A\t00000000\t0001\t0\t0\t0\t0000FFFF\t0\t0\t0
"""


def roce_gids(*addresses):
    """The kernel lists each address twice, after the link-local one."""
    kinds = ("IB/RoCE v1", "RoCE v2")
    return [(one, kind) for one in ("fe80::690:81ff:fe2a:1", *addresses) for kind in kinds]


class Node:
    """Two sockets, with half of the GPUs on each."""

    gid_slots = 32

    def __init__(self, root):
        self.root, self.ports = root, 0
        self.bridges = {}  # those above a device, from the root port down
        for number, cpus in enumerate(["0-47,96-143", "48-95,144-191"]):
            self.set_numa_node(number, cpus, ["10 32", "32 10"][number])
        self.write("sys/devices/system/node/has_memory", "0-1")
        self.write("proc/self/limits", LIMITS.format("unlimited"))
        self.write("proc/net/route", ROUTES)
        for name in ("lo", "eno1", "eno2"):
            self.write(f"sys/class/net/{name}/operstate", "up")
        self.write("dev/null", "")
        self.add_pci("0000:02:00.0", 0x1A03, 0x2000, 0x030000)  # the BMC's display

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")

    def link(self, name, target):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.path.relpath(self.root / target, path.parent))

    def set_numa_node(self, number, cpus, distances, kilobytes=1 << 30):
        folder = f"sys/devices/system/node/node{number}"
        self.write(f"{folder}/cpulist", cpus)
        self.write(f"{folder}/distance", distances)
        self.write(f"{folder}/meminfo", f"Node {number} MemTotal:       {kilobytes} kB")

    def add_pci(self, address, vendor, device, kind):
        above = self.bridges.get(address, [])
        folder = "/".join([f"sys/devices/pci{[*above, address][0][:7]}", *above, address])
        self.write(f"{folder}/vendor", f"{vendor:#06x}")
        self.write(f"{folder}/device", f"{device:#06x}")
        self.write(f"{folder}/class", f"{kind:#08x}")
        self.write(f"{folder}/numa_node", int(address[5:7], 16) >> 7)
        self.link(f"sys/bus/pci/devices/{address}", folder)
        return folder

    def add_amd_gpus(self, version=90402):
        topology = "sys/class/kfd/kfd/topology/nodes"
        for socket in range(2):
            self.write(
                f"{topology}/{socket}/properties", "cpu_cores_count 96\ngfx_target_version 0"
            )
        for index, bus in enumerate(GPU_BUSES):
            self.add_pci(f"0000:{bus:02x}:00.0", 0x1002, 0x74A1, 0x120000)
            fields = {"cpu_cores_count": 0, "simd_count": 1216, "gfx_target_version": version}
            fields |= {"location_id": bus << 8, "domain": 0, "drm_render_minor": 128 + index}
            fields |= {"unique_id": 0xABC0 + index}
            text = "\n".join(f"{name} {value}" for name, value in fields.items())
            self.write(f"{topology}/{index + 2}/properties", text)
            self.write(f"dev/dri/renderD{128 + index}", "")
        self.write("dev/kfd", "")
        self.write("sys/module/amdgpu/version", "6.12.12")
        return self

    def add_nvidia_gpus(self, driver="580.65.06"):
        for index, bus in enumerate(GPU_BUSES):
            address = f"0000:{bus:02x}:00.0"
            self.add_pci(address, 0x10DE, 0x2330, 0x030200)
            self.write(
                f"proc/driver/nvidia/gpus/{address}/information",
                f"Model: \t\t NVIDIA H100 80GB HBM3\nGPU UUID: \t GPU-{index}f3a9c10-5d2e\n"
                f"Bus Location: \t {address}\nDevice Minor: \t {index}\nGPU Excluded:\t No",
            )
            self.write(f"dev/nvidia{index}", "")
        self.write("sys/module/nvidia/version", driver)
        return self

    def add_intel_gpus(self):
        for index, bus in enumerate(GPU_BUSES[2:6]):
            folder = self.add_pci(f"0000:{bus:02x}:00.0", 0x8086, 0x0BDA, 0x038000)
            self.write(f"{folder}/drm/renderD{128 + index}/dev", f"226:{128 + index}")
            self.write(f"dev/dri/renderD{128 + index}", "")
        return self

    def add_port(self, name, link="Ethernet", gids=(), state="4: ACTIVE", gbps=400, vendor=None):
        vendor = vendor or next(one for key, one in NIC_VENDORS.items() if name.startswith(key))
        pci = self.add_pci(f"0001:{self.ports:02x}:00.0", vendor, 0x1021, 0x020000)
        self.write(f"{pci}/infiniband_verbs/uverbs{self.ports}/ibdev", name)
        self.write(f"dev/infiniband/uverbs{self.ports}", "")
        self.ports += 1
        device = f"{pci}/infiniband/{name}"
        port = f"{device}/ports/1"
        self.write(f"{port}/state", state)
        self.write(f"{port}/link_layer", link)
        self.write(f"{port}/rate", f"{gbps} Gb/sec (4X NDR)")
        for index in range(self.gid_slots):
            address, kind = gids[index] if index < len(gids) else ("::", None)
            packed = ipaddress.IPv6Address(address).packed
            self.write(f"{port}/gids/{index}", packed.hex(":", 2))
            # An unused slot's type cannot be read, and neither can a folder.
            if kind:
                self.write(f"{port}/gid_attrs/types/{index}", kind)
            else:
                (self.root / f"{port}/gid_attrs/types/{index}").mkdir(parents=True)
        self.link(f"{device}/device", pci)
        self.link(f"sys/class/infiniband/{name}", device)
        return self


def mi300x_ainic(root):
    node = Node(root).add_amd_gpus()
    for index in range(8):
        gids = [("fe80::690:81ff:fe2a:1", "RoCE v2"), (f"::ffff:10.2.{index}.7", "RoCE v2")]
        node.add_port(f"ionic_{index}", gids=gids)
    return node.add_port("mlx5_0", gids=roce_gids("::ffff:10.1.0.7"), gbps=100)


def mi300x_broadcom(root):
    node = Node(root).add_amd_gpus()
    for index in range(8):
        node.add_port(f"bnxt_re{index}", gids=roce_gids("fd00::7", f"::ffff:10.2.{index}.7"))
    return node


def h100_infiniband(root):
    """As in a DGX: two of the twelve ports are Ethernet for storage, and two have no cable."""
    node = Node(root).add_nvidia_gpus()
    for index in range(12):
        if index in (1, 7):
            node.add_port(f"mlx5_{index}", gids=roce_gids(f"::ffff:10.1.{index}.7"), gbps=100)
        else:
            state = "1: DOWN" if index in (2, 8) else "4: ACTIVE"
            node.add_port(f"mlx5_{index}", "InfiniBand", [("fe80::1", "IB/RoCE v1")], state)
    return node


def intel(root):
    return Node(root).add_intel_gpus()
