/* Slurm's compressed lists of hosts and of their tasks. */
#include "meeting.h"

#include <stdio.h>

/* `ranges` follows a "[". Returns how many numbers it holds, and writes the one at `index`. */
static long pick_number(const char *ranges, long index, char *digits, size_t capacity)
{
    long count = 0;
    for (char *rest = (char *)ranges; *rest >= '0' && *rest <= '9'; rest += *rest == ',') {
        int width = (int)strspn(rest, "0123456789");
        long first = strtol(rest, &rest, 10),
             last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
        if (last < first || last > INT32_MAX)
            return 0;
        if (index >= count && index - count <= last - first)
            snprintf(digits, capacity, "%0*ld", width, first + index - count);
        count += last - first + 1;
    }
    return count;
}

/* How many names there are in what is left of an item such as rack[1-2]n[01-04,07]. */
static long count_names(const char *item)
{
    long count = 1;
    for (; *(item += strcspn(item, "[,")) == '['; item += strcspn(item, "]")) {
        long numbers = pick_number(item + 1, -1, NULL, 0);
        count = MIN(count * MIN(numbers, INT32_MAX), INT32_MAX);
    }
    return count;
}

/* Returns the item's end. */
static const char *write_name(const char *item, long index, char *name, size_t capacity)
{
    *name = '\0';
    while (*item && *item != ',') {
        size_t length = strlen(name), plain = strcspn(item, "[,");
        snprintf(name + length, capacity - length, "%.*s", (int)plain, item);
        if (*(item += plain) != '[')
            break;
        const char *after = item + strcspn(item, "]");
        after += *after == ']';
        long each = MAX(count_names(after), 1);
        pick_number(item + 1, index / each, name + strlen(name), capacity - strlen(name));
        index %= each;
        item = after;
    }
    return item;
}

/* 8(x3),4 is eight tasks on each of three nodes, and four on the next. Tasks fill them in blocks.
 */
static long node_of_task(long task)
{
    char *rest = (char *)comm_getenv("SLURM_STEP_TASKS_PER_NODE")
                     ?: (char *)comm_getenv("SLURM_TASKS_PER_NODE");
    if (!rest || task == 0)
        return task;
    for (long node = 0; *rest; rest += strspn(rest, "),")) {
        long tasks = strtol(rest, &rest, 10),
             nodes = strncmp(rest, "(x", 2) == 0 ? strtol(rest + 2, &rest, 10) : 1;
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
    for (long index = node_of_task(task); list && *list && index >= 0; list += *list == ',') {
        long count = count_names(list);
        list = write_name(list, index, name, capacity);
        if ((index -= count) < 0)
            return true;
    }
    return false;
}
