/*
 * Decides which RDMA ports are the GPUs' rails, and which are management, storage or spare ports.
 *
 * Returned reasons are borrowed from the node or from the port.
 */
#pragma once

#include "hook/node.h"
#include "hook/rdma_ports.h"

/* Returns why the port cannot carry traffic, or NULL if it can. */
const char *pb_rail_fault(const pb_rdma_ports *ports, const pb_rdma_port *port);
/* For each port, why it is no rail, or NULL if it is one. A rail may have a fault. The array lives
 * as long as the node. */
const char **pb_rails_choose(pb_node *node, const pb_rdma_ports *ports);
