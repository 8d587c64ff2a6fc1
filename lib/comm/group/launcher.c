/* Sets up a rendezvous from the variables of torchrun, MPI or Slurm. */
#include "wire.h"

#include <netdb.h>

enum { PORT_CANDIDATES = 8, FIRST_OWN_PORT = 20000, OWN_PORTS = 10000 };

static primuscomm_status read_number(const char *name, long limit, int32_t *number)
{
    const char *text = getenv(name) ?: "";
    char *end;
    long value = strtol(text, &end, 10);
    REQUIRE(end != text && !end[strspn(end, " \t\r\n")] && value >= 0 && value <= limit,
            "%s is \"%.40s\", and must be a number from 0 to %ld", name, text, limit);
    *number = (int32_t)value;
    return PRIMUSCOMM_OK;
}

/* The innermost launcher comes first. A batch script has Slurm's variables, but is no task. */
static primuscomm_status read_ranks(comm_rendezvous *rendezvous, const char **local_size)
{
    static const char *const launchers[][3] = {
        {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"},
        {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_TASKS_PER_NODE"},
        {"NODE_RANK", "NNODES", ""},
    };
    REQUIRE(strcmp(getenv("ENVIRONMENT") ?: "", "BATCH") != 0 || comm_getenv("SLURM_STEP_ID") ||
                comm_getenv("RANK") || comm_getenv("OMPI_COMM_WORLD_RANK") ||
                comm_getenv("PMI_RANK"),
            "a batch script is no rank; start this with srun");
    for (size_t i = 0; i < COUNT(launchers); i++) {
        if (!comm_getenv(launchers[i][0]) || !comm_getenv(launchers[i][1]))
            continue;
        *local_size = comm_getenv(launchers[i][2]);
        TRY(read_number(launchers[i][0], INT32_MAX, &rendezvous->rank));
        return read_number(launchers[i][1], INT32_MAX, &rendezvous->size);
    }
    return FAIL(PRIMUSCOMM_BAD_ARGUMENT,
                "nothing says which rank this is; start it with srun, torchrun or "
                "mpirun, or set RANK, WORLD_SIZE and MASTER_ADDR");
}

/* Each join of a process has its own key, so a rank that is ahead cannot enter the previous
 * rendezvous. */
static comm_key derive_key(void)
{
    static atomic_ulong joins;
    comm_key key = comm_key_mix((comm_key){{joins++, 0}}, getenv("MASTER_PORT"));
    if (comm_setting(SETTING_SECRET))
        return comm_key_mix(key, comm_setting(SETTING_SECRET));
    key = comm_key_mix(key, getenv("OMPI_MCA_orte_precondition_transports"));
    return comm_key_mix(key, comm_getenv("TORCHELASTIC_RUN_ID") ?: comm_getenv("SLURM_JOB_ID") ?: comm_getenv("PMIX_NAMESPACE"));
}

/* PyTorch listens on MASTER_PORT itself, so the rendezvous takes a port next to it. */
static primuscomm_status choose_ports(comm_endpoint *endpoint)
{
    int32_t port = (int32_t)(FIRST_OWN_PORT + comm_sign_nonce(endpoint->key, 0) % OWN_PORTS);
    endpoint->port_count = PORT_CANDIDATES;
    if (comm_setting(SETTING_PORT)) {
        TRY(read_number(comm_setting_variable(SETTING_PORT), UINT16_MAX, &port));
        endpoint->port_count = 1;
    } else if (comm_getenv("MASTER_PORT")) {
        TRY(read_number("MASTER_PORT", UINT16_MAX, &port));
        port += port + PORT_CANDIDATES <= UINT16_MAX ? 1 : -PORT_CANDIDATES;
    }
    endpoint->port = (uint16_t)port;
    return PRIMUSCOMM_OK;
}

primuscomm_status comm_rendezvous_from_launcher(comm_rendezvous *rendezvous)
{
    const char *local_size = NULL;
    TRY(read_ranks(rendezvous, &local_size));
    rendezvous->endpoint.key = derive_key();
    TRY(choose_ports(&rendezvous->endpoint));
    bool one_host =
        rendezvous->size == 1 || (local_size && strtol(local_size, NULL, 10) == rendezvous->size);
    const char *master = comm_getenv("MASTER_ADDR") ?: one_host ? "localhost" : NULL;
    char first[256];
    if (!master && comm_slurm_host_of(0, first, sizeof first))
        master = first;
    REQUIRE(master, "nothing names the host of rank 0; give it to every rank in MASTER_ADDR");
    master = strcmp(master, "localhost") == 0 ? "127.0.0.1" : master;
    /* Rank 0 listens on loopback alone only if the master is given as localhost or 127.0.0.1. A
     * host's own name may resolve to a loopback address too, and says nothing about the other
     * ranks. */
    if (rendezvous->rank == 0 && strcmp(master, "127.0.0.1") != 0)
        return PRIMUSCOMM_OK;
    struct addrinfo *all;
    int error = getaddrinfo(master, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all);
    if (error)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR, "cannot resolve %s, the host of rank 0: %s", master,
                    gai_strerror(error));
    for (struct addrinfo *one = all; one; one = one->ai_next)
        comm_endpoint_add(&rendezvous->endpoint, one->ai_addr);
    freeaddrinfo(all);
    return PRIMUSCOMM_OK;
}
