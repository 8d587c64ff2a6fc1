hook: 1
about: The RDMA ports, their GID index and the socket interface, for NCCL, RCCL and Gloo
steps:
  - why: an empty value is read as 0, or as a name that nothing has
    drop_empty: [NCCL_IB_HCA, NCCL_IB_GID_INDEX, NCCL_SOCKET_IFNAME, GLOO_SOCKET_IFNAME]

  - when: not rdma.installed
    note: "RDMA: none"
  - when: rdma.count
    note: "RDMA: ${{ rdma.count }} ports; ${{ rdma.nic }} ${{ rdma.link }} at ${{ rdma.gbps }} Gb/s"
  - when: rdma.left_out
    note: "Left out: ${{ rdma.left_out }}"

  - when: rdma.count and rdma.broken
    warn: the job goes without the RDMA ports ${{ rdma.broken }}
  - when: rdma.slow
    warn: the other RDMA ports have ${{ rdma.gbps }} Gb/s, and will wait for ${{ rdma.slow }}
  - when: rdma.installed and not rdma.count and launch.several_nodes and not env.NCCL_IB_DISABLE
    warn: >-
      no RDMA port can be used, so the job falls back to TCP: ${{ rdma.left_out }}

  - when: rdma.count and rdma.nic != 'efa'
    why: these ports are active; without "=", mlx5_1 would also pick mlx5_10
    default:
      NCCL_IB_HCA: ${{ rdma.hca }}
  - when: rdma.gid_index != '' and nccl.version >= 2.21
    note: NCCL ${{ nccl.version }} chooses its own GID index, and follows an address that moves
  - when: rdma.gid_family == 'AF_INET6' and nccl.version >= 2.21 and env.NCCL_IB_GID_INDEX == ''
    why: the ports have no IPv4 address, which NCCL would look for
    default:
      NCCL_IB_ADDR_FAMILY: AF_INET6
  - when: rdma.gid_index != '' and not nccl.version >= 2.21
    why: every port has a routable RoCE v2 address there
    default:
      NCCL_IB_GID_INDEX: ${{ rdma.gid_index }}
  - when: rdma.gid_index != '' and env.NCCL_IB_GID_INDEX >= 0 and env.NCCL_IB_GID_INDEX != rdma.gid_index
    warn: >-
      NCCL_IB_GID_INDEX is ${{ env.NCCL_IB_GID_INDEX }}, and this node's routable RoCE v2 address
      is at ${{ rdma.gid_index }}; unset the variable unless you mean another address
  - when: rdma.gid_conflict
    note: "No GID index suits all ports, so NCCL is to choose for each: ${{ rdma.gid_conflict }}"
  - when: rdma.nic == 'efa'
    why: EFA is reached through libfabric
    default:
      FI_PROVIDER: efa

  - when: net.fault
    warn: ${{ net.fault }}
  - when: net.interface
    why: ${{ net.why }}
    default:
      NCCL_SOCKET_IFNAME: ${{ net.nccl_interface }}
      GLOO_SOCKET_IFNAME: ${{ net.interface }}
  - when: env.GLOO_SOCKET_IFNAME matches '[=^]*'
    fail: |
      GLOO_SOCKET_IFNAME is ${{ env.GLOO_SOCKET_IFNAME }}, and Gloo knows neither ^ nor =
      give it the interface's plain name, or unset it
