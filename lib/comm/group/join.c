/* Joining and leaving a group, and the queries about its ranks. */
#include "monitor.h"
#include "transport.h"
#include "wire.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define USUAL_TIMEOUT 600.0
#define LEAVE_WAIT_SECONDS 2.0

/* The spin lasts only a few microseconds, because the peer may be scheduled on this same core. */
enum { SPINS_ON_AN_OWN_CORE = 200 };

static comm_key mix_identity(comm_key key, const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    char text[48];
    snprintf(text, sizeof text, "%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return comm_key_mix(key, text);
}

/* Containers with a network or a /dev/shm of their own count as hosts of their own. */
static void write_peer_info(comm_peer_info *info, int32_t rank)
{
    char boot[40] = "";
    AUTO_CLOSE int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    (void)!read(fd, boot, sizeof boot - 1);
    const char *name = comm_setting(SETTING_HOST) ?: comm_getenv("SLURMD_NODENAME");
    if (name)
        snprintf(info->host_name, sizeof info->host_name, "%s", name);
    else
        gethostname(info->host_name, sizeof info->host_name - 1);
    comm_key machine = comm_key_mix((comm_key){{0}}, boot);
    comm_key host = mix_identity(mix_identity(comm_key_mix(machine, info->host_name), "/dev/shm"),
                                 "/proc/thread-self/ns/net");
    info->machine = machine.words[0];
    info->host = host.words[0];
    info->process = mix_identity(host, "/proc/self/ns/pid").words[0] + getpid();
    sched_getaffinity(0, sizeof info->cpus, &info->cpus);
    info->salt = comm_random();
    info->launch_rank = rank;
    info->without_gpu_ipc = comm_setting_is_off(SETTING_GPU_IPC);
}

static void find_topology(primuscomm_group *group)
{
    const comm_peer_info *own = &group->peer_info[group->rank];
    cpu_set_t cpus = own->cpus;
    int cpu_sharers = 0;
    for (int32_t rank = 0; rank < group->size; rank++) {
        const comm_peer_info *info = &group->peer_info[rank];
        int32_t first = 0;
        while (group->peer_info[first].host != info->host)
            first++;
        group->peers[rank].host_number =
            first == rank ? group->hosts++ : group->peers[first].host_number;
        group->peers[rank].local_rank = info->host == own->host ? group->local_size++ : -1;
        group->peers[rank].transport =
            info->host == own->host ? &comm_shm_transport : &comm_ucx_transport;
        group->without_gpu_ipc |= info->without_gpu_ipc;
        cpu_set_t shared;
        CPU_AND(&shared, &own->cpus, &info->cpus);
        if (info->machine == own->machine && CPU_COUNT(&shared)) {
            CPU_OR(&cpus, &cpus, &info->cpus);
            cpu_sharers++;
        }
    }
    group->spin_limit = cpu_sharers > CPU_COUNT(&cpus) ? 0 : SPINS_ON_AN_OWN_CORE;
}

static primuscomm_status choose_timeout(double given, _Atomic double *timeout)
{
    const char *text = comm_setting(SETTING_TIMEOUT);
    char *end = "";
    *timeout = given ?: text ? strtod(text, &end) : USUAL_TIMEOUT;
    REQUIRE(*timeout > 0 && !end[strspn(end, "s \t\r\n")],
            "a timeout, such as PRIMUSCOMM_TIMEOUT, is a number of seconds above 0");
    return PRIMUSCOMM_OK;
}

static primuscomm_status choose_max_blocks(primuscomm_group *group)
{
    const char *text = comm_setting(SETTING_MAX_BLOCKS) ?: "0";
    char *end;
    long blocks = strtol(text, &end, 10);
    REQUIRE(blocks >= 0 && !end[strspn(end, " \t\r\n")],
            "PRIMUSCOMM_MAX_BLOCKS is \"%.40s\", and must be a number of SMs", text);
    group->max_blocks = group->usual_max_blocks = (int32_t)MIN(blocks, INT32_MAX);
    return PRIMUSCOMM_OK;
}

static primuscomm_status connect_ranks(comm_rendezvous *rendezvous, bool connects,
                                       primuscomm_group *group)
{
    TRY(rendezvous->rank ? comm_rendezvous_connect(rendezvous, group)
                         : comm_rendezvous_serve(rendezvous, group));
    find_topology(group);
    TRY((group->transports[0] = &comm_shm_transport)->open(group));
    if (!connects)
        return PRIMUSCOMM_OK;
    if (group->hosts > 1)
        TRY((group->transports[1] = &comm_ucx_transport)->open(group));
    return comm_monitor_start(group);
}

static primuscomm_status set_up(const primuscomm_join_options *options, comm_rendezvous *rendezvous,
                                bool connects, primuscomm_group *group)
{
    TRY(choose_timeout(options->timeout, &group->timeout));
    TRY(choose_max_blocks(group));
    TRY(options->id ? comm_rendezvous_from_id(options, rendezvous)
                    : comm_rendezvous_from_launcher(rendezvous));
    REQUIRE(rendezvous->rank >= 0 && rendezvous->rank < rendezvous->size,
            "there is no rank %d among %d", rendezvous->rank, rendezvous->size);
    REQUIRE(rendezvous->size <= MAX_RANKS, "%d ranks are more than the limit of %d",
            rendezvous->size, MAX_RANKS);
    ALLOCATE(group->peer_info, rendezvous->size);
    ALLOCATE(group->peers, rendezvous->size);
    ALLOCATE(group->links, rendezvous->size);
    memset(group->links, -1, rendezvous->size * sizeof *group->links);
    group->rank = rendezvous->rank;
    group->size = group->launch_size = rendezvous->size;
    write_peer_info(&group->peer_info[group->rank], group->rank);
    return GROUP_CALL(group, "the join", connect_ranks(rendezvous, connects, group));
}

static primuscomm_status join(const primuscomm_join_options *options, bool connects,
                              primuscomm_group **group)
{
    REQUIRE(group, "the place for the group is NULL");
    ALLOCATE(*group, 1);
    **group = (primuscomm_group){.control = PTHREAD_MUTEX_INITIALIZER, .wake_monitor = -1};
    const primuscomm_join_options given = options ? *options : (primuscomm_join_options){0};
    comm_rendezvous rendezvous = {.listener = -1, given.without_absent, !given.id};
    primuscomm_status status = set_up(&given, &rendezvous, connects, *group);
    comm_close(&rendezvous.listener);
    if (status != PRIMUSCOMM_OK) {
        primuscomm_leave(*group);
        *group = NULL;
    }
    return status;
}

primuscomm_status primuscomm_join(const primuscomm_join_options *options, primuscomm_group **group)
{
    return join(options, true, group);
}

primuscomm_status comm_join_without_monitor(const primuscomm_join_options *options,
                                            primuscomm_group **group)
{
    return join(options, false, group);
}

void primuscomm_leave(primuscomm_group *group)
{
    if (!group || group->inherited)
        return;
    if (group->stop_gpu_state)
        group->stop_gpu_state(group, ENDING_LEAVE);
    bool alone =
        comm_monitor_stop(group, group->gpu_state && !group->failed ? LEAVE_WAIT_SECONDS : 0);
    if (group->plans && group->close_plans)
        group->close_plans(group);
    /* A transport may have registered the GPU state's memory. */
    ON_EACH_TRANSPORT(group, close);
    if (group->free_gpu_state)
        group->free_gpu_state(group, alone);
    void *owned[] = {group->peer_info,      group->peers,         group->links, group->scratch.data,
                     group->transfers.data, group->progress.data, group};
    for (size_t i = 0; i < COUNT(owned); i++)
        free(owned[i]);
}

int32_t primuscomm_rank(const primuscomm_group *group)
{
    return group->rank;
}

int32_t primuscomm_size(const primuscomm_group *group)
{
    return group->size;
}

int32_t primuscomm_ranks_per_node(const primuscomm_group *group)
{
    int32_t count = 0;
    for (int32_t rank = 0; rank < group->size; rank++)
        count += group->peers[rank].host_number == 0;
    return count;
}

static bool has_rank(const primuscomm_group *group, int32_t rank)
{
    return rank >= 0 && rank < group->size;
}

const char *primuscomm_host_name(const primuscomm_group *group, int32_t rank)
{
    return has_rank(group, rank) ? group->peer_info[rank].host_name : "";
}

int32_t primuscomm_host_number(const primuscomm_group *group, int32_t rank)
{
    return has_rank(group, rank) ? group->peers[rank].host_number : -1;
}

int32_t primuscomm_launch_rank(const primuscomm_group *group, int32_t rank)
{
    return has_rank(group, rank) ? group->peer_info[rank].launch_rank : -1;
}

int32_t primuscomm_launch_size(const primuscomm_group *group)
{
    return group->launch_size;
}

const char *primuscomm_transport(primuscomm_group *group, int32_t rank)
{
    return has_rank(group, rank) ? group->peers[rank].transport->name(group, rank) : "";
}
