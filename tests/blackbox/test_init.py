import pytest
from support.packages import PythonIndex, wheel

MAIN = '#include <stdio.h>\nint main(void) { puts("hello"); }\n'
CMAKE = "project(hello C)\nadd_executable(hello main.c)\n"
MAKE = "hello: main.c\n\tcc main.c -o hello\n"


def init(project, *words):
    project.call("init", *words, "--recipe", "app.yaml", "--base", project.base)
    return (project.dir / "app.yaml").read_text()


@pytest.mark.parametrize(
    ("files", "program"),
    [
        ({"CMakeLists.txt": CMAKE + "install(TARGETS hello)\n", "pyproject.toml": ""}, "hello"),
        ({"CMakeLists.txt": CMAKE}, "hello"),
        ({"Makefile": MAKE + "install:\n\tinstall -D hello $(PREFIX)/bin/hello\n"}, "hello"),
        ({"Makefile": "# apt install gcc: first\n" + MAKE}, "/opt/src/hello"),
    ],
    ids=["cmake", "cmake-without-install", "make", "make-without-install"],
)
def test_a_folder_gets_a_recipe_that_builds(builder, files, program):
    builder.source({"main.c": MAIN, **files})
    init(builder, "src")
    assert builder.run(program, "--locked") == "hello"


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
    assert commit in init(builder, repo.url)
    repo.commit({"ep.py": "broken"})
    assert builder.run("python3 -c 'import ep; print(ep.gear.version)'", "--locked") == "1.0"


def test_nothing_is_overwritten_or_guessed(project):
    project.source({"README": ""})
    project.call("init", "src", code=1)
    assert "it has no setup.py" in project.stderr
    project.write("src.yaml", "mine")
    project.call("init", "src", code=2)
    assert (project.dir / "src.yaml").read_text() == "mine"
