"""The shipped recipes on the real Debian and Python mirrors, and sizes that take minutes."""

import json
import os
import re
import subprocess
import tarfile

import pytest
from support.image import Image, podman_run
from support.shell import program, sh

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


def test_uep_runs_and_holds_its_archs(project, new_project, scratch):
    image = shipped(project, "uep")
    sh("skopeo", "copy", f"oci:{image.layout}", f"oci:{scratch}/copy:latest")
    assert amd_archs(Image(scratch / "copy"), scratch) == ["gfx942", "gfx950"]
    said = podman_run(project.dir, "oci:uep.oci", "primuscomm-selftest", "--quick")
    assert "HIP archs: gfx942 gfx950" in said
    assert podman_run(project.dir, "oci:uep.oci", "printenv", "MASTER_PORT") == "1234"
    job = [
        "sh",
        "-c",
        "printenv PRIMUS_TURBO_MOE_DISPATCH_COMBINE_BACKEND; primusbuild comm check -n 3",
    ]
    said = podman_run(project.dir, "oci:uep.oci", *job, flags=["--env", "USING_UEP=1"])
    assert said.startswith("DEEP_EP\n3 of 3 ranks")
    assert list(image.root.glob("usr/lib/*/libamdhip64.so.*"))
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


def test_the_cuda_twin_holds_its_archs(project):
    image = shipped(project, "uep-cuda")
    said = podman_run(project.dir, "oci:uep-cuda.oci", "primuscomm-selftest", "--quick")
    assert "CUDA archs: sm_80 sm_90 sm_100" in said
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
    project.call("image", "--recipe", "uep.yaml", "--set", "BASE=debian:bookworm", code=1)
    assert "/usr/bin/hipcc cannot build for gfx942" in project.stderr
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
