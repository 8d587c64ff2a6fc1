"""Real device code, from clang and nvcc."""

import hashlib

from .shell import sh

HIP = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
__attribute__((global)) void NAME(int *p) { *p = 1; }
"""
CUDA = "__global__ void NAME(int *p) { *p = 1; }\n"


class DeviceCode:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def compile(self, compiler, ending, text, flags):
        name = "k" + hashlib.sha256(repr((text, flags)).encode()).hexdigest()[:8]
        source, output = self.folder / f"{name}.{ending}", self.folder / f"{name}.o"
        if not output.exists():
            source.write_text(text.replace("NAME", name))
            sh(compiler, *flags, source, "-o", output)
        return output

    def hip(self, archs, *flags):
        offload = [f"--offload-arch={arch}" for arch in archs.split()]
        plain = ["-nogpuinc", "-nogpulib", "-fPIC", "-c"]
        return self.compile("clang-22", "hip", HIP, [*plain, *offload, *flags])

    def bundle(self, archs, *flags):
        return self.hip(archs, "--cuda-device-only", *flags)

    def code_object(self, arch):
        target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib", "-c"]
        return self.compile("clang-22", "c", "void NAME(void) {}", target)

    def cuda(self, codes, *flags, text=CUDA, kind="-c"):
        gencode = [f"-gencode=arch=compute_{one.split('_')[1]},code={one}" for one in codes.split()]
        return self.compile("nvcc", "cu", text, [kind, "-Xcompiler=-fPIC", *gencode, *flags])

    def library(self, *objects, linker="gcc"):
        output = self.folder / ("lib" + "".join(one.stem for one in objects) + linker + ".so")
        sh(linker, "-shared", *objects, "-o", output)
        return output
