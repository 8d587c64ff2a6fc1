/*
 * The node's GPUs and RDMA ports. They are listed on first use, and again after a script has run.
 *
 * The lists belong to the node, and stay valid until it is released.
 */
#pragma once

#include "gpu/devices.h"
#include "hook/node.h"
#include "hook/rdma_ports.h"

typedef struct pb_hardware {
    pb_gpus gpus;   /* as the driver lists them */
    pb_cards cards; /* on the PCI bus, without consoles and other vendors' cards */
    pb_rdma_ports ports;
} pb_hardware;

const pb_hardware *pb_node_hardware(pb_node *node);
/* The driver's first GPU on a card, or NULL. */
const pb_gpu *pb_gpu_on_card(const pb_gpus *gpus, const pb_card *card);
