# An expert-parallel image for AMD Instinct GPUs: the HIP runtime, and libprimuscomm with its
# kernels. To put it on a vendor's ROCm image, pass --set BASE=IMAGE.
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
build_packages:
  apt:
    - {name: hipcc, unless: /opt/rocm}
    - {name: libamdhip64-dev, unless: /opt/rocm}
    - cmake
    - make
    - gcc
    - libc6-dev

components:
  comm:
    source: {bundled: comm}
    build: cmake
    device_code: required
    check: [primuscomm-selftest --quick]

hooks: [default]
