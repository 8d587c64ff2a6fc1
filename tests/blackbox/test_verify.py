import json
import random
import re
import struct
import subprocess
import zipfile
import zlib

import pytest
from support.bases import busybox_tar
from support.image import tar_of, write_layout
from support.shell import program, sh


def verify(project, *words, code=0):
    return json.loads(project.call("verify", *words, "--json", code=code))


def found(project, path):
    return {one["path"]: one["code"] for one in verify(project, path)["files"]}


def cell(project, path, arch, *flags):
    process = project.start("verify", path, "--arch", arch, "--json", *flags)
    verdict = json.loads(process.communicate()[0])
    assert process.returncode == (0 if verdict["ok"] else 1)
    ((value,),) = [one["arch"].values() for one in verdict["files"]]
    assert verdict["ok"] == (value in ["yes", "compatible", "ptx", "external"])
    return value


@pytest.mark.parametrize(
    ("built", "cells"),
    [
        ("sm_80", {"8.0": "yes", "8.6": "compatible", "8.7": "no", "9.0": "no", "7.5": "no"}),
        ("sm_75 compute_75", {"9.0": "ptx-only", "7.5+PTX": "yes"}),
        ("sm_90", {"sm_90a": "no", "9.0+PTX": "no-ptx"}),
        ("sm_90a compute_90a", {"9.0": "yes", "sm_90a+PTX": "yes", "9.0+PTX": "no-ptx"}),
        ("sm_100a", {"sm_100": "yes", "sm_103": "no", "sm_100f": "no"}),
        ("sm_100f compute_100f", {"sm_103": "compatible", "sm_100a": "no", "sm_120": "no"}),
    ],
)
def test_cuda_code_follows_nvidias_rules(project, code, built, cells):
    assert {arch: cell(project, code.cuda(built), arch) for arch in cells} == cells


def test_ptx_counts_only_on_request(project, code):
    assert cell(project, code.cuda("sm_75 compute_75"), "sm_90", "--allow-ptx") == "ptx"
    assert cell(project, code.cuda("sm_90a compute_90a"), "sm_100", "--allow-ptx") == "no"


@pytest.mark.parametrize(
    ("built", "cells"),
    [
        ("gfx90a", {"gfx90a:xnack+": "yes", "gfx942": "no"}),
        ("gfx90a:xnack-", {"gfx90a": "yes", "gfx90a:xnack-": "yes", "gfx90a:xnack+": "no"}),
        ("gfx90a:xnack+", {"gfx90a": "no", "gfx90a:sramecc-:xnack+": "yes"}),
        ("gfx9-4-generic", {"gfx950": "compatible", "gfx90a": "no", "gfx9-4-generic": "yes"}),
    ],
)
def test_amd_code_follows_its_features(project, code, built, cells):
    for path in [code.hip(built), code.code_object(built)]:
        assert {arch: cell(project, path, arch) for arch in cells} == cells


def test_every_processor_that_clang_knows_is_named(project, code):
    command = [program("clang-22"), "--target=amdgcn-amd-amdhsa", "--print-supported-cpus"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    archs = re.findall(r"\tgfx[189][-\w]*", listed)
    assert len(archs) > 40
    expected = {str(code.code_object(arch.strip())): [arch.strip()] for arch in archs}
    files = verify(project, *expected)["files"]
    assert {one["path"]: one["code"] for one in files} == expected


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--offload-compress"],
        ["--cuda-device-only"],
        ["--cuda-device-only", "--offload-compress"],
        ["-fgpu-rdc"],
        ["-fgpu-rdc", "--offload-new-driver"],
    ],
)
def test_each_form_of_clangs_output_is_read(project, code, flags):
    path = code.hip("gfx942:xnack- gfx950", *flags)
    assert found(project, path) == {str(path): ["gfx942:xnack-", "gfx950"]}


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_compressed_bundles_follow_one_another(project, code, version, method):
    def compress(plain):
        zstd = [program("zstd"), "--stdout"]
        data = (
            zlib.compress(plain) if method == "zlib" else subprocess.check_output(zstd, input=plain)
        )
        form = {1: "I", 2: "II", 3: "QQ"}[version]
        total = [16 + struct.calcsize(form) + len(data)] * (version > 1)
        fields = [version, method == "zstd", *total, len(plain), 0]
        return b"CCOB" + struct.pack(f"<HH{form}Q", *fields) + data

    first, second = (compress(code.bundle(one).read_bytes()) for one in ["gfx942 gfx950", "gfx942"])
    reader = ["clang-offload-bundler-22", "--list", "--type=o"]
    assert "gfx950" in sh(*reader, f"--input={project.write('first', first)}")
    project.write("both", first + bytes(-len(first) % 4096) + second)
    assert (cell(project, "both", "gfx942"), cell(project, "both", "gfx950")) == ("yes", "partial")


@pytest.mark.parametrize("kind", ["-cubin", "-fatbin", "-dc"])
@pytest.mark.parametrize("name", ["sm_90a", "sm_100f"])
def test_each_form_of_nvccs_output_is_read(project, code, kind, name):
    assert list(found(project, code.cuda(name, kind=kind)).values()) == [[name]]


@pytest.mark.parametrize("mode", ["none", "speed", "size"])
def test_stubs_do_not_count_and_each_other_container_does(project, code, mode):
    flags = [f"--compress-mode={mode}", *["-Xfatbin=-compress-all"] * (mode != "none")]
    empty = code.cuda("sm_75 compute_75", *flags, text="int NAME() { return 0; }")
    whole = code.cuda("sm_80 sm_90", *flags)
    assert cell(project, code.library(whole, empty, linker="nvcc"), "sm_90") == "yes"
    assert cell(project, code.library(whole, code.cuda("sm_80", *flags)), "sm_90") == "partial"


def test_a_union_hides_no_arch(project, code):
    library = code.library(code.hip("gfx942 gfx950"), code.hip("gfx942"))
    project.write("libep.so", library.read_bytes())
    table = project.call("verify", "libep.so", "--arch", "gfx942,gfx950", code=1)
    assert [line.split() for line in table.splitlines()] == [
        ["file", "gfx942", "gfx950", "holds"],
        ["libep.so", "yes", "partial", "gfx942", "gfx950"],
    ]
    assert "libep.so has gfx950 code for only some of its source files" in project.stderr
    project.call("verify", "libep.so", "--arch", "gfx942,gfx950", "--ignore", "libep*")


@pytest.mark.parametrize(
    ("names", "kind", "exit_code"),
    [
        (["k/a.co", "k/b.co"], "code_object", 0),
        (["gfx942/k.co", "gfx950/k.co"], "code_object", 0),
        (["k/ep_gfx942.o", "k/ep_gfx950.o"], "hip", 0),
        (["gfx942/ep.o", "gfx950/ep.o"], "hip", 0),
        (["k/a.o", "k/b.o"], "hip", 1),
        (["k/a_gfx942.o", "k/b_gfx950.o"], "hip", 1),
        (["one/k.co", "two/k.co"], "code_object", 1),
    ],
)
def test_siblings_of_one_arch_each_are_a_set(project, code, names, kind, exit_code):
    for name, arch in zip(names, ["gfx942", "gfx950"], strict=True):
        project.write(name, getattr(code, kind)(arch).read_bytes())
    verify(project, ".", "--arch", "gfx942 gfx950", code=exit_code)
    verify(project, ".", "--arch", "gfx942 gfx950 gfx90a", code=1)


def test_archives_and_wheels_are_opened(project, code):
    project.write("ep.o", code.hip("gfx942").read_bytes())
    project.write("a-long-name-of-a-member.o", code.hip("gfx950").read_bytes())
    sh("ar", "rcs", "libep.a", "ep.o", "a-long-name-of-a-member.o", cwd=project.dir)
    (project.dir / "dist").mkdir()
    with zipfile.ZipFile(project.dir / "dist/ep.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(project.dir / "libep.a", "ep/libep.a")
        wheel.writestr("ep/__init__.py", "")
    expected = {
        "dist/ep.whl!/ep/libep.a!/ep.o": ["gfx942"],
        "dist/ep.whl!/ep/libep.a!/a-long-name-of-a-member.o": ["gfx950"],
    }
    assert found(project, "dist") == found(project, "dist/ep.whl") == expected
    project.write("dist/ep.whl", (project.dir / "dist/ep.whl").read_bytes()[:500])
    assert verify(project, "dist", code=1)["files"][-1]["damaged"]


def test_an_image_counts_as_its_layers_leave_it(project, code, new_registry):
    old, new = code.hip("gfx90a").read_bytes(), code.hip("gfx942").read_bytes()
    lower = {name: old for name in ["replaced", "deleted", "emptied/a", "gone/deep/a"]}
    upper = {"replaced": new, ".wh.deleted": "", "emptied/.wh..wh..opq": "", ".wh.gone": ""}
    write_layout(project.dir / "image", [busybox_tar(), tar_of(lower), tar_of(upper)])
    reference = f"docker://{new_registry('registry')}/image"
    for name in ["oci-archive:a.tar", "docker-archive:b.tar", reference]:
        sh("skopeo", "copy", "--dest-tls-verify=false", "oci:image", name, cwd=project.dir)
    for name in ["image", "oci:image:latest", "a.tar", "b.tar", "docker-archive:b.tar", reference]:
        ((path, archs),) = found(project, name).items()
        assert (path.split("!")[1], archs) == ("/replaced", ["gfx942"])


def test_code_in_another_file_is_external_and_not_missing(project, code):
    sh("objcopy", "--only-keep-debug", code.library(code.hip("gfx942")), project.dir / "debug")
    assert cell(project, "debug", "gfx950") == "external"


def test_no_code_and_no_file_are_no_success(project, code):
    assert project.call("verify", program("gzip")) == "no device code\n"
    assert verify(project, program("gzip"), "--arch", "gfx942", code=1)["absent"] == ["gfx942"]
    assert verify(project, code.hip("gfx942"), "--arch", "gfx942,9.0", code=1)["absent"] == [
        "sm_90"
    ]
    project.call("verify", "nothing.so", code=2)


@pytest.mark.parametrize("vendor", ["amd", "nvidia"])
def test_damage_is_named_and_never_crashes(project, code, vendor):
    if vendor == "amd":
        bare, host = code.bundle("gfx942"), code.hip("gfx942", "--offload-compress")
    else:
        bare, host = code.cuda("sm_90 compute_90", kind="-fatbin"), code.cuda("sm_80")
    for whole in [bare, host]:
        project.write("cut", whole.read_bytes()[:-300])
        project.call("verify", "cut", code=1)
        assert "cut short" in project.stderr
    chance = random.Random(5)
    for number in range(600):
        data = bytearray([bare, host][number % 2].read_bytes())
        start = chance.choice([0, data.find(b"CCOB"), data.find(b"\x50\xed"), len(data) - 900])
        for _ in range(4):
            data[start + chance.randrange(4, 120)] = chance.choice([0, 1, 127, 255])
        project.write(f"many/{number}", bytes(data))
    assert verify(project, "many", "--arch", "gfx942,sm_90+PTX", code=1)["files"]


def test_only_a_vendors_library_may_have_kernels_for_one_generation(project, code):
    mixed = code.library(code.cuda("sm_80 sm_90"), code.cuda("sm_80")).read_bytes()
    for name in ["libcublasLt.so.13", "libcudnn_engines_precompiled.so.9", "libnccl-1f2e.so.2.27"]:
        project.write(name, mixed)
        files = verify(project, name, "--arch", "8.0,8.6,9.0")["files"]
        assert files[0]["arch"] == {"sm_80": "yes", "sm_86": "compatible", "sm_90": "stock"}
        assert (cell(project, name, "7.5"), cell(project, name, "10.0")) == ("no", "no")
    for name in ["nvidia/ext/_C.so", "libcublas_ext.so", "libcudnn_frontend.so", "libnccl-net.so"]:
        project.write(name, mixed)
        assert cell(project, name, "9.0") == "partial"
    old = code.library(code.cuda("sm_80 compute_80")).read_bytes()
    for name, expected in [("libcufile.so.0", "ptx"), ("libcublas.so.11", "ptx-only")]:
        project.write(name, old)
        assert cell(project, name, "9.0") == expected


def offload_binary(entries, version=2, count=None):
    """As llvm/Object/OffloadBinary.h lays out version 2, whose values need no NUL."""
    strings_at = 32 + 40 * len(entries)
    text_at, table, strings, text = strings_at + 48 * len(entries), b"", b"", b""
    for arch, flags in entries:
        table += struct.pack("<HHIQQQQ", 2, 4, flags, strings_at + len(strings), 2, text_at, 1)
        for key, value in [(b"triple", b"amdgcn-amd-amdhsa"), (b"arch", arch)]:
            at = text_at + len(text)
            strings += struct.pack("<QQQ", at, at + len(key) + 1, len(value))
            text += key + b"\0" + value + b"x"
    body = table + strings + text
    sizes = struct.pack("<IQQQ", version, 32 + len(body), 32, count or len(entries))
    return b"\x10\xff\x10\xad" + sizes + body


def test_an_offload_binary_of_version_2(project):
    def embed(section):
        project.write("section", section)
        sh("gcc", "-c", "-xc", "/dev/null", "-o", "a.o", cwd=project.dir)
        sh("objcopy", "--add-section", ".llvm.offloading=section", "a.o", cwd=project.dir)

    entries = [(b"gfx942", 0), (b"gfx90a", 1), (b"gfx950:xnack-", 0)]
    embed(offload_binary(entries) + bytes(3) + offload_binary([(b"gfx1100", 0)]))
    assert sorted(found(project, "a.o")["a.o"]) == ["gfx1100", "gfx942", "gfx950:xnack-"]
    for fault, message in [({"version": 3}, "has version 3"), ({"count": 1 << 60}, "cut short")]:
        embed(offload_binary(entries, **fault))
        assert message in project.call("verify", "a.o", "--arch=gfx942", code=1) + project.stderr
