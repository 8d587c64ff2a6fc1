#!/usr/bin/python3
"""What ccache saves of a rebuild after a one-line change in an extension of 50 files."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

KERNEL = """{include}
__global__ void smooth_{number}(float *values) {{ *values = tanhf(*values) + {addend}; }}
void launch_{number}(float *values) {{ smooth_{number}<<<1, 1>>>(values); }}
"""
CMAKE = """cmake_minimum_required(VERSION 3.22)
project(extension LANGUAGES CXX {language})
file(GLOB sources *.hip *.cu)
add_library(extension SHARED ${{sources}})
install(TARGETS extension)
"""
MAKE = """libextension.so: $(patsubst %.hip,%.o,$(wildcard *.hip)); hipcc -shared $^ -o $@
%.o: %.hip; hipcc -O3 -fPIC --offload-arch=gfx942 --offload-arch=gfx950 -c $< -o $@
install: libextension.so; install $< $(PREFIX)/lib
"""
SETUP = """from glob import glob
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="extension", ext_modules=[CUDAExtension("extension", sorted(glob("*.cu")))],
      cmdclass={"build_ext": BuildExtension})
"""
NVCC = [f"nvidia-{part}==13.0.88" for part in ("cuda-nvcc", "nvvm", "cuda-crt")]
AMD = {
    "base": "debian:forky",
    "gpu": {"arch": ["gfx942", "gfx950"]},
    "packages": {"apt": ["libamdhip64-dev"]},
    "build_packages": {"apt": ["hipcc", "g++", "cmake", "make", "ninja-build", "ccache"]},
}
NVIDIA = {
    "base": "debian:trixie",
    "gpu": {"arch": ["sm_80", "sm_90"]},
    "packages": {"apt": ["python3-pip"], "pip": ["torch==2.11.0", "numpy", "ninja"]},
    "build_packages": {
        "apt": ["g++", "cmake", "python3-dev", "ccache"],
        "pip": [*NVCC, "nvidia-cuda-cccl==13.0.85"],
    },
}
CASES: dict[str, tuple[dict[str, Any], str, str, str]] = {
    "hipcc-make": (AMD, "make", "Makefile", MAKE),
    "hip-cmake": (AMD, "cmake", "CMakeLists.txt", CMAKE.format(language="HIP")),
    "nvcc-cmake": (NVIDIA, "cmake", "CMakeLists.txt", CMAKE.format(language="CUDA")),
    "nvcc-pytorch": (NVIDIA, "python", "setup.py", SETUP),
}


def write_kernel(source: Path, on_amd: bool, number: int, addend: int) -> None:
    include = "#include <hip/hip_runtime.h>" if on_amd else ""
    text = KERNEL.format(include=include, number=number, addend=addend)
    (source / f"kernel{number}.{'hip' if on_amd else 'cu'}").write_text(text)


def build(tool: Path, name: str, folder: Path) -> tuple[float, int]:
    """The component's seconds, and ccache's hits."""
    words = [str(tool), *f"image --recipe {name}.yaml --cache-dir cache --json".split()]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    steps = {step["name"]: step["seconds"] for step in json.loads(done.stdout)["steps"]}
    log = max((folder / "cache/v1/logs").glob(f"{name}-*"), key=lambda one: one.stat().st_mtime)
    counts = [line.split("\t") for line in log.read_text().splitlines() if "_cache_hit\t" in line]
    return steps[name], sum(int(count) for _, count in counts)


def measure(tool: Path, name: str, folder: Path) -> None:
    toolchain, system, file, text = CASES[name]
    source = folder / name
    source.mkdir()
    (source / file).write_text(text)
    for number in range(50):
        write_kernel(source, toolchain is AMD, number, 1)
    counting = {"pre": "ccache --zero-stats", "post": "ccache --print-stats"}
    component = {"source": {"path": name}, "build": system, "device_code": "required", **counting}
    recipe = {"recipe": 1, **toolchain, "components": {name: component}}
    (folder / f"{name}.yaml").write_text(json.dumps(recipe))
    whole, _ = build(tool, name, folder)
    write_kernel(source, toolchain is AMD, 7, 2)
    again, hits = build(tool, name, folder)
    print(f"{name:<14}{whole:10.1f}{again:12.1f}{1 - again / whole:8.0%}{hits:6}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default="build/primusbuild")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    print(f"{'':<14}{'whole, s':>10}{'changed, s':>12}{'saved':>8}{'hits':>6}")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        for name in options.cases:
            measure(options.tool.resolve(), name, Path(folder))


if __name__ == "__main__":
    main()
