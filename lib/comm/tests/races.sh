#!/bin/bash
# usage: races.sh SOURCE [--mutants]
# Runs the kernels' own source under ThreadSanitizer, with shuffled schedules. With --mutants, it
# weakens each line of mutants.txt in turn, and fails if one goes unnoticed.
# shellcheck source-path=SCRIPTDIR source=checks.sh
here=$(dirname "$(realpath "$0")")
. "$here/checks.sh"
cp -r "$1/." source

CFLAGS="-fsanitize=thread -g1" cmake -S source -B build -DPRIMUSCOMM_TESTS=ON -DCMAKE_BUILD_TYPE=Debug \
    -DGPU_TARGETS=gfx942 >output 2>&1 || skip "no compiler builds for gfx942"
compile() {
    cmake --build build --parallel 2 --target "$@" >output 2>&1 || { cat output && fail "the build"; }
}

run() {
    env LD_LIBRARY_PATH="$PWD/build/tests/fakes" FAKE_HIP_GPUS=1 PRIMUSCOMM_TIMEOUT=20 \
        TSAN_OPTIONS=halt_on_error=1 "${@:2}" setarch --addr-no-randomize \
        build/bin/primuscomm-ranktest --replays=3 --plan="$here/pair.json" "${parts[@]}" --threads="$1" >output 2>&1
}

run_all() {
    parts=(collectives experts) && run 3 FAKE_SEED="$1" PRIMUSCOMM_MAX_BLOCKS="$1" &&
        parts=(plan) && run 2 FAKE_SEED="$1" &&
        parts=(collectives experts) && run 2 FAKE_SEED="$1" PRIMUSCOMM_MAX_BLOCKS="$1" PRIMUSCOMM_GPU_IPC=0
}

compile primuscomm-ranktest primuscomm-fake-HIP
run_all 4 || { cat output && fail "the kernels as they are"; }
[[ ${2-} == --mutants ]] || exit 0
run_all 1 || { cat output && fail "the kernels as they are, on one block"; }

caught=0 all=0
while IFS='|' read -r file name edit; do
    cp "source/$file" original
    sed -i "$edit" "source/$file"
    ! cmp -s original "source/$file" || fail "\"$name\" changes nothing in $file"
    target=$([[ $file == kernels/* ]] && echo primuscomm-fake-HIP || echo primuscomm)
    compile "$target"
    all=$((all + 1))
    if run_all 4 && run_all 1; then
        echo "MISSED: $name"
    else
        echo "caught: $name: $(grep -m1 -oE 'data race|FAILED.*' output | cut -c1-90)"
        caught=$((caught + 1))
    fi
    cp original "source/$file"
    [[ $file == kernels/* ]] || compile "$target"
done <"$here/mutants.txt"
echo "$caught of $all mutants were caught"
((caught == all))
