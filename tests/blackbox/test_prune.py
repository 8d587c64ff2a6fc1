"""gpu.prune, judged by LLVM's tools and cuobjdump."""

import base64
import csv
import hashlib
import json
import os
import random
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import nodes
from support.packages import AptRepository, wheel
from support.shell import program, sh

AMD = "gfx90a:xnack+ gfx90a:xnack- gfx942 gfx1100"
NVIDIA = "sm_80 sm_86 sm_89 sm_90 sm_90a sm_100 compute_80 compute_100"
ROCM = "opt/rocm/lib/rocblas/library"


def pruned(project, archs, files):
    """The image's root, with `files` under /opt/lib."""
    for name, path in files.items():
        project.write(f"lib/{name}", path.read_bytes(), 0o755)
    project.recipe(f"gpu: {{arch: '{archs}', prune: true}}\nfiles: [{{from: lib, to: /opt/lib}}]")
    return project.build().root / "opt/lib"


def section(library, name):
    with tempfile.NamedTemporaryFile() as file:
        sh("llvm-objcopy-22", f"--dump-section={name}={file.name}", library, os.devnull)
        return Path(file.name).read_bytes()


def amd_objects(library):
    """The code objects of a library with one bundle, by target."""
    with tempfile.TemporaryDirectory() as folder:
        bundle, output = Path(folder, "bundle"), Path(folder, "object")
        bundle.write_bytes(section(library, ".hip_fatbin"))
        call = ["clang-offload-bundler-22", "--type=o", f"--input={bundle}"]
        objects = {}
        for target in re.findall(r"hip\S+", sh(*call, "--list")):
            sh(*call, "--unbundle", f"--targets={target}", f"--output={output}")
            objects[target.split("--")[1]] = output.read_bytes()
        return objects


def cuda_objects(library):
    """The checksums of its cubins and PTX, in their order, by name."""
    objects = {}
    with tempfile.TemporaryDirectory() as folder:
        for kind in "-xelf", "-xptx":
            subprocess.run(
                [program("cuobjdump"), kind, "all", library], cwd=folder, capture_output=True
            )
        for path in sorted(Path(folder).iterdir(), key=lambda one: int(one.name.split(".")[-3])):
            name = path.name.split(".")[-2].replace(
                "sm", "sm" if path.suffix == ".cubin" else "compute"
            )
            objects.setdefault(name, []).append(hashlib.sha256(path.read_bytes()).hexdigest())
    return objects


def assert_only_section_changed(old, new, name):
    before, after = old.read_bytes(), new.read_bytes()
    start = before.index(section(old, name))
    end = start + len(section(old, name))
    assert (before[:start], before[end:]) == (after[:start], after[end:])


@pytest.mark.parametrize("flags", [[], ["--offload-compress"]], ids=["plain", "compressed"])
@pytest.mark.parametrize(
    ("archs", "kept"),
    [
        ("gfx942", "gfx942"),
        ("gfx90a:xnack-", "gfx90a:xnack+ gfx90a:xnack-"),
        ("gfx9-4-generic gfx1100 sm_90", "gfx1100 gfx942"),
    ],
)
def test_a_bundle_keeps_the_same_objects_for_what_could_serve(project, code, flags, archs, kept):
    library = code.library(code.hip(AMD, *flags))
    new = pruned(project, archs, {"libk.so": library}) / "libk.so"
    whole = amd_objects(library)
    assert amd_objects(new) == {target: whole[target] for target in kept.split()}
    assert_only_section_changed(library, new, ".hip_fatbin")
    assert section(new, ".hip_fatbin").count(0) > section(library, ".hip_fatbin").count(0)
    assert (project.dir / "lib/libk.so").read_bytes() == library.read_bytes()
    assert "warning" not in project.stderr
    assert "files: pruned" in project.stderr and new.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("judge", ["verify", pytest.param("cuobjdump", marks=pytest.mark.extended)])
@pytest.mark.parametrize(
    ("archs", "kept"),
    [
        ("sm_90", "sm_90 sm_90a compute_80"),
        ("sm_90a", "sm_90 sm_90a compute_80"),
        ("sm_86", "sm_80 sm_86 compute_80"),
        ("sm_120 sm_80", "sm_80 compute_80 compute_100"),
    ],
)
def test_a_fatbin_keeps_earlier_minors_and_ptx(project, code, judge, archs, kept):
    library = code.library(code.cuda(NVIDIA), code.cuda(NVIDIA, "-Xfatbin=-compress-all"))
    new = pruned(project, archs, {"libk.so": library}) / "libk.so"
    assert_only_section_changed(library, new, ".nv_fatbin")
    if judge == "verify":
        listed = json.loads(project.call("verify", "--json", new))
        assert set(re.findall(r"(?:sm|compute)_\w+", str(listed))) == set(kept.split())
    else:
        whole = cuda_objects(library)
        assert cuda_objects(new) == {name: whole[name] for name in kept.split()}


def test_a_container_with_nothing_for_the_arch_keeps_one_entry(project, code):
    files = {
        "liba.so": code.library(code.hip("gfx90a gfx1100")),
        "libn.so": code.library(code.cuda("sm_80 sm_86")),
    }
    root = pruned(project, "gfx942", files)
    assert "/opt/lib/liba.so has no code for any GPU of gpu.arch" in project.stderr
    assert len(amd_objects(root / "liba.so")) == 1
    assert len(set(re.findall(r"sm_\d+", project.call("verify", root / "libn.so")))) == 1


def test_objects_and_what_is_not_understood_stay_whole(project, code):
    library = code.library(code.cuda(NVIDIA))
    fatbin = section(library, ".nv_fatbin")
    strange = project.write("strange", library.read_bytes().replace(fatbin, b"\x51" + fatbin[1:]))
    files = {"k.o": code.hip(AMD), "bundle": code.bundle(AMD), "libstrange.so": strange}
    root = pruned(project, "gfx942 sm_90", files)
    assert all((root / name).read_bytes() == path.read_bytes() for name, path in files.items())
    assert "pruned" not in project.stderr


def test_damage_never_makes_it_write_outside_the_section(project, code):
    chance, files = random.Random(17), {}
    libraries = {
        code.library(code.cuda(NVIDIA)): ".nv_fatbin",
        code.library(code.hip(AMD)): ".hip_fatbin",
    }
    libraries[code.library(code.hip(AMD, "--offload-compress"))] = ".hip_fatbin"
    spans = {}
    for library, name in libraries.items():
        content = section(library, name)
        start = library.read_bytes().index(content)
        for _ in range(100):
            data = bytearray(library.read_bytes())
            for _ in range(chance.randint(1, 3)):
                data[start + chance.randrange(300)] = chance.choice(
                    [0, 1, 0x80, 0xFF, chance.randrange(256)]
                )
            spans[f"k{len(files)}"] = start, start + len(content)
            files[f"k{len(files)}"] = project.write(f"damaged/{len(files)}", bytes(data))
    root = pruned(project, "gfx942 sm_90", files)
    for name, (start, end) in spans.items():
        before, after = files[name].read_bytes(), (root / name).read_bytes()
        assert (before[:start], before[end:]) == (after[:start], after[end:])


def test_the_files_of_other_processors_are_removed(project):
    stay = [f"{ROCM}/TensileLibrary_lazy_gfx942.dat", f"{ROCM}/Kernels.so-000-gfx942-xnack-.hsaco"]
    stay += [f"{ROCM}/TensileManifest.txt", f"{ROCM}/new_gfx9999.co", "opt/notes/gfx90a.txt"]
    stay += ["opt/share/miopen/db/gfx942130.db", "opt/aotriton.images/amd-gfx11xx/flash/a.aks2"]
    go = [f"{ROCM}/TensileLibrary_lazy_gfx90a.dat", "opt/share/miopen/db/gfx90878.HIP.fdb.txt"]
    go += [
        "opt/aotriton.images/amd-gfx950/flash/a.aks2",
        "opt/lib/hipblaslt/1.2/library/a_gfx1201.co",
    ]
    for path in stay + go:
        project.write(f"top/{path}", "data")
    project.recipe("gpu: {arch: gfx942, prune: true}\nfiles: [{from: top, to: /}]")
    root = project.build().root
    assert {path for path in stay + go if (root / path).exists()} == set(stay)


def test_wheels_packages_and_components_are_pruned_and_say_so(project, index, web, code):
    library = code.library(code.hip(AMD)).read_bytes() + bytes(1 << 16)
    per_arch = {
        "fast/rocblas/library/a_gfx90a.co": "gone",
        "fast/rocblas/library/a_gfx942.co": "kept",
    }
    index.add(*wheel("fast", "1.0", files={"fast/lib, k.so": library, **per_arch}))
    apt = AptRepository(web)
    sums = (
        f"{hashlib.md5(library).hexdigest()}  usr/lib/libdeb.so\n{'0' * 32}  {ROCM}/a_gfx90a.co\n"
    )
    apt.add(
        "libdeb",
        "1",
        files={"usr/lib/libdeb.so": library, f"{ROCM}/a_gfx90a.co": "", "DEBIAN/md5sums": sums},
    )
    project.write("src/libk.so", library)
    project.recipe(f"""
        gpu: {{arch: gfx942, prune: true}}
        packages: {{pip: [fast, gear], apt: [libdeb], apt_sources: "{apt.source}"}}
        components:
          one:
            source: {{path: src}}
            run: cp libk.so /opt; ln /opt/libk.so /opt/again.so
            optional_libraries: libc*
    """)
    image = project.build("--sbom", "sbom.json")
    (record,) = image.root.rglob("fast-1.0.dist-info/RECORD")
    site = record.parents[1]
    for path in (
        site / "fast/lib, k.so",
        image.root / "usr/lib/libdeb.so",
        image.root / "opt/again.so",
    ):
        assert list(amd_objects(path)) == ["gfx942"]
    rows = {row[0]: row[1] for row in csv.reader(record.read_text().splitlines())}
    digest = hashlib.sha256((site / "fast/lib, k.so").read_bytes()).digest()
    assert rows["fast/lib, k.so"] == "sha256=" + base64.urlsafe_b64encode(digest).decode().rstrip(
        "="
    )
    assert (
        all((site / path).exists() for path in rows) and "fast/rocblas/library/a_gfx942.co" in rows
    )
    assert project.run("dpkg --verify libdeb; dpkg -L libdeb | grep gfx; echo whole") == "whole"

    assert json.loads(image.settings["Labels"]["primusbuild.record"])["pruned_for"] == ["gfx942"]
    bill = json.loads((project.dir / "sbom.json").read_text())["packages"]
    modified = {
        one["name"] for one in bill if "other than gfx942 was pruned" in one.get("comment", "")
    }
    assert modified == {"app", "fast", "libdeb", "one"}

    project.edit(", prune: true", "")
    assert (project.build().root / "usr/lib/libdeb.so").read_bytes() == library
    assert "pruned" not in project.stderr


def test_the_install_hook_stops_a_job_on_another_gpu(hooks):
    """The image's list alone would let sm_80 code run on this GPU through its PTX."""
    hooks.node = nodes.Node(hooks.project.top / "h100").add_nvidia_gpus("580.65.06")
    for archs, status in ("8.0+PTX", 1), ("sm_80 sm_90a", 0):
        hooks.project.recipe(f"hooks: default\ngpu: {{arch: '{archs}', prune: true}}")
        hooks.in_image(hooks.project.build(), "--", "true", code=status)
        assert ("device code was pruned for sm_80" in hooks.said) == bool(status)


def test_it_needs_an_arch_and_cannot_become_a_dockerfile(project):
    project.recipe("gpu: {prune: true}")
    project.refuses("gpu.prune needs an AMD or NVIDIA arch")
    project.recipe("gpu: {arch: sm_90, prune: true}", base="debian:forky")
    project.fails("cannot prune", verb="dockerfile", code=2)


@pytest.mark.extended
def test_pytorch_keeps_each_of_its_objects_for_sm_90_and_trains(project):
    program("cuobjdump")
    project.use_host_network_settings()
    recipe = (
        "gpu: {arch: sm_90, prune: %s}\npackages: {apt: [python3-pip], pip: [torch==2.11.0, numpy]}"
    )
    step = "w = torch.ones(2, requires_grad=True); (w @ w).backward(); print(w.grad)"
    train = f"python3 -c 'import torch; {step}'"
    roots, sizes = [], []
    for prunes in "false", "true":
        project.recipe(recipe % prunes, base="debian:bookworm")
        image = project.build()
        roots.append(image.root)
        sizes.append(sum(layer["size"] for layer in image.manifest["layers"]))
        assert project.run(train) == "tensor([2., 2.])"
    count = 0
    for old in roots[0].rglob("*-packages/**/*.so*"):
        new = roots[1] / old.relative_to(roots[0])
        if old.is_file() and subprocess.run(["cmp", "-s", old, new], check=False).returncode:
            whole, kept = cuda_objects(old), cuda_objects(new)
            useful = [name for name in whole if re.fullmatch("sm_90a?|compute_([5-8].|90a?)", name)]
            assert {name: kept.get(name) for name in useful} == {
                name: whole[name] for name in useful
            }, old
            count += sum(len(whole[name]) for name in useful)
    print(f"{count} objects are the same, and {sizes[1] / sizes[0]:.1%} of the size is left")
    assert count > 1000 and sizes[1] < 0.65 * sizes[0]
