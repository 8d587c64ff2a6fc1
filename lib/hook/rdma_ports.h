/* Lists the RDMA ports in /sys/class/infiniband. The caller owns the list, and releases it. */
#pragma once

#include "gpu/pci.h"

typedef struct {
    char device[64], state[24], link[24];
    long number;
    const char *nic; /* mellanox, broadcom, ainic, efa or other */
    bool active, reachable, is_roce;
    double gbps;
    int lanes; /* 0 if it is not known */
    int gid;   /* of an active RoCE port: its best index, or -1 */
    bool gid_is_ipv4;
    pb_pci_path pci;
} pb_rdma_port;

typedef PB_LIST(pb_rdma_port) pb_rdma_ports;

void pb_rdma_ports_list(const char *sysroot, pb_rdma_ports *ports);
/* Whether the network interface of that name sends through the port. */
bool pb_rdma_port_carries(const char *sysroot, const pb_rdma_port *port, const char *interface);
void pb_rdma_ports_release(pb_rdma_ports *ports);
