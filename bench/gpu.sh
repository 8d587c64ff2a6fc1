#!/bin/sh
# Builds libprimuscomm, checks it on this machine's GPU, and prints its speed. It takes CMake, a GPU
# compiler and PyTorch, and no network. GPU_TARGETS or CUDAARCHS choose the archs.
set -eu

top=$(dirname -- "$0")/..
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
trap 'exit 1' HUP INT TERM

cmake -S "$top/lib/comm" -B "$build"
cmake --build "$build" --parallel
"$build/bin/primuscomm-selftest" --require-gpu
for collective in allreduce alltoall; do
    "$build/bin/primuscomm" bench $collective --gpu -n 2 -f 16 -e 128M
done
export PYTHONPATH="$top/lib/comm/python" PRIMUSCOMM_LIBRARY="$build/lib/libprimuscomm.so.1"
for algorithm in allpairs_allreduce low_latency_allreduce; do
    python3 -m primus_comm.algorithms $algorithm 2 --instances=8 >"$build/plan.json"
    "$build/bin/primuscomm" plan run "$build/plan.json" --gpu -f 16
done
python3 -m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=3 \
    "$top/tests/blackbox/jobs/moe.py" cuda
python3 "$top/bench/experts.py"
