"""Random recipes and edits, and the same commands run one after another in a plain chroot."""

import json
import os
import random
import re
import shutil
import stat

from .bases import busybox_tar
from .image import folder, symlink, tar_of, write_layout
from .shell import program, sh

# Only the components on one chain of `needs` change these, so that their order is defined.
SHARED = ["/opt/old", "/srv", "/var/tmp", "/home/ann", "/root/.cache/model"]
FOLDERS, FILES = ["d0", "d1", "d2", "deep"], ["f0", "f1", "a", "b"]
MAKEFILE = """
done:
\tmkdir -p /tmp/objects
\tcat data input >/tmp/objects/result
\ttouch done
install: done
\tmkdir -p /opt/{name}
\tmv /tmp/objects/result /opt/{name}/compiled
"""


def write_base(layout):
    """Its second layer lists no parents, and hides a file of the first."""
    first = {"var": folder(), "var/tmp": folder(0o1777), "srv": folder(0o2750, gid=1000)}
    first |= {"tmp/key": "secret", "tmp/old/log": "log", "root/.cache/model/a": "weights"}
    first |= {"mnt": folder(), "mnt/fixed": folder(0o711, uid=1000), "opt/old/d2": symlink("deep")}
    first |= {"etc/machine-id": "0123", "srv/gone": ""}
    for path in [program("make"), *re.findall(r"/\S+", sh("ldd", program("make")))]:
        name = re.sub("^/lib/", "/usr/lib/", path)[1:]
        with open(path, "rb") as file:
            first[name] = {"data": file.read(), "mode": 0o755}
    second = {"var/tmp/f0": "x", "srv/f1": "y", "srv/.wh.gone": "", "home/ann/d1/a": "z"}
    return write_layout(layout, [busybox_tar(), tar_of(first), tar_of(second)], Env=["PATH=/bin"])


class RandomRecipe:
    def __init__(self, seed, project):
        self.random, self.project = random.Random(seed), project
        self.components, self.chain = {}, []
        for number in range(self.random.randint(1, 4)):
            self.add_component(f"c{number}")
        self.has_files = self.random.random() < 0.7
        for _ in range(self.random.randint(1, 5)):
            self.add_file()

    def add_component(self, name):
        pick = self.random
        needs = [other for other in self.components if pick.random() < 0.4]
        if pick.random() < 0.7:
            needs = sorted({*needs, *self.chain[-1:]})
            self.chain.append(name)
        self.components[name] = {"needs": needs, "compiles": pick.random() < 0.4, "commands": []}
        self.components[name]["commands"] = [self.command(name) for _ in range(pick.randint(1, 9))]
        self.project.write(f"{name}/Makefile", MAKEFILE.format(name=name))
        self.project.write(f"{name}/data", self.word())

    def word(self):
        return f"w{self.random.randrange(1000)}"

    def path(self, tops, names):
        folders = self.random.choices(FOLDERS, k=self.random.randint(0, 2))
        return "/".join([self.random.choice(tops), *folders, self.random.choice(names)])

    def command(self, name):
        pick, is_on_chain = self.random, name in self.chain
        tops = [f"/opt/{name}", *SHARED] if is_on_chain else [f"/opt/{name}"]
        file, place = self.path(tops, FILES), self.path(tops, FOLDERS)
        parent = os.path.dirname
        choices = [
            f"mkdir -p {parent(file)}; echo {self.word()} >>{file}",
            f"mkdir -p {parent(file)}; cp data {file}",
            f"mkdir -p {place}; chmod {pick.choice(['700', '1777', '2755'])} {place}",
            f"test -f {file} && chmod {pick.choice(['600', '755', '444'])} {file}",
            f"test -f {file} && : >{file}",
            f"rm -f {file}",
            f"rm -rf {place}",
            f"rm -rf {place}; mkdir -p {place}; echo {self.word()} >{place}/f1",
            f"mkdir -p {parent(file)}; ln -sf /nowhere/{self.word()} {parent(file)}/link",
            f"mkdir -p {place}; mkfifo -m 666 {place}/pipe",
            f"mkdir -p {place}; echo 1 >{place}/{self.word()}; ln {place}/w* {place}/twin",
        ]
        if is_on_chain:
            choices += [
                f"rm -rf {place}; mkdir -p {parent(place)}; ln -s /mnt/fixed {place}",
                f"rm -rf {(top := pick.choice(SHARED))}; mkdir -p {top}",
                f"test -d /opt/old/d0 && mv /opt/old/d0 /opt/{name}/{self.word()}",
                pick.choice(
                    ["rm -f /tmp/key", "rm -rf /tmp/old", "test -f /tmp/key && : >/tmp/key"]
                ),
                ": >/etc/machine-id",
            ]
        return f"({pick.choice(choices)}) 2>/dev/null || :"

    def add_file(self):
        tops = ["/opt/old", "/srv", "/var/tmp", "/home/ann", "/lib", "/opt/c0", "/opt/c1"]
        path = self.path(tops, ["f0", "f1", "site"])
        self.project.write(f"overlay{path}", self.word(), self.random.choice([0o644, 0o700]))

    def edit(self):
        pick = self.random
        name = pick.choice(list(self.components))
        commands = self.components[name]["commands"]
        overlay = sorted((self.project.dir / "overlay").rglob("*"))
        file = pick.choice([path for path in overlay if path.is_file()])
        pick.choice(
            [
                lambda: commands.insert(pick.randint(0, len(commands)), self.command(name)),
                lambda: commands.insert(0, self.command(name)),
                lambda: commands and commands.pop(pick.randrange(len(commands))),
                lambda: self.project.write(f"{name}/data", self.word()),
                lambda: (self.project.dir / name / "data").chmod(0o755),
                lambda: self.add_component(f"c{len(self.components)}"),
                self.add_file,
                lambda: file.write_text(self.word()),
                lambda: os.setxattr(pick.choice(overlay), "user.note", self.word().encode()),
                lambda: os.setxattr(self.project.dir / "overlay", "user.note", b"top"),
                lambda: os.link(file, self.project.top / f"outside-{pick.random()}"),
            ]
        )()

    def phases(self, name):
        """What a component sees of those below it goes into its layer."""
        own = self.components[name]
        seen = " ".join([*(f"/opt/{need}" for need in own["needs"]), "/etc/passwd"])
        seen += " " + " ".join([*SHARED, "/tmp/ke?", "/tmp/ol?"]) if name in self.chain else ""
        listing = f"(find {seen} 2>/dev/null || :) | sort | xargs stat -c"
        pre = [
            f"{listing} '%n %a %u:%g %F' >input; {listing} '%n %Y' >times",
            f"mkdir -p /opt/{name}; cp input times /opt/{name}",
        ]
        return pre, own["commands"]

    def write(self):
        components = {}
        for name, own in self.components.items():
            pre, post = self.phases(name)
            post = [*post, "${{ END }}"] if own["compiles"] else post
            keys = {"source": {"path": name}, "needs": own["needs"], "pre": pre}
            keys |= {"build": "make", "post": post} if own["compiles"] else {"run": [*post, ":"]}
            components[name] = keys | {"keep_cache": ["model"]}
        files = "files: [{from: overlay, to: /}]\n" if self.has_files else ""
        self.project.recipe(f"vars: {{END: 'true'}}\n{files}components: {json.dumps(components)}")

    def run_in_order(self, root):
        """`root` holds the base, and becomes what the image should be."""
        script = "mknod /dev/null c 1 3\n"
        for name, own in self.components.items():
            shutil.copytree(self.project.dir / name, root / "build" / name)
            pre, post = self.phases(name)
            middle = ["make", "make install", "rmdir /tmp/objects"] if own["compiles"] else []
            script += "\n".join([f"cd /build/{name}", *pre, *middle, *post, ""])
            # A component's files belong to root, also in a folder that hands down its group.
            script += "find /srv /opt -group 1000 ! -path /srv | xargs -r chgrp -h 0\n"
        shutil.copytree(self.project.dir / "overlay", root / "build/overlay")
        overlay = root / "build/overlay"
        for path in sorted(overlay.rglob("*")) if self.has_files else []:
            to = f"/{path.relative_to(overlay)}"
            mode = "755" if path.stat().st_mode & 0o100 else "644"
            script += (
                f"test -d {to} || {{ mkdir {to}; chgrp 0 {to}; chmod g-s {to}; }}\n"
                if path.is_dir()
                else f"rm -f {to}; cp /build/overlay{to} {to}; chmod {mode} {to}; chgrp 0 {to}\n"
            )
        (root / "dev").mkdir()
        sh("chroot", root, "/bin/sh", "-ec", script + "rm -r /build /dev", env={"PATH": "/bin"})


def describe(root):
    """Times are normalised in an image, so what a step saw of them counts only in the digest."""
    for path in root.rglob("*"):
        status, name = path.lstat(), f"/{path.relative_to(root)}"
        yield f"{name} {stat.filemode(status.st_mode)} {status.st_uid}:{status.st_gid}"
        if stat.S_ISLNK(status.st_mode):
            yield f"{name} -> {os.readlink(path)}"
        elif stat.S_ISREG(status.st_mode) and status.st_size > 1 << 16:
            yield f"{name} has {status.st_size} bytes"
        elif stat.S_ISREG(status.st_mode) and path.name != "times":
            yield from (f"{name}: {line}" for line in path.read_bytes().splitlines())
