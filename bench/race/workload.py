"""What every builder is given: a registry with the base, three git repositories, and files."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

COMPONENTS = ("attention", "routing", "quantize")
COMPILE = "hipcc -O3 -fPIC -shared --offload-arch=gfx942 --offload-arch=gfx950 kernels.hip"
# It follows the host's apt in whether a mirror may be a snapshot.
BOOTSTRAP = 'mmdebstrap --variant=apt --aptopt="$(apt-config dump Acquire::Check-Valid-Until)"'
KERNELS = """#include <hip/hip_runtime.h>

template <int STEPS> __global__ void smooth(float *values, int count)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    for (int step = 0; at < count && step < STEPS; step++)
        values[at] = tanhf(values[at]) + SEED;
}

extern "C" void NAME(float *values, int count)
{
    smooth<8><<<(count + 255) / 256, 256>>>(values, count);
}
"""


def shell(command: str, folder: Path) -> str:
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command}\n{done.stderr}")
    return done.stdout


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def server(command: str, port: int, folder: Path) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command.split(), cwd=folder, stdout=quiet, stderr=quiet)
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield
    finally:
        process.terminate()
        process.wait()


class Site:
    """A registry with a base. `kept` holds what is slow to make, and `folder` what belongs to one
    race."""

    def __init__(self, kept: Path, folder: Path, suite: str, packages: str) -> None:
        self.kept, self.folder, self.suite, self.packages = kept, folder, suite, packages
        self.context = folder / "context"
        self.registry_port = free_port()
        self.registry = f"127.0.0.1:{self.registry_port}"
        self.base = f"{self.registry}/base:{suite}"

    def push_base(self) -> None:
        if not (self.kept / self.suite).exists():
            shell(
                f"rm -rf new && {BOOTSTRAP} --include={self.packages} {self.suite} base.tar"
                " && umoci init --layout new && umoci new --image new:base"
                " && umoci raw add-layer --image new:base base.tar"
                " && umoci config --image new:base --config.env PATH=/usr/sbin:/usr/bin"
                f" && rm base.tar && mv new {self.suite}",
                self.kept,
            )
        copy = f"skopeo copy --dest-tls-verify=false oci:{self.suite}:base docker://{self.base}"
        shell(copy, self.kept)

    @contextlib.contextmanager
    def serve_registry(self) -> Iterator[None]:
        storage = {"filesystem": {"rootdirectory": str(self.folder / "registry")}}
        config = {"version": "0.1", "storage": storage, "http": {"addr": self.registry}}
        (self.folder / "registry.yml").write_text(json.dumps(config))
        with server("docker-registry serve registry.yml", self.registry_port, self.folder):
            self.push_base()
            yield


class Workload(Site):
    def __init__(self, kept: Path, folder: Path, libraries: list[Path]) -> None:
        super().__init__(kept, folder, "forky", "hipcc,libamdhip64-dev")
        self.libraries, self.git_port = libraries, free_port()
        self.commits: dict[str, str] = {}
        self.seed = 0

    def commit(self, name: str) -> None:
        """The peers get the checkout in their context, and so have nothing to fetch."""
        self.seed += 1
        source = KERNELS.replace("NAME", name).replace("SEED", str(self.seed))
        for place in (self.context / name, self.folder / "git" / name):
            place.mkdir(parents=True, exist_ok=True)
            (place / "kernels.hip").write_text(source)
        self.commits[name] = shell(
            "git init --quiet && git add . && git -c user.name=race -c user.email=race@localhost"
            " commit --quiet --message change && git rev-parse HEAD",
            self.folder / "git" / name,
        ).strip()

    @contextlib.contextmanager
    def serve(self) -> Iterator[None]:
        (self.context / "libraries").mkdir(parents=True)
        for library in self.libraries:
            shutil.copy(library, self.context / "libraries")
        (self.context / "site.conf").write_text("threads = 8\n")
        for name in COMPONENTS:
            self.commit(name)
        git = f"git daemon --listen=127.0.0.1 --port={self.git_port} --export-all --base-path=git"
        with self.serve_registry(), server(git, self.git_port, self.folder):
            yield
