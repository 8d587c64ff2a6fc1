"""A stand-in for a vendor's PyTorch and ROCm: their layout and names, with real device code."""

import io
import zipfile

VENV = "/opt/venv"


def torch_files(version, kernels=None, configured="", more=""):
    """The files below site-packages. `kernels` is a library's path."""
    hip, cuda = ("7.2.1" if "+rocm" in version else None), ("13.0" if "+cu" in version else None)
    metadata = f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
    files = {
        "torch/__init__.py": f"from . import _C, version\nfrom .version import __version__\n{more}",
        "torch/version.py": f"__version__ = {version!r}\nhip = {hip!r}\ncuda = {cuda!r}\n",
        "torch/_C.py": f"def _cuda_getArchFlags():\n    return {configured or None!r}\n",
        f"torch-{version}.dist-info/METADATA": metadata,
    }
    if kernels:
        files[f"torch/lib/libtorch_{'hip' if hip else 'cuda'}.so"] = kernels.read_bytes()
    return files


def torch_wheel(version, files):
    info = f"torch-{version}.dist-info"
    wheel = "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n"
    files = files | {f"{info}/WHEEL": wheel}
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for path, data in files.items():
            archive.writestr(zipfile.ZipInfo(path), data)
    return f"torch-{version}-py3-none-any.whl", output.getvalue()


def hip_runtime(processors):
    """The real one has a table of the processors that it can drive."""
    return b"".join(f"amdgcn-amd-amdhsa--{one}\0".encode() for one in processors.split())
