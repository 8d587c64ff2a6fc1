# The NVIDIA version of uep.yaml, with PyPI's PyTorch unless the base has its own. PyTorch
# brings the CUDA libraries and NCCL, and the container runtime brings the driver.
recipe: 1
name: uep-cuda
vars:
  BASE: debian:bookworm
base: ${{ BASE }}
gpu:
  arch: [sm_80, sm_90, sm_100]

packages:
  apt: [libucx0, ibverbs-providers, python3, {name: python3-pip, unless: "python:pip"}]
  pip:
    - {name: torch, unless: "python:torch"}
    - {name: numpy, unless: "python:numpy"}
build_packages:
  apt: [cmake, make, gcc, g++, libc6-dev, libucx-dev]
  pip:
    - {name: setuptools, unless: "python:setuptools"}
    - {name: wheel, unless: "python:wheel"}
    # If PyPI's PyTorch ships, this resolves to the CUDA release that it asks for.
    - cuda-toolkit[nvcc]>=13

components:
  comm:
    source: {bundled: comm}
    build: cmake
    device_code: required
    check: [primuscomm-selftest --quick, primuscomm bench -n 2 -e 1M]
  primus_comm:
    source: {bundled: comm}
    needs: [comm]
    build: python
    env: {PRIMUSCOMM_SYSTEM_LIBRARY: "1"}
    # The example fails unless its loss falls.
    check: torchrun --nproc-per-node 2 -m primus_comm.examples.moe

hooks: [default]

env:
  NVIDIA_VISIBLE_DEVICES: all
  NVIDIA_DRIVER_CAPABILITIES: compute,utility
