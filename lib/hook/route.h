/*
 * Finds the network interface that leads to a host. No packet is sent, except to a name server.
 *
 * A returned name belongs to the node. The caller releases a returned list.
 */
#pragma once

#include "hook/node.h"

/* NULL if the name has no address, which sets `*resolved` to false, or if there is no route. The
 * route to an address of this node is the interface that holds it. */
const char *pb_route_to(pb_node *node, const char *host, bool *resolved);
const char *pb_route_by_default(pb_node *node);
/* The interfaces that are up and have an address. */
pb_strings pb_route_interfaces(pb_node *node);
