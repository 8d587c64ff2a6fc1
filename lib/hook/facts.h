/*
 * Facts: what hooks can ask about the node, by names such as rdma.hca.
 *
 * A probe gathers one family of facts, when the first of them is asked for. The node caches the
 * result, and owns every value that is returned.
 */
#pragma once

#include "hook/node.h"

typedef struct {
    const char *name;
    const char *facts; /* their names; one that ends in a dot starts a family */
    const char *reads; /* a pattern of the variables that they depend on */
    int (*gather)(pb_node *node, json_t *facts);
} pb_probe;

extern const pb_probe pb_launch_probe, pb_job_probe, pb_arg_probe, pb_host_probe, pb_gpu_probe,
    pb_rdma_probe, pb_net_probe, pb_python_probe, pb_deep_ep_probe, pb_image_probe,
    pb_rebuild_probe, pb_nccl_probe;

/* `*value` is empty if it is not known, and lives as long as the node. */
int pb_fact(pb_node *node, const char *name, const char **value);
/* `*number` is -1 if it is not known. */
int pb_fact_number(pb_node *node, const char *name, long *number);
/* Fails unless a probe has a fact of this name. */
int pb_fact_check(const char *name);
/* Drops the cached facts that depend on the variable, or all of them if it is NULL. */
void pb_facts_invalidate(pb_node *node, const char *variable);

/* Probes fill in `facts` with these. pb_fact_add appends to a list whose items are joined by ",
 * ". */
void pb_fact_set(json_t *facts, const char *name, const char *format, ...) PB_PRINTF(3);
void pb_fact_add(json_t *facts, const char *name, const char *format, ...) PB_PRINTF(3);
