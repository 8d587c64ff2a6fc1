"""`primusbuild import` gives Docker's files, or names the line where it does not."""

import os
import re
import textwrap

import pytest
import yaml
from support.bases import busybox_tar
from support.image import folder, tar_of, write_layout
from support.packages import AptRepository
from support.shell import need_root, sh


def convert(project, text, *flags, code=0):
    """A text without FROM starts on line 2. BASE stands for the project's base."""
    text = textwrap.dedent(text).lstrip("\n")
    text = text if "FROM " in text else "FROM BASE\n" + text
    project.write("Dockerfile", text.replace("FROM BASE", f"FROM {project.base}"))
    (project.dir / "app.yaml").unlink(missing_ok=True)
    project.call("import", "Dockerfile", "--recipe=app.yaml", *flags, code=code)
    return (project.dir / "app.yaml").read_text() if code < 2 else None


def components(recipe):
    return list(yaml.safe_load(recipe).get("components", {}).values())


def has_network(recipe):
    return any(component.get("network") for component in components(recipe))


def keeps_as_command(recipe, command):
    """Whether a component runs `command`, with no package or source in its place."""
    parts = components(recipe)
    sources = [source for part in parts for source in part.get("source", [])]
    return (
        any(command in script for part in parts for script in part.get("run", []))
        and not any("packages" in part for part in [yaml.safe_load(recipe), *parts])
        and not any("git" in source for source in sources)
    )


def told(project, kind):
    return [int(line) for line in re.findall(rf"Dockerfile:(\d+): {kind}", project.stderr)]


def listing(project, *paths, form="%n"):
    return project.run(f"find {' '.join(paths)} | sort | xargs stat -c '{form}'").splitlines()


def test_stages_hand_on_only_what_is_asked_for(project):
    need_root("give files away")
    recipe = convert(project, """
        FROM BASE AS common
        RUN head -c 8 /dev/urandom > /once
        FROM common AS unused
        RUN false
        FROM common AS maker
        WORKDIR /m
        RUN cp /once . && touch .a.whl b.whl junk && ln -s b.whl link && mkdir -m 700 sub \\
            && chown 5:6 b.whl && chmod 4750 b.whl && echo t > /tmp/t
        FROM scratch AS export
        COPY --from=maker /m/*.whl /
        FROM common
        COPY --from=maker /m/link /m/once /got/
        COPY --from=2 /tmp/t /got/
        RUN --mount=from=export,target=/in/deep cp -a /in/deep /got/all
    """)  # fmt: skip
    assert not project.stderr
    assert not keeps_as_command(recipe, "false")
    assert listing(project, "/got", form="%n %a %u") == [
        "/got 755 0",
        "/got/all 755 0",
        "/got/all/.a.whl 644 0",
        "/got/all/b.whl 4750 5",
        "/got/link 4750 5",
        "/got/once 644 0",
        "/got/t 644 0",
    ]
    project.run("cmp /once /got/once && test ! -e /m -a ! -e /in")


def test_a_target_is_converted_and_an_env_outlasts_an_arg(project):
    text = "FROM BASE AS a\nENV V=env\nARG V=arg\nFROM a AS b\nRUN echo $V > /v\nFROM b\nRUN false"
    convert(project, text, "--target=b")
    assert project.run("cat /v") == "env"
    convert(project, text, "--target=c", code=2)
    assert "no stage is named c" in project.stderr


def test_a_file_that_a_stage_lacks_fails_the_build(project):
    convert(project, "FROM BASE AS a\nFROM BASE\nCOPY --from=a /absent /")
    project.fails("the stage has no /absent")


def test_what_cannot_be_converted_is_named_with_the_other_ways(project):
    recipe = convert(project, """
        FROM other.invalid/devel AS other
        FROM BASE AS same
        FROM BASE
        COPY --from=other /a /a
        COPY --from=some/image /a /a
        COPY --from=same / /
        RUN --mount=type=ssh true
        RUN --mount=type=bind,target=/usr true
        RUN --security=insecure true
        COPY absent /
        ENV a.b=1
        RUN dpkg -i /var/cache/apt/archives/a.deb
        EXPOSE 80
        SHELL ["/bin/sh", "-ec"]
    """, code=1)  # fmt: skip
    assert told(project, "not converted") == [*range(4, 13)]
    assert told(project, "warning") == [12, 13, 14]
    assert "# Line 4: the stage other is built on other.invalid/devel" in recipe
    assert re.search("`primusbuild build`.*`base: dockerfile:Dockerfile`", project.stderr)
    project.call("import", "Dockerfile", "--recipe=app.yaml", code=2)
    assert "app.yaml exists" in project.stderr


@pytest.mark.parametrize(
    "line, message",
    [
        ("COPPY a b", "did you mean COPY"),
        ("ENV A=${B:?needed}", "B: needed"),
        ("SHELL bash", "JSON list"),
        ("COPY a", "files and a place"),
    ],
)
def test_what_docker_refuses_is_an_error_at_its_line(project, line, message):
    convert(project, line, code=2)
    assert re.search(f"Dockerfile:2:1: error: .*{message}", project.stderr)
    assert not (project.dir / "app.yaml").exists()


def test_an_arg_can_be_set_only_if_all_that_it_decides_follows(project):
    convert(project, """
        ARG CHIP=b
        FROM BASE AS a
        FROM BASE AS b
        FROM $CHIP
        ARG CHIP FREE=1 INNER=x TRIMMED=1.2 TWICE=1 CHOSEN=1
        ARG DIR=/$INNER TWICE=2
        ENV E=$FREE-${TRIMMED%.*}${CHOSEN:+!}
        WORKDIR $DIR
        COPY <<EOF note
        '$E' \\$E ${FREE}
        EOF
    """)  # fmt: skip
    for name in ["CHIP", "DIR", "INNER", "TRIMMED", "TWICE", "CHOSEN"]:
        project.refuses(f"--set {name}: .* no such variable", f"--set={name}=a")
    odd = "it's $(x) ${{ y }}"
    assert project.run("cat /x/note", f"--set=FREE={odd}") == f"'{odd}-1!' $E {odd}"


def test_text_stays_text(project):
    body = "$x `y` \\ '\" ${{ z }} \x85 \u2028 \x7f\t \n\n"
    name = "it's ${{ a }} $(b)"
    project.write(name, "named")
    quoted = name.replace("'", "\\\\'").replace("$", "\\\\$")
    convert(project, f"""FROM BASE\nCOPY <<'A' <<-B /d/\n{body}A\n\ttabbed\n\tB
        COPY ["{quoted}", "/d/"]
        RUN ["touch", "/d/$PATH *"]
    """)  # fmt: skip
    files = {path.name: path.read_text() for path in (project.build().root / "d").iterdir()}
    assert files == {"A": body, "B": "tabbed\n", name: "named", "$PATH *": ""}


def test_copies_keep_modes_and_take_owners(project):
    need_root("give files away")
    project.write("t/secret", "", 0o600)
    project.write("t/usr/bin/vi", "replaces a symlink", 0o4755)
    project.write("t/.git/HEAD", "")
    project.write("data", tar_of({".": folder(0o700), "in": {"uid": 3, "mode": 0o640}}, "w:gz"))
    (project.dir / "link").symlink_to("/t/secret")
    convert(project, """
        COPY t /
        COPY --chown=ann t/usr /a/b
        COPY --chmod=640 link /a/
        ADD data /a/b
        COPY --parents t/./usr/*/vi /p
    """)  # fmt: skip
    assert listing(project, "/secret /usr/bin/vi /.git/HEAD /a /p/*/*/*", form="%n %a %u") == [
        "/.git/HEAD 644 0",
        "/a 755 1000",
        "/a/b 755 1000",
        "/a/b/bin 755 1000",
        "/a/b/bin/vi 4755 1000",
        "/a/b/in 640 3",
        "/a/link 640 0",
        "/p/usr/bin/vi 4755 0",
        "/secret 600 0",
        "/usr/bin/vi 4755 0",
    ]


def test_dockerignore_holds_for_later_files_or_says_that_it_does_not(project):
    for name in ["build/a", "src/build/b", "src/c.log", "doc/d.md", "doc/keep.md", ".git/e"]:
        project.write(f"context/{name}", "")
    project.write("context/.dockerignore", "/build\n**/*.log\n.*\n")
    convert(project, "COPY . /c", "--context=context")
    assert not project.stderr
    for name in ["late.log", "build/late", "doc/build", ".late"]:
        project.write(f"context/{name}", "")
    found = listing(project, "/c -type f")
    assert found == ["/c/doc/build", "/c/doc/d.md", "/c/doc/keep.md", "/c/src/build/b"]
    project.write("context/.dockerignore", "*\n!doc/k*\n")
    convert(project, "COPY . /c", "--context=context")
    assert "lists the files that they fit now" in project.stderr
    assert listing(project, "/c") == ["/c", "/c/doc", "/c/doc/keep.md"]


def test_mounts_are_there_for_their_command_alone(project, scratch):
    project.write("given", "given\n")
    (scratch / "token").write_text("t0ken-t0ken")
    convert(project, """
        RUN --mount=type=cache,target=/new/cache --mount=type=cache,target=/root/.cache/pip \\
            echo built > /new/cache/f && touch /root/.cache/pip/p /root/.cache/model
        RUN test ! -e /new
        RUN --mount=type=cache,target=/new/cache --mount=source=given,target=/opt/old/a \\
            --mount=type=tmpfs,target=/opt/old/deep \\
            --mount=type=secret,id=token,env=T,target=/key,required \\
            cat /new/cache/f /opt/old/a > /saw; ls /opt/old/deep >> /saw; \\
            echo ${#T} $(wc -c < /key) >> /saw; touch /opt/old/deep/lost
    """)  # fmt: skip
    assert not project.stderr
    image = project.build(f"--secret=id=token,src={scratch}/token")
    assert (image.read("saw"), image.read("opt/old/a")) == ("built\ngiven\n11 11\n", "a")
    assert os.listdir(image.root / "opt/old/deep") == ["b"]
    assert os.listdir(image.root / "root/.cache") == ["model"]
    assert not (image.root / "new").exists()
    assert not (image.root / "key").exists()


def test_commands_run_as_their_user_with_only_their_variables(project):
    need_root("become another user")
    convert(project, """
        ENV PYTORCH_ROCM_ARCH=gfx942 SHADOWED=env
        ARG SHADOWED=arg
        USER ann
        WORKDIR /w
        RUN echo $(id -u) $HOME $SHADOWED "[$PREFIX$JOBS$GPU_TARGETS]" > f
    """)  # fmt: skip
    image = project.build()
    assert image.read("w/f") == "1000 /home/ann arg []\n"
    assert [(image.root / path).stat().st_uid for path in ["w", "w/f"]] == [1000, 1000]
    assert image.env["SHADOWED"] == "env"


def test_a_failed_command_fails_the_build_under_a_mount_too(project):
    convert(project, "RUN --mount=type=tmpfs,target=/m exit 7")
    project.fails("exit status 7")


def test_triggers_run_in_the_stage_that_is_built_on_them(project, scratch):
    layout = write_layout(scratch / "base", [busybox_tar()], OnBuild=["RUN echo base > /f"])
    project.base = f"oci:{layout}"
    convert(project, "FROM BASE AS a\nONBUILD RUN echo child >> /f\nRUN echo a >> /f\nFROM a")
    assert project.run("cat /f").split() == ["base", "a", "child"]


def test_files_in_tmp_last_until_their_last_use(project):
    project.write("use.sh", "cat /tmp/f > /kept")
    convert(project, "RUN echo 1 > /tmp/f\nCOPY use.sh /\nRUN sh /use.sh\nRUN true")
    assert "Dockerfile:4: warning: what is still in /tmp" in project.stderr
    assert project.run("cat /kept") == "1"


def test_an_archives_files_in_tmp_last_as_well(project):
    project.write("files.tar", tar_of({"./opt/a": "a", "./tmp/b": "b\n"}))
    convert(project, "ADD files.tar /\nRUN cp /tmp/b /b")
    assert "still in /tmp" in project.stderr and project.run("cat /b") == "b"


def test_make_sees_a_change_between_its_runs(builder):
    builder.write("Makefile", "out: in\n\tcp in out\n")
    convert(builder, """
        WORKDIR /w
        COPY Makefile .
        RUN echo 1 > in && make
        RUN sleep 0.05 && echo 2 > in
        RUN make
    """)  # fmt: skip
    assert builder.run("cat /w/out") == "2"


@pytest.mark.parametrize(
    "command, is_needed",
    [
        ("mkdir /a && echo $(cat /b) > /c 2>&1", False),
        ("--network=none ./setup", False),
        ("./setup", True),
        ("echo `fetch`", True),
        ("if true; then A=1 python3 get.py; fi", True),
    ],
)
def test_a_command_has_the_network_unless_it_cannot_use_it(project, command, is_needed):
    assert has_network(convert(project, f"RUN {command}")) == is_needed


def test_only_what_is_built_for_the_archs_is_verified(project, code):
    project.write("k.so", code.code_object("gfx90a").read_bytes())
    head = "ENV GPU_ARCHS=gfx942\nCOPY k.so /opt/\n"
    convert(project, head + "RUN cp /opt/k.so /vendor.so")
    project.build()
    convert(project, head + "RUN : $GPU_ARCHS; cp /opt/k.so /own.so")
    project.fails("/own.so has code for gfx90a, but none for gfx942")


@pytest.fixture
def apt(project, debian, web, common):
    """The project's base then has this repository as its source."""
    apt = AptRepository(web)
    apt.add("widget", "1.0", postinst="install -d -o 33 /var/lib/widget")
    apt.add("compiler", "1.0", files={"usr/bin/compile": "#!/bin/sh\necho compiled\n"})
    project.use_cache(common / "shared-cache")
    project.write("list", apt.source + "\n")
    project.recipe("files: [{from: list, to: /etc/apt/sources.list}]", base=debian)
    project.verb("image", "--output=oci:with-source")
    (project.dir / "app.lock").unlink(missing_ok=True)
    project.base = "oci:with-source"
    return apt


def test_plain_apt_installs_are_pinned_in_each_stage(project, apt):
    recipe = convert(project, """
        FROM BASE AS maker
        RUN apt-get update
        RUN apt-get install -y --no-install-recommends compiler && rm -rf /var/lib/apt/lists/*
        RUN --network=none compile > /made
        FROM BASE
        ARG WANTED=widget
        RUN set -ex; apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -qy \\
            --no-install-recommends $WANTED && rm -rf /var/lib/apt/lists/* && touch /after
        COPY --from=maker /made /
    """)  # fmt: skip
    assert not project.stderr
    assert not has_network(recipe)
    said = project.run("cat /made /after /usr/share/widget/version; ! command -v compile")
    assert said == "compiled\n1.0"


def test_other_apt_installs_find_the_lists_of_an_earlier_update(project, apt):
    need_root("give files away")
    project.write("setup.sh", "apt-get install -y widget")
    recipe = convert(project, "RUN apt-get update\nCOPY setup.sh /\nRUN sh /setup.sh")
    assert keeps_as_command(recipe, "sh /setup.sh")
    assert "Dockerfile:2: warning: apt's lists" in project.stderr
    assert project.run("stat -c %u /var/lib/widget") == "33"


@pytest.mark.parametrize(
    "text",
    [
        "RUN apt-get install -y a",
        "RUN apt-get install --no-install-recommends a || true",
        "RUN add-source\nRUN apt-get install --no-install-recommends a",
        "ENV TZ=UTC\nRUN apt-get install --no-install-recommends a",
        "ENV FORCE_CUDA=1\nRUN pip install a",
        "RUN pip install --upgrade a",
        "RUN pip install a>=1",
        "RUN pip install -r absent.txt",
    ],
)
def test_an_install_that_packages_would_change_stays_a_command(project, text):
    assert keeps_as_command(convert(project, text), text.split("RUN ")[-1])


def test_a_plain_pip_install_is_pinned_and_missing_dependencies_are_allowed(project, index):
    project.write("requirements.txt", "widget==1.0  # needs gear\n")
    convert(project, """
        WORKDIR /app
        COPY requirements.txt .
        RUN pip install --no-cache-dir --no-deps -r requirements.txt
    """)  # fmt: skip
    project.run("python3 -c 'import widget' && ! python3 -c 'import gear'")
    assert [one["name"] for one in project.pins["packages"][0]["packages"]] == ["widget"]


def test_a_clone_with_a_checkout_becomes_a_pinned_source_with_its_tags(builder, git):
    repository = git.create()
    wanted = repository.commit({"version": "1"})
    repository.git("tag", "v1")
    repository.commit({"version": "2"})
    recipe = convert(builder, f"""
        ARG COMMIT={wanted[:9]}
        WORKDIR /src
        RUN git clone {repository.url} ep && cd ep && git checkout ${{COMMIT}} \\
            && git submodule update --init --recursive && cp version /version
    """)  # fmt: skip
    assert not has_network(recipe)
    assert builder.run("cat /version; git -C /src/ep describe --tags") == "1v1"
    assert builder.pins["line4"][0]["commit"] == wanted


@pytest.mark.parametrize(
    "later",
    [
        'RUN cd /r && if [ -n "$REF" ]; then git checkout $REF; fi',
        "RUN cd /r && (git checkout v1 || true)",
        "WORKDIR /r\nRUN <<EOF\ngit checkout v1\nEOF",
        "RUN cd /r && V=$(git rev-parse HEAD)",
        "RUN REF=v1 && git -C /r checkout $REF",
        "RUN cd /r && git submodule update --init only/this",
    ],
)
def test_a_clone_whose_history_is_needed_stays_a_command(project, later):
    head = "ARG REF=main\nRUN git clone https://git.example/a.git /r\n"
    assert keeps_as_command(convert(project, head + later), "git clone https://git.example/a.git")
    assert "Dockerfile:3: warning: this clone stays unpinned" in project.stderr


def test_add_pins_a_download_and_a_repository(project, web, git):
    web.files["/a%20b"] = web.files["/a b"] = b"fetched"
    repository = git.create("repo.git")
    repository.commit({"sub/f": "1"})
    repository.git("tag", "v1")
    repository.commit({"sub/f": "2"})
    checksum = sh("sha256sum", input="fetched").split()[0]
    convert(project, f"""
        ADD --checksum=sha256:{checksum} {web.url}/a%20b /d/
        ADD {repository.url}#v1:sub /d
    """)  # fmt: skip
    assert project.run("cd /d; stat -c %a 'a b'; cat *") == "600\nfetched1"
