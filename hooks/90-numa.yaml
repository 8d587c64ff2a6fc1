hook: 1
about: ENABLE_NUMA_BINDING=1 binds each rank to its GPU's NUMA node
when: env.ENABLE_NUMA_BINDING == 1
steps:
  - do: bind
