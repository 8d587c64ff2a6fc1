"""`ship: false`, `artifacts`, `uses` and `--output local:DIR`."""

import json
import os
import shutil

import pytest
from support.slurm import run_slurm
from support.stand_ins import SOURCES, base_with_stand_ins

PAIR = """
    vars: {WORD: one, NOISE: a}
    components:
      maker:
        ship: false
        exports: {FROM_MAKER: "yes"}
        run: |
          mkdir out; echo ${{ WORD }} >out/word; echo ${{ NOISE }} | tee out/log >/opt/maker
        artifacts: {words: out/w*, logs: out/log}
      user:
        uses: [maker.words]
        run: cat $ARTIFACTS/maker/words/word >/opt/user; ls /opt $ARTIFACTS/* >/opt/seen
"""
WORDS, LOGS = "maker:artifact:words", "maker:artifact:logs"


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def hand_out(project, run, pattern, *flags, **keys):
    project.component(run=run, artifacts={"out": pattern}, **keys)
    assert project.digest("--output=local:dist", *flags) is None
    return project.dir / "dist/one/out"


def test_a_user_sees_the_artifact_and_not_the_layer(project):
    project.recipe(PAIR)
    image = project.build("--report=report.json", "--sbom=sbom.json")
    assert image.read("/opt/user") == "one\n"
    assert image.read("/opt/seen").split() == [
        *["/opt:", "old", "seen", "user"],
        *["/primusbuild/artifacts/maker:", "words"],
    ]
    assert not (image.root / "opt/maker").exists()
    assert "FROM_MAKER" not in image.env
    assert "maker" not in json.dumps(image.config)
    report = json.loads((project.dir / "report.json").read_text())
    assert {one["name"]: one.get("ship") for one in report["components"]} == {
        "maker": False,
        "user": None,
    }
    sbom = json.loads((project.dir / "sbom.json").read_text())
    names = {one["SPDXID"]: one["name"] for one in sbom["packages"]}
    kinds = {
        names[one["relatedSpdxElement"]]: one["relationshipType"] for one in sbom["relationships"]
    }
    assert (kinds["maker"], kinds["user"]) == ("GENERATED_FROM", "CONTAINS")
    script = "cd $ARTIFACTS/maker/words; cat word; touch word 2>&- || echo read-only"
    assert project.run(script, "--step=user") == "one\nread-only"


def test_a_user_is_rebuilt_only_if_the_content_changed(project):
    project.recipe(PAIR)
    first = project.digest()
    assert set(project.plan().values()) == {"cached"}
    plan = project.plan("--set=NOISE=b")
    assert plan["maker"].startswith("will build")
    assert plan["user"] == f"may build: only if the result of {WORDS} changes"
    assert project.digest("--set=NOISE=b") == first
    assert project.built == {"maker", WORDS, LOGS}
    assert project.build("--set=WORD=two").read("/opt/user") == "two\n"


def test_an_unshipped_component_can_be_needed(project):
    project.recipe("""
        hooks: default
        components:
          tool:
            ship: false
            run: echo tool >/opt/tool; echo first >/opt/same
            exports: {TOOL: /opt/tool}
          other: {run: echo second >/opt/same}
          user: {needs: tool, run: cp $TOOL /opt/user, check: 'test ! -e /opt/tool -a -z "$TOOL"'}
        files: [{from: app.yaml, to: /opt/app.yaml}]
    """)
    image = project.build()
    assert (image.read("/opt/user"), image.read("/opt/same")) == ("tool\n", "second\n")
    assert "tool" not in image.steps
    record = json.loads(image.read("/usr/local/share/primusbuild/record.json"))
    assert [one["name"] for one in record["components"]] == ["other", "user"]


def test_the_packages_of_an_unshipped_component_stay_out_too(project, index):
    project.component(ship=False, packages={"pip": ["gear"]}, run="python3 -c 'import gear'")
    assert project.digest() and "one" in project.built
    assert project.run("python3 -c 'import gear'", code=1) == ""
    assert "No module named 'gear'" in project.stderr


def test_a_failed_user_opens_with_its_artifacts(project):
    project.recipe(PAIR.replace("cat $ARTIFACTS", "touch left; false; cat $ARTIFACTS"))
    project.fails("to open the failed tree")
    assert project.run("ls; cat $ARTIFACTS/maker/words/word", "--step=user") == "left\none"


def test_a_folder_as_the_only_output_makes_no_image(project):
    project.recipe(PAIR)
    stale = project.write("dist/maker/words/stale", "")
    project.write("dist/mine", "")
    assert project.plan("--output=local:dist")["user"] == "skipped"
    assert project.verb("image", "--output=local:dist") == ""
    assert listing(project.dir / "dist") == ["maker/logs/log", "maker/words/word", "mine"]
    assert not stale.exists()
    assert not (project.dir / "app.oci").exists()
    shutil.rmtree(project.dir / "dist")
    project.build("--output=local:dist", "--output=oci:app.oci")
    assert project.built == {"user", "finish"}
    assert (project.dir / "dist/maker/words/word").read_text() == "one\n"


def test_tests_guard_the_folder_and_checks_are_said_to_be_skipped(project):
    hand_out(project, "touch a", "a", check="false")
    assert "one:check: skipped" in project.stderr
    project.component(run="touch b", artifacts={"out": "b"}, test={"run": "false"})
    project.fails("the test failed", "--output=local:dist")
    assert listing(project.dir / "dist") == ["one/out/a"]


def test_a_users_tests_see_what_it_uses(project):
    project.recipe(PAIR + "        test: {run: 'grep one $ARTIFACTS/maker/words/word'}")
    project.digest()
    assert "user:test" in project.built


TREE = (
    "mkdir -p d/e/f; touch d/a.so d/.b.so d/e/c.so d/e/f/g.so d/e/h.txt; cp -r d /opt; cp -r d /tmp"
)


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("d/*.so", "a.so"),
        ("d/e", "c.so f/g.so h.txt"),
        ("d/**/*.so", "a.so e/c.so e/f/g.so"),
        ("*/*/[ch].*", "d/e/c.so d/e/h.txt"),
        (["/opt/d/e/c.so", "/tmp/d/e/f", "d/e/../a.so"], "a.so c.so g.so"),
        ("/opt/o*", "old/a old/deep/b"),
    ],
)
def test_patterns(project, pattern, files):
    assert listing(hand_out(project, TREE, pattern)) == files.split()


def test_patterns_see_what_post_did_to_a_build_systems_tree(project):
    project.base = base_with_stand_ins(project)
    post = "rm Makefile; echo new >../one.build.log"
    keys = {"build": "make", "source": project.source(SOURCES), "post": post}
    project.component(artifacts={"out": ["[Mc]*", "../*.log"]}, **keys)
    project.digest("--output=local:dist")
    assert listing(project.dir / "dist/one/out") == ["calls", "configure.ac", "one.build.log"]


def test_only_plain_modes_and_inner_symlinks_come_out(project):
    run = "mkdir -p d/e; touch d/a d/b; chmod 6700 d/a; chmod 0 d/b; ln -s ../a d/e/link"
    project.become_ordinary()
    project.launcher += ["sh", "-c", 'umask 027; exec "$@"', "sh"]
    out = hand_out(project, run, "d")
    assert [(out / name).stat().st_mode & 0o7777 for name in "abe"] == [0o750, 0o640, 0o750]
    assert os.readlink(out / "e/link") == "../a"


@pytest.mark.parametrize(
    ("run", "pattern", "message"),
    [
        ("true", "dist/*.whl", r"dist/\*.whl matches nothing"),
        ("mkdir d", "d", "d matches nothing"),
        ("ln -s HOST d", "d/*", "matches nothing"),
        ("ln -s ../../../../../../../../..HOST d", "d/private", "matches nothing"),
        ("ln -s HOST d", "d", "d is a symlink that leads out"),
        ("mkdir d; ln -s ../x d/link; touch x", "d", "link is a symlink that leads out"),
        ("mkdir d; ln -s . d/a; ln -s a/.. d/b", "d", "b is a symlink that leads out"),
        ("touch a.so.1; ln -s a.so.1 a.so", "*.so", "a.so is a symlink to something that"),
        ("mkfifo pipe", "*", "pipe is no file, folder or symlink"),
        ("mkdir a b; touch a/x b/x", ["a", "b"], "two patterns give x"),
        ("mkdir -p a b/x; ln -s . a/x; touch b/x/y", ["a", "b"], "two patterns give x"),
    ],
)
def test_what_a_step_leaves_is_not_trusted(project, run, pattern, message):
    host = project.write("host/private", "private").parent
    project.component(run=run.replace("HOST", str(host)), artifacts={"out": pattern})
    place = r".*asked for at app.yaml:4:\d+"
    project.fails(f"one: error: the artifact out: .*{message}{place}", "--output=local:dist")
    assert not (project.dir / "dist").exists()


def test_a_secret_cannot_leave_in_an_artifact(project, scratch):
    (scratch / "token").write_text("hunter2-hunter2")
    flag = f"--secret=id=token,src={scratch}/token"
    project.component(run="cp /run/secrets/token a", secrets="token", artifacts={"out": "a"})
    project.fails("the artifact out: /a holds a secret", flag, "--output=local:dist")
    project.assert_nowhere("hunter2-hunter2")
    project.component(secrets="token", artifacts={"out": "/primusbuild/secret-*"})
    project.fails("matches nothing", flag, "--output=local:dist")


def test_the_device_code_of_an_artifact_is_proved(project, code):
    project.write("src/k.hsaco", code.bundle("gfx942").read_bytes())
    keys = {"source": {"path": "src"}, "ship": False, "artifacts": {"out": "*.hsaco"}}
    project.component("gfx942 gfx950", **keys)
    project.fails("one/out/k.hsaco has code for gfx942, but none for gfx950", "--output=local:d")
    assert not (project.dir / "d").exists()
    project.component("gfx942", device_code={"required": True}, **keys)
    project.digest("--output=local:d", "--report=report.json")
    (entry,) = json.loads((project.dir / "report.json").read_text())["components"]
    assert [file["path"] for file in entry["device_code"]["files"]] == [
        "/primusbuild/artifacts/one/out/k.hsaco"
    ]


def test_a_wheel_built_once_is_installed_by_another(builder):
    setup = "import setuptools\nsetuptools.setup(name='gear', version='1', py_modules=['gear'])"
    builder.source({"setup.py": setup, "gear.py": "print('turning')"})
    builder.recipe("""
        components:
          gear: {source: {path: src}, build: python, ship: false}
          app:
            uses: gear.wheels
            run: python3 -m pip install --no-index $ARTIFACTS/gear/wheels/*.whl
    """)
    assert builder.run("python3 -m gear") == "turning"
    builder.digest("--output=local:dist")
    assert not builder.built
    assert listing(builder.dir / "dist") == ["gear/wheels/gear-1-py3-none-any.whl"]


def test_the_wheel_of_an_earlier_image_is_handed_out_without_a_build(project):
    project.base = base_with_stand_ins(project)
    project.component(source=project.source(SOURCES), build="python")
    project.digest("--cache-to=oci:shared")
    assert set(project.statuses) == {"base", "one", "finish"}
    project.digest("--output=local:dist")
    assert "built again" not in project.stderr
    project.empty_cache()
    project.digest("--output=local:again", "--cache-from=oci:shared")
    assert "the cache lacks it, so one is built again" in project.stderr
    wheels = ["one/wheels/my_gear-1.0+x-py3-none-any.whl"]
    assert listing(project.dir / "dist") == listing(project.dir / "again") == wheels


def test_a_wheel_fails_only_the_build_that_asks_for_it(project):
    project.base = base_with_stand_ins(project)
    project.component(source=project.source(SOURCES), build="python", post="rm ../*/*.whl")
    project.digest()
    project.fails(r"the artifact wheels: .*\.whl matches nothing", "--output=local:dist")


def test_a_shared_cache_carries_artifacts(project):
    project.recipe(PAIR)
    project.digest("--cache-to=oci:shared", "--output=local:dist")
    project.empty_cache()
    assert project.build("--cache-from=oci:shared").read("/opt/user") == "one\n"
    assert [project.statuses[name] for name in ["maker", WORDS, LOGS]] == ["cached"] * 3


def test_lost_artifacts_cost_one_more_build(project):
    project.recipe(PAIR)
    first = project.digest()
    for path in (project.cache / "v1/records").iterdir():
        record = json.loads(path.read_text())
        for layer in record.get("artifacts", {}).values():
            (blob,) = project.cache.rglob(layer["digest"][7:])
            blob.unlink()
    assert project.digest() == first
    assert project.built == {WORDS, LOGS}
    assert project.stderr.count("maker is built again") == 1


def test_slurm_jobs_hand_artifacts_to_each_other(project, scratch, servers):
    project.recipe(PAIR)
    project.launcher = servers.enter_context(run_slurm(scratch / "slurm"))
    project.env["PRIMUSBUILD_NODE_DIR"] = str(project.top / "nodes")
    flags = ["--executor=slurm", "--cache-to=oci:shared", "--output=local:dist"]
    assert project.build(*flags, "--output=oci:app.oci").read("/opt/user") == "one\n"
    assert project.stderr.count("submitted as") == 2
    assert listing(project.dir / "dist") == ["maker/logs/log", "maker/words/word"]


@pytest.mark.extended
def test_a_slurm_job_builds_a_wheel_that_the_shared_cache_lacks(project, scratch, servers):
    project.base = base_with_stand_ins(project)
    project.component(source=project.source(SOURCES), build="python")
    project.digest("--cache-to=oci:shared")
    project.empty_cache()
    project.launcher = servers.enter_context(run_slurm(scratch / "slurm"))
    project.env["PRIMUSBUILD_NODE_DIR"] = str(project.top / "nodes")
    project.digest("--executor=slurm", "--cache-to=oci:shared", "--output=local:dist")
    assert "one:artifact:wheels: submitted as" in project.stderr
    assert len(listing(project.dir / "dist")) == 1


def test_each_variant_gets_a_folder_that_no_source_takes_in(project):
    project.recipe("""
        vars: {N: a}
        matrix: {N: [a, b]}
        components:
          one: {source: {path: .}, run: "ls >${{ N }}", artifacts: {out: "${{ N }}"}}
    """)
    result = json.loads(project.verb("image", "--output=local:dist", "--json"))
    assert [variant["digest"] for variant in result["variants"]] == [None, None]
    for name in "ab":
        seen = (project.dir / f"dist-{name}/one/out/{name}").read_text()
        assert set(seen.split()) == {"app.yaml", name}


MAKER = "a: {run: touch x, artifacts: {out: x}"


@pytest.mark.parametrize(
    ("components", "message"),
    [
        ("b: {run: x, uses: a.otu}", '6:21: error: a has no artifact "otu"; it has out'),
        ("b: {run: x, uses: c.out}", '6:21: error: unknown component "c"'),
        ("b: {run: x, uses: a}", "6:21: .* write COMPONENT.NAME"),
        ("b: {run: x, uses: [a.out, a.out]}", "6:29: .* used twice"),
        ("b: {uses: c.y, artifacts: {y: y}}\n  c: {needs: b, artifacts: {y: y}}", "b -> c -> b"),
        ("b: {run: x, uses: c.y}\n  c: {artifacts: {y: y}, when: {V: off}}", "6:21: .*`when`"),
        ("b: {artifacts: {../y: y}}", "6:19: error: an artifact's name"),
        ("b: {artifacts: [y]}", "6:18: error: artifacts is a map"),
        ("b: {artifacts: {y: []}}", "6:19: error: y has no pattern"),
        ("b: {artifacts: {y: $PREFIX/y}}", "6:22: error: no shell reads a pattern"),
        ("b: {run: x, ship: false, check: y}", "6:35: .* put it under test"),
        ("b: {run: x, ship: false, rebuild: true}", "6:3: .* no job can rebuild it"),
        ("b: {run: x, uses: a.out, rebuild: true}", "6:21: .* leave out uses or rebuild"),
        ("b: {run: x, needs: c, rebuild: true}\n  c: {run: x, ship: false}", "6:3: .*b needs c"),
    ],
)
def test_a_mistake_is_named_with_its_place(project, components, message):
    project.recipe(f"components:\n  {MAKER}}}\n  {components}\nvars: {{V: x}}")
    project.refuses(message)


@pytest.mark.parametrize("verb", [["dockerfile"], ["install", "--prefix=prefix"]])
def test_verbs_that_have_no_artifacts_say_so(project, verb):
    project.recipe(PAIR)
    for key in ["ship: false", "uses"]:
        message = f"app.yaml:.*has `{key}`, which `{verb[0]}` does not support"
        project.fails(message, *verb[1:], verb=verb[0], code=2)
        project.recipe(PAIR.replace("ship: false", "ship: true"))


def test_a_folder_that_cannot_serve_is_refused_before_the_build(project):
    project.component(run="true")
    project.refuses("local:dist takes artifacts, and app.yaml has none", "--output=local:dist")
    project.write("code/one/out/main.c", "")
    project.component(source={"path": "code/one"}, artifacts={"out": "out"})
    project.refuses("holds .*app.yaml, and artifacts replace folders", "--output=local:.")
    project.refuses("holds .*code/one, and artifacts replace folders", "--output=local:code")
    project.refuses("is not a folder", "--output=local:app.yaml")
    project.refuses("describe an image", "--output=local:dist", "--sbom=sbom.json")
