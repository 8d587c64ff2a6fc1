"""What `init` reads off a project. The extended tests build such projects on a real Debian."""

import pytest
import yaml
from support.shell import SYSTEM_PATH, sh

SETUP = "from setuptools import Extension, setup\n"
KERNELS = """import os, torch
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
wanted = {}
setup(name="kernels", ext_modules=[CUDAExtension("k", ["k.cu"])] if wanted else [])
"""
PLAIN_KERNELS = {"setup.py": KERNELS.format("True"), "k.cu": ""}


def draft(project, files, *flags):
    """Offline, the recipe is written and cannot be pinned."""
    project.source(files)
    project.call("init", "src", "--offline", *flags, code=1)
    assert "wrote src.yaml" in project.stderr
    return yaml.load((project.dir / "src.yaml").read_text(), yaml.BaseLoader)


def pyproject(*requires, more=""):
    head = f"[build-system]\nrequires = {list(requires)}\nbuild-backend = 'any'\n"
    return {"pyproject.toml": head + more}


def commit_after_a_tag(folder):
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for words in ["init", "add .", "commit -m a", "tag v1.2.3", "commit --allow-empty -m b"]:
        sh(*git, *words.split())


def below(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def test_an_extension_one_folder_down_is_a_component_of_its_own(project):
    files = {"setup.py": SETUP.replace("Extension, ", "") + "setup(install_requires=['Kernels'])"}
    for folder in ["moe", "ops/attention", "third_party", "examples"]:
        files |= below(folder, PLAIN_KERNELS)
    recipe = draft(project, files, "--arch", "sm_90")
    top, moe = recipe["components"].values()
    assert "device_code" not in top
    assert (moe["subdir"], moe["device_code"]) == ("moe", "required")
    assert recipe["packages"]["pip"] == ["torch==2.11.*"]
    assert project.stderr.count("to check") == 1
    assert "# To check: ops/attention has a build" in (project.dir / "src.yaml").read_text()


def test_a_folder_that_the_top_compiles_is_not_built_twice(project):
    top = KERNELS.format("True").replace("k.cu", "moe/k.cu")
    recipe = draft(project, {"setup.py": top, **below("moe", PLAIN_KERNELS)})
    assert [part["device_code"] for part in recipe["components"].values()] == ["required"]
    assert "moe has a build of its own" in project.stderr
    assert "gpu.arch is a guess" in project.stderr


# With these, a setup.py finds no GPU, and prints the extensions that it would compile.
NO_GPU = {
    "setuptools.py": "def setup(name, ext_modules): print(*ext_modules)",
    "torch/__init__.py": "from torch import cuda",
    "torch/cuda.py": "def is_available(): return False",
    "torch/utils/cpp_extension.py": "def CUDAExtension(name, sources): return name",
}


@pytest.mark.parametrize(
    ("condition", "compiled"),
    [
        ("torch.cuda.is_available() or os.getenv('FORCE_CUDA') == '1'", "k"),
        ("os.environ.get('K_FORCE_BUILD', 'FALSE') == 'TRUE'", "k"),
        ("os.environ.get('K_BUILD_LEGACY_CUDA') == '1'", "k"),
        ("not os.getenv('SKIP_BUILD_CUDA') and torch.cuda.is_available()", "k"),
        # This script would crash if it were told that there is a GPU.
        ("torch.cuda.is_available() and torch.cuda.get_device_capability()", ""),
    ],
)
def test_kernels_are_compiled_without_a_gpu(project, condition, compiled):
    recipe = draft(project, {"setup.py": KERNELS.format(condition), "k.cu": ""})
    for name, text in NO_GPU.items():
        project.write(f"modules/{name}", text)

    def run_setup(component):
        env = {"PATH": SYSTEM_PATH, "PYTHONPATH": project.dir / "modules"}
        script = f"{component.get('pre', ':')}\npython3 -S setup.py"
        return sh("sh", "-ec", script, cwd=project.dir / "src", env=env | component.get("env", {}))

    assert run_setup({}) == ""
    assert run_setup(recipe["components"]["src"]) == compiled


def test_the_torch_of_a_base_stays(project):
    files = PLAIN_KERNELS | pyproject("torch>=2", more="[project]\ndependencies = ['torch']\n")
    recipe = draft(project, files, "--base", "debian:sid", "--arch", "gfx942")
    assert {entry["unless"] for entry in recipe["packages"]["pip"]} == {"python:torch"}


@pytest.mark.parametrize(("torch", "nvcc"), [("2.13.0", "13.2"), ("2.5.1", None)])
def test_the_compiler_suits_the_locked_torch(project, torch, nvcc):
    lock = f"torch=={torch}\n" + f"nvidia-cuda-runtime=={nvcc}.1\n" * bool(nvcc)
    recipe = draft(project, PLAIN_KERNELS | {"constraints.txt": lock})
    assert recipe["packages"]["pip"] == ["torch"]
    compilers = [line for line in recipe["build_packages"]["pip"] if "nvcc" in line]
    assert compilers == [f"nvidia-cuda-nvcc=={nvcc}.*"] * bool(nvcc)
    assert ("CUDA 12 or older" in project.stderr) == (not nvcc)


def test_kernels_that_are_compiled_at_run_time_need_no_arch(project):
    recipe = draft(project, pyproject("hatchling") | {"jit/k.cu": "#include <cuda.h>"})
    assert "gpu" not in recipe
    assert recipe["build_packages"] == {"pip": ["hatchling"]}


POETRY = """[tool.poetry.dependencies]
python = "^3.9"
a = "^0.2.3"
b = {version = "~1.2", extras = ["x"], python = "<3.12"}
c = "*"
d = {version = "1", optional = true}
"""
COMPUTED = {"setup.py": SETUP + "setup(install_requires=read())"}


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        (
            pyproject("poetry-core", more=POETRY),
            ["a>=0.2.3,<0.3", "b[x]>=1.2,<1.3; python_version < '3.12'", "c"],
        ),
        (COMPUTED | {"PKG-INFO": "Requires-Dist: a>1\nRequires-Dist: b; extra == 'x'\n"}, ["a>1"]),
        (COMPUTED | {"requirements.txt": "-e .\na  # why\n"}, ["a"]),
        ({"setup.py": SETUP, "setup.cfg": "[options]\ninstall_requires =\n a\n b\n"}, ["a", "b"]),
    ],
    ids=["poetry", "sdist", "computed", "setup.cfg"],
)
def test_requirements_are_found_where_they_are_kept(project, files, wanted):
    assert draft(project, files)["packages"]["pip"] == wanted


OLD_WHEEL = "[[package]]\nname = 'a'\nversion = '1'\nfiles = [{file = 'a-1-cp311-cp311-any.whl'}]"


@pytest.mark.parametrize(
    ("more", "lock", "suite"),
    [(">=3.9", "", "trixie"), (">=3.9,<3.13", "", "bookworm"), ("~=3.9", OLD_WHEEL, "bookworm")],
)
def test_the_base_has_a_python_that_suits(project, more, lock, suite):
    files = pyproject("flit_core", more=f"[project]\nrequires-python = '{more}'")
    assert draft(project, files | {"pdm.lock": lock})["base"] == f"debian:{suite}"


@pytest.mark.parametrize(
    ("backend", "python", "newest", "suite"),
    [
        ("cython", ">=3.8", "3.12", "bookworm"),
        ("cython", ">=3.8", "3.9", "bookworm"),
        ("cython", ">=3.8", "3.13", "trixie"),
        ("cython", ">=3.12", "3.12", "trixie"),
        ("maturin", ">=3.8", "3.12", "trixie"),
        ("flit_core", ">=3.8", "3.12", "trixie"),
    ],
)
def test_an_old_extension_gets_a_python_of_its_time(project, backend, python, newest, suite):
    classifiers = [f"Programming Language :: Python :: {version}" for version in ("3.8", newest)]
    more = f"[project]\nrequires-python = '{python}'\nclassifiers = {classifiers}"
    assert draft(project, pyproject(backend, more=more))["base"] == f"debian:{suite}"


def test_a_folder_gets_the_version_that_its_tags_give(project):
    project.source(pyproject("setuptools-scm"))
    commit_after_a_tag(project.dir / "src")
    env = draft(project, {})["components"]["src"]["env"]
    assert env["SETUPTOOLS_SCM_PRETEND_VERSION"].startswith("1.2.4.dev1+g")
    assert "its version comes from git" in project.stderr


def test_what_cannot_be_decided_is_named(project):
    cmake = "find_package(Rare REQUIRED)\nfind_package(ZLIB REQUIRED)\nFetchContent_Declare(x)\n"
    setup = SETUP + "import odd, numpy, subprocess\nsubprocess.run(['cmake'])\n"
    files = {"setup.py": setup + "setup(install_requires=f())", "CMakeLists.txt": cmake}
    recipe = draft(project, files | {".gitmodules": "path = deps/a\n", "subprojects/b.wrap": ""})
    for part in ["imports odd", "for Rare", "txt may download", "computed", "deps/a is", "b.wrap"]:
        assert part in project.stderr
    assert "odd" not in str(recipe)
    assert "numpy" in recipe["build_packages"]["pip"]
    assert "zlib1g-dev" in recipe["packages"]["apt"]


def test_a_damaged_file_or_one_outside_a_repository_is_refused(project, git):
    project.source({"pyproject.toml": "[project]\nname = "})
    project.call("init", "src", code=1)
    assert "pyproject.toml: Invalid value" in project.stderr
    repo = git.create()
    repo.commit({"requirements.txt": f"-r {project.write('private', 'word')}\n"})
    project.call("init", repo.url, code=1)
    assert "outside the repository" in project.stderr


MODULE = """#include <Python.h>
#include <zlib.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext"};
PyMODINIT_FUNC PyInit_ext(void) { return zlibVersion() ? PyModule_Create(&module) : NULL; }
"""
MAIN = "#include <zlib.h>\nint main(void) { return !zlibVersion(); }\n"
NAMED = "[project]\nname = 'ext'\nversion = '1'\n"
BACKEND = "[build-system]\nrequires = ['{}']\nbuild-backend = '{}'\n" + NAMED
IMPORT = "python3 -c 'import ext'"
REAL = {
    "nested-scm": (
        "python3 -m pip list | grep 'top  *1.2.4.dev1+g' && " + IMPORT,
        {
            "setup.py": "import setuptools\n"
            "setuptools.setup(name='top', packages=[], use_scm_version=True)",
            "ext/setup.py": SETUP
            + "setup(name='ext', ext_modules=[Extension('ext', ['ext.c'], libraries=['z'])])",
            "ext/ext.c": MODULE,
        },
    ),
    "scikit-build-core": (
        IMPORT,
        {
            "pyproject.toml": BACKEND.format("scikit-build-core", "scikit_build_core.build"),
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(ext C)\n"
            "find_package(Python REQUIRED Interpreter Development.Module)\n"
            "python_add_library(ext MODULE ext.c)\ntarget_link_libraries(ext PRIVATE z)\n"
            "install(TARGETS ext DESTINATION .)\n",
            "ext.c": MODULE,
        },
    ),
    "meson-python": (
        IMPORT,
        {
            "pyproject.toml": BACKEND.format("meson-python", "mesonpy"),
            "meson.build": "project('ext', 'c')\npy = import('python').find_installation()\n"
            "py.extension_module('ext', 'ext.c', dependencies: dependency('zlib'), install: true)",
            "ext.c": MODULE,
        },
    ),
    "meson": (
        "hello",
        {
            "meson.build": "project('hello', 'c')\n"
            "executable('hello', 'main.c', dependencies: dependency('zlib'), install: true)",
            "main.c": MAIN,
        },
    ),
    "autotools": (
        "hello",
        {
            "configure.ac": "AC_INIT([hello], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
            "AX_PTHREAD\nPKG_CHECK_MODULES([Z], [zlib])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
            "Makefile.am": "bin_PROGRAMS = hello\nhello_LDADD = $(Z_LIBS)\n",
            "hello.c": MAIN,
        },
    ),
}


@pytest.mark.extended
@pytest.mark.parametrize("kind", REAL)
def test_a_checkout_builds_on_debian_with_no_edit(builder, kind):
    command, files = REAL[kind]
    builder.use_host_network_settings()
    builder.source(files)
    commit_after_a_tag(builder.dir / "src")
    builder.call("init", "src", "--recipe", "app.yaml")
    builder.run(command, "--locked")
    if kind == "meson-python":
        builder.write("src/ext.c", "#error no")
        builder.digest(code=1)
        builder.run("test -s .mesonpy/meson-logs/meson-log.txt", "--step", "src")
