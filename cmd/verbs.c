/* The verbs that both programs have. */
#include "verbs.h"

#define JOB "[FLAG]... [-- COMMAND...]"

static const pb_verb node_verbs[] = {
    {"verify", PB_VERIFY, pb_verb_verify, "PATH... [FLAG]...",
     "List or check the device code in files, folders, wheels and images"},
    {"hook run", PB_HOOK_RUN, pb_verb_hook_run, JOB,
     "Set up this node and start the job, or print the changes"},
    {"hook list", PB_HOOK_LIST, pb_verb_hook_list, "[FLAG]...", "List the hooks in their order"},
    {"hook facts", PB_HOOK_FACTS, pb_verb_hook_facts, JOB,
     "Print what hooks can ask about this node"},
    {"hook health", PB_HOOK_HEALTH, pb_verb_hook_health, "[FLAG]...",
     "Look for faults in this node's GPUs, links and ports"},
    {"bind", PB_BIND, pb_verb_bind, "[FLAG]... -- COMMAND...",
     "Bind one rank to its GPU's NUMA node"},
    {"comm", PB_COMM, pb_verb_comm, "VERB [FLAG]...",
     "Find bad nodes (check), measure collectives (bench), or verify and run plans (plan)"},
};

const pb_verb *pb_verb_at(size_t index)
{
    if (index < pb_builder_verbs.count)
        return &pb_builder_verbs.items[index];
    index -= pb_builder_verbs.count;
    return index < PB_COUNT(node_verbs) ? &node_verbs[index] : NULL;
}
