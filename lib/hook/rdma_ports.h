/* The ports in /sys/class/infiniband. */
#pragma once

#include "core/text.h"

typedef struct {
    char device[64], state[24], link[24];
    long number;
    const char *nic; /* mellanox, broadcom, ainic, efa or other */
    bool active, reachable, is_roce;
    double gbps;
    int gid; /* of an active RoCE port: its best index, or -1 */
} pb_rdma_port;

typedef PB_LIST(pb_rdma_port) pb_rdma_ports;

void pb_rdma_ports_list(const char *sysroot, pb_rdma_ports *ports);
void pb_rdma_ports_release(pb_rdma_ports *ports);
