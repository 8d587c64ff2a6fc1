"""The files in Dockerfiles/, unchanged, on bases that are bootstrapped from the real mirror."""

import json
import re
import ssl
from pathlib import Path

import pytest
from support.image import Image, podman_run
from support.project import Project
from support.shell import sh

pytestmark = pytest.mark.extended

TOP = Path(__file__).parents[2]
CERTIFICATES = "/etc/host-certificates.pem"


@pytest.fixture(scope="module")
def stand_in(common, tool):
    """Gives a layout in the place of Docker Hub's image of a Debian suite."""
    layouts = {}

    def bootstrap(suite):
        maker = Project(common / f"stand-in-{suite}", tool, f"debian:{suite}")
        maker.use_host_network_settings()
        # RUN gets none of the host's settings, so the base must carry those that reach the mirrors.
        wanted = re.compile(r"(?i).*_proxy|PIP_(.*INDEX_URL|TRUSTED_HOST|.*TIMEOUT)")
        env = {name: value for name, value in maker.env.items() if wanted.fullmatch(name)}
        env |= {"PIP_CERT": CERTIFICATES, "SSL_CERT_FILE": CERTIFICATES}
        trusted = maker.env.get("PIP_CERT") or ssl.get_default_verify_paths().cafile
        maker.write("trusted.pem", Path(trusted).read_bytes())
        maker.write("apt.conf", sh("apt-config", "dump", "Acquire::Check-Valid-Until"))
        files = {"trusted.pem": CERTIFICATES, "apt.conf": "/etc/apt/apt.conf.d/host"}
        files = [{"from": name, "to": place} for name, place in files.items()]
        maker.recipe(f"files: {json.dumps(files)}\nenv: {json.dumps(env)}")
        return maker.build().layout

    def layout_of(suite):
        if suite not in layouts:
            layouts[suite] = bootstrap(suite)
        return layouts[suite]

    return layout_of


class Shipped:
    """A shipped Dockerfile, with a local image for each one that it would pull."""

    def __init__(self, project, name, context, stand_in, tool_image=None):
        self.project, self.name, self.context = project, name, context
        file = TOP / f"Dockerfiles/{name}.Dockerfile"
        self.flags, text = ["-f", file], file.read_text()
        stages = set(re.findall(r"(?m)^FROM \S+ AS (\S+)", text))
        for base in sorted(set(re.findall(r"(?m)^FROM (\S+)", text)) - stages):
            if base == "$PRIMUSBUILD_IMAGE":
                base, layout = "localhost/primusbuild", tool_image
            else:
                debian = re.fullmatch(r"docker.io/library/debian:(\w+)-slim", base)
                assert debian, f"{base} has no stand-in"
                layout = stand_in(debian[1])
            self.flags += ["--build-context", f"{base}=oci-layout://{layout}:latest"]

    def build(self, *flags):
        digest = self.project.call("build", *self.flags, "-t", self.name, *flags, self.context)
        self.image = Image(self.project.dir / f"{self.name}.oci")
        assert self.image.digest == digest.strip()
        return self

    def run(self, script, *flags):
        flags = [*self.flags, "--context", self.context, *flags]
        entrypoint = self.image.settings.get("Entrypoint") or []
        return self.project.call("run", *flags, "--", *entrypoint, "sh", "-ec", script)


@pytest.fixture(scope="module")
def tool_image(common, tool, stand_in):
    project = Project(common / "tool-image", tool, None)
    return Shipped(project, "primusbuild", TOP, stand_in).build()


@pytest.fixture
def shipped(project, stand_in, tool_image):
    layout = tool_image.image.layout
    return lambda name: Shipped(project, name, TOP / "recipes", stand_in, layout)


def test_the_image_of_the_tool_builds_an_image(tool_image, project, busybox):
    recipe = "components: {one: {run: echo built >/made}}\nhooks: [default]"
    project.recipe(recipe, base="oci:/base")
    # Steps set a host name and mount their own /proc, and their overlay needs the image's volume.
    flags = ["--security-opt=seccomp=unconfined", "--security-opt=unmask=ALL"]
    flags += [f"--volume={busybox}:/base:ro"]
    flags += [f"--volume={project.dir}:/project", "--workdir=/project"]
    script = "uv --version; primusbuild image --recipe app.yaml"
    command = ["oci:primusbuild.oci", "sh", "-ec", script]
    said = podman_run(tool_image.project.dir, *command, flags=flags, driver="overlay")
    image = Image(project.dir / "app.oci")
    assert re.fullmatch(f"uv .*\n{image.digest}", said)
    assert image.read("made") == "built\n"


@pytest.mark.parametrize(
    ("name", "vendor", "archs"),
    [("uep", "HIP", "gfx942 gfx950"), ("uep-cuda", "CUDA", "sm_80 sm_90 sm_100")],
    ids=["amd", "nvidia"],
)
def test_a_training_image_trains_behind_its_hooks(shipped, name, vendor, archs):
    said = shipped(name).build("--arch", archs.replace(" ", ",")).run("""
        printenv MASTER_PORT
        torchrun --nproc-per-node 2 -m primus_comm.examples.moe
        primuscomm-selftest --quick
        command -v cmake || echo "no build packages"
    """)  # fmt: skip
    assert said.startswith("1234\n")
    first, last = re.search(r"the loss fell from (\S+) to (\S+) on 2 ranks", said).groups()
    assert float(last) < float(first) / 4
    assert f"{vendor} archs: {archs}" in said and said.endswith("no build packages\n")


def test_a_pytorch_extension_imports_and_has_only_its_arch(shipped, project):
    built = shipped("causal-conv1d").build("--arch", "sm_90")
    script = "import torch, causal_conv1d_cuda as module; print(module.__file__)"
    built.run(f"cp $(python3 -c '{script}') /out/module.so", f"--volume={project.dir}:/out")
    verdict = json.loads(project.call("verify", "module.so", "--arch", "sm_90", "--json"))
    assert [one["code"] for one in verdict["files"]] == [["sm_90"]]
