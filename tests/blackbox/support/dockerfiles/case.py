"""One build as data: a Dockerfile, the files around it and the flags."""

import dataclasses
import re
import shlex
import subprocess
import tarfile
import textwrap

from ..image import folder, symlink, tar_of

FILE_TIME = 1_500_000_000


def file(data, mode=0o644, **fields):
    return {"data": data, "mode": mode, **fields}


def hard_link(target):
    return {"type": tarfile.LNKTYPE, "linkname": target}


CONTEXT = {
    "a.txt": "a\n",
    "b.txt": file("b\n", 0o600, uid=7, gid=8),
    "run.sh": file('#!/bin/sh\necho ran "$@"\n', 0o755),
    ".hidden": "hidden\n",
    "dir": folder(0o750),
    "dir/c.txt": "c\n",
    "dir/d.md": file("d\n", 0o664),
    "dir/empty": folder(0o711),
    "dir/sub": folder(0o700),
    "dir/sub/e.txt": file("e\n", 0o444),
    "dir/to-c": symlink("c.txt"),
    "to-a": symlink("a.txt"),
    "to-dir": symlink("dir"),
}
BESIDE = {"token": "s3cret\n", "extra/x.txt": "x\n", "extra/deep/y.txt": file("y\n", 0o640)}


@dataclasses.dataclass(frozen=True)
class Case:
    """Words between two @ signs stand for the addresses of a Site."""

    # It gets `FROM @base@` in front if it has no FROM.
    text: str
    flags: str = ""
    # These are added to CONTEXT, in the form of tar_of(). A name may start with ../.
    files: dict = dataclasses.field(default_factory=dict)
    # A pattern for BuildKit's message, so that the build fails for the reason that was meant.
    refused: str = ""
    path: str = "Dockerfile"
    # The result is a folder, and not an image.
    local: bool = False
    # A pattern for the paths that differ between two builds.
    unstable: str = ""
    # What BuildKit builds in place of syntax that it lacks. The history is then not compared.
    equivalent: str = ""
    # primusbuild builds this first in the same cache, which must not change the result.
    earlier: "Case | None" = None

    def dockerfile(self, for_buildkit=False):
        text = self.equivalent if for_buildkit and self.equivalent else self.text
        text = textwrap.dedent(text.removeprefix("\n")).rstrip(" ")
        return text if re.search(r"(?im)^\W*FROM\b", text) else "FROM @base@\n" + text

    def after(self, **differences):
        return dataclasses.replace(self, earlier=dataclasses.replace(self, **differences))

    def write(self, top, site, for_buildkit=False):
        """Fills top/context, and returns the arguments for a builder that runs in `top`."""
        own = CONTEXT | {self.path: site.fill(self.dockerfile(for_buildkit))} | self.files
        entries = dict(BESIDE)
        for name, value in own.items():
            entries[name[3:] if name.startswith("../") else f"context/{name}"] = value
        for name, value in entries.items():
            fields = dict(value) if isinstance(value, dict) else file(value)
            if fields.get("type") == tarfile.LNKTYPE:
                fields["linkname"] = "context/" + fields["linkname"]
            entries[name] = {"mtime": FILE_TIME, **fields}
        top.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-xpC", top], input=tar_of(entries), check=True)
        named = [] if self.path == "Dockerfile" else ["-f", f"context/{self.path}"]
        return [*named, *shlex.split(site.fill(self.flags)), "context"]


def refused(pattern, text, *arguments, **options):
    return Case(text, *arguments, refused=pattern, **options)
