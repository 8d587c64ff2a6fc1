#!/bin/sh
# usage: selftest.sh PROGRAM FAKE_DRIVERS
# shellcheck source-path=SCRIPTDIR source=checks.sh
. "$(dirname "$0")/checks.sh"
selftest=$1 fakes=$2
export LD_LIBRARY_PATH="$fakes"

expect 0 "round trip ok GPU: skipped, because none was found" "$selftest"
expect 1 "GPU: FAILED, because none was found" "$selftest" --require-gpu
expect 2 "unknown option --gpu" "$selftest" --gpu

# ROCm 6 outside the linker's path. A runtime installed on this machine would be found first.
mkdir -p rocm/lib cuda
ln -s "$fakes/libamdhip64.so.7" rocm/lib/libamdhip64.so.6
ln -s "$fakes/libcuda.so.1" cuda/
if [ -n "${ROCM_PATH:-}" ] || /sbin/ldconfig -p | grep -q libamdhip64; then
    echo "skipped the search for ROCm: this machine has it"
else
    export LD_LIBRARY_PATH="$PWD/cuda"
    expect 0 "HIP: no runtime: libamdhip64" env ROCM_PATH="$PWD/none" "$selftest"
    expect 0 "HIP: the runtime finds no usable GPU" env ROCM_PATH="$PWD/rocm" "$selftest"
    export LD_LIBRARY_PATH="$fakes"
fi

if "$selftest" | grep -q "^HIP archs: gfx"; then
    export FAKE_HIP_GPUS=1
    launch=hipModuleLaunchKernel
elif "$selftest" | grep -q "^CUDA archs: .*_"; then
    export FAKE_CUDA_GPUS=1
    launch=cuLaunchKernel
else
    expect 1 "has no code for Fake HIP GPU 0" env FAKE_HIP_GPUS=1 "$selftest"
    echo "skipped the kernels: the library has no device code"
    exit 0
fi
expect 0 "match the reference" "$selftest" --require-gpu --quick
grep -q "device-to-device copy" output || fail "no bandwidth table"
expect 1 "differs from the reference" env FAKE_FAILURE="$launch 0" "$selftest" --quick
