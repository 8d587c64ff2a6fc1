hook: 1
about: On Intel GPUs, the backend that DeepSpeed will take, xccl or ccl
when: gpu.vendor == 'intel' and gpu.count
steps:
  - when: not python.has.torch
    note: ${{ job.python ?? 'The job' }} has no PyTorch, so there is no backend to choose

  - when: python.has.torch and python.has.oneccl_bindings_for_pytorch
    why: DeepSpeed takes ccl wherever torch-ccl is installed
    default:
      PRIMUS_XPU_BACKEND: ccl
  - when: python.has.oneccl_bindings_for_pytorch and python.version.torch >= 2.8
    warn: >-
      torch-ccl is left over in ${{ python.has.oneccl_bindings_for_pytorch }}, so DeepSpeed takes
      ccl, though PyTorch ${{ python.version.torch }} has xccl; pip uninstall oneccl_bind_pt

  - when: python.has.torch and not python.has.oneccl_bindings_for_pytorch
    require: not python.version.torch < 2.8
    else: |
      PyTorch ${{ python.version.torch }} has no xccl, and torch-ccl is not installed, so ranks on Intel GPUs cannot communicate
      install PyTorch 2.8 or later, or the oneccl_bind_pt that matches this one
    why: torch-ccl is not installed, and PyTorch has xccl from 2.8 on
    default:
      PRIMUS_XPU_BACKEND: xccl
