# An expert-parallel image for AMD Instinct GPUs: the HIP runtime, libprimuscomm with its kernels,
# and the Python packages primus_comm and deep_ep. It has no PyTorch.
# To put it on a vendor's ROCm image, pass --set BASE=IMAGE.
recipe: 1
name: uep
vars:
  BASE: debian:forky
base: ${{ BASE }}
gpu:
  arch: [gfx942, gfx950]

# A vendor's image has its own ROCm, in /opt/rocm.
packages:
  apt:
    - {name: "?name(^libamdhip64-[0-9]+$)?version(.)", unless: /opt/rocm}
    - libucx0
    - python3
build_packages:
  apt:
    - {name: hipcc, unless: /opt/rocm}
    - {name: libamdhip64-dev, unless: /opt/rocm}
    - cmake
    - make
    - gcc
    - libc6-dev
    - libucx-dev
    - python3-pip
    - python3-setuptools
    - python3-wheel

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
    check: python3 -c "import primus_comm, deep_ep"

hooks: [default]
