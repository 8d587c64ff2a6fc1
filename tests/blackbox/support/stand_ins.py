"""Build tools that only note how they were called, in the file `calls` of the source."""

from .bases import busybox_tar
from .image import tar_of, write_layout

TOOL = """#!/bin/sh
{ printf '[%s]' "${0##*/}" "$@"; echo " $OBJECTS,$CMAKE_GENERATOR,$SKBUILD_BUILD_DIR"; } >>calls
[ "${0##*/}" != autoreconf ] || cp "$0" configure
while [ $# -gt 0 ] && [ "$1" != --wheel-dir ]; do shift; done
[ $# = 0 ] || { mkdir -p "$2"; : >"$2/my_gear-1.0+x-py3-none-any.whl"; }
"""
SOURCES = {
    "CMakeLists.txt": "",
    "Makefile": "",
    "configure.ac": "",
    "pyproject.toml": '[build-system]\nbuild-backend = "mesonpy"\n',
}


def base_with_stand_ins(project):
    names = ["cmake", "ninja", "make", "autoreconf", "python3"]
    tools = tar_of({f"usr/bin/{name}": {"data": TOOL.encode(), "mode": 0o755} for name in names})
    layout = write_layout(project.top / "stand-ins", [busybox_tar(), tools], Env=["PATH=/bin"])
    return f"oci:{layout}"


def noting_component(project, system, calls, **keys):
    """The keys of a component whose calls end up in the file `calls`, with what `post` sees."""
    post = f'echo "$CMAKE_GENERATOR,$SKBUILD_BUILD_DIR" >>calls; cat calls >{calls}'
    keys |= {"source": project.source(SOURCES), "options": {"WORD": "two 'words' $HOME"}}
    return {"build": system, "post": post, "env": {"JOBS": "3"}} | keys
