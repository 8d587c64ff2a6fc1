"""Both ways, with Buildah as the judge."""

import json
import os
import re
from pathlib import Path

import pytest
from support.image import Image, tar_of
from support.shell import SYSTEM_PATH, need_root, sh
from support.stand_ins import base_with_stand_ins, noting_component

TOP = Path(__file__).parents[2]
DOCKERFILE = r"""
arg BASE=nothing
ARG FLAVOUR=rocm
FROM ${BASE} AS first
ENV PATH=/opt/tools/bin:$PATH LD_LIBRARY_PATH="/opt/lib:${LD_LIBRARY_PATH}"
FROM first
ARG FLAVOUR
ARG UNSET
ARG PYTORCH_ROCM_ARCH="gfx942;gfx950"
ENV CHOICE=${UNSET:-$FLAVOUR} GPU_ARCHS=gfx942,gfx950 \
    # a comment within the instruction
    ODD='$x "y"'
ENV OLD_FORM some words
WORKDIR /work/deep
COPY scripts/*.sh conf ./
COPY --chmod=640 ["conf/a b", "/etc/renamed"]
ADD data.tar /opt/data
RUN echo "$CHOICE $PYTORCH_ROCM_ARCH $GPU_ARCHS $ODD $OLD_FORM $PATH" '${{ x }}' > said && \
    ./one.sh; rm -r /opt/old/deep
COPY conf/a* /tmp/carried
ENV LATE=late
RUN cat /tmp/carried > /opt/carried; echo $LATE >> /opt/carried; rm /tmp/carried
SHELL ["/bin/sh", "-ec"]
RUN ["touch", "by exec"]
EXPOSE 80
WORKDIR ../unused
LABEL maker="some one"
CMD ["python", "train.py"]
"""


@pytest.fixture
def move_base(new_registry):
    def move(project):
        name = f"{new_registry('registry')}/base"
        # Buildah needs the history that this adds.
        project.recipe()
        project.digest(f"--output=docker://{name}")
        (project.dir / "app.yaml").unlink()
        project.base = name

    return move


def buildah(project, *flags):
    need_root("run Buildah in a chroot")
    storage = [
        f"--root={project.top}/storage",
        f"--runroot={project.top}/run",
        "--storage-driver=vfs",
    ]
    limits = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]
    options = {"cwd": project.dir, "env": {"PATH": SYSTEM_PATH, "HOME": project.home}}
    build = [
        "build",
        "--isolation=chroot",
        "--tls-verify=false",
        "--tag=theirs",
        *limits,
        *flags,
    ]
    sh("buildah", *storage, *build, ".", **options)
    (project.top / "theirs").mkdir()
    sh("buildah", *storage, "push", "theirs", f"oci:{project.top}/theirs/image:latest", **options)
    return Image(project.top / "theirs/image")


def primusbuild(project, *flags):
    project.call("build", "--tag=theirs", *flags, ".")
    return Image(project.dir / "theirs.oci")


def files(image):
    """Without the places where Buildah mounts things, and git's own files."""
    found = {}
    for path in image.root.rglob("*"):
        name = str(path.relative_to(image.root))
        if not re.fullmatch(
            r"(dev|proc|sys|run|tmp)(/.*)?|etc/(host.*|resolv.conf|ld.so.cache)|var/cache/ldconfig.*|.*/\.git(/.*)?",
            name,
        ):
            content = (
                os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            )
            found[name] = (oct(path.lstat().st_mode), path.lstat().st_uid, hash(content))
    return found


def import_it(project, *flags, code=0):
    project.call("import", "Dockerfile", "--recipe=app.yaml", *flags, code=code)
    return (project.dir / "app.yaml").read_text()


def test_an_imported_dockerfile_gives_the_files_and_settings_of_buildah(project, move_base):
    move_base(project)
    project.write("scripts/one.sh", "#!/bin/sh\npwd > /opt/ran\n", 0o755)
    project.write("conf/a b", "spaced\n")
    project.write("conf/left.log", "")
    project.write(".dockerignore", "**/*.log\n")
    project.write("data.tar", tar_of({"inner": "data"}))
    project.write("Dockerfile", DOCKERFILE)
    base = f"--build-arg=BASE={project.base}"
    theirs, recipe = buildah(project, base), import_it(project, base)
    assert "Dockerfile:25: warning: a recipe has no EXPOSE" in project.stderr
    ours = project.build()
    assert files(ours) == files(theirs)
    assert (ours.env, ours.settings["Cmd"]) == (theirs.env, theirs.settings["Cmd"])
    assert ours.settings["WorkingDir"] == "/work/unused"
    assert (
        project.build("--arch=gfx90a", "--set=FLAVOUR=x")
        .read("work/deep/said")
        .startswith("x gfx90a gfx90a ")
    )
    (project.dir / "app.yaml").unlink()
    project.write("Dockerfile", "\ufeff" + DOCKERFILE.replace("\n", "\r\n"))
    assert import_it(project, base) == recipe


def test_the_forms_that_buildah_lacks(project):
    for name in ["a.env", ".kept", "src/.env", "src/deep/.env", "src/run.sh"]:
        project.write(f"context/{name}", "", 0o755)
    project.write("Dockerfile.dockerignore", "*.env\nsrc/**/.env\n")
    lines = [
        f"FROM {project.base}",
        "ARG TARGETOS V=6.4.1 D=/tmp/b",
        "ENV SHORT=${V%.*} END=${V##*.}",
        "RUN mkdir /app $D && touch /app/run.sh && echo $SHORT $END $TARGETOS ${PREFIX:-x} > $D/f",
        "COPY * /app/",
        'RUN <<-EOF\n\t#!/bin/awk -f\n\tBEGIN { print 1 + 1 > "/two" }\n\tEOF',
        "RUN cp $D/f /said",
    ]
    project.write("Dockerfile", "\n".join(lines))
    import_it(project, "--context=context")
    said = project.run("cat /said /two; find /app -type f -perm -100 | sort")
    assert said.splitlines() == ["6.4 1 linux x", "2", "/app/.kept", "/app/run.sh"]


@pytest.mark.parametrize("build", [buildah, primusbuild])
def test_a_written_dockerfile_builds_to_the_same_files(project, web, scratch, move_base, build):
    move_base(project)
    project.write("src/a", "1\n")
    project.write("src/left.log", "")
    project.write("fix.patch", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n")
    project.write("site.conf", "site")
    web.answer = lambda request: request.reply(200, tar_of({"top/inner": "fetched"}))
    (scratch / "token").write_text("a token")
    project.recipe(f"""
        gpu: {{arch: gfx942}}
        components:
          Core:
            source: [{{path: src, exclude: "*.log"}}, {{url: "{web.url}/x.tar", to: x}}]
            patches: fix.patch
            exports: {{prepend: {{PATH: /opt/bin, EXTRA: /x}}}}
            secrets: token
            run: |
              # It's a comment.
              cp -R . /opt/source; rm -r /opt/old; wc -c < /run/secrets/token > /opt/size
          other: {{run: mkdir /opt/other && echo $GPU_ARCHS > /opt/other/arch, owner: "7:8"}}
          ep:
            needs: Core
            env: {{ODD: "it's $x \\"y\\""}}
            run: echo "$ODD $PATH $EXTRA" $(ls /opt) > /opt/ep; ln -s ep /opt/link
        files: [{{from: site.conf, to: /etc/site.conf, mode: 0600}}]
        env: {{PATH: "${{{{ base.env.PATH }}}}:/last", ODD: '$x "y"'}}
        entrypoint: [sh, -c]
    """)
    secret = f"--secret=id=token,src={scratch}/token"
    ours = project.build(secret)
    project.write("Dockerfile", project.verb("dockerfile"))
    theirs = build(project, secret)
    assert files(ours) == files(theirs)
    assert (ours.env, ours.settings["Entrypoint"]) == (theirs.env, theirs.settings["Entrypoint"])


def test_a_written_dockerfile_runs_the_commands_of_the_build(project, move_base):
    project.base = base_with_stand_ins(project)
    move_base(project)
    systems = ["cmake", "python"]
    components = {name: noting_component(project, name, f"/opt/{name}") for name in systems}
    project.recipe(f"gpu: {{arch: 'gfx942 gfx950 9.0'}}\ncomponents: {json.dumps(components)}")
    ours = project.build()
    project.write("Dockerfile", project.verb("dockerfile"))
    theirs = buildah(project)
    for name in systems:
        assert theirs.read(f"/opt/{name}") == ours.read(f"/opt/{name}")


BUILD_FILES = {
    "cmake": {"CMakeLists.txt": "project(a C)\nadd_library(a SHARED a.c)\ninstall(TARGETS a)\n"},
    "make": {"Makefile": "a:\ninstall:\n\tinstall -D a $(PREFIX)/bin/a\n"},
    "autotools": {
        "configure.ac": "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\n: ${CFLAGS=-O2}\n"
        "AC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "bin_PROGRAMS = a\n",
    },
    "python": {"setup.py": "import setuptools\nsetuptools.setup(name='a', scripts=['a.c'])\n"},
}


@pytest.mark.extended
@pytest.mark.parametrize("system", BUILD_FILES)
def test_buildah_builds_a_git_source_to_the_same_files(builder, git, move_base, system):
    move_base(builder)
    repository = git.create()
    repository.commit({**BUILD_FILES[system], "a.c": "int main() { return 1; }"})
    builder.component(source={"git": repository.url}, build=system)
    ours = builder.run("find /usr/local/bin /usr/local/lib/liba.so -type f | xargs sha256sum")
    repository.commit({"a.c": "int main() { return 2; }"})
    builder.write("Dockerfile", builder.verb("dockerfile"))
    digest, path = ours.split()
    assert digest in sh("sha256sum", f"{buildah(builder).root}{path}")


@pytest.mark.parametrize("name", [path.stem for path in sorted(TOP.glob("recipes/*.yaml"))])
def test_the_shipped_dockerfiles_have_not_drifted(project, name):
    kept = (TOP / f"Dockerfiles/{name}.Dockerfile").read_text()
    assert project.call("dockerfile", f"--recipe={name}.yaml") == kept
