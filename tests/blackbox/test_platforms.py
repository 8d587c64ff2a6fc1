"""--platform: one index, one lock file, and steps for the other CPU under qemu-user."""

import json
import shutil
import urllib.request

import pytest
from support.hooks import PROGRAM
from support.image import Image, podman_run, tar_of
from support.packages import AptRepository
from support.platforms import (
    AMD64,
    ARM64,
    BOTH,
    MACHINES,
    emulation,
    images_of,
    need_private_emulation,
    write_index,
)
from support.registry import skopeo_copy, skopeo_digest
from support.shell import program, sh
from support.slurm import run_slurm


@pytest.fixture
def project(project, two_bases):
    need_private_emulation()
    project.base = f"oci:{two_bases}"
    return project


def build_both(project, *flags):
    return images_of(project.dir / "app.oci", project.digest(BOTH, *flags))


def test_podman_runs_the_index_on_both_platforms(project, servers):
    project.component(run="cpu >/built; echo ${{ platform }} ${{ platform.machine }} >>/built")
    result = project.result("image", BOTH)
    images = images_of(project.dir / "app.oci", result["digest"])
    assert result["platforms"] == {f"linux/{cpu}": images[cpu].digest for cpu in MACHINES}
    built = [step["platform"] for step in result["steps"] if step["name"] == "one"]
    assert built == ["linux/amd64", "linux/arm64"]
    launcher = servers.enter_context(emulation())
    for cpu, machine in MACHINES.items():
        options = {"flags": [f"--platform=linux/{cpu}"], "launcher": launcher}
        said = podman_run(project.dir, "oci:app.oci", "sh", "-c", "cpu; cat /built", **options)
        assert said.split() == [cpu, cpu, f"linux/{cpu}", machine]


def test_an_image_of_an_index_is_the_one_that_is_built_alone(project):
    project.component(run="cpu >/built")
    plain, lock = project.digest(), (project.dir / "app.lock").read_bytes()
    assert project.digest(AMD64) == plain and "one" not in project.built
    assert project.plan(ARM64)["one"].startswith("will build")
    result = project.result("image", BOTH)
    assert result["platforms"]["linux/amd64"] == plain
    assert project.digest("--platform=aarch64") == result["platforms"]["linux/arm64"]
    assert project.digest("--platform=linux/arm64/v8", AMD64) == result["digest"]
    assert not project.built - {"base"}
    assert (project.dir / "app.lock").read_bytes() == lock
    assert project.run("cpu", ARM64) == "arm64"
    assert project.verb("plan", BOTH).count("one: cached") == 2


def test_an_ordinary_user_needs_no_registered_emulator(project):
    project.component(run="cpu >/built")
    project.become_ordinary()
    assert project.build(ARM64).read("/built") == "arm64\n"


def test_the_hosts_emulator_is_used_and_a_missing_one_is_named(project, servers):
    project.component(run="cpu >/built")
    project.env["PATH"] = str(project.home)
    project.launcher = servers.enter_context(emulation(with_qemu=False))
    project.fails("needs an emulator.*linux/arm64.*install the package qemu-user-static", BOTH)
    assert not (project.dir / "app.oci").exists()
    project.launcher = servers.enter_context(emulation())
    assert project.build(ARM64).read("/built") == "arm64\n"


def test_one_lock_file_has_the_pins_of_each_platform(project, web):
    for name in ("amd64", "arm64", "common"):
        web.files[f"/{name}.tar"] = tar_of({f"top/{name}": "first"})
    sources = [{"url": f"{web.url}/{name}.tar"} for name in ("${{ platform.arch }}", "common")]
    project.recipe(
        "components: "
        + json.dumps({f"c{n}": {"source": one, "run": "true"} for n, one in enumerate(sources)})
    )
    lock = project.dir / "app.lock"

    def users():
        return {name: [one.get("platforms") for one in pins] for name, pins in project.pins.items()}

    project.verb("lock")
    assert b"platforms" not in lock.read_bytes()
    project.fails("no pin for c0.*--platform linux/arm64", ARM64, "--locked")
    project.verb("lock", ARM64)
    shared = [["linux/amd64", "linux/arm64"]]
    assert users() == {"base": shared, "c0": [None, ["linux/arm64"]], "c1": shared}
    complete = lock.read_bytes()
    for flags in ([], [ARM64], [BOTH], ["--update"]):
        project.verb("lock", *flags)
        assert lock.read_bytes() == complete
    lock.unlink()
    project.verb("lock", BOTH)
    assert lock.read_bytes() == complete

    project.empty_cache()
    project.verb("fetch", BOTH, "--locked")
    assert project.digest(BOTH, "--locked", "--offline")
    before = project.pins["c0"]
    web.files["/amd64.tar"] = web.files["/arm64.tar"] = tar_of({"top/file": "second"})
    project.verb("lock", ARM64, "--update", "c0")
    assert [old == new for old, new in zip(before, project.pins["c0"], strict=True)] == [1, 0]


@pytest.mark.extended
def test_a_new_platform_starts_from_the_versions_of_the_first(project, debian, common, web):
    """The arm64 base is the host's Debian under another label."""
    tar = (common / "debian/debian.tar").read_bytes()
    layers = {"amd64": [tar], "arm64": [tar, tar_of({"grace": ""})]}
    apt = AptRepository(web)
    apt.add("widget", "1.0")
    project.base = f"oci:{write_index(project.top / 'base', layers)}"
    project.recipe(f'packages: {{apt: [widget], apt_sources: "{apt.source}"}}')

    def versions():
        return [pin["packages"][0]["version"] for pin in project.pins["packages"]]

    project.verb("lock")
    apt.add("widget", "2.0")
    project.verb("lock", ARM64)
    assert versions() == ["1.0", "1.0"]
    project.verb("lock", BOTH, "--update", "widget")
    assert versions() == ["2.0", "2.0"]


def test_a_matrix_has_an_index_for_each_variant(project, web):
    names = [f"{kind}-{cpu}" for kind in "ab" for cpu in MACHINES]
    web.files |= {f"/{name}.tar": tar_of({"top/name": name}) for name in names}
    project.recipe(f"""
        vars: {{KIND: a}}
        matrix: {{KIND: [a, b]}}
        components:
          one:
            source: {{url: "{web.url}/${{{{ KIND }}}}-${{{{ platform.arch }}}}.tar"}}
            run: "true"
    """)
    project.verb("lock", BOTH)
    project.verb("lock", ARM64, "--set=KIND=b")
    assert len(project.pins["one"]) == 4
    variants = json.loads(project.verb("image", BOTH, "--locked", "--json"))["variants"]
    assert [len(one["platforms"]) for one in variants] == [2, 2]


def test_when_keeps_a_component_for_one_platform(project):
    project.recipe("""
        components:
          grace: {when: {platform: linux/arm64}, run: touch /grace}
    """)
    images = build_both(project)
    assert ["grace" in images[cpu].steps for cpu in MACHINES] == [False, True]
    project.edit("linux/arm64", "linux/arm46")
    project.refuses('app.yaml:5:.*"linux/arm46" is not supported')


def test_a_push_has_the_index_and_each_image_has_its_documents(project, new_registry, two_bases):
    host = new_registry("registry")
    skopeo_copy(f"oci:{two_bases}", f"docker://{host}/base:1", "--all")
    project.base = f"{host}/base:1"
    project.component(run="cpu >/built", check="cpu")
    flags = [BOTH, f"--output=docker://{host}/app:1", f"--cache-to=docker://{host}/cache"]
    files = ["--sbom=sbom.json", "--report=report.json", "--report=report.md", "--attest"]
    result = project.result("image", *flags, *files, "--output=oci-archive:app.tar")
    assert skopeo_digest(f"docker://{host}/app:1") == result["digest"]
    for source in (f"docker://{host}/app:1", f"oci-archive:{project.dir}/app.tar"):
        skopeo_copy(source, f"oci:{project.dir}/copy:latest", "--all")
        images = images_of(project.dir / "copy", result["digest"])
        assert images["arm64"].read("/built") == "arm64\n"
    for cpu in MACHINES:
        digest = result["platforms"][f"linux/{cpu}"]
        report = json.loads((project.dir / f"report-{cpu}.json").read_text())
        assert (report["platform"], report["digest"]) == (f"linux/{cpu}", digest)
        assert digest[7:] in (project.dir / f"sbom-{cpu}.json").read_text()
        url = f"http://{host}/v2/app/manifests/{digest.replace(':', '-')}"
        accept = {"Accept": "application/vnd.oci.image.index.v1+json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(url, headers=accept)) as answer:
            assert len(json.load(answer)["manifests"]) == 2
    project.empty_cache()
    assert project.digest(*flags[:2], f"--cache-from=docker://{host}/cache") == result["digest"]
    assert not project.built - {"base"}
    listed = json.loads(project.call("inspect", f"docker://{host}/app:1", "--json", ARM64))
    layers = images["arm64"].manifest["layers"]
    assert [one["digest"] for one in listed["layers"]] == [one["digest"] for one in layers]


def test_a_failure_on_one_platform_writes_no_image(project):
    project.component(run="test $(cpu) = amd64")
    result = project.result("image", BOTH, code=1)
    assert result["digest"] is None and not any(result["platforms"].values())
    failed = [step["platform"] for step in result["steps"] if step["status"] == "failed"]
    assert failed == ["linux/arm64"] and not (project.dir / "app.oci").exists()


def test_what_cannot_be_done_is_refused(project, busybox, cpu_programs, scratch):
    project.recipe()
    project.refuses('"linux/riscv64" is not supported', "--platform=linux/amd64,linux/riscv64")
    project.fails("takes one platform", BOTH, verb="run", code=2)
    for kind in ("docker-archive", "squashfs"):
        project.refuses("can hold only one platform", BOTH, f"--output={kind}:file")
    project.recipe(base=f"oci:{busybox}")
    project.fails("an image for amd64, and linux/arm64 is wanted.*platform.arch", BOTH)
    lone = write_index(scratch / "lone", {"amd64": [tar_of({"a": "a"})]})
    project.recipe(base=f"oci:{lone}")
    project.fails("no image for linux/arm64, only for: linux/amd64", ARM64)
    project.write("root.tar", tar_of({"usr/bin/cpu": cpu_programs["amd64"]}))
    project.recipe(base="rootfs:root.tar")
    project.fails("holds the programs of linux/amd64", ARM64)


def test_code_for_the_other_cpu_is_found(project, cpu_programs):
    for cpu, data in cpu_programs.items():
        project.write(f"bin/{cpu}", data, 0o755)
    project.recipe("files: [{from: bin/amd64, to: /opt/tool}]")
    project.refuses("/opt/tool is for linux/amd64, and the image for linux/arm64", BOTH)
    project.edit("/opt/tool", "/opt/tool, any_platform: true")
    assert project.digest(BOTH)
    project.recipe("files: [{from: 'bin/${{ platform.arch }}', to: /opt/tool}]")
    assert (build_both(project)["arm64"].root / "opt/tool").read_bytes() == cpu_programs["arm64"]
    project.component(source={"path": "bin"}, run="cp amd64 /opt/tool")
    project.digest(BOTH)
    assert project.stderr.count("warning: /opt/tool is for another CPU") == 1
    assert "cannot run on linux/arm64" in project.stderr


def test_hooks_take_the_node_program_of_their_platform(project, cpu_programs, tool, scratch):
    shutil.copytree(tool.parents[1], scratch / "installed", symlinks=True)
    project.tool = scratch / "installed/bin/primusbuild"
    folder = scratch / "installed/share/primusbuild/arm64"
    shutil.rmtree(folder, ignore_errors=True)
    project.recipe("hooks: [default]")
    project.fails("node's program for linux/arm64.*is missing.*scripts/cross-build", BOTH)
    project.write(folder / "NOTICE", "notices")
    project.write(folder / "primusbuild-node", cpu_programs["amd64"], 0o755)
    project.fails("is not that", BOTH)
    project.write(folder / "primusbuild-node", cpu_programs["arm64"], 0o755)
    images = build_both(project)
    assert (images["arm64"].root / PROGRAM[1:]).read_bytes() == cpu_programs["arm64"]
    assert "x86-64" in sh("file", images["amd64"].root / PROGRAM[1:])


def test_a_dockerfile_builds_natively_for_both_and_runs_each_targets_steps(project, two_bases):
    project.write(
        "Dockerfile",
        "FROM --platform=$BUILDPLATFORM base AS tools\n"
        "RUN cpu >/made\n"
        "ARG TARGETARCH BUILDARCH\n"
        "RUN echo $BUILDARCH $TARGETARCH >>/made\n"
        "FROM base\n"
        "COPY --from=tools /made /\n"
        "RUN cpu >>/made\n",
    )
    flags = ["build", BOTH, f"--build-context=base=oci-layout://{two_bases}", "."]
    digest = project.call(*flags, "--output=oci:app.oci", "--iidfile=id").strip()
    assert (project.dir / "id").read_text().strip() == digest
    for cpu, image in images_of(project.dir / "app.oci", digest).items():
        assert image.read("/made").split() == ["amd64", "amd64", cpu, cpu]
    project.call(*flags, "--output=type=local,dest=out")
    assert (project.dir / "out/linux_arm64/made").read_text().endswith("arm64\n")
    project.call(*flags, "--target=tools", "--output=oci:app.oci", code=2)
    assert "this stage is for linux/amd64, and the image is to be for linux/arm64" in project.stderr


def test_a_dockerfile_that_only_copies_into_its_target_needs_no_emulator(
    project, two_bases, servers
):
    project.env["PATH"] = str(project.home)
    project.launcher = servers.enter_context(emulation(with_qemu=False))
    project.write(
        "Dockerfile",
        "FROM --platform=$BUILDPLATFORM base AS tools\nRUN cpu >/made\n"
        "FROM base\nWORKDIR /work\nCOPY --from=tools /made /usr/bin/cpu ./\n",
    )
    context = f"--build-context=base=oci-layout://{two_bases}"
    digest = project.call("build", BOTH, context, "--output=oci:app.oci", ".").strip()
    assert project.stderr.count("base:platform: warning: /work/cpu is for another CPU") == 1
    assert images_of(project.dir / "app.oci", digest)["arm64"].read("/work/made") == "amd64\n"


def test_without_the_flag_a_dockerfiles_base_decides(project, two_bases):
    words = ["build", f"--build-context=base=oci-layout://{two_bases}", "--output=oci:out", "."]
    for base, cpu in [("base", "arm64"), ("scratch", "amd64")]:
        project.write("Dockerfile", f"FROM --platform=linux/arm64 {base}\nENV A=b\n")
        project.call(*words)
        assert Image(project.dir / "out").config["architecture"] == cpu
        assert ("give the build --platform linux/arm64" in project.stderr) == (base == "scratch")


def test_a_dockerfile_from_a_pipe_serves_both(project):
    words = ["build", BOTH, "--output=oci:app.oci", "-f", "-", "."]
    with project.write("text", "FROM scratch\nARG TARGETARCH\nENV A=$TARGETARCH\n").open() as text:
        digest, errors = project.start(*words, stdin=text).communicate()
    assert digest, errors
    images = images_of(project.dir / "app.oci", digest.strip())
    assert [images[cpu].env["A"] for cpu in MACHINES] == list(MACHINES)


def test_slurm_sends_each_platform_to_its_nodes(project, scratch, servers, tool):
    """gpu10 only claims to be arm64, so the program that it is told to use is the host's."""
    project.launcher = servers.enter_context(run_slurm(scratch / "slurm"))
    for node, feature in [("gpu09", "epyc"), ("gpu10", "grace")]:
        sh(*project.launcher, "scontrol", "update", f"node={node}", f"availablefeatures={feature}")
        sh(*project.launcher, "scontrol", "update", f"node={node}", f"activefeatures={feature}")
    real = f'exec {program("uname")} "$@"'
    fake = f'#!/bin/sh\n[ "$SLURMD_NODENAME" = gpu10 ] || {real}\necho aarch64\n'
    project.write(project.home / "uname", fake, 0o755)
    project.env["PATH"] = f"{project.home}:{project.env['PATH']}"
    project.env["PRIMUSBUILD_NODE_DIR"] = str(project.top / "nodes")
    project.env["PRIMUSBUILD_FOREIGN_PROGRAM"] = str(project.home / "native")
    nodes = {"linux/amd64": "epyc", "linux/arm64": "grace"}
    project.component(run="cpu >/built", resources={"constraint": nodes})
    flags = ["--executor=slurm", "--cache-to=oci:shared"]
    project.fails("node is aarch64; name its own primusbuild in PRIMUSBUILD_FOREIGN", ARM64, *flags)
    noted = f'#!/bin/sh\necho $SLURMD_NODENAME $1 >>{project.top}/calls\nexec {tool} "$@"\n'
    project.write(project.home / "native", noted, 0o755)
    digest = project.digest(BOTH, *flags)
    assert (project.top / "calls").read_text() == "gpu10 --version\ngpu10 worker\n"
    project.empty_cache()
    assert project.digest(BOTH) == digest
