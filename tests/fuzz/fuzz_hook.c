#include "fuzzing.h"

#include "comm/src/slurm_lists.h"
#include "hook/declaration.h"

static bool count_down(const char *name, void *left)
{
    return --*(int *)left > 0;
}

FUZZ(data, size)
{
    PB_AUTO_FREE char *text = strndup(data, size);
    char error[HOSTLIST_ERROR_BYTES];
    comm_hostlist_visit(text, count_down, &(int){100}, error);
    pb_hook_options options = {.sysroot = "."};
    PB_AUTO(pb_node) node;
    PB_TRY(pb_node_open(&node, &options, NULL));
    pb_hook hook = {"one", saved_as("10-one.yaml", data, size)};
    return pb_declaration_read(&node, &hook);
}
