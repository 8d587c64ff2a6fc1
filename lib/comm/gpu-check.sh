#!/bin/sh
# Builds libprimuscomm, checks its kernels on this machine's GPU and prints their bandwidth.
# GPU_TARGETS or CUDAARCHS choose the archs. Arguments go to primuscomm-selftest.
set -eu

source_dir=$(dirname -- "$0")
build_dir=$(mktemp -d)
trap 'rm -rf "$build_dir"' EXIT
trap 'exit 1' HUP INT TERM

cmake -S "$source_dir" -B "$build_dir"
cmake --build "$build_dir" --parallel
"$build_dir/bin/primuscomm-selftest" --require-gpu "$@"
