/* The verbs that both programs have. */
#include "verbs.h"

#define JOB "[FLAG]... [-- COMMAND...]"

static const pb_verb node_verbs[] = {
    {"verify", PB_VERIFY, pb_verb_verify, "PATH... [FLAG]...",
     "List or verify the device code in files, folders, wheels and images"},
    {"hook run", PB_HOOK_RUN, pb_verb_hook_run, JOB,
     "Run this node's hooks, then start the job or print the variables"},
    {"hook list", PB_HOOK_LIST, pb_verb_hook_list, "[FLAG]...",
     "List the hooks in the order in which they run"},
    {"hook facts", PB_HOOK_FACTS, pb_verb_hook_facts, JOB,
     "Print the facts about this node that hooks can use"},
    {"hook health", PB_HOOK_HEALTH, pb_verb_hook_health, "[FLAG]...",
     "Check this node's GPUs, links and ports for faults"},
    {"bind", PB_BIND, pb_verb_bind, "[FLAG]... -- COMMAND...",
     "Bind one rank to its GPU's NUMA node"},
    {"comm", PB_COMM, pb_verb_comm, "VERB [FLAG]...",
     "Find bad nodes (check), time collectives (bench), or try execution plans (plan)"},
};

const pb_verb *pb_verb_at(size_t index)
{
    if (index < pb_builder_verbs.count)
        return &pb_builder_verbs.items[index];
    index -= pb_builder_verbs.count;
    return index < PB_COUNT(node_verbs) ? &node_verbs[index] : NULL;
}
