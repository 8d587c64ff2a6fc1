"""Real BuildKit, inside a Docker daemon of the test's own, and its outcomes on disk."""

import concurrent.futures
import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ..shell import SYSTEM_PATH, need_root, program, wait_until
from ..web import Server
from . import outcome
from .case import BESIDE, CONTEXT
from .site import CLIENT_ENV, content_digest

# Raise this when the outcome of an unchanged case changes, so that stored ones are not used.
FORMAT = 1


def programs():
    folder = Path(os.environ.get("UNPACKED_DOCKER", "/nonexistent"), "bin")
    if not (folder / "dockerd").exists():
        pytest.skip("no BuildKit: run `scripts/unpack-docker DIR`, and set UNPACKED_DOCKER=DIR")
    return folder.resolve()


class BuildKit:
    def __init__(self, top, site, env):
        self.top, self.site, self.env = top, site, env

    def build(self, case):
        name = key_of(case)[:16]
        top = self.top / name
        words = case.write(top, self.site, for_buildkit=True)
        kind = "type=local" if case.local else "type=oci,tar=false,compression=uncompressed"
        flags = ["--output", f"{kind},dest=result", "--provenance=false", "--progress=plain"]
        # Cases share the daemon, but neither steps nor cache mounts.
        flags += ["--no-cache", "--build-arg", f"BUILDKIT_CACHE_MOUNT_NS={name}"]
        # The daemon has no bridge.
        flags += [] if "--network" in words else ["--network", "host"]
        done = subprocess.run(
            ["docker-buildx", "build", *flags, *words],
            cwd=top,
            # Its own folder also keeps BuildKit from reusing the transfer of another context.
            env=self.env | CLIENT_ENV | {"DOCKER_CONFIG": str(top / "docker")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=600,
        )
        found = outcome.of_build(case, self.site, done.returncode, done.stderr, top / "result")
        shutil.rmtree(top)
        return found

    def build_all(self, cases):
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            yield from zip(cases, pool.map(self.build, cases), strict=True)


@contextlib.contextmanager
def run_buildkit(top, site):
    need_root("run BuildKit")
    program("runc")
    if Path("/sys/class/net/docker0").exists():
        pytest.skip("a second Docker daemon would delete the bridge of this host's own")
    env = {"PATH": f"{programs()}:{SYSTEM_PATH}", "DOCKER_HOST": f"unix://{top}/socket"}
    top.mkdir()
    settings = {"features": {"containerd-snapshotter": True}, "data-root": "/run/data"}
    settings |= {"bridge": "none", "iptables": False, "ip6tables": False, "ip-forward": False}
    (top / "daemon.json").write_text(json.dumps(settings | {"hosts": [env["DOCKER_HOST"]]}))
    # The namespaces hide any other daemon, and take all mounts and processes with them.
    command = [program("unshare"), "--pid", "--kill-child", "--mount-proc", "sh", "-c"]
    command += ["mount -t tmpfs tmpfs /run && exec dockerd --config-file daemon.json"]
    log = top / "log"
    with contextlib.ExitStack() as stack:
        # A misspelt stage would be pulled from Docker Hub. This proxy refuses that.
        proxy = Server()
        stack.callback(proxy.stop)
        env |= {"HTTPS_PROXY": proxy.url, "NO_PROXY": "127.0.0.1"}
        output = stack.enter_context(log.open("w"))
        daemon = subprocess.Popen(command, cwd=top, env=env, stdout=output, stderr=output)
        stack.enter_context(daemon)
        stack.callback(daemon.kill)
        wait_until(lambda: "API listen" in log.read_text() or daemon.poll(), "dockerd listens")
        if daemon.poll():
            pytest.skip(f"BuildKit does not start here: {log.read_text().splitlines()[-1]}")
        yield BuildKit(top, site, env)


def key_of(case):
    own = dataclasses.replace(case, text=case.dockerfile(True), earlier=None)
    inputs = [FORMAT, content_digest(), CONTEXT, BESIDE, own]
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


class StoredOutcomes:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def path(self, case):
        return self.folder / f"{key_of(case)}.json"

    def __getitem__(self, case):
        return json.loads(self.path(case).read_text())

    def complete(self, cases, start):
        """Builds what is missing. The first of pytest's workers does that for all of them."""
        with open(self.folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            missing = {key_of(case): case for case in cases if not self.path(case).exists()}
            if missing:
                with start() as buildkit:
                    for case, found in buildkit.build_all(list(missing.values())):
                        (self.folder / "new").write_text(json.dumps(found, indent=1))
                        (self.folder / "new").rename(self.path(case))
