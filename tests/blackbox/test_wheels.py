"""Wheels go straight into layers of their own, and come out as under pip."""

import json
import random
import re
import shutil
import struct
import sys
import zipfile

import pytest
from support.against_pip import assert_as_pip
from support.image import podman_run, tar_of, write_layout
from support.packages import heavy_wheel, sdist, version, wheel
from support.shell import SYSTEM_PATH, program, sh

SITE = f"usr/local/lib/python3.{sys.version_info.minor}/dist-packages"
COMMANDS = """[console_scripts]
# A comment.
rich-tool = rich:main
with.extra=rich:Tool.run [fancy]

[gui_scripts]
rich-window = rich:main
[other]
ignored = rich
"""
RICH = {
    "rich.py": "def main():\n    print('ran')\n",
    "rich_parts/__init__.py": "SET = 1 in {1, 'a', 2.5}\n",
    "rich_parts/python2.py": "print 'old'\n",
    'rich_parts/comma, quote" and \u00e9.txt': "text",
    "rich_parts/helper": "#!/bin/sh\n" + "true\n" * 20000,
    "rich_parts/empty": "",
    "rich-1.0.dist-info/entry_points.txt": COMMANDS,
    "rich-1.0.data/scripts/old-style": "#!python -u\nprint('old style')\n",
    "rich-1.0.data/scripts/script.py": "#!pythonw\r\nimport sys\r\n",
    "rich-1.0.data/scripts/rich-tool.exe": "a wrapper that pip leaves out",
    "rich-1.0.data/scripts/not-runnable": "text",
    "rich-1.0.data/headers/rich.h": "int rich;",
    "rich-1.0.data/data/share/rich/notes.txt": "notes",
    "rich-1.0.data/platlib/rich_native.py": "",
}


def offer(project, index, *wheels):
    for name, data in wheels:
        index.add(name, data)
        project.write(f"wheels/{name}", data)


def rebase(project, body):
    """The image of this recipe becomes the project's base."""
    project.recipe(body)
    project.digest("--output", "oci:../own-base")
    project.base = "oci:../own-base"


def packages(project, *names):
    project.recipe(f"packages: {{pip: [{', '.join(names)}]}}")


@pytest.mark.parametrize("layout", ["debian", "venv"])
def test_files_scripts_record_and_bytecode_are_those_of_pip(project, index, layout):
    for name, data in wheel("gear", "0.5", files={"gear_old/gone.py": ""}), wheel("other", "1"):
        project.write(f"old/{name}", data)
    script = "python3 -m pip install --no-index *.whl"
    if layout == "venv":
        script = f"""python3 -m venv --without-pip /opt/venv; PATH=/opt/venv/bin:$PATH
            cp -r /usr/lib/python3/dist-packages/pip* /opt/venv/lib/python3*/site-packages
            {script}; chown -R 1000:1000 /opt/venv; chmod 775 /opt/venv/bin"""
    one = {"source": {"path": "old"}, "run": script, "owner": "keep"}
    env = {"PATH": f"/opt/venv/bin:{SYSTEM_PATH}"}
    rebase(project, f"components: {json.dumps({'one': one})}\nenv: {json.dumps(env)}")
    shared = {"space/__init__.py": "# Both have it.\n"}
    offer(
        project, index, heavy_wheel("rich", files=RICH | shared), wheel("gear", "2.0", files=shared)
    )
    image = assert_as_pip(project, ["rich==1.0", "gear==2.0"])
    assert "(by-pip)" not in image.parts and {"(uninstalled)", "rich"} < {*image.parts}
    assert ("(folders)" in image.parts) == (layout == "venv")
    assert project.run("rich-tool; old-style").split("\n") == ["ran", "old style"]


def test_a_layer_serves_other_lists_recipes_and_bases(project, index, web):
    small = [f"small{number}" for number in range(12)]
    offer(
        project, index, heavy_wheel("big"), heavy_wheel("huge"), *(wheel(one, "1") for one in small)
    )
    project.use_cache(project.top / "own")
    packages(project, "big", *small[1:])
    first = project.build()
    assert set(first.steps[1:]) == {"packages:pip", "finish"}
    assert "big" in first.parts and 2 < len(first.parts) <= 9
    packages(project, "big", "huge", *small)
    second = project.build()
    new = {name for name in second.parts if second.parts[name] != first.parts.get(name)}
    assert len(new) == 2 and "huge" in new
    assert set(re.findall(r"packages:pip:(\S+): built", project.stderr)) == new
    assert {*project.statuses} == {"base", "packages:pip", "finish"}

    rebase(project, "components: {one: {run: touch /other}}")
    project.component(packages={"pip": ["huge"]})
    assert project.build().parts == {"huge": second.parts["huge"]}
    assert "huge: built" not in project.stderr


@pytest.mark.parametrize("kind", ["oci", "registry"])
def test_a_fresh_runner_downloads_only_the_wheel_that_is_new(
    project, index, web, new_registry, kind
):
    cache = "oci:../shared" if kind == "oci" else f"docker://{new_registry('registry')}/cache"
    offer(project, index, heavy_wheel("big"), heavy_wheel("huge"))
    project.use_cache(project.top / "own")
    packages(project, "big", "gear")
    first = project.digest("--cache-to", cache)
    project.empty_cache()
    assert (project.digest("--cache-from", cache), project.built) == (first, set())

    packages(project, "big", "gear", "huge")
    project.verb("lock")
    project.empty_cache()
    web.seen.clear()
    second = project.digest("--cache-from", cache)
    assert "huge-1.0" in str(web.seen) and "big-1.0" not in str(web.seen)
    project.empty_cache()
    assert project.digest() == second


def test_a_layer_that_the_shared_cache_has_lost_is_made_again(project, index):
    offer(project, index, heavy_wheel("big"), heavy_wheel("huge"))
    project.use_cache(project.top / "own")
    packages(project, "big", "huge")
    image = project.build("--cache-to", "oci:../shared")
    (project.top / "shared/blobs/sha256" / image.parts["big"][7:]).unlink()
    project.empty_cache()
    shutil.rmtree(project.dir / "app.oci")
    assert project.build("--cache-from", "oci:../shared").digest == image.digest
    assert re.findall(r"packages:pip:(\S+): built", project.stderr) == ["big"]


def test_the_digest_depends_on_neither_the_cores_nor_the_cache(project, index):
    sources = {f"many/m{number}.py": f"NAME = 'text {number % 7}', 'x'\n" for number in range(330)}
    offer(project, index, heavy_wheel("big", files=sources))
    packages(project, "big", "widget")
    project.use_cache(project.top / "own")
    zstd = project.digest("--compression", "zstd")
    gzip = project.digest()
    project.empty_cache()
    project.launcher = ["taskset", "-c", "0"]
    assert (project.digest(), project.digest("--compression", "zstd")) == (gzip, zstd)


def test_a_large_member_keeps_its_compressed_bytes_and_others_can_read_them(project, index):
    name, data = heavy_wheel("big")
    offer(project, index, (name, data))
    packages(project, "big")
    image = project.build()
    with zipfile.ZipFile(project.dir / "wheels" / name) as archive:
        member, content = archive.getinfo("big_data/ballast"), archive.read("big_data/ballast")
    start = member.header_offset + 30 + len(member.filename)
    assert data[start : start + member.compress_size] in image.blob(image.manifest["layers"][1])
    assert image.layer("packages:pip")[f"{SITE}/big_data/ballast"].size == len(content)
    said = podman_run(project.dir, "oci:app.oci", "wc", "-c", f"/{SITE}/big_data/ballast")
    assert said.startswith(f"{len(content)} ")


def test_a_damaged_member_fails_the_build(project, index):
    name, data = heavy_wheel("big")
    middle = len(data) // 2
    index.add(name, data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :])
    packages(project, "big")
    project.digest(code=1)
    assert "big_data/ballast is damaged in its wheel" in project.stderr
    assert project.statuses["packages:pip"] == "failed"


def test_bytes_after_the_end_of_a_member_do_not_reach_the_layer(project, index):
    name, data = heavy_wheel("big")
    with zipfile.ZipFile(project.write(name, data)) as archive:
        member = archive.getinfo("big_data/ballast")
    sizes = [struct.pack("<II", member.compress_size + more, member.file_size) for more in (0, 2)]
    index.add(name, data.replace(*sizes))
    packages(project, "big")
    assert (
        project.build().layer("packages:pip")[f"{SITE}/big_data/ballast"].size == member.file_size
    )


def test_wheels_that_clash_with_each_other_or_the_image_are_left_to_pip(project, index):
    rebase(
        project,
        "components: {one: {run: 'cd /usr; mkdir -p local/m; ln -sfT m local/man'}}",
    )
    offer(
        project,
        index,
        heavy_wheel("first", files={"tests/__init__.py": "ONE = 1"}),
        heavy_wheel("second", files={"tests/__init__.py": "TWO = 2"}),
        heavy_wheel("manual", files={"manual-1.0.data/data/man/man1/manual.1": "page"}),
        heavy_wheel(
            "odd",
            files={
                "odd-1.0.dist-info/entry_points.txt": "[console_scripts]\neasy_install = odd:main"
            },
        ),
        heavy_wheel("plain"),
    )
    image = assert_as_pip(project, ["first", "manual", "odd", "plain", "second"])
    assert list(image.parts) == ["plain", "(by-pip)"]
    assert re.search(
        r"second: left to pip: wheels differ in /\S+/tests/__init__.py", project.stderr
    )
    assert (
        "manual: left to pip: the image has another kind of file at /usr/local/man"
        in project.stderr
    )


@pytest.mark.parametrize(
    "member", ["../../../../etc/evil", "/etc/evil", "evil-1.0.data/data/../../x"]
)
def test_a_member_cannot_leave_its_folder(project, index, member):
    index.add(*wheel("evil", "1.0", files={member: "evil"}))
    packages(project, "evil")
    project.fails("left to pip: evil: it has the member.*pip has failed")


@pytest.mark.parametrize(
    ("setting", "left_to_pip"),
    [
        ("env: {PIP_PREFIX: /opt/site}", True),
        ("env: {PYTHONOPTIMIZE: '1'}", True),
        ("env: {PIP_COMPILE: '0'}", False),
        (
            f"components: {{one: {{run: install -d -g 50 -m 2775 /{SITE}, owner: keep}}}}",
            True,
        ),
    ],
    ids=["prefix", "optimized", "no bytecode", "setgid"],
)
def test_the_settings_of_the_base_are_obeyed(project, index, setting, left_to_pip):
    rebase(project, setting)
    offer(project, index, heavy_wheel("big"))
    image = assert_as_pip(project, ["big"])
    assert list(image.parts) == ["(by-pip)" if left_to_pip else "big"]
    assert ("left to pip, in one layer" in project.stderr) == left_to_pip


def test_a_source_distribution_is_built_on_the_wheels(project, index):
    index.add(*sdist("tool", "1.0", "import gear", requires=["gear"]))
    packages(project, "tool", "gear")
    assert list(project.build().parts)[-1] == "(by-pip)"
    assert project.run("python3 -c 'import tool; print(tool.built)'") == "True"


@pytest.mark.parametrize(("base_layers", "most"), [(101, 8), (115, 1)])
def test_the_image_stays_within_dockers_limit(project, index, debian, base_layers, most):
    tar = (project.top / debian.removeprefix("oci:")).parents[1] / "debian.tar"
    tars = [tar.read_bytes(), *(tar_of({f"n{number}": ""}) for number in range(base_layers - 1))]
    project.base = f"oci:{write_layout(project.top / 'deep', tars, Env=[f'PATH={SYSTEM_PATH}'])}"
    names = [f"big{number}" for number in range(12)]
    more = {"more": random.Random(0).randbytes(3 << 20)}
    offer(project, index, heavy_wheel("huge", files=more), *map(heavy_wheel, names))
    packages(project, "huge", *names)
    image = project.build()
    assert 0 < len(image.parts) <= most and ("huge" in image.parts) == (most > 1)
    assert project.run(f"python3 -c 'import huge, {', '.join(names)}; print(1)'") == "1"


def test_an_ordinary_user_gets_the_same_layers(project, index):
    offer(project, index, heavy_wheel("rich", files=RICH))
    packages(project, "rich", "gear")
    digest = project.digest("--output", "oci:../of-root")
    (project.dir / "app.lock").unlink()
    project.use_cache(project.top / "own")
    project.become_ordinary()
    assert project.digest() == digest


def test_a_component_without_python_is_not_rebuilt_for_a_package(project, index):
    project.recipe("""
        packages: {pip: [gear]}
        build_packages: {pip: [widget]}
        components:
          native: {python: false, run: "! python3 -c 'import gear' && touch /native"}
          binding: {needs: native, run: "python3 -c 'import gear, widget' && cp /native /binding"}
    """)
    project.digest()
    index.add(*wheel("gear", "2.0"))
    project.verb("lock", "--update")
    assert project.plan()["native"] == "cached"
    project.digest()
    assert "binding" in project.built and "native" not in project.built
    assert version(project, "gear") == "2.0"

    project.edit("touch /native", f"mkdir -p /{SITE} && touch /native /{SITE}/gear.py")
    project.edit("import gear, widget", "import widget")
    project.fails("native overwrites /.*gear.py, which comes with a pip package.*python: false")
    project.edit("python: false,", "python: false, build_packages: {pip: [gear]},")
    project.refuses("native has `python: false`, and pip under build_packages")


POPULAR = """
    aiohttp attrs awscli babel boto3 botocore certifi cffi charset-normalizer click cmake
    cryptography cython datasets docutils filelock fsspec greenlet grpcio h5py huggingface-hub
    idna ipykernel ipython jinja2 jmespath lxml markupsafe matplotlib networkx ninja numpy
    packaging pandas pillow protobuf psutil pyarrow pybind11 pydantic pygments pyyaml requests
    safetensors scikit-learn scipy sympy tensorboard tokenizers tqdm transformers urllib3 wandb
"""


@pytest.mark.extended
@pytest.mark.parametrize("layout", ["debian", "venv", "conda 3.8", "conda 3.13"])
def test_popular_wheels_come_out_as_under_pip(project, debian, layout):
    project.base, python = debian, "/usr/bin/python3"
    project.use_host_network_settings()
    prefix = project.top / "environment"
    if layout == "venv":
        sh(python, "-m", "venv", "--upgrade-deps", prefix)
    elif layout != "debian":
        create = [
            "create",
            "--yes",
            "--always-copy",
            "--prefix",
            prefix,
            "--channel",
            "conda-forge",
        ]
        sh(
            program("micromamba"),
            *create,
            f"python={layout.split()[1]}",
            "pip",
            "requests",
            "idna=3.4",
        )
    if layout != "debian":
        python = shutil.which("python3", path=prefix / "bin")
        env = f"env: {{PATH: '{prefix}/bin:{SYSTEM_PATH}'}}"
        rebase(project, f"files: [{{from: {prefix}, to: {prefix}}}]\n{env}")
    download = ["download", "--no-deps", "--only-binary", ":all:", "--dest", project.dir / "wheels"]
    sh(python, "-m", "pip", *download, *POPULAR.split())
    files = [path.name.split("-") for path in (project.dir / "wheels").iterdir()]
    names = sorted(f"{name.lower().replace('_', '-')}=={number}" for name, number, *_ in files)
    image = assert_as_pip(project, names, python)
    print(*re.findall(".*left to pip.*", project.stderr), sep="\n")
    assert len(names) > 50 and {"numpy", "scipy", "pandas", "transformers"} < {*image.parts}
