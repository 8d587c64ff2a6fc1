/* Finds the host of a task from Slurm's variables. */
#include "../src/slurm_lists.h"
#include "rendezvous.h"

#include <stdio.h>

typedef struct {
    long index; /* of the wanted host, among those that are still to come */
    char *name;
    size_t capacity;
} host_search;

static bool skip_to_host(const char *name, void *context)
{
    host_search *search = context;
    if (search->index == 0)
        snprintf(search->name, search->capacity, "%s", name);
    return search->index-- > 0;
}

/* Tasks fill the nodes in blocks. Returns -1 if Slurm's counts do not reach this task. */
static long node_of_task(long task)
{
    const char *counts =
        comm_getenv("SLURM_STEP_TASKS_PER_NODE") ?: comm_getenv("SLURM_TASKS_PER_NODE");
    if (!counts || task == 0)
        return task;
    for (long node = 0, tasks, nodes; comm_task_counts_next(&counts, &tasks, &nodes);) {
        if (tasks < 1 || tasks > MAX_RANKS || nodes < 1 || nodes > INT32_MAX)
            break;
        if (task / tasks < nodes)
            return node + task / tasks;
        task -= tasks * nodes;
        node += nodes;
    }
    return -1;
}

bool comm_slurm_host_of(int32_t task, char *name, size_t capacity)
{
    /* Under mpirun the step is that of MPI's daemons, and lacks the first node. */
    const char *step =
        comm_getenv("OMPI_COMM_WORLD_RANK") ? NULL : comm_getenv("SLURM_STEP_NODELIST");
    const char *list = step ?: comm_getenv("SLURM_JOB_NODELIST") ?: comm_getenv("SLURM_NODELIST");
    host_search search = {node_of_task(task), name, capacity};
    char error[HOSTLIST_ERROR_BYTES];
    return list && search.index >= 0 && comm_hostlist_visit(list, skip_to_host, &search, error) &&
           search.index < 0;
}
