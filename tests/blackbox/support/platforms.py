"""Small programs and bases for both CPUs, and an emulator that only the test's commands see."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from .bases import busybox_tar
from .image import Image, put_blob, put_image, put_index, tar_of
from .shell import need_root, program, sh

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
BOTH = "--platform=linux/amd64,linux/arm64"
AMD64, ARM64 = "--platform=linux/amd64", "--platform=linux/arm64"
# Each writes its CPU's name, and exits.
ASSEMBLY = {
    "amd64": """mov $1, %edi; lea name(%rip), %rsi; mov $6, %edx; mov $1, %eax; syscall
                xor %edi, %edi; mov $60, %eax; syscall""",
    "arm64": """mov x0, 1; adr x1, name; mov x2, 6; mov x8, 64; svc 0
                mov x0, 0; mov x8, 93; svc 0""",
}


def need_amd64_host():
    if os.uname().machine != "x86_64":
        pytest.skip("the test takes arm64 for the foreign CPU")


def need_private_emulation():
    need_amd64_host()
    program("qemu-aarch64-static")
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 7):
        pytest.skip("a user namespace has its own binfmt_misc only from Linux 6.7 on")


def cpu_program(folder, cpu):
    path = folder / f"cpu-{cpu}"
    text = f'.globl _start\n_start: {ASSEMBLY[cpu]}\nname: .ascii "{cpu}\\n"\n'
    flags = [f"--target={MACHINES[cpu]}-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld"]
    sh("clang-22", *flags, "-x", "assembler", "-", "-o", path, input=text)
    return path.read_bytes()


def write_index(layout, tars_by_cpu):
    entries = [put_image(layout, tars, cpu, Env=["PATH=/bin"]) for cpu, tars in tars_by_cpu.items()]
    index = json.dumps({"schemaVersion": 2, "manifests": entries}).encode()
    return put_index(layout, put_blob(layout, index, "index.v1+json"))


def write_two_bases(layout, programs):
    """Each has its own /usr/bin/cpu. The shell is the host's, so that no network is needed."""
    shell = busybox_tar()
    own = {
        cpu: tar_of({"usr/bin/cpu": {"data": data, "mode": 0o755}})
        for cpu, data in programs.items()
    }
    return write_index(layout, {cpu: [shell, tar] for cpu, tar in own.items()})


def images_of(layout, digest):
    """The images of an index by CPU. skopeo chooses each, and checks its blobs."""
    (top,) = json.loads((layout / "index.json").read_text())["manifests"]
    assert (top["digest"], top["mediaType"]) == (digest, "application/vnd.oci.image.index.v1+json")
    index = json.loads((layout / "blobs/sha256" / digest[7:]).read_text())
    images = {}
    for entry in index["manifests"]:
        cpu = entry["platform"]["architecture"]
        copy = layout.with_name(f"{digest[7:19]}-{cpu}")
        choice = ["--insecure-policy", f"--override-arch={cpu}"]
        sh("skopeo", *choice, "copy", f"oci:{layout}", f"oci:{copy}:latest")
        image = images[cpu] = Image(copy)
        assert (image.digest, image.config["architecture"]) == (entry["digest"], cpu)
    return images


@contextlib.contextmanager
def emulation(with_qemu=True):
    """Yields the words that run a command in a user namespace with a binfmt_misc of its own."""
    need_root("map many ids into a user namespace")
    need_private_emulation()
    holder = ["unshare", "--user", "--mount", "sh", "-c", "echo; read line"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        # With every id mapped, runc would take itself for the host's root.
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{process.pid}", name).write_text("0 0 65536\n")
        enter = [program("nsenter"), f"--target={process.pid}", "--user"]
        script = "mount -t binfmt_misc none /proc/sys/fs/binfmt_misc"
        if with_qemu:
            script += "; cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register"
        sh(*enter, "--mount", "sh", "-ec", script)
        # runc mounts sysfs, which takes a network namespace that the user namespace owns.
        yield [*enter, program("unshare"), "--mount", "--net"]
