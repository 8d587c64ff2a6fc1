"""Builds libprimuscomm into the wheel, unless PRIMUSCOMM_SYSTEM_LIBRARY=1 says it is installed."""

import os
import shutil
import subprocess
import tempfile

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py


class BuildWithLibrary(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["cmake", "-S", ".", "-B", folder], check=True)
            subprocess.run(["cmake", "--build", folder, "--parallel"], check=True)
            for name in ("libprimuscomm.so.1", "libprimuscomm-nccl.so"):
                shutil.copy(f"{folder}/lib/{name}", f"{self.build_lib}/primus_comm")


class ForOnePlatform(Distribution):  # type: ignore[misc]
    def has_ext_modules(self) -> bool:
        return True


if os.environ.get("PRIMUSCOMM_SYSTEM_LIBRARY") == "1":
    setup()
else:
    setup(cmdclass={"build_py": BuildWithLibrary}, distclass=ForOnePlatform)
