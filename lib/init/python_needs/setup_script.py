"""What can be read off a setup.py without running it."""

import ast
import re
import sys

from project import Needs, Project, name_of

# Build helpers that a script may import without declaring them.
DISTRIBUTIONS = {
    "Cython": "cython",
    "cffi": "cffi",
    "jinja2": "jinja2",
    "nanobind": "nanobind",
    "numpy": "numpy",
    "packaging": "packaging",
    "pkg_resources": "setuptools<81",
    "pkgconfig": "pkgconfig",
    "pybind11": "pybind11",
    "setuptools": "setuptools",
    "setuptools_rust": "setuptools-rust",
    "setuptools_scm": "setuptools-scm",
    "skbuild": "scikit-build",
    "torch": "torch",
    "versioneer": "versioneer",
    "wheel": "wheel",
    "yaml": "pyyaml",
}
PROGRAMS = {
    "autoreconf": "autoconf automake libtool make",
    "cmake": "cmake make ninja-build",
    "git": "git",
    "make": "make",
    "pkg-config": "pkg-config",
    "swig": "swig",
}
GPU_SWITCH = (
    r"(\w+_)?(FORCE|BUILD|USE|WITH|ENABLE)_(WITH_|LEGACY_|NATIVE_|CUSTOM_)?(CUDA|GPU)(_EXT\w*)?"
)
NEGATION = r"(^|_)(NO|SKIP|DISABLE|WITHOUT|SYSTEM)_"
KNOWN_ARCH_VARIABLES = {"TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH", "GPU_ARCHS", "CUDAARCHS"}


def argument(project: Project, name: str) -> object:
    """The value of one of setup()'s arguments: None if it is absent, and ... if it is computed."""
    nodes = list(ast.walk(project.setup))
    values = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == name]
    for node in nodes:
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            values += [value for key, value in pairs if key and ast.unparse(key) == repr(name)]
    if not values:
        return None
    value = values[0]
    if isinstance(value, ast.Name):
        assigned = [
            node.value
            for node in nodes
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == value.id
        ]
        grows = re.search(rf"\b{value.id}(\.append|\.extend|\s*\+=)", project.setup_text)
        if len(assigned) != 1 or grows:
            return ...
        value = assigned[0]
    try:
        return ast.literal_eval(value)
    except ValueError:
        return ...


def strings(project: Project) -> list[str]:
    constants = (node for node in ast.walk(project.setup) if isinstance(node, ast.Constant))
    return [node.value for node in constants if isinstance(node.value, str)]


def imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module and not node.level:
        return [node.module.partition(".")[0]]
    return []


def add_imports(project: Project, needs: Needs) -> None:
    """An unknown module is not looked up on the index, where anybody may own its name."""
    certain = {module for node in project.setup.body for module in imported(node)}
    for module in sorted({name for node in ast.walk(project.setup) for name in imported(node)}):
        own = [f"{module}.py", module, f"*/{module}.py", f"*/{module}/__init__.py"]
        if module in sys.stdlib_module_names or any(any(project.folder.glob(p)) for p in own):
            continue
        wanted = DISTRIBUTIONS.get(module, "")
        declared = {name_of(line) for line in needs.build + needs.run + needs.listed}
        if wanted and (wanted != name_of(wanted) or wanted not in map(name_of, needs.build)):
            needs.build.append(wanted)
        elif not wanted and module in certain and name_of(module) not in declared:
            needs.notes.append(
                f"setup.py imports {module}; if no listed package has it, add one to build_packages"
            )


def variables(project: Project) -> dict[str, str]:
    """Returns the variables that setup.py reads, each with the value that means true."""
    found: dict[str, str] = {}
    reading = r"""(?:getenv\(|environ\.get\(|environ\[|env\w*\()\s*['"]([A-Z0-9_]+)['"](.*)"""
    for name, rest in re.findall(reading, ast.unparse(project.setup)):
        compared = re.match(r"""[^=]*== ['"](true|on|yes)['"]""", rest, re.IGNORECASE)
        found.setdefault(name, compared[1] if compared else "1")
    return found


def add_switches(project: Project, needs: Needs) -> None:
    for name, true in variables(project).items():
        if name.endswith("FORCE_BUILD"):  # it would download a wheel that someone else has built
            needs.env[name] = true
        elif re.fullmatch(GPU_SWITCH, name) and not re.search(NEGATION, name):
            needs.gpu_env[name] = true
        elif re.search("ARCH(S|ITECTURES|_LIST)", name) and name not in KNOWN_ARCH_VARIABLES:
            needs.gpu_notes.append(f"setup.py reads {name}; set it under env if it names your GPUs")
    text = project.setup_text
    is_forced = any("FORCE" in name for name in needs.gpu_env)
    # A script that was told of a GPU would go on to ask it, and fail.
    if re.search(r"torch\.cuda\.(get_device_|current_device)", text):
        needs.gpu_notes.append("setup.py may ask a GPU for its arch, and a build has none")
    else:
        needs.asks_for_gpu = "torch.cuda.is_available()" in text and not is_forced
    if "arch=compute_" in text:
        needs.gpu_notes.append("setup.py has its own list of archs, which a patch can shorten")


def add_needs(project: Project, needs: Needs) -> None:
    if project.setup_fault:
        needs.notes.append(f"setup.py cannot be read ({project.setup_fault}); add what it needs")
    add_imports(project, needs)
    add_switches(project, needs)
    if re.search(r"subprocess|os\.system|spawn", project.setup_text):
        for program in {text.partition(" ")[0] for text in strings(project)} & PROGRAMS.keys():
            needs.tools += PROGRAMS[program].split()
    libraries = argument(project, "libraries")
    if isinstance(libraries, list):
        needs.libraries += [name for name in libraries if isinstance(name, str)]
    needs.compiles |= bool(re.search(r"Extension\b|ext_modules|cffi_modules", project.setup_text))
