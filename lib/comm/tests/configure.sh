#!/bin/sh
# usage: configure.sh CMAKE SOURCE
# Without GPU compilers the CPU part builds and installs; an arch that is asked for is never lost.
# shellcheck source-path=SCRIPTDIR source=checks.sh
. "$(dirname "$0")/checks.sh"
cmake=$1 source=$2
unset GPU_TARGETS CUDAARCHS LD_LIBRARY_PATH

configure() {
    "$cmake" -S "$source" -B build -DCMAKE_BUILD_TYPE=Debug -DHIPCXX=/absent/hipcc \
        -DCUDACXX=/absent/nvcc "$@"
}

export GPU_TARGETS="gfx942;gfx950"
expect 1 "cannot build GPU_TARGETS=gfx942;gfx950" configure
unset GPU_TARGETS
expect 1 "cannot build GPU_TARGETS=gfx942;gfx950" configure
expect 1 "cannot build CUDAARCHS=90a-real" configure -DGPU_TARGETS= -DCUDAARCHS=90a-real
expect 1 'CUDAARCHS has "9.0"' configure -DCUDAARCHS=9.0
expect 0 "no HIP code, because GPU_TARGETS names no arch" configure -DCUDAARCHS=none
expect 0 "no CUDA compiler found builds the default arch 90-real" configure -DCUDAARCHS=
"$cmake" --build build --parallel 2
"$cmake" --install build --prefix installed
rm -r build
mv installed moved
moved/bin/primuscomm-selftest >output || true # it fails where it finds a GPU
grep -q "CUDA archs: none" output || fail "the CPU build claims device code"
grep -q "round trip ok" output || fail "the installed program does not work"
