/* The node's devices. They are listed once, and again after a script has run. */
#pragma once

#include "gpu/devices.h"
#include "hook/node.h"
#include "hook/rdma_ports.h"

typedef struct pb_hardware {
    pb_gpus gpus;   /* as the driver has them */
    pb_cards cards; /* as the bus has them, without consoles and other vendors' cards */
    pb_rdma_ports ports;
} pb_hardware;

const pb_hardware *pb_node_hardware(pb_node *node);
/* The driver's first GPU on a card, or NULL. */
const pb_gpu *pb_gpu_on_card(const pb_gpus *gpus, const pb_card *card);
