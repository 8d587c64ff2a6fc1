#!/bin/bash
# usage: slurm.sh PRIMUSBUILD BASE
# Builds a chain of empty steps here and on an idle Slurm cluster, from a folder that its nodes see.
set -euo pipefail
tool=$(realpath -- "$1") base=$2 steps=8
folder=$(mktemp -d "$PWD/slurm-bench.XXXXXX")
trap 'rm -rf "$folder"' EXIT
cd "$folder"

for executor in local slurm local slurm; do
    {
        echo "{recipe: 1, base: '$base', components: {s0: {run: echo $RANDOM >/s0},"
        for ((i = 1; i < steps; i++)); do
            echo "s$i: {needs: s$((i - 1)), run: touch /s$i},"
        done
        echo "}}"
    } >chain.yaml
    began=$(date +%s%N)
    "$tool" image --recipe chain.yaml --executor $executor --cache-to oci:shared >log 2>&1 ||
        { cat log && exit 1; }
    echo "$executor: $((($(date +%s%N) - began) / steps / 1000000)) ms for each step"
done
