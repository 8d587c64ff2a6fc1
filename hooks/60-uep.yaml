hook: 1
about: USING_UEP=1 sends expert-parallel traffic through deep_ep, over UCCL or primus_comm
# The import of PyTorch can take minutes on a shared file system.
timeout: 10m
steps:
  - why: UCCL reads an empty value as 0, and with an in-flight limit of 0 it sends nothing
    drop_empty: [UCCL_*]

  - when: env.USING_UEP != 1
    why: USING_UEP is not 1
    default:
      PRIMUS_TURBO_MOE_DISPATCH_COMBINE_BACKEND: TURBO

  - when: env.USING_UEP == 1
    require: python.has.deep_ep
    else: |
      USING_UEP=1, but ${{ job.python ?? 'a job without python3' }} cannot import deep_ep
      install it for that interpreter, on top of uccl or primus_comm, or unset USING_UEP
      if the job's script chooses another interpreter, name that in PRIMUSBUILD_PYTHON
  - when: env.USING_UEP == 1
    require: python.has.uccl or python.has.primus_comm
    else: |
      USING_UEP=1, but ${{ job.python }} has deep_ep with neither uccl nor primus_comm below it
      install one of the two for that interpreter, or unset USING_UEP
  - when: env.USING_UEP == 1
    require: deep_ep.fault == ''
    else: |
      USING_UEP=1, but ${{ job.python }} cannot import deep_ep.Buffer: ${{ deep_ep.fault }}
      Buffer needs PyTorch, and the library of uccl or primus_comm; mend that for this interpreter, or unset USING_UEP
    why: USING_UEP=1
    force:
      PRIMUS_TURBO_MOE_DISPATCH_COMBINE_BACKEND: DEEP_EP

  - when: env.USING_UEP == 1 and gpu.arch matches '*gfx942*'
    why: gfx942 computes with this FP8 format alone
    default:
      PRIMUSCOMM_FP8: e4m3fnuz

  - when: env.USING_UEP == 1 and env.ENABLE_NUMA_BINDING != 1
    warn: USING_UEP=1 without ENABLE_NUMA_BINDING=1, and data-loader workers are known to die of that

  - when: env.USING_UEP == 1
    why: UCCL is to use the same network as NCCL
    default:
      UCCL_IB_HCA: ${{ env.NCCL_IB_HCA }}
      UCCL_IB_GID_INDEX: ${{ env.NCCL_IB_GID_INDEX ?? rdma.gid_index }}
      UCCL_SOCKET_IFNAME: ${{ env.NCCL_SOCKET_IFNAME }}
      UCCL_IB_TC: ${{ env.NCCL_IB_TC }}
      UCCL_IB_SL: ${{ env.NCCL_IB_SL }}

  - when: env.USING_UEP == 1 and (env.USING_AINIC == 1 or rdma.nic == 'ainic' and env.USING_AINIC != 0)
    why: an AINIC takes no more at once
    default:
      UCCL_IB_MAX_INFLIGHT_NORMAL: 1
      UCCL_IB_MAX_INFLIGHT_LOW_LATENCY: 1
      UCCL_IB_MAX_INFLIGHT_BYTES: 4194304

  - when: env.USING_UEP == 1 and rdma.nic == 'broadcom' and env.USING_AINIC != 1
    why: a Broadcom NIC takes no more at once
    default:
      UCCL_IB_MAX_INFLIGHT_NORMAL: 1
      UCCL_IB_MAX_INFLIGHT_LOW_LATENCY: 1
      UCCL_IB_MAX_INFLIGHT_BYTES: 1572864

  - when: >-
      arg.use_turbo_deepep and arg.expert_model_parallel_size >= 16 and arg.turbo_deepep_num_cu > 32
      and env.PRIMUS_TURBO_MOE_DISPATCH_COMBINE_BACKEND == 'TURBO'
    fail: |
      turbo_deepep_num_cu is ${{ arg.turbo_deepep_num_cu }}, and the TURBO backend takes at most 32 from an expert_model_parallel_size of 16 on
      lower it to 32, or set USING_UEP=1
