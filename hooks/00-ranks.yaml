hook: 1
about: Ranks and the master's address, from Slurm, torchrun or MPI
steps:
  - when: launch.by
    why: ${{ launch.by }} says so
    default:
      NNODES: ${{ launch.nodes }}
      NODE_RANK: ${{ launch.node_rank }}
      MASTER_ADDR: ${{ launch.master }}
      MASTER_PORT: ${{ launch.master_port }}

  # torchrun numbers its own ranks.
  - when: launch.by and launch.rank != '' and job.program != 'torchrun'
    why: ${{ launch.by }} says so
    default:
      RANK: ${{ launch.rank }}
      WORLD_SIZE: ${{ launch.world_size }}
      LOCAL_RANK: ${{ launch.local_rank }}
      LOCAL_WORLD_SIZE: ${{ launch.local_size }}

  - when: >-
      not launch.several_nodes and (launch.nodes or not launch.world_size > 1) and
      not (env.NNODES and env.NODE_RANK != '' and env.MASTER_ADDR)
    why: the job has one node
    default:
      NNODES: ${{ launch.nodes ?? 1 }}
      NODE_RANK: ${{ launch.node_rank ?? 0 }}
      MASTER_ADDR: localhost

  - when: launch.several_nodes and not launch.master
    warn: >-
      the job has several nodes, and nothing names its master; give every node the first node's
      name in MASTER_ADDR

  - when: not env.MASTER_PORT
    why: nothing names a port
    default:
      MASTER_PORT: 1234

  - when: gpu.count
    why: that many GPUs are visible
    default:
      GPUS_PER_NODE: ${{ gpu.count }}
