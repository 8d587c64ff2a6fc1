"""What a build backend would fetch once it runs, which our builds cannot do."""

import re
import shutil
import subprocess

from project import Needs, Project, name_of
from requirements import as_list

# Debian's packages, by the build requirement that runs their programs.
TOOLS = {
    "cmake": "make ninja-build",
    "maturin": "cargo",
    "meson-python": "ninja-build patchelf pkg-config",
    "pkgconfig": "pkg-config",
    "py-build-cmake": "cmake make ninja-build",
    "scikit-build": "cmake make ninja-build",
    "scikit-build-core": "cmake make ninja-build",
    "setuptools-rust": "cargo",
}
# The plug-ins that take a version from git, each with the variable that can stand in for git.
VERSION_FROM_GIT = {
    "hatch-vcs": "SETUPTOOLS_SCM_PRETEND_VERSION",
    "poetry-dynamic-versioning": "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "setuptools-git-versioning": "",
    "setuptools-scm": "SETUPTOOLS_SCM_PRETEND_VERSION",
    "uv-dynamic-versioning": "UV_DYNAMIC_VERSIONING_BYPASS",
    "versioneer": "",
    "versioningit": "",
}


def has_untranslated_cython(project: Project) -> bool:
    return any(
        not any(path.with_suffix(suffix).exists() for suffix in (".c", ".cpp", ".cxx"))
        for pattern in ("*.pyx", "[!.]*/*.pyx", "[!.]*/*/*.pyx")
        for path in project.folder.glob(pattern)
    )


def add_late_requirements(project: Project, needs: Needs) -> None:
    needs.build += as_list(project.table("tool.scikit-build.build.requires"))
    for override in project.table("tool.scikit-build.overrides") or []:
        if override.get("if") == {"from-sdist": bool(project.metadata)}:
            needs.build += as_list(override.get("build", {}).get("requires"))
    for place in ("tool.hatch.build", "tool.hatch.build.targets.wheel"):
        needs.build += as_list(project.table(f"{place}.dependencies"))
        for hook in (project.table(f"{place}.hooks") or {}).values():
            if hook.get("enable-by-default", True):
                needs.build += as_list(hook.get("dependencies"))
    names = set(map(name_of, needs.build))
    if "cython" not in names and has_untranslated_cython(project):
        needs.build.append("cython")
    if "use_scm_version" in project.setup_text and "setuptools-scm" not in names:
        needs.build.append("setuptools-scm")


def version_of_checkout(project: Project) -> str:
    """As setuptools-scm makes it: that of a tag, or a development release of the next version."""
    command = ["git", "-C", str(project.top), "describe", "--tags", "--long", "--match=*[0-9]*"]
    if not shutil.which("git"):
        return ""
    described = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    found = re.fullmatch(r"(?:[\w-]+-)?[vV]?(\d[\w.]*?|)(\d+)-(\d+)-(g\w+)", described.strip())
    if not found:
        return ""
    start, last, distance, commit = found.groups()
    return start + last if distance == "0" else f"{start}{int(last) + 1}.dev{distance}+{commit}"


def add_version(project: Project, needs: Needs) -> None:
    names = set(map(name_of, needs.build))
    variables = {VERSION_FROM_GIT[name] for name in names & VERSION_FROM_GIT.keys()}
    if project.table("tool.pdm.version.source") == "scm":
        variables.add("PDM_BUILD_SCM_VERSION")
    if "import versioneer" in project.setup_text:
        variables.add("")
    if project.metadata or project.table("project.version") or not variables:
        return
    needs.uses_git = project.is_git_source
    if project.is_git_source:
        return
    version = version_of_checkout(project)
    needs.env |= dict.fromkeys(variables - {""}, version or "0.0.0")
    cure = "give init a git URL or --ref"
    if variables != {""}:
        cure = f"env says {version or '0.0.0, for want of a tag'}; keep that current, or {cure}"
    needs.notes.append(f"its version comes from git, which a folder does not bring along: {cure}")


def add_needs(project: Project, needs: Needs) -> None:
    add_late_requirements(project, needs)
    # That one is for wheels that must support every NumPy, and an image has only its own.
    needs.build = [re.sub(r"^oldest.supported.numpy", "numpy", line) for line in needs.build]
    names = set(map(name_of, needs.build))
    for name in names & TOOLS.keys():
        needs.tools += TOOLS[name].split()
        needs.compiles = True
    needs.compiles |= "cython" in names or bool(project.table("tool.setuptools.ext-modules"))
    needs.uses_torch = "torch" in names
    if "cargo" in needs.tools and not (project.folder / "vendor").is_dir():
        needs.uses_network = True
        needs.tools.append("ca-certificates")
        needs.notes.append("cargo downloads its crates, so the build has the network")
    add_version(project, needs)
