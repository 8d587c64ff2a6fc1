hook: 1
about: Warns of a switch that looks on, and is not
steps:
  - when: env.USING_UEP and env.USING_UEP != 1
    warn: USING_UEP=${{ env.USING_UEP }} counts as off; only 1 is on
  - when: env.USING_AINIC and env.USING_AINIC != 1
    warn: USING_AINIC=${{ env.USING_AINIC }} counts as unset; only 1 is on, and only 0 is off
  - when: env.NCCL_UB and env.NCCL_UB != 1
    warn: NCCL_UB=${{ env.NCCL_UB }} counts as off; only 1 is on
  - when: env.PRIMUS_DETERMINISTIC and env.PRIMUS_DETERMINISTIC != 1
    warn: PRIMUS_DETERMINISTIC=${{ env.PRIMUS_DETERMINISTIC }} counts as off; only 1 is on
  - when: env.ENABLE_NUMA_BINDING and env.ENABLE_NUMA_BINDING != 1
    warn: ENABLE_NUMA_BINDING=${{ env.ENABLE_NUMA_BINDING }} counts as off; only 1 is on
  - when: env.PRIMUSBUILD_COMM_CHECK and env.PRIMUSBUILD_COMM_CHECK != 1
    warn: PRIMUSBUILD_COMM_CHECK=${{ env.PRIMUSBUILD_COMM_CHECK }} counts as off; only 1 is on
  - when: rebuild.misspelt
    warn: ${{ rebuild.misspelt }} counts as off; only 1 is on
