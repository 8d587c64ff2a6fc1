/* launch.*: this process's place in the job. The innermost launcher that knows a fact gives it. */
#include "comm/src/slurm_lists.h"
#include "hook/facts.h"
#include "hook/job.h"
#include "hook/ledger.h"
#include "hook/marker.h"

/* The ports lie below torchrun's, Kubernetes's and those that the kernel hands out. */
enum { HOST_LIMIT = 200000, FIRST_PORT = 12000, PORTS = 17000, PORTS_BETWEEN_STEPS = 1009 };

static const char *first_set(const char *names)
{
    PB_AUTO(pb_strings) list = pb_split(names, " ");
    PB_EACH (name, list)
        if (pb_getenv(*name))
            return getenv(*name);
    return NULL;
}

static void set_if_unknown(json_t *facts, const char *name, const char *value)
{
    if (value && *value && !json_object_get(facts, name))
        pb_fact_set(facts, name, "%s", value);
}

static long number_of(const json_t *facts, const char *name)
{
    const char *text = pb_json_text(facts, name) ?: "";
    return pb_only(text, PB_DIGITS) ? strtol(text, NULL, 10) : -1;
}

static void set_number_if_unknown(json_t *facts, const char *name, long number)
{
    if (!json_object_get(facts, name))
        pb_fact_set(facts, name, "%ld", number);
}

/* A hook's default means that the value is not known, so it must not be read back as a fact. */
static const char *given(pb_node *node, const char *variable)
{
    const pb_event *last = pb_ledger_last(node, variable);
    bool assumed = last ? last->kind == PB_DEFAULTED : pb_marker_has_default(node, variable);
    return assumed ? NULL : pb_getenv(variable);
}

static int read_own_variables(pb_node *node, json_t *facts)
{
    static const char *const numbers[][2] = {
        {"node_rank", "NODE_RANK"},
        {"nodes", "NNODES"},
        {"rank", "RANK"},
        {"world_size", "WORLD_SIZE"},
        {"local_rank", "LOCAL_RANK"},
        {"local_size", "LOCAL_WORLD_SIZE"},
        {"master_port", "MASTER_PORT"},
    };
    for (size_t i = 0; i < PB_COUNT(numbers); i++) {
        const char *value = pb_getenv(numbers[i][1]) ? given(node, numbers[i][1]) : NULL;
        /* torchrun's elastic NNODES is MIN:MAX, and LOCAL_RANK=-1 means "not distributed". */
        if (value && !pb_only(value, PB_DIGITS ":") && !pb_equal(value, "-1"))
            return pb_fail("%s is %s, which is no number; correct or unset it", numbers[i][1],
                           pb_ledger_show(node, "", value, NULL));
        set_if_unknown(facts, numbers[i][0], pb_equal(value, "-1") ? NULL : value);
    }
    set_if_unknown(facts, "master", pb_getenv("MASTER_ADDR") ? given(node, "MASTER_ADDR") : NULL);
    return 0;
}

/* HOST, HOST:PORT or [IPV6]:PORT */
static void read_endpoint(pb_node *node, json_t *facts, const char *endpoint)
{
    bool bracketed = *endpoint == '[';
    endpoint += bracketed;
    int length = (int)strcspn(endpoint, bracketed ? "]" : ":");
    set_if_unknown(facts, "master", pb_node_text(node, "%.*s", length, endpoint));
    set_if_unknown(facts, "master_port", pb_after(endpoint + length, bracketed ? "]:" : ":"));
}

/* Either the job is torchrun, with options or Kubeflow's PET_ variables, or torchrun has started
 * us. */
static void read_torchrun(pb_node *node, json_t *facts)
{
    static const char *const settings[][3] = {
        {"nodes", "nnodes", "GROUP_WORLD_SIZE PET_NNODES"},
        {"node_rank", "node-rank", "GROUP_RANK PET_NODE_RANK"},
        {"master", "master-addr", "PET_MASTER_ADDR"},
        {"master_port", "master-port", "PET_MASTER_PORT"},
    };
    pb_job_command job = pb_job_command_parse(node);
    const char *endpoint = pb_job_torchrun_option(node, &job, "rdzv-endpoint");
    read_endpoint(node, facts, endpoint ?: pb_getenv("PET_RDZV_ENDPOINT") ?: "");
    for (size_t i = 0; i < PB_COUNT(settings); i++)
        set_if_unknown(facts, settings[i][0],
                       pb_job_torchrun_option(node, &job, settings[i][1])
                           ?: first_set(settings[i][2]));
    if (first_set("TORCHELASTIC_RUN_ID GROUP_RANK PET_NNODES") ||
        (job.options && !first_set("SLURM_JOB_ID SLURM_NODEID")))
        set_if_unknown(facts, "by", "torchrun");
    const char *range = strchr(pb_json_text(facts, "nodes") ?: "", ':');
    if (range)
        pb_fact_set(facts, "nodes", "%s", range + 1);
}

static void read_mpi(json_t *facts)
{
    /* srun sets PMI_RANK too. */
    if (!first_set("OMPI_COMM_WORLD_RANK MV2_COMM_WORLD_RANK MPI_LOCALRANKID PALS_RANKID") &&
        (!pb_getenv("PMI_RANK") || pb_getenv("SLURM_PROCID")))
        return;
    set_if_unknown(facts, "by", "MPI");
    set_if_unknown(facts, "nodes", first_set("OMPI_MCA_orte_num_nodes OMPI_MCA_num_nodes"));
    set_if_unknown(facts, "rank",
                   first_set("OMPI_COMM_WORLD_RANK MV2_COMM_WORLD_RANK PMI_RANK PALS_RANKID"));
    set_if_unknown(facts, "world_size",
                   first_set("OMPI_COMM_WORLD_SIZE MV2_COMM_WORLD_SIZE PMI_SIZE"));
    set_if_unknown(facts, "local_rank",
                   first_set("OMPI_COMM_WORLD_LOCAL_RANK MV2_COMM_WORLD_LOCAL_RANK "
                             "MPI_LOCALRANKID PALS_LOCAL_RANKID"));
    set_if_unknown(facts, "local_size",
                   first_set("OMPI_COMM_WORLD_LOCAL_SIZE MV2_COMM_WORLD_LOCAL_SIZE "
                             "MPI_LOCALNRANKS PALS_LOCAL_SIZE"));
}

/* Assumes equal nodes, which the ranks fill in blocks or round-robin. */
static void derive_nodes_from_ranks(json_t *facts)
{
    long rank = number_of(facts, "rank"), local_rank = number_of(facts, "local_rank");
    long size = number_of(facts, "world_size"), local_size = number_of(facts, "local_size");
    if (size < 1 || local_size < 1 || size % local_size)
        return;
    long nodes = size / local_size;
    set_number_if_unknown(facts, "nodes", nodes);
    if (number_of(facts, "nodes") != nodes)
        return;
    if (rank >= 0 && rank % local_size == local_rank)
        set_number_if_unknown(facts, "node_rank", rank / local_size);
    else if (rank >= 0 && rank / nodes == local_rank)
        set_number_if_unknown(facts, "node_rank", rank % nodes);
}

static void read_tasks_per_node(json_t *facts, const char *counts)
{
    long node = strtol(getenv("SLURM_NODEID") ?: "0", NULL, 10);
    for (long tasks, nodes; comm_task_counts_next(&counts, &tasks, &nodes);)
        if ((node -= nodes) < 0)
            return set_number_if_unknown(facts, "local_size", tasks);
}

typedef struct {
    pb_strings *names;
    size_t limit;
} host_collector;

static bool collect_host(const char *name, void *context)
{
    host_collector *self = context;
    pb_strings_add(self->names, name);
    return self->names->count < self->limit;
}

static int read_node_list(pb_node *node, json_t *facts, const char *list)
{
    bool placed = json_object_get(facts, "nodes") && json_object_get(facts, "node_rank");
    PB_AUTO(pb_strings) hosts = {0};
    host_collector collector = {&hosts, placed ? 2 : HOST_LIMIT};
    char error[HOSTLIST_ERROR_BYTES];
    if (!comm_hostlist_visit(list, collect_host, &collector, error))
        return pb_fail("%s", error),
               pb_context("Slurm's node list \"%.100s\" cannot be read", list);
    if (hosts.count == HOST_LIMIT)
        return pb_fail("Slurm's node list reaches the limit of %d nodes", HOST_LIMIT);
    if (!hosts.count)
        return 0;
    set_if_unknown(facts, "master", hosts.items[0]);
    set_if_unknown(facts, "peer", hosts.items[1]);
    set_number_if_unknown(facts, "nodes", (long)hosts.count);
    PB_EACH (host, hosts) {
        const char *domain = pb_after(getenv("SLURMD_NODENAME") ?: node->host, *host);
        if (domain && (!*domain || *domain == '.'))
            set_number_if_unknown(facts, "node_rank", host - hosts.items);
    }
    return 0;
}

/* A batch script and salloc's shell are not tasks. The shell's Slurm step has a reserved number. */
static bool is_slurm_script(void)
{
    const char *step = pb_getenv("SLURM_STEP_ID");
    return step ? strtoul(step, NULL, 10) >= 0xfffffff0 : pb_equal(getenv("ENVIRONMENT"), "BATCH");
}

/* Every task must work out the same port by itself. */
static void derive_port(json_t *facts, bool master_is_given)
{
    const char *job = first_set("SLURM_JOB_ID PBS_JOBID LSB_JOBID PMIX_NAMESPACE");
    const char *allocated = first_set("SLURM_JOB_NUM_NODES SLURM_NNODES");
    /* Nodes of several allocations have no id in common. */
    if (!job || (allocated && number_of(facts, "nodes") > strtol(allocated, NULL, 10)))
        return;
    unsigned long number = 0;
    for (const char *c = job; *c; c++)
        number = (number * 10 + (unsigned char)(*c - '0')) % PORTS;
    /* Where the user names the master, the nodes may have been started as a step each. */
    if (!master_is_given && pb_equal(pb_json_text(facts, "by"), "Slurm") && !is_slurm_script())
        number += strtoul(getenv("SLURM_STEP_ID") ?: "0", NULL, 10) * PORTS_BETWEEN_STEPS;
    pb_fact_set(facts, "job_port", "%lu", FIRST_PORT + number % PORTS);
}

static int read_slurm(pb_node *node, json_t *facts)
{
    if (!first_set("SLURM_JOB_ID SLURM_NODEID SLURM_PROCID SLURM_JOB_NODELIST SLURM_NODELIST"))
        return 0;
    /* Under mpirun the step is that of MPI's daemons, and lacks the first node. */
    bool under_mpi = pb_equal(pb_json_text(facts, "by"), "MPI");
    bool is_batch_script = is_slurm_script();
    set_if_unknown(facts, "by", "Slurm");
    if (is_batch_script && pb_equal(pb_json_text(facts, "by"), "Slurm"))
        set_if_unknown(facts, "is_batch_script", "true");
    if (!under_mpi) {
        set_if_unknown(facts, "node_rank", pb_getenv("SLURM_NODEID"));
        set_if_unknown(facts, "nodes",
                       first_set("SLURM_STEP_NUM_NODES SLURM_NNODES SLURM_JOB_NUM_NODES"));
    }
    if (!under_mpi && !is_batch_script && pb_getenv("SLURM_PROCID")) {
        set_if_unknown(facts, "rank", getenv("SLURM_PROCID"));
        set_if_unknown(facts, "local_rank", pb_getenv("SLURM_LOCALID"));
        set_if_unknown(facts, "world_size", first_set("SLURM_STEP_NUM_TASKS SLURM_NTASKS"));
        read_tasks_per_node(facts,
                            first_set("SLURM_STEP_TASKS_PER_NODE SLURM_TASKS_PER_NODE") ?: "");
    }
    const char *step = under_mpi ? NULL : pb_getenv("SLURM_STEP_NODELIST");
    return read_node_list(node, facts, step ?: first_set("SLURM_JOB_NODELIST SLURM_NODELIST") ?: "");
}

static int gather(pb_node *node, json_t *facts)
{
    PB_TRY(read_own_variables(node, facts));
    read_torchrun(node, facts);
    read_mpi(facts);
    if (pb_equal(pb_json_text(facts, "by"), "MPI"))
        derive_nodes_from_ranks(facts);
    bool master_is_given = json_object_get(facts, "master");
    PB_TRY(read_slurm(node, facts));
    derive_nodes_from_ranks(facts);
    derive_port(facts, master_is_given);
    bool several = number_of(facts, "nodes") > 1 ||
                   (!json_object_get(facts, "nodes") && number_of(facts, "local_size") > 0 &&
                    number_of(facts, "world_size") > number_of(facts, "local_size"));
    pb_fact_set(facts, "several_nodes", "%s", several ? "true" : "false");
    return 0;
}

const pb_probe pb_launch_probe = {"launch",
                                  "by several_nodes nodes node_rank rank world_size local_rank "
                                  "local_size master master_port job_port peer is_batch_script",
                                  "@(*RANK*|*SIZE|*NODE*|*MASTER_*|SLURM*|PET_*)", gather};
