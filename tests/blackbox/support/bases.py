"""Base images made from this host's own programs, so that no test needs a network."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path

import pytest

from .image import folder, symlink, tar_of
from .shell import program, sh


def busybox_tar():
    busybox = Path(program("busybox"))
    if "statically linked" not in sh("file", "--dereference", busybox):
        pytest.skip("this busybox is not static; install busybox-static")
    entries = {name: folder() for name in ["etc", "opt", "usr", "usr/bin", "usr/lib", "usr/local"]}
    entries |= {"bin": symlink("usr/bin"), "lib": symlink("usr/lib"), "tmp": folder(0o1777)}
    entries |= {"root": folder(0o700), "home": folder(), "home/ann": folder(uid=1000, gid=1000)}
    entries["etc/passwd"] = "root:x:0:0::/root:/bin/sh\nann:x:1000:1000::/home/ann:/bin/sh\n"
    entries["etc/group"] = "root:x:0:\nann:x:1000:\n"
    entries |= {"opt/old": folder(), "opt/old/a": "a", "opt/old/deep": folder()}
    entries["opt/old/deep/b"] = "b"
    entries |= {f"usr/bin/{name}": symlink("busybox") for name in sh("busybox", "--list").split()}
    entries["usr/bin/busybox"] = {"data": busybox.read_bytes(), "mode": 0o755}
    return tar_of(entries)


def installed_closure(wanted):
    """The installed packages that `wanted` and the essential ones depend on."""
    fields = (
        "${db:Status-Status}|${binary:Package}|${Essential}|${Provides}|${Pre-Depends},${Depends}"
    )
    providers, depends = {}, {}
    for line in sh("dpkg-query", "--show", "--showformat", fields + "\n").splitlines():
        status, package, essential, provides, needs = re.sub(r"\(.*?\)| ", "", line).split("|", 4)
        if status == "installed":
            providers |= {name: providers.get(name, package) for name in provides.split(",")}
            providers[package.split(":")[0]] = package
            depends[package] = needs.replace(":any", "").strip(",").split(",")
            wanted += [package.split(":")[0]] * (essential == "yes")
    providers.pop("", None)
    closure = set()
    while wanted:
        choices = wanted.pop().split("|")
        package = next((providers[name] for name in choices if name in providers), None)
        if package and package not in closure:
            closure.add(package)
            wanted += depends[package]
    return sorted(closure)


def write_debian_tar(path, scratch, wanted):
    """A Debian with these packages, and with no sources of others."""
    packages = installed_closure(list(wanted))
    if missing := set(wanted) - {package.split(":")[0] for package in packages}:
        pytest.skip(f"not installed: {missing}")
    unwanted = re.compile(r"/usr/share/(doc|man|locale|info|zoneinfo)/|/etc/apt/sources|.*/gconv/")
    listed = sh("dpkg-query", "--listfiles", *packages).splitlines()
    listed = [name for name in listed if name.startswith("/") and not unwanted.match(name)]
    # Without its bytecode, pip takes seconds to start.
    listed += [importlib.util.cache_from_source(name) for name in listed if name.endswith(".py")]
    for package in packages:
        listed += map(str, Path("/var/lib/dpkg/info").glob(f"{package}.*"))
    listed += ["/var/lib/dpkg/info/format", "/etc/passwd", "/etc/group", "/etc/ld.so.cache"]
    for name in ["cc", "c++", "awk", "aclocal", "automake"]:
        listed += [f"/usr/bin/{name}", f"/etc/alternatives/{name}"]
    real = {
        Path(os.path.realpath(os.path.dirname(name)), os.path.basename(name)) for name in listed
    }
    names = sorted(str(one) for one in real if os.path.lexists(one) and one != Path("/"))
    options = ["--no-recursion", "--ignore-failed-read", "--files-from", "-"]
    sh("tar", "--create", "--file", path, *options, input="\n".join(names))
    (scratch / "var/lib/dpkg").mkdir(parents=True)
    status = subprocess.check_output([program("dpkg-query"), "--status", *packages])
    (scratch / "var/lib/dpkg/status").write_bytes(status)
    sh("tar", "--append", "--file", path, "--owner=0", "-C", scratch, "var/lib/dpkg/status")
