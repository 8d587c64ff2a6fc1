import pytest
import yaml
from support.packages import PythonIndex, wheel
from support.shell import program, sh

MAIN = '#include <stdio.h>\nint main(void) { puts("hello"); }\n'
CMAKE = "project(hello C)\nadd_executable(hello main.c)\n"
MAKE = "hello: main.c\n\tcc main.c -o hello\n"


def init(project, *words):
    project.call("init", *words, "--recipe", "app.yaml", "--base", project.base)
    return (project.dir / "app.yaml").read_text()


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"CMakeLists.txt": CMAKE + "install(TARGETS hello)\n", "pyproject.toml": ""}, "hello"),
        ({"CMakeLists.txt": CMAKE}, "hello"),
        ({"Makefile": MAKE + "install:\n\tinstall -D hello $(PREFIX)/bin/hello\n"}, "hello"),
        ({"Makefile": "# apt install gcc: first\n" + MAKE}, "/opt/src/hello"),
    ],
    ids=["cmake", "cmake-without-install", "make", "make-without-install"],
)
def test_a_folder_gets_a_recipe_that_builds(builder, files, command):
    builder.source({"main.c": MAIN, **files})
    init(builder, "src")
    assert builder.run(command, "--locked") == "hello"


def test_a_git_url_gets_a_pinned_recipe_with_its_requirements(builder, git, web):
    index = PythonIndex(web)
    index.add(*wheel("gear", "1.0"))
    index.add(*wheel("tool", "1.0"))
    builder.env["PIP_INDEX_URL"] = index.url
    setup = "import setuptools, tool\nneeds = ['gear>=1,<2']\n"
    setup += "setuptools.setup(name='ep', version='1', py_modules=['ep'], install_requires=needs)"
    project = "[build-system]\nrequires = ['setuptools', 'tool']\n"
    repo = git.create()
    commit = repo.commit({"setup.py": setup, "pyproject.toml": project, "ep.py": "import gear"})
    [component] = yaml.load(init(builder, repo.url), yaml.BaseLoader)["components"].values()
    assert component["source"] == {"git": repo.url, "commit": commit}
    repo.commit({"ep.py": "broken"})
    assert builder.run("python3 -c 'import ep; print(ep.gear.version)'", "--locked") == "1.0"


def test_nothing_is_overwritten_or_guessed(project):
    project.source({"README": ""})
    project.call("init", "src", code=1)
    assert "it has no setup.py" in project.stderr
    project.write("src.yaml", "mine")
    project.call("init", "src", code=2)
    assert (project.dir / "src.yaml").read_text() == "mine"


def requirement_index(project, web):
    index = PythonIndex(web)
    for name, version in [("gear", "1.0"), ("gear", "2.0"), ("cog", "1.0"), ("cog", "2.0")]:
        index.add(*wheel(name, version, ["cog"] * (name == "gear")))
    project.env["PIP_INDEX_URL"] = index.url
    return index


PROJECT = "[project]\nname = 'ep'\nversion = '1'\ndependencies = ['gear']\n"
SETUPTOOLS = "[build-system]\nrequires = ['setuptools']\n"
LOCKED = "".join(
    f"[[package]]\nname = '{name}'\nversion = '1.0'\n" for name in ["gear", "cog", "linter"]
)
VERSIONS = "python3 -c 'import gear, cog; print(gear.version, cog.version)'"


@pytest.mark.parametrize(
    "files",
    [
        {"poetry.lock": LOCKED},
        {"uv.lock": LOCKED},
        {"Pipfile.lock": '{"default": {"gear": {"version": "==1.0"}, "cog": {"version": "==1"}}}'},
        {"requirements.txt": "\ufeffGear==1.0 \\\r\n --hash=sha256:0\r\ncog==1.0 # via\r\n"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_the_versions_of_a_lock_file_are_kept(builder, web, files):
    requirement_index(builder, web)
    builder.source({"pyproject.toml": PROJECT + SETUPTOOLS, "ep.py": "", **files})
    init(builder, "src")
    assert f"at the versions of {next(iter(files))}" in builder.stderr
    assert builder.run(VERSIONS, "--locked") == "1.0 1.0"


@pytest.mark.parametrize("from_git", [False, True])
def test_uvs_own_lock_file_is_named_in_the_recipe(builder, web, git, from_git):
    index = requirement_index(builder, web)
    builder.source({"pyproject.toml": PROJECT, "train.py": "print('trains')"})
    old = ["--resolution", "lowest", "--python", "/usr/bin/python3", "--no-cache", "--no-config"]
    sh(program("uv"), "lock", "--project", builder.dir / "src", "--index-url", index.url, *old)
    repo = git.create()
    repo.commit({path.name: path.read_text() for path in (builder.dir / "src").iterdir()})
    recipe = yaml.safe_load(init(builder, repo.url if from_git else "src"))
    assert recipe["packages"]["pip_requirements"][0].endswith("/uv.lock")
    assert builder.run(f"python3 train.py; {VERSIONS}", "--locked") == "trains\n1.0 1.0"


def test_scripts_with_a_list_of_requirements_ship_as_they_are(builder, web, git):
    requirement_index(builder, web)
    repo = git.create()
    lists = {"requirements.txt": "-r lists/base.txt\n", "lists/base.txt": "gear<2\n"}
    repo.commit({"Makefile": "lint:\n\tfalse\n", "train.py": "print('trains')", **lists})
    init(builder, repo.url)
    assert builder.run(f"python3 train.py; {VERSIONS}", "--locked") == "trains\n1.0 2.0"
