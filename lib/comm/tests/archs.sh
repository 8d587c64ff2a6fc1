#!/bin/sh
# usage: archs.sh HIP|CUDA LIBRARY SELFTEST ARCH...
# The archs asked for, those that the library reports and those that others find must agree.
# shellcheck source-path=SCRIPTDIR source=checks.sh
. "$(dirname "$0")/checks.sh"
vendor=$1 library=$2 selftest=$3
shift 3
[ $# -gt 0 ] || skip "the library was built with no $vendor code"

newest() {
    for suffix in $(seq -f -%g 30 -1 17) ""; do
        command -v "$1$suffix" && return
    done
}

# The toolkit's minimal installs lack cuobjdump, but readelf knows a cubin's ELF header too.
cubin_archs() {
    objcopy -O binary --only-section=.nv_fatbin "$library" fatbin
    LC_ALL=C grep -aboP '\x7fELF' fatbin | cut -d: -f1 | while read -r offset; do
        tail -c "+$((offset + 1))" fatbin >cubin
        "$readelf" -h cubin | grep -o 'sm_[0-9]*'
    done
}

keep='p'
if [ "$vendor" = HIP ]; then
    bundler=$(newest clang-offload-bundler) || skip "no clang-offload-bundler"
    objcopy -O binary --only-section=.hip_fatbin "$library" bundle
    "$bundler" --list --type=o --input=bundle | sed -n 's/.*amdhsa--//p' >found
    printf '%s\n' "$@" >asked
else
    for arch; do
        case $arch in
        all*) skip "$arch names no archs to compare with" ;;
        *-real) echo "sm_${arch%-*}" ;;
        *-virtual) echo "compute_${arch%-*}" ;;
        *) printf 'sm_%s\ncompute_%s\n' "$arch" "$arch" ;;
        esac
    done >asked
    if command -v cuobjdump; then
        cuobjdump -lelf -lptx "$library" |
            sed -n 's/.*\.\(sm_.*\)\.cubin$/\1/p; s/.*\.sm_\(.*\)\.ptx$/compute_\1/p' >found
        keep='s/f$//; p'
    else
        readelf=$(newest llvm-readelf) || skip "neither cuobjdump nor llvm-readelf"
        cubin_archs >found
        [ -s found ] || skip "no cuobjdump, and $readelf names no cubin"
        echo "skipped PTX and arch suffixes: no cuobjdump"
        keep='s/[af]$//; /^sm_/p'
    fi
fi

"$selftest" | sed -n "s/^$vendor archs: //p" | tr ' ' '\n' | sort >reported
sort asked | diff - reported || fail "the library reports other archs than were asked for"
sed -n "$keep" found | sort >comparable
sed -n "$keep" asked | sort | diff - comparable || fail "the reader finds other archs"
