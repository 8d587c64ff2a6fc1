"""The builders, each with its best description of the workload."""

import contextlib
import json
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from workload import BOOTSTRAP, COMPILE, COMPONENTS, Site, Workload, shell


@dataclass
class Order:
    destination: str
    config_only: bool = False
    cache_from: str = ""
    cache_to: str = ""


class Builder:
    name = ""
    daemons: tuple[int, ...] = ()

    def command(self, order: Order) -> list[str]:
        raise NotImplementedError

    def forget(self) -> None:
        """Becomes a machine that has built and pulled nothing."""
        raise NotImplementedError

    def stop(self) -> None:
        """Ends what runs between builds."""


class Primusbuild(Builder):
    name, cache = "primusbuild", "cache"

    def __init__(self, work: Workload, tool: Path) -> None:
        self.work, self.tool = work, tool

    def recipe(self, config_only: bool) -> dict[str, object]:
        config = {"from": "context/site.conf", "to": "/etc/site.conf"}
        if config_only:
            return {"recipe": 1, "base": self.work.base, "files": [config]}
        components = {
            name: {
                "source": {"git": f"git://127.0.0.1:{self.work.git_port}/{name}", "commit": commit},
                "run": f"TIMEFORMAT=%R; time {COMPILE} -o /usr/local/lib/lib{name}.so",
                "device_code": "required",
            }
            for name, commit in self.work.commits.items()
        }
        return {
            "recipe": 1,
            "base": self.work.base,
            "gpu": {"arch": ["gfx942", "gfx950"]},
            "components": components,
            "files": [{"from": "context/libraries", "to": "/opt/gpu/lib"}, config],
        }

    def command(self, order: Order) -> list[str]:
        name = "config.yaml" if order.config_only else "stack.yaml"
        (self.work.folder / name).write_text(json.dumps(self.recipe(order.config_only), indent=1))
        words = f"image --recipe {name} --cache-dir {self.cache}"
        words += f" --output docker://{order.destination}"
        words += f" --cache-from docker://{order.cache_from}" if order.cache_from else ""
        words += f" --cache-to docker://{order.cache_to}" if order.cache_to else ""
        return [str(self.tool), *words.split()]

    def forget(self) -> None:
        shell(f"rm -rf {self.cache}", self.work.folder)

    def compile_seconds(self) -> float:
        """As the shell timed it in the last build. Between runs it varies by more than we add."""
        logs = (self.work.folder / "cache/v1/logs").glob(f"{COMPONENTS[0]}-*.log")
        return float(max(logs, key=lambda log: log.stat().st_mtime).read_text().split()[-1])


class PrimusbuildWithoutSha(Primusbuild):
    """As on an x86 processor without SHA instructions. The peers keep theirs."""

    name, cache = "ours, no SHA-NI", "cache-without-sha"

    def command(self, order: Order) -> list[str]:
        return ["env", "OPENSSL_ia32cap=:~0x20000000", *super().command(order)]


def dockerfile(work: Workload, config_only: bool, copy: str) -> str:
    lines = []
    for name in () if config_only else COMPONENTS:
        lines += [f"FROM {work.base} AS {name}", f"COPY {name} /source", "WORKDIR /source"]
        lines += [f"RUN {COMPILE} -o /lib{name}.so"]
    lines += [f"FROM {work.base}"]
    if not config_only:
        lines += [f"{copy} libraries /opt/gpu/lib"]
        # The component that changes comes last, which spares Buildah the layers before it.
        lines += [
            f"{copy} --from={name} /lib{name}.so /usr/local/lib/" for name in COMPONENTS[::-1]
        ]
    return "\n".join([*lines, f"{copy} site.conf /etc/site.conf\n"])


class PrimusbuildOnDockerfile(Builder):
    """It gets the file that BuildKit gets."""

    name = "ours, Dockerfile"

    def __init__(self, work: Workload, tool: Path) -> None:
        self.work, self.tool = work, tool

    def command(self, order: Order) -> list[str]:
        text = dockerfile(self.work, order.config_only, "COPY --link")
        (self.work.folder / "Dockerfile").write_text(text)
        words = f"build -f Dockerfile --cache-dir cache-of-build --push -t {order.destination}"
        words += f" --cache-from {order.cache_from}" if order.cache_from else ""
        words += f" --cache-to {order.cache_to}" if order.cache_to else ""
        return [str(self.tool), *words.split(), "context"]

    def forget(self) -> None:
        shell("rm -rf cache-of-build", self.work.folder)


class PeerRoot:
    """Debian trixie as the root of a mount namespace, with the race's folder at /race."""

    def __init__(self, work: Site) -> None:
        self.work, self.root = work, work.kept / "peers"
        self.enter: list[str] = []

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        if not self.root.exists():
            packages = "buildah,crun,netavark,docker.io,docker-cli,docker-buildx,mount"
            bootstrap = f"{BOOTSTRAP} --include={packages} trixie new"
            shell(f"rm -rf new && {bootstrap} && mv new peers", self.work.kept)
        script = (
            f"mount --bind {self.root} {self.root} && cd {self.root} && mkdir -p race old"
            f" && mount --bind {self.work.folder} race && mount -t tmpfs tmpfs run"
            " && for part in proc sys dev; do mount --rbind /$part $part; done"
            " && pivot_root . old && umount --lazy /old && echo ready && exec cat"
        )
        pipe = subprocess.PIPE
        with subprocess.Popen(["unshare", "-m", "sh", "-c", script], stdin=pipe, stdout=pipe) as ns:
            if not ns.stdout or not ns.stdout.readline():
                raise SystemExit("the peers' root cannot be mounted; run this as root")
            self.enter = f"nsenter --target {ns.pid} --mount env -i -C /race".split()
            self.enter += ["PATH=/usr/sbin:/usr/bin", "HOME=/root"]
            yield

    def command(self, script: str) -> list[str]:
        return [*self.enter, "sh", "-c", script]

    def run(self, script: str) -> None:
        shell(shlex.join(self.command(script)), self.work.folder)


class Buildah(Builder):
    name = "Buildah"

    def __init__(self, work: Workload, root: PeerRoot) -> None:
        self.work, self.root = work, root

    def command(self, order: Order) -> list[str]:
        text = dockerfile(self.work, order.config_only, "COPY")  # it has no --link
        (self.work.folder / "Containerfile").write_text(text)
        words = "buildah --root /race/buildah --storage-driver overlay build --layers --jobs 0"
        words += " --isolation chroot --network host --tls-verify=false"
        words += " --ulimit nofile=1024:1024 --ulimit nproc=1024:1024"
        words += f" --cache-from {order.cache_from}" if order.cache_from else ""
        words += f" --cache-to {order.cache_to}" if order.cache_to else ""
        push = "buildah --root /race/buildah --storage-driver overlay push --tls-verify=false"
        return self.root.command(
            f"{words} --file Containerfile --tag app context && {push} app {order.destination}"
        )

    def forget(self) -> None:
        self.root.run("umount --recursive buildah/overlay; rm -rf buildah /var/lib/containers")


class BuildKit(Builder):
    def __init__(self, root: PeerRoot, compression: str, write: Callable[[Order], str]) -> None:
        self.work, self.root, self.compression, self.write = root.work, root, compression, write
        self.name = f"BuildKit, {compression}"
        self.home = f"/race/docker-{compression}"
        self.docker = f"docker --host unix:///run/{compression}.sock"
        self.daemon: subprocess.Popen[bytes] | None = None

    def command(self, order: Order) -> list[str]:
        (self.work.folder / "Dockerfile").write_text(self.write(order))
        codec = f"compression={self.compression},oci-mediatypes=true"
        words = f"{self.docker} buildx build --network host --provenance=false --file Dockerfile"
        # To BuildKit an empty value is true, and with it buildx does not push a second time.
        words += f" --output type=image,name={order.destination},push=,store=false,{codec}"
        if order.cache_from:
            words += f" --cache-from type=registry,ref={order.cache_from}"
        if order.cache_to:
            words += f" --cache-to type=registry,ref={order.cache_to},mode=max,{codec}"
        return self.root.command(f"exec {words} context")

    def forget(self) -> None:
        self.stop()
        self.root.run(f"umount --recursive {self.home}; rm -rf {self.home}")
        words = f"dockerd --data-root {self.home} --exec-root /run/{self.compression}"
        words += (
            f" --pidfile /run/{self.compression}.pid --host unix:///run/{self.compression}.sock"
        )
        words += " --bridge=none --iptables=false --ip-forward=false --config-file daemon.json"
        (self.work.folder / "daemon.json").write_text(
            '{"features":{"containerd-snapshotter":true}}'
        )
        self.daemon = subprocess.Popen(self.root.command(f"exec {words} >{self.home}.log 2>&1"))
        ping = self.root.command(f"{self.docker} buildx inspect --bootstrap && {self.docker} info")
        while subprocess.run(ping, capture_output=True).returncode:
            if self.daemon.poll() is not None:
                log = self.work.folder / f"docker-{self.compression}.log"
                raise OSError(log.read_text().splitlines()[-1])
            time.sleep(0.2)
        self.daemons = (self.daemon.pid,)

    def stop(self) -> None:
        if self.daemon:
            self.daemon.terminate()
            self.daemon.wait()
