"""Seeded multi-stage Dockerfiles and contexts. Few names are used, so that steps collide."""

import json
import random

from ..image import folder, symlink
from .archives import ARCHIVES
from .case import Case, file, hard_link

# Folders and files have different names, or most builds would fail.
FOLDERS = [
    "/w",
    "/w/p",
    "/w/p/q",
    "/opt",
    "/opt/old",
    "/opt/rocm",
    "/lib",
    "/tmp",
    "/srv",
    "/home/ann",
]
FILES = ["f", "g.txt", "a.txt"]
NAMES = ["A", "B", "C", "INHERITED"]
USERS = ["root", "ann", "bob", "1000", "5:6", "ann:video"]
OWNERS = ["0", "1000:44", "5:6"]
MODES = ["644", "755", "600", "2775"]
SOURCES = ["a.txt", "*.txt", "run.sh", "dir", "dir/", "dir/*", "to-dir", "tree", "tree/*", "."]
IGNORED = ["**/*.md", "tree/p", "**/f", "!tree/p/f", "b.txt", "dir/sub", "tree/*/*.txt", "!**/q"]
EXPANSIONS = ["$N", "${N}x", "${N:-d}", "${N-d}", "${N:+p}", "${N#?}", "${N%.*}", "${N//./_}"]
SETTINGS = [
    "STOPSIGNAL SIGINT",
    "CMD serve $A",
    'CMD ["serve"]',
    "ENTRYPOINT enter",
    'ENTRYPOINT ["enter"]',
    "HEALTHCHECK --retries=2 CMD probe",
    'SHELL ["/bin/env", "BY=shell", "/bin/sh", "-c"]',
    "ONBUILD ENV B=triggered",
    "ONBUILD COPY a.txt triggered/",
]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.stages = []
        self.runs = 0

    def maybe(self, text, chance=0.25):
        return text if self.random.random() < chance else ""

    def some(self, make, least, most):
        return [make() for _ in range(self.random.randint(least, most))]

    def context(self):
        files = {"tree/keep": "keep\n", "p.tar.gz": ARCHIVES["p.tar.gz"]}
        for place in ["tree", "tree/p", "tree/p/q"]:
            files[place] = folder(self.pick([0o755, 0o775, 0o700]))
            for name in self.random.sample(FILES, self.random.randint(0, 3)):
                plain = file(f"{self.random.randrange(10)}\n", self.pick([0o644, 0o755, 0o600]))
                kinds = [plain, plain, plain, symlink("/a.txt"), hard_link("tree/keep")]
                files[f"{place}/{name}"] = self.pick(kinds)
        if patterns := self.random.sample(IGNORED, self.pick([0, 0, 1, 3])):
            files[".dockerignore"] = "\n".join(patterns)
        return files

    def value(self):
        def part():
            expansion = self.pick(EXPANSIONS).replace("N", self.pick(NAMES))
            return self.pick([expansion, expansion, f'"{expansion} y"', "1.2", "'$A'", r"\$B"])

        return "".join(self.some(part, 1, 2))

    def variable(self):
        if self.maybe("ARG", 0.4):
            return f"ARG {self.pick(NAMES)}" + self.maybe(f"={self.value()}", 0.6)
        pairs = self.some(lambda: f"{self.pick(NAMES)}={self.value()}", 1, 2)
        return "ENV " + " \\\n  ".join(pairs)

    def table_entry(self):
        label = f"LABEL {self.pick(NAMES)}={self.value()}"
        return self.pick([label, label, "EXPOSE 80 53/udp", "VOLUME /w"])

    def setting(self):
        return self.pick(SETTINGS)

    def user(self):
        return f"USER {self.pick(USERS)}"

    def workdir(self):
        return f"WORKDIR {self.pick([*FOLDERS, 'p', '..'])}"

    def destination(self):
        return self.pick([*FOLDERS, ".", "p"]) + "/"

    def copy_flags(self):
        link = self.maybe("--link ", 0.15)
        owner = self.maybe(f"--chown={self.pick(OWNERS if link else USERS)} ")
        mode = self.maybe(f"--chmod={self.pick([*MODES, 'a+rX', 'go-w,u+x'])} ")
        return link + owner + mode

    def copy(self):
        sources = " ".join(self.some(lambda: self.pick(SOURCES), 1, 2))
        exclude = self.maybe(f"--exclude={self.pick(['*.txt', '**/f', 'p'])} ", 0.1)
        if self.maybe("renamed"):
            return f"COPY {self.copy_flags()}a.txt {self.destination()}{self.pick(FILES)}"
        return f"COPY {self.copy_flags()}{exclude}{sources} {self.destination()}"

    def copy_from(self):
        if not self.stages:
            return self.copy()
        stage = self.pick([*self.stages, str(self.random.randrange(len(self.stages)))])
        source = self.pick(["/out", "/srv", "/srv/*", "/home", "/tmp/", "/w*", "/opt/rocm"])
        return f"COPY --from={stage} {self.copy_flags()}{source} {self.destination()}"

    def add(self):
        source = self.pick(["p.tar.gz", "p.tar.gz", "@web@/f.txt", "@git@/repo.git#v1", "dir"])
        return f"ADD {self.copy_flags()}{source} {self.destination()}"

    def document(self):
        quote = self.maybe('"')
        target = self.destination() + self.pick(FILES)
        return f"COPY {self.copy_flags()}<<{quote}EOF{quote} {target}\n{self.value()}\nEOF"

    def change(self):
        place, other = self.pick(FOLDERS), self.pick(FOLDERS)
        path, second = f"{place}/{self.pick(FILES)}", f"{other}/{self.pick(FILES)}"
        return self.pick(
            [
                f"mkdir -p {place} && echo {self.runs} $A >>{path}",
                f"mkdir -p {place} && rm -f {path} && echo new >{path} && ln -f {path} {second}",
                f"ln -sf {second} {place}/link",
                f"rm -f {path}",
                f"rm -rf {place}/*",
                f"rm -rf {place} && mkdir {place}",
                f"mv {place}/p {other}/moved{self.runs}",
                f"chmod {self.pick(MODES)} {path}",
                f"chown -R {self.pick(OWNERS)} {place}",
            ]
        )

    def mount(self):
        """A mount, and a command that uses it."""
        kinds = ["source=tree", "source=dir,rw", "type=tmpfs", "type=secret,id=token,mode=0444"]
        kinds += [f"from={stage},source=/srv" for stage in self.stages]
        # Stages run side by side, so a cache that they shared would be a race.
        kinds += [f"type=cache,id=cache{len(self.stages)},uid=1000"] * 2
        target = self.pick(["/m", "/m/deep", "/w/m", "/root/.cache/m", "/lib/m"])
        use = f"list m{self.runs} {target}; touch {target}/{self.runs}"
        return f"--mount={self.pick(kinds)},target={target} ", use

    def run(self):
        self.runs += 1
        commands = self.some(self.change, 0, 2)
        flag, use = self.mount() if self.maybe("mount", 0.35) else ("", self.change())
        # A change may fail, as for a user without the right. Its status is part of the result.
        lines = [f"({one}) 2>/dev/null; echo $? >>/out/s{self.runs}" for one in [use, *commands]]
        lines.append(f"see r{self.runs}")
        forms = [
            "; \\\n  ".join(lines),
            json.dumps(["/bin/sh", "-c", "; ".join(lines)]),
            "\n".join(["<<EOF", *lines, "EOF"]),
        ]
        return f"RUN {flag}{self.pick(forms)}"

    def stage(self, last=False):
        name = f"stage{len(self.stages)}"
        parent = self.pick(["@base@", "@base@", "@registry@/full", *self.stages * 2])
        kinds = [self.run, self.copy, self.copy_from, self.variable] * 3
        kinds += [self.setting, self.setting, self.user, self.workdir, self.add, self.document]
        # BuildKit lets a stage write to its parent's tables, where other stages then see that.
        kinds += [self.table_entry] * (last or parent not in self.stages)
        lines = [f"FROM {parent} AS {name}", *self.some(lambda: self.pick(kinds)(), 4, 10)]
        if last:
            # Otherwise most of the earlier stages would be skipped, and test nothing.
            seen = [one for one in self.stages if self.maybe("seen", 0.7)]
            lines += [f"COPY --from={one} --exclude=usr/bin / /seen/{one}" for one in seen]
        self.stages.append(name)
        return "\n".join(lines)

    def case(self):
        head = self.some(lambda: f"ARG {self.pick(NAMES)}={self.value()}", 0, 2)
        text = "\n".join([*head, *self.some(self.stage, 0, 3), self.stage(last=True)]) + "\n"
        flags = self.some(lambda: f"--build-arg {self.pick(NAMES)}=given.1", 0, 2)
        flags += [
            "--secret id=token,src=token",
            self.maybe(f"--target {self.pick(self.stages)}", 0.1),
        ]
        case = Case(text, " ".join(flags).strip(), self.context())
        # A cache mount rightly keeps what an earlier build left.
        if "type=cache" in text or not self.maybe("rebuilt", 0.5):
            return case
        return case.after(files=self.context())


def random_case(seed):
    return Generator(seed).case()
