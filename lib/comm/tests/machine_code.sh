#!/bin/sh
# usage: machine_code.sh VENDOR SOURCE [COMPILER]
# Reads what the compiler makes of the kernels: 16-byte accesses, fences, and no spills.
# shellcheck source-path=SCRIPTDIR source=checks.sh
. "$(dirname "$0")/checks.sh"
vendor=$1 source=$2 compiler=${3:-}
[ -n "$compiler" ] || skip "there is no $vendor compiler"

has() {
    sed -n "/$start$1[(:]/,/$end/p" code | grep -Eq "$2" || fail "$1 has no $2"
}

if [ "$vendor" = HIP ]; then
    HIP_PLATFORM=amd "$compiler" -x hip --cuda-device-only -nogpuinc -nogpulib -O3 \
        --offload-arch=gfx942 -S "$source" -o code
    start='^primuscomm_' end='^\.Lfunc_end'
    load=load_dwordx4 store=store_dwordx4 release='buffer_wbl2 sc0 sc1' acquire='buffer_inv sc0 sc1'
    posts=$release polls=$acquire
    # A kernel may reserve scratch that it never uses, and a flat atomic has a branch for scratch.
    awk '/^primuscomm_/ { uses = 0 } /scratch_(load|store)/ { uses = 1 }
        /vgpr_spill_count: +[1-9]/ || (/ScratchSize: [1-9]/ && uses) { exit 1 }' code || fail "a kernel spills"
else
    "$compiler" -arch=sm_90 -ptx "$source" -o code
    "$compiler" -arch=sm_90 -cubin -Xptxas --verbose "$source" -o cubin 2>report
    start='entry primuscomm_' end='^}'
    load='ld\..*v4\.[ub]32' store='st\..*v4\.[ub]32' release='fence\..*sys' acquire=$release
    posts='(st|red)\.release\.sys' polls='ld\.acquire\.sys'
    grep -q 'bytes spill' report || fail "ptxas reports nothing"
    ! grep -E '[1-9][0-9]* bytes (stack|spill)' report || fail "a kernel spills"
fi
for kernel in scatter_rows gather_rows run_collective run_exchange run_dispatch run_combine run_plan; do
    has $kernel "$load"
    has $kernel "$store"
done
has cast_fp8 "$load"
has scatter_rows "$release"
has gather_rows "$acquire"
for kernel in run_collective run_exchange run_dispatch run_combine start_plan run_plan; do
    has $kernel "$posts"
    has $kernel "$polls"
done
