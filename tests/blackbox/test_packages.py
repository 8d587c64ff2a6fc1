"""What `cmake --install` and the packages hold, judged by the tools that read it."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
import yaml
from support.image import Image
from support.schema import SCHEMA, faults_of
from support.shell import SYSTEM_PATH, need_root, program, sh

TOP = Path(__file__).parents[2]
USER = """#include <primuscomm.h>
int main(void) { primuscomm_id id; return primuscomm_id_create(&id); }
"""


@pytest.fixture
def prefix(tool):
    return tool.parents[1]


def test_the_man_pages_render_and_name_every_flag(prefix, project):
    def render(name):
        source = sh("gzip", "-dc", prefix / f"share/man/man1/{name}.1.gz")
        words = [program("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"]
        done = subprocess.run(words, input=source, capture_output=True, text=True, check=True)
        assert not done.stderr
        return done.stdout

    assert set(re.findall(r"(?m)^  (--[\w-]+)", project.call("image", "--help"))) < set(
        render("primusbuild").split()
    )
    assert "plan verify FILE" in render("primuscomm")


COMPLETIONS = [
    ("im", "image import"),
    ("cache ", "du gc"),
    ("hook run --dr", "--dry-run"),
    ("comm check --sl", "--slow-below"),
]


@pytest.mark.parametrize(("typed", "offered"), [*COMPLETIONS, ("run -- ls --re", "")])
def test_bash_completes(prefix, typed, offered):
    script = f"""
        PATH={prefix}/bin:$PATH
        . {prefix}/share/bash-completion/completions/primusbuild
        COMP_WORDS=(primusbuild "$@") COMP_CWORD=$#; _primusbuild; echo "${{COMPREPLY[*]}}"
    """
    assert sh("bash", "-c", script, "bash", *typed.split(" ")) == offered


@pytest.mark.parametrize(("typed", "offered"), COMPLETIONS)
def test_zsh_completes(prefix, scratch, typed, offered):
    setup = f"fpath+={prefix}/share/zsh/site-functions; autoload compinit; compinit -uD"
    (scratch / ".zshrc").write_text(f"{setup}; unsetopt list_ambiguous; PS1=ready")
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    env = {"HOME": str(scratch), "TERM": "vt100", "PATH": f"{prefix}/bin:{SYSTEM_PATH}"}
    shell = subprocess.Popen(
        [program("setsid"), "--ctty", program("zsh"), "-d"], env=env, **streams
    )

    def read_until(words, seen=""):
        while not all(word in seen for word in words):
            assert select.select([screen], [], [], 30)[0], seen
            seen += os.read(screen, 4096).decode()

    try:
        read_until(["ready"])
        os.write(screen, f"primusbuild {typed}\t".encode())
        read_until([word[-5:] for word in offered.split()])
    finally:
        shell.kill()
        shell.wait()


def test_programs_find_libprimuscomm(prefix, project):
    project.write("user.c", USER)
    lists = "project(user C)\nfind_package(primuscomm 1 REQUIRED)\nadd_executable(user user.c)\n"
    project.write("CMakeLists.txt", lists + "target_link_libraries(user primuscomm::primuscomm)")
    env = {**project.env, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "CMAKE_PREFIX_PATH": prefix}
    env |= {"LDFLAGS": "-fsanitize=address,undefined", "LD_LIBRARY_PATH": prefix / "lib"}
    script = """
        cc user.c $LDFLAGS $(pkg-config --cflags --libs primuscomm); ./a.out
        cmake -B out; cmake --build out; out/user
    """
    sh("sh", "-ec", script, cwd=project.dir, env=env)


def test_an_image_with_the_static_program_has_its_notices(project):
    project.recipe("hooks: [default]")
    notice = project.build().read("/usr/local/share/primusbuild/NOTICE")
    assert all(part in notice for part in ["MIT License", "glibc (=", "LESSER GENERAL PUBLIC"])


def test_the_schema_takes_the_shipped_recipes_and_refuses_mistakes():
    for path in [*TOP.glob("recipes/*.yaml"), TOP / "tests/fuzz/seeds/recipe"]:
        assert faults_of(yaml.safe_load(path.read_text())) == [], path
    for wrong in [{"bse": 1}, {"components": {"a": {"build": "scons"}}}, {"files": [{"to": "/a"}]}]:
        assert faults_of({"recipe": 1, **wrong})


@pytest.mark.parametrize(
    ("definition", "place"),
    [
        (None, "zzzzzzzz: 1"),
        *((name, f"{name}: MAP") for name in ["gpu", "packages"]),
        ("package", "packages: {apt: [MAP]}"),
        ("file", "files: [MAP]"),
        ("component", "components: {a: MAP}"),
        *(
            (name, f"components: {{a: {{{name}: MAP}}}}")
            for name in ["source", "remove", "test", "resources"]
        ),
        ("patch", "components: {a: {patches: MAP}}"),
        ("deviceCode", "components: {a: {device_code: MAP}}"),
    ],
)
def test_the_schema_has_the_keys_that_the_tool_has(project, definition, place):
    project.recipe(place.replace("MAP", "{zzzzzzzz: 1}"))
    project.refuses("the keys here are")
    described = SCHEMA["definitions"][definition] if definition else SCHEMA
    keys = described.get("properties") or described["anyOf"][-1]["properties"]
    assert set(project.stderr.split("the keys here are ")[1].strip().split(", ")) == set(keys)


@pytest.mark.extended
def test_lintian_finds_no_error_in_the_deb(request, scratch, project):
    config = Path(request.config.getoption("--build-dir"), "CPackConfig.cmake")
    sh("cpack", "--config", config, "-B", scratch)
    (deb,) = scratch.glob("*.deb")
    sh("lintian", "--fail-on", "error", deb)
    newest = sh("dpkg-parsechangelog", "--file", TOP / "packaging/changelog", "-S", "Version")
    assert project.call("--version") == f"primusbuild {newest}\n"


class FreshDebian:
    """It reaches the mirrors as this host does."""

    def __init__(self, root, suite):
        need_root("enter another root")
        self.root = root
        settings = sh("apt-config", "dump", "Acquire::Check-Valid-Until")
        sh("mmdebstrap", "--variant=apt", "--include=mount", f"--aptopt={settings}", suite, root)
        sh("cp", "/etc/hosts", "/etc/resolv.conf", root / "etc")
        sh("cp", "--recursive", "--parents", "/usr/local/share/ca-certificates", root)

    def run(self, script):
        enter = """
            mount --bind . .; cd "$PWD"; mkdir -p old
            for part in proc sys dev; do mount --rbind /$part $part; done
            pivot_root . old; umount --lazy /old; cd /root; exec sh -ec "$0"
        """
        env = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
        env |= {"PATH": SYSTEM_PATH, "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
        env["PIP_CERT"] = "/etc/ssl/certs/ca-certificates.crt"
        return sh("unshare", "--mount", "sh", "-ec", enter, script, cwd=self.root, env=env)

    def assert_builds_uep(self, folder):
        said = self.run(f"cd {folder}; primusbuild doctor; primusbuild image --recipe uep.yaml")
        assert Image(self.root / folder[1:] / "uep.oci").digest == said.split()[-1]


@pytest.mark.extended
@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_a_fresh_debian_builds_uep_from_the_source_and_from_the_deb(scratch, suite):
    """It takes the last commit, and not the working tree."""
    maker = FreshDebian(scratch / "maker", suite)
    sh("git", "clone", "--bare", TOP, maker.root / "srv/primusbuild.git")
    maker.run("""
        apt-get update; apt-get install --yes --no-install-recommends git
        git clone file:///srv/primusbuild.git; cd primusbuild
        scripts/package; cmake --install build
        mv build/packages /srv; cd ..; rm -r primusbuild
    """)
    maker.assert_builds_uep("/srv")
    user = FreshDebian(scratch / "user", suite)
    sh("cp", "--recursive", maker.root / "srv/packages", user.root / "srv")
    user.run("apt-get update; apt-get install --yes --no-install-recommends /srv/packages/*.deb")
    user.assert_builds_uep("/srv")
    user.run("""
        primusbuild comm check -n 2
        apt-get install --yes --no-install-recommends python3-venv
        python3 -m venv python; python/bin/pip install --no-index /srv/packages/*.whl
        apt-get purge --yes primusbuild
        python/bin/python -m primus_comm.algorithms ring_allreduce 2
    """)
