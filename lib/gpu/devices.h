/* A node's GPUs as sysfs and procfs show them, with no vendor tool. The caller releases each list
 * and frees returned text. */
#pragma once

#include "gpu/arch.h"

#define PB_KFD_NODES "sys/class/kfd/kfd/topology/nodes"

/* Text that is not known is empty. */
typedef struct {
    pb_vendor vendor;
    char arch[24], address[24], uuid[48];
    long kfd_node; /* of an AMD GPU: its folder in PB_KFD_NODES */
    bool has_driver;
    bool reachable; /* this process may open its device file */
} pb_gpu;

typedef PB_LIST(pb_gpu) pb_gpus;

/* Lists the GPUs of one vendor, in the order of its runtime. A partition or a tile counts as a
 * GPU. */
void pb_gpus_list(const char *sysroot, pb_gpus *gpus);
void pb_gpus_list_amd(const char *sysroot, pb_gpus *gpus);
/* Keeps only the reachable GPUs, selected and ordered by variables such as HIP_VISIBLE_DEVICES.
 * Returns the name of the last variable that applied, or NULL. */
const char *pb_gpus_keep_visible(pb_gpus *gpus);
void pb_gpus_release(pb_gpus *gpus);

/* Returns -1 if the firmware names no NUMA node. */
long pb_gpu_numa_node(const char *sysroot, const pb_gpu *gpu);
/* Returns NULL for a driver that has no version of its own. */
char *pb_gpu_driver_version(const char *sysroot, pb_vendor vendor);
