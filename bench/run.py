#!/usr/bin/python3
"""Races primusbuild against peers in alternating runs, and prints medians and ratios."""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PODMAN = "podman --root store --runroot state --storage-driver overlay --runtime runc"
PODMAN += " --cgroup-manager cgroupfs --events-backend none"
PODMAN_BUILD = f"{PODMAN} build --layers --isolation chroot --network host --tag app"
PODMAN_BUILD += " --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 ."


def shell(command: str, folder: Path) -> str:
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command}\n{done.stderr}")
    return done.stdout


def race(title: str, commands: dict[str, str], prepare: str, folder: Path, runs: int) -> None:
    """The first command is the one that the others are held against."""
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            shell(f"{prepare}; sync", folder)
            began = time.perf_counter()
            shell(command, folder)
            seconds[name].append(time.perf_counter() - began)
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    ours = next(iter(medians.values()))
    print(title)
    for name, median in medians.items():
        print(f"  {name:<20} {median:7.3f} s  {median / ours:5.1f}x")


def race_packing(tool: Path, data: Path, folder: Path, runs: int) -> None:
    shutil.copytree(data, folder / "data", symlinks=True)
    (folder / "pack.yaml").write_text("recipe: 1\nbase: scratch\nfiles: [{from: data, to: /data}]")
    ours = f"{tool} image --recipe pack.yaml --cache-dir out/cache --output oci:out/image"
    commands = {
        "primusbuild": ours,
        "primusbuild, zstd": f"{ours} --compression zstd",
        "umoci insert": "umoci init --layout out/image && umoci new --image out/image:x"
        " && umoci insert --image out/image:x data /data",
        "tar | pigz": "tar --create data | pigz >out/layer",
    }
    prepare = "rm -rf out; mkdir out"
    size = shell("du -sh --apparent-size --si data", folder).split()[0]
    race(f"One layer of {size}B, empty cache", commands, prepare, folder, runs)
    for name, command in commands.items():
        largest = "find out -name cache -prune -o -type f -printf '%s\\n' | sort -n | tail -1"
        layer = int(shell(f"{prepare}; ({command}) >/dev/null; {largest}", folder))
        print(f"  {name:<20} {layer / 1e6:7.1f} MB")


def race_no_change(tool: Path, folder: Path, runs: int) -> None:
    shell("mkdir -p root/bin && cp /bin/busybox root/bin && ln -s busybox root/bin/sh", folder)
    shell("tar --create --file base.tar -C root . && echo x >site.conf", folder)
    (folder / "app.yaml").write_text(
        "recipe: 1\nbase: rootfs:base.tar\ncomponents: {one: {run: echo x >/made}}\n"
        "files: [{from: site.conf, to: /etc/site.conf}]\n"
    )
    (folder / "Dockerfile").write_text(
        "FROM scratch\nADD base.tar /\nRUN echo x >/made\nCOPY site.conf /etc/site.conf\n"
    )
    (folder / ".dockerignore").write_text("*\n!base.tar\n!site.conf\n")
    commands = {
        "primusbuild": f"{tool} image --recipe app.yaml --cache-dir cache",
        "podman build": PODMAN_BUILD,
    }
    for command in commands.values():
        shell(command, folder)
    race("A small image, nothing changed", commands, "true", folder, runs)


def race_verify(tool: Path, library: Path, folder: Path, runs: int) -> None:
    if not library.exists() or not shutil.which("cuobjdump"):
        print(f"verify is left out: it takes {library}, and cuobjdump on the PATH")
        return
    commands = {
        "primusbuild": f"{tool} verify {library}",
        "cuobjdump": f"cuobjdump -lelf -lptx {library}",
    }
    title = f"The archs in a library of {library.stat().st_size / 1e6:.0f} MB"
    race(title, commands, f"cat {library} >/dev/null", folder, runs)


def race_hooks(tool: Path, folder: Path, runs: int) -> None:
    """No runner of shell hooks can beat 13 empty ones, which is how many Primus has."""
    model = (
        "from support.nodes import *; import sys, pathlib; mi300x_ainic(pathlib.Path(sys.argv[1]))"
    )
    shell(f"python3 -B -c '{model}' {folder}/node", Path(__file__).parent / "../tests/blackbox")
    shell("mkdir empty; for number in $(seq 13); do echo : >empty/$number.sh; done", folder)
    words = "hook run --sysroot node -- true"
    commands = {
        "primusbuild-node": f"{tool}-node {words}",
        "primusbuild": f"{tool} {words}",
        "13 empty bash hooks": "for hook in empty/*; do bash $hook; done",
    }
    cluster = "export SLURM_NODEID=1 SLURM_NODELIST=10.1.0.[1-64]"
    loops = {
        name: f"{cluster}; for _ in $(seq 100); do {one}; done" for name, one in commands.items()
    }
    race("100 launches on a node with eight MI300X and nine NICs", loops, "true", folder, runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default="build/primusbuild")
    parser.add_argument("--data", type=Path, default="/usr/lib/llvm-22", help="the folder to pack")
    parser.add_argument("--library", type=Path, default="/usr/local/cuda/lib64/libcublasLt.so")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        race_packing(options.tool.resolve(), options.data, Path(name), options.runs)
        race_no_change(options.tool.resolve(), Path(name), options.runs)
        race_verify(options.tool.resolve(), options.library, Path(name), options.runs)
        race_hooks(options.tool.resolve(), Path(name), options.runs)


if __name__ == "__main__":
    main()
