# A third-party PyTorch extension, built from its source distribution against PyPI's torch.
recipe: 1
name: causal-conv1d
base: debian:trixie
gpu:
  arch: [sm_90]

packages:
  apt: [python3-pip]
  pip: [torch==2.11.0, numpy, packaging, ninja]
build_packages:
  apt: [g++, python3-dev, ccache]
  # The release of CUDA that this torch was built with.
  pip:
    - nvidia-cuda-nvcc==13.0.88
    - nvidia-nvvm==13.0.88
    - nvidia-cuda-crt==13.0.88
    - nvidia-cuda-cccl==13.0.85

components:
  causal-conv1d:
    source: {pypi: causal-conv1d==1.7.0}
    patches: [../patches/causal-conv1d-arch-list.patch]
    build: python
    # Without this, setup.py downloads a prebuilt wheel.
    env: {CAUSAL_CONV1D_FORCE_BUILD: "TRUE"}
    memory_per_job: 4G
    device_code: required
    check: [python3 -c "import causal_conv1d"]

env:
  NVIDIA_VISIBLE_DEVICES: all
  NVIDIA_DRIVER_CAPABILITIES: compute,utility
