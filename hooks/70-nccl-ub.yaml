hook: 1
about: NCCL_UB=1, or nccl_ub in the job's arguments, switches on what NCCL's user buffers need
when: env.NCCL_UB == 1 or arg.nccl_ub or arg.use_nccl_ub
steps:
  # As defaults they would lose to a cluster that has NVLS off, and the buffers would go unused.
  - why: NCCL's user buffers need it, though it takes more GPU memory
    force:
      NCCL_NVLS_ENABLE: 1
      NCCL_CTA_POLICY: 1
