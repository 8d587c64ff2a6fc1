"""What `primusbuild build` has beyond Docker, and its command line."""

import hashlib
import json
import os
import re
import struct
import tarfile
import textwrap

import pytest
from support.image import Image, write_layout
from support.registry import skopeo_copy, skopeo_digest
from support.shell import need_root, program, sh, ssh_agent
from support.slurm import run_slurm

SECRET = "hf_0123456789abcdefXYZ"
STAGES = """
    FROM BASE AS maker
    COPY src /src
    RUN tr a-z A-Z </src/a >/made
    FROM BASE AS unused
    RUN false
    FROM BASE
    COPY --from=maker /made /opt/made
    RUN cat /opt/made /opt/made >/opt/twice
"""


@pytest.fixture
def write(project):
    def write(text, base=project.base, name="Dockerfile"):
        project.write(name, textwrap.dedent(text).lstrip("\n").replace("BASE", base))

    project.write("src/a", "a\n")
    return write


def build(project, *flags, code=0):
    result = json.loads(project.call("build", "--json", "-t", "app", *flags, ".", code=code))
    project.statuses = {step["name"]: step["status"] for step in result["steps"]}
    return Image(project.dir / "app.oci") if result["digest"] and not code else None


def ran(project):
    """The lines that did work, apart from the base's."""
    names = project.built - {"Dockerfile:1", "Dockerfile:6"}
    return {name.removeprefix("Dockerfile:") for name in names if name.startswith("Dockerfile:")}


def test_a_change_reruns_only_what_it_reaches(project, write):
    write(STAGES)
    first = build(project)
    assert first.read("opt/twice") == "A\nA\n" and ran(project) == {"2", "3", "7", "8"}
    assert not (project.dir / "Dockerfile.lock").exists()
    project.write("elsewhere", "x")
    os.utime(project.dir / "src/a", (1, 1))
    write("# This moves every line.\n" + textwrap.dedent(STAGES).lstrip())
    assert build(project).digest == first.digest and not project.built
    write(STAGES)
    project.write("src/a", "A\n")
    plan = project.call("plan", "-f", "Dockerfile")
    assert "Dockerfile:2: will build: the content of its files changed" in plan
    assert "Dockerfile:3: " in plan and "Dockerfile:5" not in plan
    assert build(project).digest == first.digest and ran(project) <= {"2", "3", "7"}
    build(project, "--no-cache-filter", "maker")
    assert ran(project) == {"2", "3"}


def test_a_failure_names_the_line_and_the_shared_cache_keeps_the_rest(project, write):
    write(STAGES + "    RUN echo no compiler; exit 3\n")
    build(project, "--cache-to", "type=local,dest=../shared,mode=max", code=1)
    assert "Dockerfile:9: error: RUN failed with exit status 3\n  | no compiler" in project.stderr
    project.empty_cache()
    write(STAGES + "    RUN cat /opt/twice >/opt/last\n")
    image = build(project, "--cache-from", "type=local,src=../shared")
    assert ran(project) == {"9"} and image.read("opt/last") == "A\nA\n"


def test_the_lock_file_holds_bases_and_downloads(project, write, new_registry, busybox, web, git):
    host, repository = new_registry("registry"), git.create("repo.git")
    skopeo_copy(f"oci:{busybox}", f"docker://{host}/base:1")
    web.files["/f"] = b"first"
    commit = repository.commit({"g": "first"})
    write(f"FROM BASE\nADD {web.url}/f /\nADD {repository.url} /\n", f"{host}/base:1")
    project.call("build", "--locked", ".", code=1)
    assert "primusbuild lock -f Dockerfile" in project.stderr
    project.call("lock", "-f", "Dockerfile")
    moved = write_layout(project.top / "moved.oci", [], Env=["MOVED=1"])
    skopeo_copy(f"oci:{moved}", f"docker://{host}/base:1")
    web.files["/f"] = b"second"
    repository.commit({"g": "second"})
    image = build(project, "--sbom", "sbom.json", "--provenance", "made.json")
    assert (image.read("f"), image.read("g"), image.env["FROM"]) == ("first", "first", "base")
    for name in ("sbom.json", "made.json"):
        text = (project.dir / name).read_text()
        assert commit in text and hashlib.sha256(b"first").hexdigest() in text and host in text
    assert build(project, "--offline").digest == image.digest
    project.call("lock", "-f", "Dockerfile", "--update", "downloads")
    image = build(project)
    assert (image.read("f"), image.read("g"), image.env["FROM"]) == ("second", "second", "base")
    (project.dir / "Dockerfile.lock").unlink()
    assert "MOVED" in build(project).env


def test_device_code_is_held_to_the_flag_or_to_the_variables(project, write, code):
    project.write("half.o", code.hip("gfx942").read_bytes())
    project.write("whole.o", code.hip("gfx942 gfx950").read_bytes())
    text = "FROM BASE\nARG PYTORCH_ROCM_ARCH=gfx942;gfx950\nCOPY *.o /opt/\n"
    fault = "/opt/half.o has code for gfx942, but none for gfx950"
    write(text)
    build(project)
    assert f"warning: {fault}" in project.stderr
    build(project, "--arch", "gfx942,gfx950", "--report", "report.md", code=1)
    assert f"error: {fault}" in project.stderr
    assert "half.o" in (project.dir / "report.md").read_text()
    build(project, "--arch", "gfx942,gfx950", "--ignore", "half.o")
    write(text + "RUN rm /opt/half.o\n")
    build(project, "--arch", "gfx942,gfx950")
    assert "verified the device code of 1 file for gfx942, gfx950\n" in project.stderr


def test_a_build_argument_that_nothing_declares_gives_a_warning(project, write):
    write("FROM BASE AS skipped\nARG OTHER\nFROM BASE\nARG GPU_ARCHS=gfx90a\n")
    known = ["GPU_ARCHS=gfx942", "OTHER=1", "no_proxy=a", "SOURCE_DATE_EPOCH=1", "TARGETOS=linux"]
    build(project, *(f"--build-arg={one}" for one in [*known, "GPU_ARCH=gfx942"]))
    assert re.findall(r"--build-arg (\w+) has no effect", project.stderr) == ["GPU_ARCH"]
    assert "did you mean GPU_ARCHS?" in project.stderr


def test_hooks_go_before_the_entrypoint(project, write):
    write('FROM BASE\nRUN touch /made\nENTRYPOINT ["env"]\n')
    project.write("site/90-site.sh", "echo env.SITE=ours\n", 0o755)
    image = build(project, "--hooks=site")
    program, *rest = image.settings["Entrypoint"]
    assert rest == ["hook", "run", "--", "env"] and (image.root / "made").exists()
    run = ["run", "-f", "Dockerfile", "--hooks=site", "--", program, "hook", "list"]
    assert "site" in project.call(*run)


def test_a_recipe_builds_on_a_dockerfile(project, write):
    write(STAGES + "    ARG WHO=nobody\n    ENV WHO=$WHO\n    RUN ln -s /opt/old /data\n")
    body = """
        components: {one: {run: 'cat /opt/twice >/opt/one; echo $WHO >>/opt/one'}}
        files: [{from: src/a, to: /data/new}]
    """
    project.recipe(body, "dockerfile:Dockerfile")
    image = project.build("--build-arg", "WHO=ann")
    assert image.read("opt/one") == "A\nA\nann\n" and image.read("opt/old/new") == "a\n"
    assert [step.split()[0] for step in image.steps[1:5]] == ["COPY", "RUN", "RUN", "one"]
    assert len(project.pins["base"]) == 1
    project.write("src/a", "b\n")
    assert project.build("--build-arg", "WHO=ann").read("opt/one") == "B\nB\nann\n"
    project.recipe(body)
    project.refuses("are for a Dockerfile", "--build-arg", "WHO=ann")


def test_a_base_may_have_another_context_than_its_dockerfiles_folder(project, write):
    write("FROM BASE\nCOPY src /src\n", name="docker/Dockerfile")
    project.recipe("base_context: .", "dockerfile:docker/Dockerfile")
    assert project.build().read("src/a") == "a\n"
    project.recipe("base_context: .")
    project.refuses("goes with base: dockerfile:")


def test_an_oci_archive_has_every_tag(project, write):
    write(STAGES)
    digest = project.call("build", "-qta:1", "-t=a", "-o", "type=oci,dest=a.tar", ".").strip()
    tags = ("1", "latest")
    assert {skopeo_digest(f"oci-archive:{project.dir}/a.tar:{tag}") for tag in tags} == {digest}


def test_exported_files_get_the_epoch(project, write):
    write("FROM BASE\nRUN echo 1 >/a\n")
    flags = ["--build-arg=SOURCE_DATE_EPOCH=1700000000", "-o", "rootfs:../a.tar", "-o", "../files"]
    project.call("build", *flags, ".")
    with tarfile.open(project.top / "a.tar") as tar:
        assert {member.mtime for member in tar} == {1700000000}
    assert (project.top / "files/a").stat().st_mtime == 1700000000


def test_a_log_has_what_run_prints(project, write):
    write(r"""
        FROM BASE
        USER ann
        RUN printf 'no '; sleep 0.1; echo CUDA >/dev/stderr; printf 'to \033[2J' >/dev/stdout
    """)
    build(project)
    assert "Dockerfile:3: | no CUDA\nDockerfile:3: | to ?[2J\n" in project.stderr
    build(project, "--no-cache", "-q")
    assert ran(project) == {"3"} and "CUDA" not in project.stderr


def test_the_flags_of_a_pipeline_are_taken(project, write):
    write(
        "FROM BASE\nRUN --mount=type=secret,id=a,env=A echo [$A] >/a; grep -c ^10.0 /etc/hosts >>/a"
    )
    flags = """--shm-size 8g --ulimit nofile=9 -m 1g --force-rm --builder b --allow network.host
        --no-cache=false --push=false --platform= --cache-from type=gha --secret id=a,env=UNSET
        --attest type=provenance,disabled=true --add-host a:10.0.0.1,b:10.0.0.2"""
    assert build(project, *flags.split()).read("a") == "[]\n2\n"
    for told in ("nofile=9 is not applied", "type=gha is not supported", "the secret a is empty"):
        assert told in project.stderr
    build(project, *flags.split())
    assert not ran(project)


def test_the_proxies_of_dockers_client_reach_run_and_no_record(project, write):
    proxies = {"httpProxy": f"http://me:{SECRET}@127.0.0.1:1", "ftpProxy": "ftp://127.0.0.1:1"}
    (project.top / "config.json").write_text(json.dumps({"proxies": {"default": proxies}}))
    project.env["DOCKER_CONFIG"] = str(project.top)
    write("FROM BASE\nRUN echo ${http_proxy#*@} ${HTTP_PROXY#*@} $FTP_PROXY >/seen\n")
    flags = ["--build-arg=ftp_proxy=given", "--provenance=p.json", "--report=r.json"]
    assert build(project, *flags).read("seen") == "127.0.0.1:1 127.0.0.1:1 given\n"
    (project.top / "config.json").unlink()
    project.assert_nowhere(SECRET)


def test_a_secret_in_the_context_is_left_out_aloud(project, write):
    project.write("src/token", SECRET)
    write("FROM BASE\nCOPY src /src\n")
    assert not (build(project, "--secret=id=t,src=src/token").root / "src/token").exists()
    assert "src/token is left out of the build context" in project.stderr


def test_dockers_outputs(project, write, new_registry):
    write(STAGES + "    RUN ln /opt/made /opt/again && chown ann /opt/made\n")
    need_root("give files their owners")
    name = f"{new_registry('registry')}/team/app"
    outputs = ["type=docker,dest=docker.tar", "type=oci,dest=layout,tar=false", "../files"]
    flags = [word for output in [*outputs, "type=tar,dest=root.tar"] for word in ("-o", output)]
    flags += ["-t", f"{name}:1", "-t", f"{name}:2", "--push", "--iidfile", "id"]
    digest = project.call("build", *flags, "--metadata-file", "facts", ".").strip()
    assert {skopeo_digest(f"docker://{name}:{tag}") for tag in "12"} == {digest}
    image = Image(project.dir / "layout", "1")
    assert Image(project.dir / "layout", "2").digest == digest
    assert (project.dir / "id").read_text() == image.manifest["config"]["digest"]
    assert json.loads((project.dir / "facts").read_text())["containerimage.digest"] == digest
    with tarfile.open(project.dir / "docker.tar") as tar:
        assert json.load(tar.extractfile("manifest.json"))[0]["RepoTags"] == [
            f"{name}:1",
            f"{name}:2",
        ]
    with tarfile.open(project.dir / "root.tar") as tar:
        assert (
            tar.extractfile("opt/made").read() == b"A\n" and tar.getmember("opt/made").uid == 1000
        )
    assert (project.top / "files/opt/twice").read_text() == "A\nA\n"


def test_squashfs_has_the_last_stage(project, write):
    program("unsquashfs")
    write(STAGES)
    project.call("build", "-o", "squashfs:app.sqsh", ".")
    assert sh("unsquashfs", "-cat", project.dir / "app.sqsh", "opt/twice").split() == ["A", "A"]


def test_local_files_follow_no_symlink_of_an_earlier_export(project, write):
    (project.top / "outside").mkdir()
    last = "FROM scratch\nCOPY --from=0 /x /\n"
    write(f"FROM BASE\nRUN mkdir /x && ln -s {project.top}/outside /x/d\n{last}")
    project.call("build", "-o", "out", ".")
    write(f"FROM BASE\nRUN mkdir -p /x/d && touch /x/d/f && chmod 4755 /x/d/f\n{last}")
    project.call("build", "-o", "out", ".")
    assert not list((project.top / "outside").iterdir())
    assert (project.dir / "out/d/f").stat().st_mode & 0o7777 == 0o755
    write("FROM scratch\nCOPY . /\n")
    assert (build(project).root / "out/d/f").exists()
    assert not (build(project).root / "app.oci").exists()


def test_a_secret_reaches_no_log_layer_or_cache(project, write):
    project.env["TOKEN"] = SECRET
    mounts = "--mount=type=secret,id=t,env=T --mount=type=secret,id=t"
    write(f"FROM BASE\nRUN {mounts} echo $T; cat /run/secrets/t; echo $T | wc -c >/size\n")
    assert build(project, "--secret", "id=t,env=TOKEN").read("size") == f"{len(SECRET) + 1}\n"
    write(f"FROM BASE\nRUN {mounts} echo $T >/kept\n")
    build(project, "--secret", "id=t,env=TOKEN", code=1)
    assert "/kept holds a secret" in project.stderr
    project.assert_nowhere(SECRET)


def test_an_ssh_mount_reaches_the_agent_for_any_user(project, write, debian, servers):
    need_root("run a step as another user")
    socket = servers.enter_context(ssh_agent(project.top / "agent"))
    ask = (
        "import os, socket; s = socket.socket(socket.AF_UNIX);"
        " s.connect(os.environ['SSH_AUTH_SOCK']); s.send(bytes([0, 0, 0, 1, 11]));"
        " open('/tmp/answer', 'w').write(s.recv(9).hex())"
    )
    text = f'FROM BASE\nUSER 5\nRUN --mount=type=ssh,uid=5 python3 -c "{ask}"\n'
    write(text + "FROM scratch\nCOPY --from=0 /tmp/answer /\n", debian)
    assert build(project, "--ssh", f"default={socket}").read("answer") == "000000050c00000000"


def test_layers_keep_the_order_of_times_and_no_clock(project, write):
    write("""
        FROM BASE
        RUN touch -d @981158400 /set && touch /first && sleep 1.2 && touch /second
        RUN touch /third
    """)
    root = build(project).root
    times = [(root / name).stat().st_mtime for name in ("set", "first", "second", "third")]
    assert times == [981158400 + second for second in range(4)]


def test_an_epoch_gives_one_digest_whatever_was_cached(project, write):
    write(STAGES + "    RUN chmod 600 /opt/made /opt/twice\n")
    project.env["SOURCE_DATE_EPOCH"] = "1700000000"
    digest = build(project).digest
    project.empty_cache()
    write(STAGES)
    build(project, "--cache-to", "oci:../shared")
    project.empty_cache()
    write(STAGES + "    RUN chmod 600 /opt/made /opt/twice\n")
    assert build(project, "--cache-from", "oci:../shared").digest == digest
    assert ran(project) == {"9"}


def test_bytecode_stays_valid(project, write, debian):
    text = "FROM BASE\nRUN mkdir /app && echo x=1 >/app/m.py && python3 -m compileall /app\n"
    write(text, debian)
    project.call("build", "-t", "app", ".")
    image = Image(project.dir / "app.oci")
    with tarfile.open(
        project.dir / "app.oci/blobs/sha256" / image.manifest["layers"][-1]["digest"][7:]
    ) as tar:
        (name,) = [name for name in tar.getnames() if "app/__pycache__/m." in name]
        data = tar.extractfile(name).read()
        assert struct.unpack("<I", data[8:12])[0] == tar.getmember("app/m.py").mtime


def test_make_sees_a_changed_source_beside_a_cache_mount(project, write):
    rule = "[ /c/o -nt /src/a ] || { cp /src/a /c/o; touch /c/o; }; cp /c/o /made"
    write(f"FROM BASE\nCOPY src /src\nRUN --mount=type=cache,target=/c,sharing=locked {rule}\n")
    os.utime(project.dir / "src/a", (5, 5))
    assert build(project).read("made") == "a\n"
    project.write("src/a", "b\n")
    assert build(project).read("made") == "b\n"
    assert json.loads(project.call("cache", "du", "--json"))["mounts"]["entries"] == 1


@pytest.mark.parametrize(
    ("copy", "mount"), [("COPY src /src", ""), ("", "--mount=source=src,target=/src")]
)
def test_make_sees_a_reverted_source_beside_a_cache_mount(project, write, copy, mount):
    # The object gets a time just after its source's, so that the test need not wait.
    rule = "{ cp /src/a /c/o; touch -d @$(($(stat -c %Y /src/a) + 1)) /c/o; }; cp /c/o /made"
    run = f"RUN {mount} --mount=type=cache,target=/c [ /c/o -nt /src/a ] || {rule}"
    write(f"FROM BASE\n{copy}\nARG TRY\n{run}\n")
    tries = [("a", "--build-arg=TRY=1"), ("b", "--build-arg=TRY=2"), ("a", "--build-arg=TRY=3")]
    tries += [("b", "--build-arg=TRY=2"), ("b", "--no-cache")]
    for number, (content, flag) in enumerate(tries, 1):
        project.write("src/a", content)
        os.utime(project.dir / "src/a", (1000 * number, 1000 * number))
        assert build(project, flag).read("made") == content, number


@pytest.mark.parametrize("subordinate_ids", [True, False])
def test_an_ordinary_user_keeps_owners_or_is_told(project, write, subordinate_ids):
    write("FROM BASE\nCOPY --chown=ann src /src\nUSER ann\nRUN id -u >/tmp/id\n")
    project.become_ordinary(subordinate_ids)
    image = build(project)
    assert (image.root / "src/a").stat().st_uid == 1000
    assert image.read("tmp/id") == ("1000\n" if subordinate_ids else "0\n")
    assert ("gives steps one uid" in project.stderr) != subordinate_ids
    project.call("build", "-o", "rootfs:files.tar", ".")
    with tarfile.open(project.dir / "files.tar") as tar:
        assert tar.getmember("src/a").uid == (1000 if subordinate_ids else 0)
    assert ("files.tar are root's" in project.stderr) != subordinate_ids


def test_slurm_runs_each_run_on_a_node(project, write, scratch, servers):
    copy = "(cat /m/a; echo ${FTP_PROXY#*@}) >/opt/mounted"
    write(STAGES + f"    RUN --mount=source=src,target=/m {copy}\n")
    project.launcher = servers.enter_context(run_slurm(scratch / "slurm"))
    project.env["PRIMUSBUILD_NODE_DIR"] = str(project.top / "nodes")
    proxies = {"default": {"ftpProxy": f"ftp://me:{SECRET}@127.0.0.1:1"}}
    (project.home / "config.json").write_text(json.dumps({"proxies": proxies}))
    project.env["DOCKER_CONFIG"] = str(project.home)
    image = build(project, "--executor=slurm", "--cache-to=oci:../shared")
    assert image.read("opt/mounted") == "a\n127.0.0.1:1\n"
    state = [path for path in (scratch / "slurm").rglob("environment") if path.is_file()]
    assert state, "Slurm keeps the variables of its jobs"
    assert not any(SECRET.encode() in path.read_bytes() for path in state)
    assert image.read("opt/twice") == "A\nA\n"
    assert set(re.findall(r"Dockerfile:(\d+): submitted", project.stderr)) == {"3", "8", "9"}


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("FROM BASE\nRUN --security=insecure true", "Dockerfile:2:.*--security is not supported"),
        ("FROM BASE\nCOPY --chwon=1 src /", "Dockerfile:2:.*did you mean --chown"),
        ("FROM BASE\n\nCOPY nothing /", "Dockerfile:3: error: there is no /nothing"),
        ("FROM BASE AS a\nCOPY --from=a / /", "Dockerfile:2:.*needs its own result"),
        ("# syntax=other/frontend\nFROM BASE", "only that of docker/dockerfile"),
        ("ARG A\nFROM $A", "Dockerfile:2:.*names no image"),
    ],
)
def test_a_fault_names_its_line(project, write, text, pattern):
    write(text)
    process = project.start("build", ".")
    assert re.search(pattern, process.communicate()[1], re.DOTALL) and process.returncode in (1, 2)
    assert not list(project.dir.glob("*.oci"))


@pytest.mark.parametrize(
    ("flag", "cure"),
    [
        ("--load", "docker load"),
        ("--push", "-t"),
        ("--platform=linux/riscv64", "this host builds for"),
        ("--cache-to=type=other", "type=registry"),
        ("--output=type=oci", "dest=PATH"),
        ("--target=makr", "did you mean maker"),
    ],
)
def test_a_flag_that_cannot_be_obeyed_has_a_cure(project, write, flag, cure):
    write(STAGES)
    project.call("build", flag, ".", code=2)
    assert cure in project.stderr
