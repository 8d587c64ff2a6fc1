"""Reads OCI layouts with Python's own tar, gzip and SHA-256, and writes small ones."""

import contextlib
import gzip
import hashlib
import io
import json
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path

from .shell import need_root, program, sh

TYPE = "application/vnd.oci.image."


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def tar_of(entries, mode="w"):
    """A value is a file's content, or a dict of TarInfo's fields with the content as `data`."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode=mode, format=tarfile.PAX_FORMAT) as archive:
        for name, value in entries.items():
            fields = dict(value) if isinstance(value, dict) else {"data": value}
            data = fields.pop("data", b"")
            data = data.encode() if isinstance(data, str) else data
            info = tarfile.TarInfo(name)
            info.size = len(data)
            for field, setting in fields.items():
                setattr(info, field, setting)
            archive.addfile(info, io.BytesIO(data))
    return output.getvalue()


def folder(mode=0o755, **fields):
    return {"type": tarfile.DIRTYPE, "mode": mode, **fields}


def symlink(target):
    return {"type": tarfile.SYMTYPE, "linkname": target}


def put_blob(layout, data, kind):
    digest = digest_of(data)
    (layout / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    (layout / "blobs/sha256" / digest[7:]).write_bytes(data)
    return {"mediaType": TYPE + kind, "digest": digest, "size": len(data)}


def put_image(layout, tars, architecture=None, history=None, **settings):
    config = {
        "architecture": architecture or sh("dpkg", "--print-architecture"),
        "os": "linux",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [digest_of(tar) for tar in tars]},
    }
    if history:
        config["history"] = history
    layers = [gzip.compress(tar, 1, mtime=0) for tar in tars]
    manifest = {
        "schemaVersion": 2,
        "mediaType": TYPE + "manifest.v1+json",
        "config": put_blob(layout, json.dumps(config).encode(), "config.v1+json"),
        "layers": [put_blob(layout, layer, "layer.v1.tar+gzip") for layer in layers],
    }
    entry = put_blob(layout, json.dumps(manifest).encode(), "manifest.v1+json")
    return {**entry, "platform": {"os": "linux", "architecture": config["architecture"]}}


def put_index(layout, entry):
    tagged = {**entry, "annotations": {"org.opencontainers.image.ref.name": "latest"}}
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [tagged]}))
    (layout / "oci-layout").write_text('{"imageLayoutVersion":"1.0.0"}')
    return layout


def write_layout(layout, tars, **settings):
    return put_index(layout, put_image(layout, tars, **settings))


class Image:
    def __init__(self, layout, tag="latest"):
        self.layout, self.tag = layout, tag
        entries = json.loads((layout / "index.json").read_text())["manifests"]
        (entry,) = [one for one in entries if tag in one["annotations"].values()]
        self.digest = entry["digest"]
        self.manifest = json.loads(self.blob(entry))
        self.config = json.loads(self.blob(self.manifest["config"]))
        self.settings = self.config["config"]
        self.env = dict(line.split("=", 1) for line in self.settings.get("Env", []))
        history = [one for one in self.config.get("history", []) if not one.get("empty_layer")]
        self.steps = [one["created_by"].removeprefix("primusbuild: ") for one in history]
        self.parts = {
            one["comment"]: layer["digest"]
            for one, layer in zip(history, self.manifest["layers"] or [], strict=False)
            if "comment" in one
        }
        self.unpacked = None

    def blob(self, descriptor):
        data = (self.layout / "blobs/sha256" / descriptor["digest"][7:]).read_bytes()
        assert (digest_of(data), len(data)) == (descriptor["digest"], descriptor["size"])
        return data

    def layer(self, step):
        """The members of a step's layer by name, in their order."""
        index = self.steps.index(step)
        descriptor = self.manifest["layers"][index]
        unzip = [program(descriptor["mediaType"].split("+")[1]), "-d"]
        tar = subprocess.check_output(unzip, input=self.blob(descriptor))
        assert digest_of(tar) == self.config["rootfs"]["diff_ids"][index]
        with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
            members = {member.name: member for member in archive}
            assert len(members) == len(archive.getnames()), "a path comes twice"
        return members

    def unpack_into(self, bundle):
        rootless = ["--rootless"] if os.geteuid() else []
        sh("umoci", "unpack", *rootless, "--image", f"{self.layout}:{self.tag}", bundle)
        self.unpacked = bundle / "rootfs"

    @property
    def root(self):
        """The image as umoci unpacks it."""
        if not self.unpacked:
            self.unpack_into(Path(tempfile.mkdtemp(dir=self.layout.parent.parent)) / "bundle")
        return self.unpacked

    def read(self, path):
        return (self.root / path.lstrip("/")).read_text()


@contextlib.contextmanager
def podman_command(folder, driver):
    """The start of a `podman run` with a store of its own."""
    need_root("run podman without subordinate ids")
    # podman refuses a long path for its run-time state.
    with tempfile.TemporaryDirectory() as state:
        store = ["--root", tempfile.mkdtemp(dir=folder), "--runroot", state]
        store += ["--storage-driver", driver, "--events-backend", "none"]
        runtime = ["--runtime", "runc", "--cgroup-manager", "cgroupfs"]
        limits = ["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024"]
        run = ["run", "--rm", "--quiet", "--network", "host", *limits]
        try:
            yield [program("podman"), *store, *runtime, *run]
        finally:
            # conmon starts a `podman container cleanup`, which outlives the run and writes there.
            while subprocess.run(["pidwait", "--full", state], timeout=60).returncode == 0:
                pass


def podman_run(folder, source, *command, flags=(), driver="vfs", launcher=()):
    """vfs works anywhere, but copies the whole root for each layer."""
    with podman_command(folder, driver) as podman:
        return sh(*launcher, *podman, *flags, source, *command, cwd=folder)
