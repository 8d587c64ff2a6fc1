"""What the Dockerfiles reach on loopback: base images, downloads, repositories and an agent."""

import contextlib
import functools
import hashlib

from ..bases import busybox_tar
from ..git import GitServer
from ..image import folder, symlink, tar_of, write_layout
from ..registry import run_registry, skopeo_copy
from ..shell import ssh_agent
from ..web import Server
from .archives import ARCHIVES
from .case import file, hard_link

PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SEE = "#!/bin/sh\n{ id -u; id -g; id -G | xargs -n1 | sort -nu | xargs; pwd; umask; env | sort; }"
LIST = "#!/bin/sh\nout=$1; shift; find \"$@\" | sort | xargs stat -c '%N %A %u:%g'"
TOP_LAYER = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nann:x:1000:1000::/home/ann:/bin/sh\n"
    "bob:x:1001:50::/srv/bob:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
    "etc/group": "root:x:0:\nvideo:x:44:ann,bob\nstaff:x:50:\nrender:x:109:ann\nann:x:1000:\n",
    "out": folder(0o1777),
    **{name: folder() for name in ["dev", "proc", "run", "sys"]},
    "var": folder(),
    "var/run": symlink("/run"),
    "var/cache": folder(),
    "var/cache/old": "old\n",
    "srv": folder(0o2775, gid=50),
    "srv/one": file("linked\n", uid=1000, gid=50),
    "srv/two": hard_link("srv/one") | {"uid": 1000, "gid": 50},
    "opt/rocm-7.0": folder(),
    "opt/rocm-7.0/version": "7.0\n",
    "opt/rocm": symlink("/opt/rocm-7.0"),
    "opt/nowhere": symlink("/missing/place"),
    # `see NAME` and `list NAME PATH...` write what a RUN observes to /out/NAME.
    "usr/bin/see": file(SEE + " >/out/$1\n", 0o755),
    "usr/bin/list": file(LIST + " >/out/$out\n", 0o755),
}
BASES = {
    "base": {"Env": [PATH, "INHERITED=base"], "Cmd": ["sh"]},
    "bare": {},
    "full": {
        "Env": ["PATH=/bin", "A=1", "B=2"],
        "Cmd": ["serve"],
        "Entrypoint": ["/entry"],
        "User": "ann",
        "WorkingDir": "/home/ann",
        "Labels": {"kept": "1", "replaced": "1"},
        "ExposedPorts": {"80/tcp": {}},
        "Volumes": {"/data": {}},
        "StopSignal": "SIGQUIT",
        "Healthcheck": {"Test": ["CMD", "true"], "Interval": 5_000_000_000, "Retries": 2},
        "Shell": ["/bin/env", "BY=shell", "sh", "-c"],
    },
    "onbuild": {
        "Env": [PATH],
        "OnBuild": ["ARG V=1", "ENV T=$V", "WORKDIR /app", "COPY a.txt .", "RUN see trigger"],
    },
    "onbuild-from": {
        "Env": [PATH],
        "OnBuild": ["COPY --from=maker /made /", "RUN --mount=from=maker,target=/m cp /m/made /2"],
    },
}
DOWNLOADS = {"/f.txt": b"download\n", "/": b"index\n", "/q.txt?v=1": b"query\n"}
DOWNLOADS |= {"/a b.txt": b"space\n"} | {f"/{name}": data for name, data in ARCHIVES.items()}
SOURCES = {"README": "one\n", "src/main.c": "int main;\n", ".dockerignore": "README\n"}
# Every case runs with these, for flags that take a value from the environment.
CLIENT_ENV = {"FROM_CLIENT": "the client's", "TOKEN": "t0ken"}


@functools.cache
def layers():
    return [busybox_tar(), tar_of(TOP_LAYER)]


@functools.cache
def content_digest():
    content = repr([BASES, DOWNLOADS, SOURCES, CLIENT_ENV]).encode()
    return hashlib.sha256(b"".join([*layers(), content])).hexdigest()


class Site:
    def __init__(self, values):
        self.values = values

    def fill(self, text):
        text = text.replace("@base@", "@registry@/base")
        for name, value in self.values.items():
            text = text.replace(f"@{name}@", value)
        return text

    def blank(self, text):
        """Ports change from run to run, and results must not."""
        for name, value in self.values.items():
            text = text.replace(value, f"@{name}@")
        return text


def push_bases(top, registry):
    history = [{"created_by": "busybox"}, {"created_by": "users"}]
    for name, settings in BASES.items():
        layout = write_layout(top / f"{name}.oci", layers(), history=history, **settings)
        skopeo_copy(f"oci:{layout}", f"docker://{registry}/{name}")


def write_repositories(git):
    """Returns the commit of the tag v1."""
    # BuildKit leaks a submodule's folder into later checkouts of other commits, so it is apart.
    inner = git.create("inner.git").commit({"inner.txt": "inner\n"})
    git.create("outer.git").add_submodule("third/inner", "../inner.git", inner)
    repository = git.create("repo.git")
    (repository.path / "run.sh").write_text("#!/bin/sh\n")
    (repository.path / "run.sh").chmod(0o755)
    (repository.path / "link").symlink_to("README")
    first = repository.commit(SOURCES)
    repository.git("tag", "v1")
    repository.git("branch", "old")
    repository.commit({"README": "two\n"})
    return first


@contextlib.contextmanager
def run_site(top):
    top.mkdir()
    with contextlib.ExitStack() as stack:
        registry = stack.enter_context(run_registry(top / "registry"))
        push_bases(top, registry)
        web, git = Server(), GitServer(top / "git", Server())
        stack.callback(web.stop)
        stack.callback(git.server.stop)
        web.files = DOWNLOADS
        stack.enter_context(ssh_agent(top / "agent"))
        addresses = {"registry": registry, "web": web.url, "git": git.server.url}
        paths = {"layout": str(top / "full.oci"), "agent": str(top / "agent")}
        yield Site({**addresses, **paths, "commit": write_repositories(git)})
