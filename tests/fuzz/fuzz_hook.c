#include "fuzzing.h"

#include "hook/declaration.h"
#include "hook/hostlist.h"

FUZZ(data, size)
{
    PB_AUTO_FREE char *text = strndup(data, size);
    PB_AUTO(pb_strings) hosts = {0};
    pb_hostlist_expand(text, 100, &hosts);
    pb_hook_options options = {.sysroot = "."};
    PB_AUTO(pb_node) node;
    PB_TRY(pb_node_open(&node, &options, NULL));
    pb_hook hook = {"one", saved_as("10-one.yaml", data, size)};
    return pb_declaration_read(&node, &hook);
}
