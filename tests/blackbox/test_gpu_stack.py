"""PyTorch and the GPU runtime, held against the arch list at build time and the GPUs at launch."""

import json

import pytest
from support import nodes
from support.shell import sh
from support.vendor_torch import VENV, hip_runtime, torch_files

BOTH = "gfx942 gfx950"
SYSTEM = "usr/lib/x86_64-linux-gnu"
PYTHON = sh("/usr/bin/python3", "-c", "import sys; print('python%d.%d' % sys.version_info[:2])")
SITE = f"{VENV[1:]}/lib/{PYTHON.strip()}/site-packages"


@pytest.fixture
def vendor(project, debian, common):
    """Makes the base a vendor's image, with its Python in a venv. The tests share a cache."""
    project.base = debian
    project.use_cache(common / "shared-cache")

    def make(packages, others=None, recipe=f"hooks: default\ngpu: {{arch: {BOTH}}}"):
        files = {f"{SITE}/{name}": data for name, data in packages.items()} | (others or {})
        for name, data in files.items():
            project.write(f"root/{name}", data)
        project.write(f"root/{VENV}/bin/torchrun", f"#!{VENV}/bin/python3\nprint('ran')", 0o755)
        project.recipe(f"""
            env: {{PATH: "{VENV}/bin:/usr/local/bin:/usr/bin:/bin"}}
            components: {{venv: {{run: python3 -m venv --without-pip {VENV}}}}}
            files: [{{from: root, to: /}}]
        """)
        project.digest("--output", "oci:base.oci")
        project.recipe(recipe, base="oci:base.oci")
        return project.build("--report", "report.json")

    return make


def launch(hooks, *job, code=0, **env):
    """Starts a job behind the image's hooks, on the node of `hooks`."""
    settings = [f"{name}={value}" for name, value in env.items()]
    inside = ["env", *settings, "primusbuild", "hook", "run", "--sysroot=/node", "--", *job]
    words = ["--volume", f"{hooks.node.root}:/node", "--", "sh", "-c", '"$@" 2>/node/said', "sh"]
    output = hooks.project.verb("run", *words, *inside, code=code)
    hooks.project.stderr = (hooks.node.root / "said").read_text()
    return output


def test_a_stack_that_supports_every_arch_is_named_and_starts(vendor, hooks, code):
    torch = torch_files("2.8.0+rocm7.2", code.library(code.hip(BOTH), code.hip("gfx942")), BOTH)
    # An older runtime that some package has brought along does not count.
    rocm = {
        "opt/rocm/lib/libamdhip64.so.7.2": hip_runtime(BOTH),
        f"{SYSTEM}/libamdhip64.so.5.7": hip_runtime("gfx942"),
    }
    vendor(torch, rocm)
    for _ in range(2):
        said = hooks.project.stderr
        assert (
            "PyTorch 2.8.0+rocm7.2 (a ROCm build), from the base, supports every AMD arch" in said
        )
        assert "HIP runtime 7.2, from the base, supports every AMD arch" in said
        assert "warning" not in said
        hooks.project.digest()
    assert not hooks.project.built
    hooks.node.add_amd_gpus(90500)
    assert launch(hooks, "torchrun", "train.py") == "ran\n"
    assert "cannot use" not in hooks.said


def test_a_cpu_build_stops_training_on_a_gpu_and_warns_any_other_job(vendor, hooks):
    image = vendor(torch_files("2.8.0+cpu"), {f"{SYSTEM}/libamdhip64.so.7": hip_runtime(BOTH)})
    assert (
        "verify: warning: PyTorch 2.8.0+cpu (a CPU build), from the base, cannot use gfx942, "
        "gfx950\n  take a ROCm build of PyTorch"
    ) in hooks.project.stderr
    report = json.loads((hooks.project.dir / "report.json").read_text())
    assert [part["missing"] for part in report["stack"]] == [BOTH.split(), []]
    assert json.loads(image.settings["Labels"]["primusbuild.record"])["stack"] == report["stack"]
    assert launch(hooks, "torchrun") == "ran\n"
    assert hooks.said == ""
    hooks.node.add_amd_gpus()
    nested = ["env", "primusbuild", "hook", "run", "--sysroot=/node", "--", "torchrun"]
    for job, env in [
        (["torchrun", "train.py"], {}),
        (["python3", "-m", "torch.distributed.run", "train.py"], {}),
        (["bash", "-lc", "cd /; A=1 exec torchrun train.py"], {}),
        (["sh", "-c", 'exec "$@"', "sh", *nested], {}),
        (["true"], {"TORCHELASTIC_RUN_ID": "none"}),
        (["true"], {"USING_UEP": "1"}),
    ]:
        assert launch(hooks, *job, code=1, **env) == ""
        assert "30-install.yaml: error" in hooks.said
        assert "gfx942, which the image's PyTorch 2.8.0+cpu (a CPU build) cannot" in hooks.said
        assert "take a ROCm build of PyTorch" in hooks.said
    assert launch(hooks, "sh", "-c", "echo torchrun") == "torchrun\n"
    hooks.warns("cannot use; take a ROCm build")
    assert launch(hooks, "torchrun", HIP_VISIBLE_DEVICES="-1") == "ran\n"
    # The record is silent about a PyTorch that the job brings.
    hooks.node.write("work/torch/__init__.py", "")
    assert launch(hooks, "torchrun", PYTHONPATH="/node/work") == "ran\n"


@pytest.mark.parametrize("part", ["kernels", "configured", "bundled runtime", "runtime", "RCCL"])
def test_each_part_must_serve_the_gpu_of_the_node(vendor, hooks, code, part):
    def archs(name):
        return "gfx942" if name == part else BOTH

    files = torch_files(
        "2.8.0+rocm7.2", code.library(code.hip(archs("kernels"))), archs("configured")
    )
    if part == "bundled runtime":
        files["torch/lib/libamdhip64.so"] = hip_runtime("gfx942")
    system = {
        f"{SYSTEM}/libamdhip64.so.7": hip_runtime(archs("runtime")),
        f"{SYSTEM}/librccl.so.1": code.library(code.hip(archs("RCCL"))).read_bytes(),
    }
    vendor(files, system)
    name = "HIP runtime" if "runtime" in part else part if part == "RCCL" else "PyTorch"
    (warning,) = [line for line in hooks.project.stderr.splitlines() if "warning" in line]
    assert warning.startswith(f"verify: warning: {name}")
    assert warning.endswith("cannot use gfx950")
    hooks.node.add_amd_gpus(90402)
    assert launch(hooks, "torchrun") == "ran\n"
    hooks.node = nodes.Node(hooks.project.top / "mi355x").add_amd_gpus(90500)
    launch(hooks, "torchrun", code=1)
    assert f"gfx950, which the image's {name}" in hooks.said


def test_a_cuda_stack_is_proven_in_an_image_without_hooks(vendor, project, code):
    files = torch_files("2.8.0+cu130", code.library(code.cuda("sm_80 compute_80")))
    cublas = code.library(code.cuda("sm_80"), code.cuda("sm_90"))
    files["nvidia/cu13/lib/libcublas.so.13"] = cublas.read_bytes()
    vendor(files, recipe="gpu: {arch: '7.5 8.6 9.0'}\ncomponents: {one: {run: touch /one}}")
    torch = "verify: warning: PyTorch 2.8.0+cu130 (a CUDA build), from the base,"
    assert f"{torch} cannot use sm_75\n" in project.stderr
    assert f"{torch} has only PTX for sm_90," in project.stderr
    assert "verify: warning: cuBLAS, from the base, cannot use sm_75\n" in project.stderr


def test_what_cannot_be_told_is_said_and_stops_nothing(vendor, hooks):
    files = torch_files("2.8.0+rocm7.2", more="import os; os.abort()")
    others = {
        f"{SYSTEM}/libamdhip64.so.7": hip_runtime(BOTH),
        f"{SYSTEM}/libuct.so.0": "no modules",
    }
    vendor(files, others)
    said = hooks.project.stderr
    assert "(a ROCm build), from the base, does not show which GPUs it can use" in said
    assert "cannot import torch here: the import ends python3 with status 134" in said
    assert "verify: warning: the image's UCX has no RDMA transport" in said
    hooks.on(nodes.mi300x_broadcom)
    assert launch(hooks, "torchrun") == "ran\n"
    hooks.warns("this node has RDMA ports, and the image's UCX has no RDMA transport")
