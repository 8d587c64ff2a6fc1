"""Prunes a copy of this Python's PyTorch for the GPU here, and tries it.

Its results must be the original's. The work reaches PyTorch's own kernels and each of the
vendor's libraries.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch


def work() -> dict[str, float]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    square = torch.randn(256, 256, device=device)
    heads = torch.randn(2, 4, 256, 64, device=device, dtype=torch.bfloat16)
    pictures = torch.randn(8, 16, 32, 32, device=device)
    model = torch.nn.Sequential(torch.nn.Conv2d(16, 16, 3, padding=1), torch.nn.BatchNorm2d(16))
    optimizer = torch.optim.AdamW(model.to(device).parameters(), 0.01)
    for _ in range(20):
        optimizer.zero_grad()
        loss = (model(pictures) - pictures).square().mean()
        loss.backward()
        optimizer.step()
    backend, store = "nccl" if device == "cuda" else "gloo", torch.distributed.HashStore()
    torch.distributed.init_process_group(backend, store=store, rank=0, world_size=1)
    summed = square.clone()
    torch.distributed.all_reduce(summed, torch.distributed.ReduceOp.SUM)
    torch.distributed.destroy_process_group()
    results = {
        "training": loss.detach(),
        "fp32 product": square @ square,
        "bf16 product": square.bfloat16() @ square.bfloat16(),
        "attention": torch.nn.functional.scaled_dot_product_attention(heads, heads, heads),
        "transform": torch.fft.fft2(square),
        "solver": torch.linalg.solve(square @ square.T + 256 * torch.eye(256).to(device), square),
        "sparse product": square.relu().to_sparse() @ square,
        "sort": square.sort().values.cumsum(1),
        "allreduce": summed,
    }
    return {name: float(value.abs().double().sum()) for name, value in results.items()}


def gpu_arch() -> str:
    about = torch.cuda.get_device_properties(0)
    return str(about.gcnArchName) if torch.version.hip else f"sm_{about.major}{about.minor}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pruner", help="from `cmake --build build --target prune-files`")
    parser.add_argument("--arch", help="for a trial on a host without a GPU")
    parser.add_argument("--within", help=argparse.SUPPRESS)
    options = parser.parse_args()
    site = Path(torch.__file__).parents[1]
    if options.within:
        results = work()
        loaded = Path("/proc/self/maps").read_text().split()
        originals = {one for one in loaded if one.startswith(f"{options.within}/nvidia/")}
        if originals or site == Path(options.within):
            sys.exit(f"the originals are loaded, and not the pruned copy: {originals or site}")
        return print(json.dumps(results))
    with tempfile.TemporaryDirectory() as copy:
        for folder in filter(os.path.isdir, [site / "torch", site / "nvidia"]):
            shutil.copytree(folder, Path(copy, folder.name), symlinks=True)
        dropped = int(subprocess.check_output([options.pruner, options.arch or gpu_arch(), copy]))
        print(f"pruned {dropped / 1e6:.0f} MB")
        again = [sys.executable, __file__, options.pruner, "--within", str(site)]
        said = subprocess.check_output(again, env={**os.environ, "PYTHONPATH": copy})
    pruned, whole = json.loads(said.splitlines()[-1]), work()
    for name in whole:
        print(f"{name:<16}{whole[name]:16.6g}{pruned[name]:16.6g}")
    # Some kernels add in an order that changes from run to run.
    if not dropped or not all(
        math.isclose(whole[name], pruned[name], rel_tol=1e-3) for name in whole
    ):
        sys.exit("the results differ" if dropped else "nothing was pruned")


if __name__ == "__main__":
    main()
