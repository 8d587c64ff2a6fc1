# shellcheck shell=sh
# Shared by the test scripts, which run inside a fresh folder.
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "FAILED: $*"
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# expect STATUS TEXT COMMAND...
expect() {
    wanted=$1 text=$2
    shift 2
    status=0
    "$@" >output 2>&1 || status=$?
    if [ "$status" != "$wanted" ] || ! tr -s ' \n' ' ' <output | grep -qF -- "$text"; then
        cat output
        fail "$* gave status $status; expected $wanted and \"$text\""
    fi
}
