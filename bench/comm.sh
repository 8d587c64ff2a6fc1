#!/bin/sh
# usage: comm.sh [BUILD FOLDER]
# Races libprimuscomm against Open MPI on two ranks.
set -eu
here=$(dirname -- "$0")
library=$(realpath -- "${1:-build}/lib/comm/lib")
program=$library/../allreduce-mpi
mpicc -O2 -I"$here/../lib/comm/include" "$here/allreduce_mpi.c" -o "$program" \
    -L"$library" -Wl,-rpath,"$library" -lprimuscomm
mpirun --allow-run-as-root -n 2 "$program"
