"""pip_requirements: the files that projects already keep. uv writes the lock files."""

import hashlib

import pytest
from support.packages import PythonIndex, pinned, sdist, setup_py, version, wheel
from support.shell import program, sh

PROJECT = """
[project]
name = "trainer"
version = "1"
requires-python = ">=3.9"
dependencies = ["widget", "absent; sys_platform == 'win32'"]
[project.optional-dependencies]
strong = ["bolt"]
all = ["trainer[strong]"]
[dependency-groups]
dev = ["lathe"]
"""


def lock(project, files):
    project.recipe(f"packages: {{pip_requirements: {files}}}")
    project.verb("lock")
    return pinned(project)


def uv(project, index, *words):
    env = {**project.env, "UV_DEFAULT_INDEX": index.url, "UV_PYTHON": "/usr/bin/python3"}
    sh(program("uv"), *words, cwd=project.dir, env=env)


def test_a_requirements_file_with_all_that_pip_takes(project, index, new_server):
    vendor = PythonIndex(new_server())
    vendor.server.login = ("ann", "pip-s3cret")
    vendor.add(*wheel("bolt", "1.0+cu128"))
    index.add(*wheel("gear", "2.0"))
    name, data = wheel("own", "1.0", ["widget"])
    project.write(f"my wheels/{name}", data)
    name, data = wheel("linked", "1.0")
    project.write(f"deps/links/{name}", data)
    project.write("deps/limits.txt", "gear<2\nunused==1\n")
    project.write("deps/base.txt", "-c limits.txt\n--find-links links\nlinked\n")
    project.write(
        "requirements.txt",
        f"""# The cluster's packages.
        --extra-index-url {vendor.url.replace("//", "//ann:${TOKEN}@")}
        -r deps/base.txt

        Bolt \\
            >=1  # from the vendor
        absent; python_version < "3"
        ./my wheels/own-1.0-py3-none-any.whl
        """,
    )
    project.env["TOKEN"] = "pip-s3cret"
    others = dict.fromkeys(["own", "linked", "widget", "gear"], "1.0")
    assert lock(project, "requirements.txt") == {"bolt": "1.0+cu128", **others}
    assert str(project.top) not in (project.dir / "app.lock").read_text()
    project.use_cache(project.top / "fresh")
    project.run("python3 -c 'import own, linked, bolt'", "--locked")
    project.assert_nowhere("pip-s3cret")
    project.write("my wheels/own-1.0-py3-none-any.whl", wheel("own", "1.0")[1])
    project.fails("has no pin for packages", "--locked")


def test_only_what_a_file_means_moves_its_pin(project, index):
    project.write("requirements.txt", "widget\ngear>=1\n")
    lock(project, "requirements.txt")
    text = "# Reordered.\r\n\r\ngear>=1  \r\nwidget"
    for encoding in ["utf-8", "utf-8-sig", "utf-16"]:
        project.write("requirements.txt", text.encode(encoding))
        project.verb("lock", "--locked")
    index.add(*wheel("gear", "2.0"))
    index.add(*wheel("bolt", "1.0"))
    project.write("requirements.txt", "widget\ngear>=1\nbolt\n")
    project.fails("has no pin for packages", "--locked")
    assert lock(project, "requirements.txt") == {"widget": "1.0", "gear": "1.0", "bolt": "1.0"}
    assert "bolt 1.0 is new" in project.stderr


def test_hashes_choose_the_file_and_refuse_another(project, index):
    _, plain = wheel("gear", "1.0")
    index.add(*wheel("gear", "1.0", tag="py311.py312.py313-none-any"))
    project.write("r.txt", f"gear==1.0 \\\n  --hash=sha256:{hashlib.sha256(plain).hexdigest()}\n")
    lock(project, "r.txt")
    assert project.pins["packages"][0]["packages"][0]["url"].endswith("py3-none-any.whl")
    project.write("r.txt", f"gear==1.0 --hash=sha256:{'0' * 64}\n")
    project.fails("none of those that are asked for", verb="lock")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-e .", "is a folder.*keep_at"),
        ("-r r.txt", "includes itself"),
        ("-r gone.txt", "cannot read .*gone.txt"),
        ("./gone-1-py3-none-any.whl", "there is no ./gone"),
        ("gear --config-settings a=b", "unrecognized arguments: --config-settings"),
        ("gear==${NOTHING}", "the variable NOTHING is not set"),
        ("gear=1.0", '"gear=1.0" is no requirement'),
        ("hg+https://hg.example/x", "only git repositories and HTTP"),
    ],
)
def test_a_bad_line_is_named(project, index, line, message):
    project.write("r.txt", f"widget\n\n{line}\n")
    project.recipe("packages: {pip_requirements: r.txt}")
    project.fails(f"r.txt:3:1: error: .*{message}", verb="lock", code=2)


def test_a_repository_is_pinned_by_its_commit_and_needs_no_git_in_the_image(project, index, git):
    inner, outer = git.create("inner"), git.create("outer")
    inner.commit({"setup.py": setup_py("inner", "1.0", requires=["gear"]), "inner.py": ""})
    setup = setup_py("outer", "1.0", "import widget", [f"inner @ git+{inner.url}"])
    first = outer.commit({"py/setup.py": setup, "py/outer.py": "version = 'first'"})
    index.add(*wheel("plugin", "1.0", ["outer", "widget"]))
    project.write("r.txt", f"plugin\n-e git+{outer.url}@main#egg=outer&subdirectory=py\n")
    assert lock(project, "r.txt") == dict.fromkeys(
        ["plugin", "outer", "inner", "widget", "gear"], "1.0"
    )
    second = outer.commit({"py/outer.py": "version = 'second'"})
    project.write("r.txt", (project.dir / "r.txt").read_text() + "gear\n")
    project.verb("lock")
    assert (
        project.run("python3 -c 'import outer, inner; print(outer.version)'", "--offline")
        == "first"
    )
    project.verb("lock", "--update", "outer")
    assert f"outer 1.0: {first[:12]} -> {second[:12]}" in project.stderr


def test_pyproject_with_its_extras_and_its_sources(project, index, new_server):
    vendor = PythonIndex(new_server())
    vendor.add(*wheel("bolt", "1.0+rocm"))
    vendor.add(*wheel("gear", "5.0"))
    index.add(*wheel("bolt", "2.0"))
    sources = f"""
        [tool.uv.sources]
        bolt = {{index = "vendor"}}
        [[tool.uv.index]]
        name = "vendor"
        url = "{vendor.url}"
        explicit = true
    """
    project.write("pyproject.toml", PROJECT + sources)
    found = lock(project, "'pyproject.toml[all]'")
    assert found == {"widget": "1.0", "gear": "1.0", "bolt": "1.0+rocm"}
    project.write("pyproject.toml", PROJECT + sources + "[tool.ruff]\nline-length = 80\n")
    project.verb("lock", "--locked")
    project.edit("[all]", "[most]")
    project.refuses('no extra or dependency group "most"; it has: all, dev, strong')


def test_a_member_obeys_the_indexes_of_its_workspace(project, index, new_server):
    private = PythonIndex(new_server())
    private.add(*wheel("gear", "0.5"))
    root = f"[tool.uv]\nworkspace.members = ['pk/*']\nindex = [{{url = '{private.url}'}}]\n"
    project.write("pyproject.toml", root)
    project.write("pk/one/pyproject.toml", PROJECT)
    assert lock(project, "pk/one/pyproject.toml") == {"widget": "1.0", "gear": "0.5"}
    project.edit('"widget"', '"gear>=1"', "pk/one/pyproject.toml")
    project.fails("from the first index that has it", verb="lock")


@pytest.mark.parametrize(
    ("text", "extras", "message"),
    [
        ("[project]\nname = 'a'\n[tool.poetry.dependencies]\ngear = '*'", "", "does not list its"),
        (PROJECT.replace(">=3.9", "<3"), "", "it is for Python <3"),
        (
            PROJECT + "[tool.uv]\nconflicts = [[{extra = 'strong'}, {group = 'dev'}]]",
            "[strong,dev]",
            "dev and strong conflict",
        ),
    ],
)
def test_a_project_that_cannot_be_served_is_refused(project, index, text, extras, message):
    project.write("pyproject.toml", text)
    project.recipe(f"packages: {{pip_requirements: 'pyproject.toml{extras}'}}")
    project.fails(message, verb="lock", code=2)


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml"])
def test_a_lock_file_gives_its_own_files(project, index, name):
    for other in ["absent", "lathe"]:
        index.add(*wheel(other, "1.0"))
    index.add(
        *sdist(
            "bolt", "1.0", files={"PKG-INFO": "Metadata-Version: 2.2\nName: bolt\nVersion: 1.0\n"}
        )
    )
    index.add(*wheel("gear", "1.0", tag="cp311-cp311-win_amd64"))
    project.write("pyproject.toml", PROJECT)
    uv(project, index, "export", "--no-dev", "--extra", "strong", "--output-file", "pylock.toml")
    index.add(*wheel("gear", "2.0"))
    index.add(*wheel("rim", "1.0", ["gear"]))
    files = "'uv.lock[strong]'" if name == "uv.lock" else name
    project.recipe(f"packages: {{pip_requirements: {files}, pip: [rim]}}")
    assert version(project, "gear") == "1.0"
    assert pinned(project) == dict.fromkeys(["widget", "gear", "bolt", "rim"], "1.0")
    project.edit("[rim]", "[gear>=2]")
    project.fails(f"{name}:1:1: .*gear 1.0, which does not meet gear>=2", verb="lock", code=2)
    project.write("limits.txt", "gear>1")
    project.write("r.txt", "-c limits.txt")
    project.recipe(f"packages: {{pip_requirements: [{files}, r.txt]}}")
    project.fails("does not meet gear>1", verb="lock", code=2)


def test_a_lock_file_leaves_a_vendor_build_and_what_only_it_needs(project, index):
    project.write(*wheel("widget", "1.0+rocm6.4"))
    project.recipe("packages: {pip_requirements: widget-1.0+rocm6.4-py3-none-any.whl}")
    project.verb("image", "--output", "oci:vendor.oci")
    project.base = "oci:vendor.oci"
    for other in ["absent", "lathe", "bolt"]:
        index.add(*wheel(other, "1.0"))
    project.write("pyproject.toml", PROJECT)
    uv(project, index, "lock")
    assert lock(project, "'uv.lock[dev]'") == {"lathe": "1.0"}
    project.edit('"widget"', '"widget>=1"', "pyproject.toml")
    assert "run `uv lock`" not in project.stderr
    project.verb("lock")
    assert 'not made for "widget>=1"' in project.stderr
    index.add(*wheel("widget", "2.0"))
    uv(project, index, "lock", "--upgrade")
    project.refuses(r"uv.lock:1:1: .*widget 2.0.*vendor build widget 1.0\+rocm6.4")


@pytest.mark.extended
def test_real_packages_over_the_pip_of_ubuntu_22_04(project, debian, git):
    """Their build tools are newer than the image's, and the image has no git."""
    project.use_host_network_settings()
    project.recipe("packages: {pip: [pip==22.0.2, setuptools==59.6.0]}", base=debian)
    project.verb("image", "--output", "oci:old.oci")
    repository = git.create()
    settings = """
        [build-system]
        requires = ["setuptools>=64", "setuptools-scm>=8"]
        build-backend = "setuptools.build_meta"
        [project]
        name = "tagged"
        dynamic = ["version"]
        [tool.setuptools_scm]
    """
    repository.commit({"pyproject.toml": settings, "tagged.py": ""})
    repository.git("tag", "--annotate", "--message", "release", "v1.2.3")
    lines = ["--no-binary iniconfig,idna", "iniconfig", "docopt", "requests[socks]"]
    project.write("r.txt", "\n".join([*lines, f"git+{repository.url}@v1.2.3"]))
    project.base = "oci:old.oci"
    assert lock(project, "r.txt")["tagged"] == "1.2.3"
    listed = project.run(
        "python3 -c 'import docopt, iniconfig, socks'; python3 -m pip freeze --all"
    )
    assert {"pip==22.0.2", "setuptools==59.6.0", "tagged==1.2.3"} <= set(listed.split())
    assert "hatchling" not in listed
