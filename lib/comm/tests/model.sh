#!/bin/sh
# usage: model.sh MODEL
# Has spin search every interleaving of the protocol, and of three broken ones.
# shellcheck source-path=SCRIPTDIR source=checks.sh
. "$(dirname "$0")/checks.sh"
command -v spin >/dev/null || skip "spin is not installed"
cp "$1" model.pml

for form in INBOXES STAGING; do
    expect 0 "errors: 0" spin -D$form -search -DSAFETY -O1 model.pml
    ! grep -E "too small|not completed" output || fail "the search was cut short"
    grep "states, stored" output
done
for fault in NO_ROOM EARLY_FREE EARLY_POST; do
    expect 0 "errors: 1" spin -D$fault -search -DSAFETY model.pml
done
