"""The shipped recipes on the real Debian and Python mirrors, and sizes that take minutes."""

import json
import os
import re
import subprocess
import tarfile

import pytest
from support.image import Image, podman_run
from support.packages import PythonIndex
from support.shell import program, sh
from support.vendor_torch import VENV, hip_runtime, torch_files, torch_wheel

pytestmark = pytest.mark.extended


def shipped(project, name, *flags):
    project.use_host_network_settings()
    digest = project.call("image", "--recipe", f"{name}.yaml", *flags).strip()
    image = Image(project.dir / f"{name}.oci")
    assert image.digest == digest
    return image


def amd_archs(image, scratch):
    library = image.root / "usr/local/lib/libprimuscomm.so"
    bundle = scratch / "bundle"
    sh("llvm-objcopy-22", f"--dump-section=.hip_fatbin={bundle}", library, os.devnull)
    listed = sh("clang-offload-bundler-22", "--list", "--type=o", f"--input={bundle}")
    return sorted(re.findall(r"amdhsa--(\S+)", listed))


def assert_trains(project, name, archs):
    """Under podman, behind the hooks of the image's entrypoint."""
    script = """
        set -e
        printenv MASTER_PORT PRIMUS_TURBO_MOE_DISPATCH_COMBINE_BACKEND
        torchrun --nproc-per-node 2 -m primus_comm.examples.moe
        torchrun --nproc-per-node 2 -m primus_comm.examples.moe --steps 2 2>&1 || echo "status $?"
        primuscomm-selftest --quick
        primusbuild comm check -n 3 || echo "a busy host has slow links"
        ldd -r /usr/lib/*/ucx/libuct_ib.so.0
        ls /usr/lib/*/libibverbs
    """
    flags = ["--env", "USING_UEP=1"]
    said = podman_run(
        project.dir, f"oci:{name}.oci", "sh", "-c", script, flags=flags, driver="overlay"
    )
    assert said.startswith("1234\nDEEP_EP\n")
    first, last = re.search(r"the loss fell from (\S+) to (\S+) on 2 ranks \(cpu\)", said).groups()
    assert float(last) < float(first) / 4
    for part in [
        archs,
        "3 of 3 ranks",
        "libibverbs.so.1 => /",
        "libmlx5-rdmav",
        "libbnxt_re-rdmav",
    ]:
        assert part in said
    assert re.search("(?s)the loss did not fall to half.*status 1\n", said)
    assert "undefined symbol" not in said


def test_uep_trains_and_holds_its_archs(project, new_project, scratch):
    image = shipped(project, "uep")
    assert re.search(
        r"warning: PyTorch \S+ \(a CPU build\), from packages:apt, cannot use gfx942, gfx950\n"
        ".*--set TORCH_INDEX=URL",
        project.stderr,
    )
    assert re.search("HIP runtime 7.*, supports every AMD arch", project.stderr)
    assert "RCCL, from packages:apt, supports every AMD arch" in project.stderr
    assert project.stderr.count("verify: warning") == 1
    sh("skopeo", "copy", f"oci:{image.layout}", f"oci:{scratch}/copy:latest")
    assert amd_archs(Image(scratch / "copy"), scratch) == ["gfx942", "gfx950"]
    assert_trains(project, "uep", "HIP archs: gfx942 gfx950")
    (runtime,) = image.root.glob("usr/lib/*/libamdhip64.so.?")
    assert b"gfx950" in runtime.read_bytes()
    assert not [*image.root.glob("usr/bin/hipcc"), *image.root.glob("usr/bin/gcc*")]
    assert "Package: hipcc" not in image.read("/var/lib/dpkg/status")

    other = new_project("other")
    other.write("uep.lock", (project.dir / "uep.lock").read_text())
    other.become_ordinary(subordinate_ids=True)
    assert shipped(other, "uep", "--locked").digest == image.digest


def test_uep_builds_with_a_single_uid(project, scratch):
    project.become_ordinary()
    assert amd_archs(shipped(project, "uep", "--arch", "gfx90a"), scratch) == ["gfx90a"]


def test_uep_uses_the_rocm_of_its_base(project, scratch):
    project.use_host_network_settings()
    project.recipe(
        """
        packages: {apt: [hipcc, libamdhip64-dev]}
        components: {rocm: {run: ln -s /usr /opt/rocm}}
        """,
        base="debian:forky",
    )
    project.digest()
    image = shipped(project, "uep", "--set", "BASE=oci:app.oci")
    assert amd_archs(image, scratch) == ["gfx942", "gfx950"]
    assert '"name": "libamdhip64' not in (project.dir / "uep.lock").read_text()
    assert re.search("HIP runtime .*, from the base, ", project.stderr)


@pytest.mark.parametrize("source", ["the base", "packages:pip"])
def test_uep_takes_a_rocm_pytorch_from_its_base_or_an_index(project, scratch, code, web, source):
    """The base stands in for a vendor's on Ubuntu 22.04, with that release's pip and setuptools."""
    project.use_host_network_settings()
    files = torch_files("2.8.0+rocm7.2", code.library(code.hip("gfx942 gfx950")))
    file, data = torch_wheel("2.8.0+rocm7.2", files)
    project.write(f"src/{file}", data)
    project.write("src/libamdhip64.so.7", hip_runtime("gfx942 gfx950"))
    project.recipe(
        f"""
        env: {{PATH: "{VENV}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}}
        packages: {{apt: [python3-venv, clang-22, lld-22, clang-tools-22, llvm-22]}}
        components:
          vendor:
            source: {{path: src}}
            network: true
            optional_libraries: "*"
            run: |
              install -D libamdhip64.so.7 /opt/rocm/lib/libamdhip64.so.7
              python3 -m venv {VENV}
              {VENV}/bin/pip install pip==22.0.2 setuptools==59.6.0 {file * (source == "the base")}
        """,
        base="debian:bookworm",
    )
    project.digest()
    # The index has a later build, which must not replace the base's.
    index, later = PythonIndex(web), "2.9.0+rocm7.2"
    index.add(*torch_wheel(later, torch_files(later, code.library(code.hip("gfx942 gfx950")))))
    # The stand-in cannot train.
    child = "recipe: 1\nname: ours\nextends: uep.yaml\ncomponents: {primus_comm: {check: null}}\n"
    project.write("ours.yaml", child)
    flags = ["--set", "BASE=oci:app.oci", "--set", f"TORCH_INDEX={index.url}"]
    image = shipped(project, "ours", *flags)
    version = "2.8.0+rocm7.2" if source == "the base" else later
    assert (
        f"PyTorch {version} (a ROCm build), from {source}, supports every AMD arch"
        in project.stderr
    )
    assert "verify: warning" not in project.stderr
    assert amd_archs(image, scratch) == ["gfx942", "gfx950"]
    assert "Package: python3-torch" not in image.read("/var/lib/dpkg/status")
    script = "import pip, torch; print(pip.__version__, torch.__version__)"
    said = project.call("run", "--recipe", "ours.yaml", *flags, "--", "python3", "-c", script)
    assert said == f"22.0.2 {version}\n"
    assert list(image.root.glob(f"{VENV[1:]}/lib/*/site-packages/primus_comm-1*.dist-info"))
    assert list(image.root.glob(f"{VENV[1:]}/lib/*/site-packages/primus_comm/examples/moe.py"))


def test_the_cuda_twin_trains_and_holds_its_archs(project):
    image = shipped(project, "uep-cuda")
    assert "(a CUDA build), from packages:pip, supports every NVIDIA arch" in project.stderr
    assert "warning" not in project.stderr
    assert_trains(project, "uep-cuda", "CUDA archs: sm_80 sm_90 sm_100")
    # NVIDIA's wheels pass for the GPUs that they support, and for no other.
    (wheels,) = image.root.glob("usr/local/lib/*/dist-packages/nvidia")
    assert " stock " in project.call("verify", wheels, "--arch", "8.0,8.6,9.0,10.0,12.0")
    project.call("verify", wheels, "--arch", "6.0", code=1)
    library = (image.root / "usr/local/lib/libprimuscomm.so").read_bytes()
    found = set()
    for start in list(re.finditer(b"\x7fELF", library))[1:]:
        cubin = project.write("cubin", library[start.start() :])
        found |= set(re.findall(r"sm_\d+", sh("llvm-readelf-22", "--file-header", cubin)))
    assert found == {"sm_80", "sm_90", "sm_100"}


def test_a_pytorch_extension_builds_and_imports(project):
    image = shipped(project, "causal-conv1d")
    (extension,) = [name for name in image.layer("causal-conv1d") if name.endswith(".so")]
    script = "import torch, causal_conv1d_cuda as module; print(module.__file__)"
    found = project.call("run", "--recipe", "causal-conv1d.yaml", "--", "python3", "-c", script)
    assert found == f"/{extension}\n"
    verdict = json.loads(project.call("verify", "causal-conv1d.oci", "--json"))
    assert [one["code"] for one in verdict["files"] if extension in one["path"]] == [["sm_90"]]


def test_a_compiler_that_is_too_old_is_refused_before_the_build(project):
    project.use_host_network_settings()
    project.recipe(
        """
        gpu: {arch: gfx942}
        build_packages: {apt: [hipcc, cmake, make]}
        components: {comm: {source: {bundled: comm}, build: cmake}}
        """,
        base="debian:bookworm",
    )
    project.fails("/usr/bin/hipcc cannot build for gfx942")
    assert not project.log("comm")


KERNEL = "__global__ void k(int *p) { *p = 1; }\nint main() { k<<<1, 1>>>(nullptr); }\n"


@pytest.mark.parametrize(
    ("name", "text", "language", "archs"),
    [
        ("k.cu", KERNEL, "CUDA", ["sm_80", "sm_90"]),
        ("k.hip", "#include <hip/hip_runtime.h>\n" + KERNEL, "HIP", ["gfx942", "gfx950"]),
    ],
    ids=["cuda", "hip"],
)
def test_init_finds_the_toolchain_and_ccache_serves_it(project, name, text, language, archs):
    project.use_host_network_settings()
    lists = f"cmake_minimum_required(VERSION 3.25)\nproject(k {language})\n"
    project.source(
        {name: text, "CMakeLists.txt": lists + f"add_executable(k {name})\ninstall(TARGETS k)"}
    )
    project.call("init", "src", "--recipe", "app.yaml")
    digest = project.digest("--locked")
    (program_of_it,) = json.loads(project.call("verify", "src.oci", "--json"))["files"][-1:]
    assert (program_of_it["path"], program_of_it["code"]) == ("oci:src.oci!/usr/local/bin/k", archs)
    project.edit(
        "    build:", "    pre: ccache --zero-stats\n    post: ccache --print-stats\n    build:"
    )
    assert project.digest() == digest
    assert "\ncache_miss\t0\n" in project.log("src")
    assert "\ndirect_cache_hit\t0\n" not in project.log("src")


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_a_file_over_8_gib_takes_under_200_mb(project, compression):
    size = (8 << 30) + 5
    project.component(run=f"truncate -s {size - 4} /big; echo end >>/big; echo x >/later")
    peak = project.top / "peak"
    project.launcher = [program("time"), "--format=%M", f"--output={peak}"]
    image = project.build("--compression", compression)
    assert int(peak.read_text()) * 1024 < 200e6
    blob = image.layout / "blobs/sha256" / image.manifest["layers"][-1]["digest"][7:]
    unzip = [program(compression), "--decompress", "--stdout", "--force", blob]
    with (
        subprocess.Popen(unzip, stdout=subprocess.PIPE) as stream,
        tarfile.open(fileobj=stream.stdout, mode="r|", bufsize=1 << 16) as archive,
    ):
        assert (big := archive.next()).size == size
        archive.fileobj.seek(big.offset_data + size - 5)
        assert archive.fileobj.read(5) == b"\0end\n"
        assert archive.next().name == "later"
