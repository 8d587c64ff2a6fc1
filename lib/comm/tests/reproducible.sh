#!/bin/sh
# usage: reproducible.sh CMAKE SOURCE BUILD CMAKE_OPTION...
# The device code must not depend on where or when it is built.
# shellcheck source-path=SCRIPTDIR source=checks.sh
. "$(dirname "$0")/checks.sh"
cmake=$1 source=$2 first=$3
shift 3

cp -r "$source" elsewhere
"$cmake" -S elsewhere -B second -DCMAKE_BUILD_TYPE=Debug "$@"
"$cmake" --build second --target primuscomm --parallel 2
for code in second/*.fatbin; do
    [ -e "$code" ] || skip "the library was built with no device code"
    cmp "$code" "$first/${code#second/}"
done
