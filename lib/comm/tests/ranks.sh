#!/bin/sh
# usage: ranks.sh RANKTEST SELFTEST
# Ranks as threads, on each vendor's fake driver. tests/blackbox has them as processes.
# shellcheck source-path=SCRIPTDIR source=checks.sh
here=$(dirname "$(realpath "$0")")
. "$here/checks.sh"
ranktest=$1 replays=1000 ran=
"$2" >archs

for vendor in HIP CUDA; do
    grep -Eq "^$vendor archs: (gfx|.*_)" archs || { echo "skipped $vendor: no device code" && continue; }
    on="env FAKE_${vendor}_GPUS=2" ran=yes
    # shellcheck disable=SC2086
    {
        expect 0 "ok: 3 ranks" $on "$ranktest" --threads=3 --gpus=2 --replays=$replays collectives experts
        expect 0 "ok: 2 ranks" $on "$ranktest" --threads=2 --plan="$here/pair.json" plan
        # Without peer access, the fake refuses the launch.
        peer=$([ $vendor = HIP ] && echo hipDeviceEnablePeerAccess || echo cuCtxEnablePeerAccess)
        expect 1 "(error 700)" $on FAKE_FAILURE="$peer 0" "$ranktest" --threads=2 --gpus=2 collectives
    }
    replays=10
done
[ -n "$ran" ] || skip "the library has no device code"

# shellcheck disable=SC2086
{
    expect 0 "ok: 1 ranks" $on "$ranktest" --threads=1 --replays=2 collectives experts
    expect 0 "ok: 8 ranks" $on "$ranktest" --threads=8 --replays=2 collectives experts
    expect 0 "ok: 3 ranks" $on PRIMUSCOMM_GPU_IPC=0 "$ranktest" --threads=3 --replays=5 collectives experts
    # Blocks of a real GPU's size, and few of them.
    expect 0 "ok: 2 ranks" $on FAKE_THREADS=1024 PRIMUSCOMM_MAX_BLOCKS=3 "$ranktest" --threads=2 \
        --replays=2 --plan="$here/pair.json" collectives experts plan
    expect 0 "low-latency combine" $on "$ranktest" --threads=2 --replays=1 speed
}
