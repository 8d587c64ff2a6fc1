# The twin of uep.yaml for NVIDIA GPUs. The kernels need only the driver, which the container
# runtime brings in, so the image ships no CUDA library.
recipe: 1
name: uep-cuda
vars:
  BASE: debian:bookworm
base: ${{ BASE }}
gpu:
  arch: [sm_80, sm_90, sm_100]

packages:
  apt: [libucx0, python3]
build_packages:
  apt: [cmake, make, gcc, g++, libc6-dev, libucx-dev, python3-pip]
  pip:
    - nvidia-cuda-nvcc==13.0.88
    - nvidia-nvvm==13.0.88
    - nvidia-cuda-crt==13.0.88
    - nvidia-cuda-runtime==13.0.96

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

env:
  NVIDIA_VISIBLE_DEVICES: all
  NVIDIA_DRIVER_CAPABILITIES: compute,utility
