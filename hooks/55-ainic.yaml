hook: 1
about: RCCL's settings for AMD Pensando AINICs; USING_AINIC=1 or 0 overrides what is found
when: env.USING_AINIC == 1 or rdma.nic == 'ainic' and env.USING_AINIC != 0
steps:
  - when: rdma.count and rdma.nic != 'ainic'
    warn: USING_AINIC=1, but this node's NICs are ${{ rdma.nic }}

  - when: >-
      not env.NCCL_IB_GID_INDEX and rdma.gid_index == '' and not rdma.gid_conflict and
      not nccl.version >= 2.21
    why: no address was found, and an AINIC usually has it there
    default:
      NCCL_IB_GID_INDEX: 1

  - why: RCCL needs these on AINICs
    default:
      NCCL_IB_TC: 104
      NCCL_IB_FIFO_TC: 192
      NCCL_IB_SL: 0
      NCCL_IB_ROCE_VERSION_NUM: 2
      NCCL_MAX_P2P_CHANNELS: 56
      NCCL_IB_USE_INLINE: 1
      NCCL_IB_QPS_PER_CONNECTION: 1
      NCCL_GDR_FLUSH_DISABLE: 1
      NCCL_DMABUF_ENABLE: 0
      NCCL_IGNORE_CPU_AFFINITY: 1
      NCCL_NET_PLUGIN: none
      RCCL_AINIC_ROCE: 1
      NET_OPTIONAL_RECV_COMPLETION: 1
      RCCL_GDR_FLUSH_GPU_MEM_NO_RELAXED_ORDERING: 0
