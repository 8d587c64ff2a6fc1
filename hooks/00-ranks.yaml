hook: 1
about: Ranks and the master's address, from Slurm, torchrun or MPI
steps:
  - when: launch.by
    why: ${{ launch.by }} says so
    default:
      NNODES: ${{ launch.nodes }}
      MASTER_ADDR: ${{ launch.master }}
      MASTER_PORT: ${{ launch.master_port }}

  # srun hands a batch script's variables to every node.
  - when: launch.by and not (launch.is_batch_script and launch.several_nodes and not job.is_torchrun)
    why: ${{ launch.by }} says so
    default:
      NODE_RANK: ${{ launch.node_rank }}
  - when: launch.is_batch_script and launch.several_nodes and env.NODE_RANK == ''
    note: NODE_RANK stays unset in a batch script; each task gets its own from `srun primusbuild hook run`

  - when: launch.by == 'Slurm' and launch.local_rank != '' and job.program != 'torchrun' and gpu.per_task
    why: each task sees only its own GPUs, and numbers them from 0
    default:
      LOCAL_RANK: 0

  # torchrun numbers its own ranks.
  - when: launch.by and launch.rank != '' and job.program != 'torchrun'
    why: ${{ launch.by }} says so
    default:
      RANK: ${{ launch.rank }}
      WORLD_SIZE: ${{ launch.world_size }}
      LOCAL_RANK: ${{ launch.local_rank }}
      LOCAL_WORLD_SIZE: ${{ launch.local_size }}

  - when: gpu.count and env.LOCAL_RANK >= gpu.count and job.program != 'torchrun'
    warn: >-
      LOCAL_RANK is ${{ env.LOCAL_RANK }}, and the number of visible GPUs is ${{ gpu.count }}, so
      set_device(LOCAL_RANK) fails; start one task for each GPU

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
    why: it follows from the job's id, so that jobs which share a node differ
    default:
      MASTER_PORT: ${{ launch.job_port }}
  - when: not env.MASTER_PORT
    why: nothing names a port
    default:
      MASTER_PORT: 1234

  - when: gpu.count
    why: that many GPUs are visible
    default:
      GPUS_PER_NODE: ${{ gpu.count }}
