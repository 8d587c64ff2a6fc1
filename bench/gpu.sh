#!/bin/sh
# Builds libprimuscomm, checks it on this machine's GPU, and prints its speed. It takes CMake, a GPU
# compiler and PyTorch, and no network. GPU_TARGETS or CUDAARCHS choose the archs; by default that
# of an NVIDIA GPU here. A part that fails or takes too long does not hide the later ones.
set -eu

top=$(dirname -- "$0")/..
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
trap 'exit 1' HUP INT TERM

if [ -z "${GPU_TARGETS-}${CUDAARCHS-}" ] && command -v nvidia-smi >/dev/null; then
    CUDAARCHS=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | head -1 | tr -d .)-real
    export CUDAARCHS
fi
cmake -S "$top/lib/comm" -B "$build"
cmake --build "$build" --parallel

failures=0
# part SECONDS COMMAND...
part() {
    echo "== $*"
    timeout --kill-after=2 "$@" || { echo "FAILED with status $?" && failures=$((failures + 1)); }
}

# Ranks that share the GPU wait for each other, so no stream may queue behind another.
export CUDA_DEVICE_MAX_CONNECTIONS=32 GPU_MAX_HW_QUEUES=32 CUDA_MODULE_LOADING=EAGER PRIMUSCOMM_TIMEOUT=8
export PYTHONPATH="$top/lib/comm/python" PRIMUSCOMM_LIBRARY="$build/lib/libprimuscomm.so.1"
ranktest=$build/bin/primuscomm-ranktest
torchrun="python3 -m torch.distributed.run --standalone --local-addr=127.0.0.1"

part 20 "$build/bin/primuscomm-selftest" --require-gpu
part 20 "$build/bin/primuscomm" check -n 1 --json
part 20 "$ranktest" --threads=8 collectives experts
part 20 "$ranktest" --threads=8 speed
part 15 env PRIMUSCOMM_GPU_IPC=0 "$ranktest" --threads=3 --replays=50 collectives experts
for algorithm in allpairs_allreduce low_latency_allreduce; do
    python3 -m primus_comm.algorithms $algorithm 4 --instances=8 >"$build/plan.json"
    part 10 "$ranktest" --threads=4 --plan="$build/plan.json" plan
done
if command -v compute-sanitizer >/dev/null; then
    # It runs one kernel at a time, so it can take only one rank, which sends to itself.
    for tool in memcheck racecheck; do
        part 25 compute-sanitizer --tool=$tool --error-exitcode=1 "$ranktest" --threads=1 --replays=1 \
            collectives experts
    done
else
    echo "skipped compute-sanitizer: it is not installed"
fi

# Processes share the GPU in time slices, so their times say little.
export CUDA_MODULE_LOADING=LAZY PRIMUSCOMM_TIMEOUT=25
# shellcheck disable=SC2086
{
    part 25 $torchrun --nproc-per-node=3 --no-python "$ranktest" --replays=20 collectives experts
    part 35 $torchrun --nproc-per-node=3 "$top/tests/blackbox/jobs/moe.py" cuda
    part 35 $torchrun --nproc-per-node=3 "$top/tests/blackbox/jobs/backend.py" cuda
    part 25 env NCCL_MULTI_RANK_GPU_ENABLE=1 $torchrun --nproc-per-node=2 "$top/bench/small_allreduce.py"
}
part 25 python3 "$top/bench/experts.py"
pruner=${PRUNER:-$top/build/prune-files}
if [ -x "$pruner" ]; then
    part 100 python3 "$top/bench/pruned_torch.py" "$pruner"
else
    echo "skipped the pruned PyTorch: bring $pruner, from \`cmake --build build --target prune-files\`"
fi
echo "$failures parts have failed"
[ $failures = 0 ]
