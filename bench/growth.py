#!/usr/bin/python3
"""Builds at the usual size and at ten times that, and prints time and memory. It takes 50 GB."""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

BUSYBOX = "mkdir -p root/bin && cp /bin/busybox root/bin && ln -s busybox root/bin/sh"


def shell(command: str, folder: Path) -> str:
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command}\n{done.stderr[-2000:]}")
    return done.stdout


def components(count: int, folder: Path) -> dict[str, object]:
    """Each needs one other, as in a binary tree."""
    shell(f"{BUSYBOX} && tar --create --file base.tar -C root .", folder)
    steps = {
        f"c{n}": {"run": f"echo {n} >/made{n}", "needs": [f"c{n // 2}"] * (n > 0)}
        for n in range(count)
    }
    return {"base": "rootfs:base.tar", "components": steps}


def files(count: int, folder: Path) -> dict[str, object]:
    for number in range(count):
        if number % 100 == 0:
            (place := folder / f"data/{number // 10000}/{number // 100}").mkdir(parents=True)
        (place / f"file{number}.py").touch()
    return {"base": "scratch", "files": [{"from": "data", "to": "/data"}]}


def gigabytes(count: int, folder: Path) -> dict[str, object]:
    """A quarter is noise, and the rest holes."""
    with open(folder / "data", "wb") as file:
        for _ in range(count * 250):
            file.seek(3_000_000, os.SEEK_CUR)
            file.write(os.urandom(1_000_000))
    return {"base": "scratch", "files": [{"from": "data", "to": "/data"}]}


def base_layers(count: int, folder: Path) -> dict[str, object]:
    """Each has 8 MB in 200 files."""
    shell(f"{BUSYBOX} && umoci init --layout base && umoci new --image base:x", folder)
    for number in range(count):
        (folder / f"root/{number}").mkdir(parents=True)
        for name in range(200):
            (folder / f"root/{number}/{name}").write_bytes(os.urandom(10_000) * 4)
        shell("umoci insert --image base:x root / && rm -r root", folder)
    return {"base": "oci:base:x", "components": {"one": {"run": "echo >/made"}}}


CASES: dict[str, tuple[Callable[[int, Path], dict[str, object]], int]] = {
    "components": (components, 500),
    "files": (files, 1_000_000),
    "gigabytes": (gigabytes, 20),
    "base-layers": (base_layers, 128),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default="build/primusbuild")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    build = f"env time -f '%e %M' -o used {options.tool.resolve()} image --recipe a.yaml"
    print(f"{'':22}{'cold, s':>10}{'MB':>6}{'no change, s':>14}{'MB':>6}")
    for name in options.cases:
        make, large = CASES[name]
        for size in (round(large / 10), large):
            with tempfile.TemporaryDirectory(dir="/var/tmp") as path:
                folder, row = Path(path), f"{size:>9} {name:<12}"
                (folder / "a.yaml").write_text(json.dumps({"recipe": 1, **make(size, folder)}))
                for width in (10, 14):
                    seconds, kib = shell(
                        f"sync; {build} --cache-dir cache >&2 && cat used", folder
                    ).split()
                    row += f"{seconds:>{width}}{int(kib) * 1024 / 1e6:6.0f}"
                print(row, flush=True)


if __name__ == "__main__":
    main()
