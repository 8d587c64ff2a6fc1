/*
 * Checks a node's health, as far as it can be read without using a device.
 *
 * The caller owns a pb_health and releases it, after a failure too. It borrows the node, which must
 * outlive it. A pointer to a device or a finding is valid until the next one is added.
 */
#pragma once

#include "hook/hardware.h"

typedef enum { PB_HEALTH_WARNING, PB_HEALTH_BROKEN } pb_severity;

/* A GPU card, or an RDMA port that is a rail. */
typedef struct {
    const char *kind; /* gpu or rdma */
    const char *name; /* the PCI address, or DEVICE:PORT */
    const pb_card *card;
    const pb_gpu *gpu; /* NULL if this process does not see the driver's entry */
    const pb_rdma_port *port;
    bool works;       /* a card that the driver lists, or an active port */
    bool used;        /* by the job */
    json_t *traits;   /* texts that are equal on equal nodes, by their names in the inventory */
    json_t *counters; /* integers */
} pb_health_device;

typedef struct {
    pb_severity severity;
    const char *check;  /* a short name that stays the same between releases */
    const char *device; /* empty for the whole node */
    const char *message;
    bool affects_job;
} pb_finding;

typedef struct {
    pb_node *node;
    const char *root, *host;
    const pb_hardware *hardware;
    PB_LIST(pb_health_device) devices;
    PB_LIST(pb_finding) findings;
    json_t *inventory;
    pb_strings unchecked; /* what could not be checked, and why */
    bool job_takes_all;   /* the job counts on every GPU of the node */
} pb_health;

int pb_health_examine(pb_health *health, pb_node *node, bool with_vendor_tool);
void pb_health_release(pb_health *health);
/* Compares the node with the site's expectations, if it has a file of them. */
int pb_health_expect(pb_health *health);
int pb_health_record(const pb_health *health, const char *path);
/* Returns a new reference. */
json_t *pb_health_json(const pb_health *health);
int pb_health_write_results(const pb_health *health, const char *dir);
size_t pb_health_count(const pb_health *health, pb_severity severity);

/* The individual checks use what follows. `device` is NULL for a fault of the whole node. */
pb_finding *pb_health_add_finding(pb_health *health, pb_severity severity, const char *check,
                                  const pb_health_device *device, const char *format, ...)
    PB_PRINTF(5);
pb_health_device *pb_health_add_device(pb_health *health, pb_health_device device);
void pb_health_set_counter(pb_health_device *device, const char *name, long value);
/* Whether a trait is a number for which more is better. */
bool pb_trait_is_numeric(const char *name);

int pb_health_check_gpus(pb_health *health);
void pb_health_check_amd(pb_health *health);
void pb_health_query_nvidia_smi(pb_health *health);
void pb_health_compare_gpu_links(pb_health *health);
void pb_health_check_rails(pb_health *health);
void pb_health_check_pcie(pb_health *health);
