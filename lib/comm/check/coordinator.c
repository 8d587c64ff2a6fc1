/* The phases of a check, as rank 0 runs them. */
#include "../group/rendezvous.h"
#include "commands.h"

enum { GPU_TRIES = 3 };

static void find_absent(check_run *run)
{
    for (int32_t launched = 0, present = 0; launched < run->launch_size; launched++) {
        if (present < run->ranks && run->peer_info[present].launch_rank == launched) {
            present++;
            continue;
        }
        check_suspect *suspect = check_add_suspect(run, "absent", -1, -1, "", "it has not joined");
        suspect->rank = launched;
        suspect->excluded = comm_slurm_host_of(launched, suspect->host, sizeof suspect->host);
    }
}

static primuscomm_status collect_members(check_coordinator *self)
{
    check_run *run = &self->run;
    for (int32_t rank = 0; rank < run->ranks; rank++)
        self->commands[rank].head.kind = COMMAND_DESCRIBE;
    check_send_commands(self);
    for (int32_t rank = 0; rank < run->ranks; rank++) {
        const check_message *reply = &self->replies[rank];
        if (run->lost[rank])
            continue;
        if (reply->body.bytes != sizeof *run->members)
            return FAIL(PRIMUSCOMM_MISMATCH, "%s runs another version of primuscomm",
                        comm_name_of(self->agent->group, rank));
        run->members[rank] = *(const check_member *)reply->body.data;
    }
    return PRIMUSCOMM_OK;
}

static bool sees_gpu(const check_member *member, const char *address)
{
    for (int32_t i = 0; i < member->gpu_count; i++)
        if (strcmp(member->gpus[i], address) == 0)
            return true;
    return false;
}

/* Where all the ranks of a host see all its GPUs, the first of them tests those. */
static bool sees_a_new_gpu(const check_run *run, int32_t rank)
{
    const check_member *member = &run->members[rank];
    int32_t host = check_host_of(run, rank);
    for (int32_t i = 0; i < member->gpu_count; i++) {
        int32_t other = run->leaders[host];
        while (check_host_of(run, other) != host ||
               !sees_gpu(&run->members[other], member->gpus[i]))
            other++;
        if (other == rank)
            return true;
    }
    return false;
}

/* A GPU keeps the best speeds of its tries, and every fault. */
static primuscomm_status record_gpu(check_run *run, int32_t rank, int32_t number, check_gpu result)
{
    EACH (known, run->gpus)
        if (known->rank == rank && known->number == number) {
            for (int test = 0; test < GPU_TESTS; test++) {
                known->speeds[test] = MAX(known->speeds[test], result.speeds[test]);
                known->corrupt[test] |= result.corrupt[test];
            }
            if (*result.error)
                memcpy(known->error, result.error, sizeof known->error);
            return PRIMUSCOMM_OK;
        }
    result.rank = rank;
    result.number = number;
    PUSH(run->gpus, result);
    return PRIMUSCOMM_OK;
}

/* Only one rank of a host tests at a time, because its GPUs share the path to host memory. Clears
 * `due`. */
static primuscomm_status test_gpus_of(check_coordinator *self, bool *due)
{
    check_run *run = &self->run;
    AUTO_FREE int32_t *testers = NULL; /* [hosts]: one more than the rank */
    ALLOCATE(testers, run->hosts);
    while (memchr(due, true, run->ranks)) {
        for (int32_t rank = 0; rank < run->ranks; rank++)
            if (due[rank] && !testers[check_host_of(run, rank)]) {
                testers[check_host_of(run, rank)] = rank + 1;
                self->commands[rank].head.kind = COMMAND_TEST_GPUS;
                due[rank] = false;
            }
        check_send_commands(self);
        for (int32_t host = 0; host < run->hosts; testers[host++] = 0) {
            int32_t rank = testers[host] - 1;
            if (rank < 0 || run->lost[rank])
                continue;
            const check_message *reply = &self->replies[rank];
            if (reply->head.failed)
                check_add_suspect(run, "gpu", rank, -1, "", "%s", reply->head.text);
            for (size_t i = 0; i < reply->body.bytes / sizeof(check_gpu); i++)
                TRY(record_gpu(run, rank, (int32_t)i, ((const check_gpu *)reply->body.data)[i]));
        }
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status test_gpus(check_coordinator *self)
{
    check_run *run = &self->run;
    AUTO_FREE bool *due = NULL;
    ALLOCATE(due, run->ranks);
    for (int32_t rank = 0; rank < run->ranks; rank++)
        due[rank] = sees_a_new_gpu(run, rank);
    for (int try = 0; try < GPU_TRIES; try++) {
        TRY(test_gpus_of(self, due));
        TRY(check_diagnose_gpus(run, due));
    }
    return check_diagnose_gpus(run, NULL);
}

static void take_address(check_coordinator *self, int32_t rank, int32_t device)
{
    comm_buffer *given = &self->replies[rank].body;
    if (device < 0 || !given->bytes)
        return;
    free(self->addresses[rank][device].data);
    self->addresses[rank][device] = *given;
    *given = (comm_buffer){0};
}

/* What fails on every host is the fault of the image or of a variable, and of no host. */
static void open_rail(check_coordinator *self, int32_t index)
{
    check_run *run = &self->run;
    int8_t *devices = run->rails[index].devices;
    for (int32_t rank = 0; rank < run->ranks; rank++)
        if (devices[rank] >= 0)
            self->commands[rank] = (check_message){{COMMAND_OPEN, devices[rank]}};
    check_send_commands(self);
    bool any = false, told = false;
    for (int32_t rank = 0; rank < run->ranks; rank++)
        any |= devices[rank] >= 0 && !self->replies[rank].head.failed;
    for (int32_t rank = 0; rank < run->ranks; rank++) {
        if (devices[rank] < 0 || run->lost[rank])
            continue;
        take_address(self, rank, devices[rank]);
        if (!self->replies[rank].head.failed)
            continue;
        if (any || !told)
            check_add_suspect(run, "rail", any ? rank : -1, -1, check_device_of(run, index, rank),
                              "%s", self->replies[rank].head.text);
        told = true;
        devices[rank] = -1;
    }
}

static int32_t device_index(const check_run *run, const check_pair *pair, int side)
{
    return pair->rail == run->rail_count ? -1 : run->rails[pair->rail].devices[pair->ranks[side]];
}

static void command_pair(check_coordinator *self, const check_pair *pair, int side)
{
    int32_t device = device_index(&self->run, pair, side), peer = pair->ranks[!side];
    double timeout = self->agent->group->timeout;
    /* A retest waits longer, so that a busy host is not mistaken for a dead link. */
    double wait_seconds = device < 0 ? timeout : MAX(timeout / 20, 1) * (pair->tries ? 3 : 1);
    check_message *command = &self->commands[pair->ranks[side]];
    *command = (check_message){{side == SENDS ? COMMAND_SEND : COMMAND_RECEIVE, device, peer,
                                self->run.rounds, wait_seconds}};
    if (device >= 0)
        command->body = self->addresses[peer][device_index(&self->run, pair, !side)];
}

static void measure_round(check_run *run, check_pair *const *round, size_t count)
{
    check_coordinator *self = run->context;
    for (size_t i = 0; i < 2 * count; i++)
        command_pair(self, round[i / 2], (int)i % 2);
    check_send_commands(self);
    for (size_t i = 0; i < count; i++) {
        check_pair *pair = round[i];
        check_rail *rail = &run->rails[pair->rail];
        const check_message *reply = &self->replies[pair->ranks[RECEIVES]];
        check_record(pair, reply->head.gbps, reply->head.corrupt);
        if (reply->head.failed && !*rail->first_error)
            snprintf(rail->first_error, sizeof rail->first_error, "%s", reply->head.text);
        if (!reply->head.failed && !*rail->transport)
            snprintf(rail->transport, sizeof rail->transport, "%.95s",
                     pair->rail == run->rail_count ? "shm" : reply->head.text);
        for (int side = 0; side < 2; side++)
            take_address(self, pair->ranks[side], device_index(run, pair, side));
    }
}

static primuscomm_status distribute_results(check_coordinator *self)
{
    check_run *run = &self->run;
    AUTO_FREE char *texts = NULL;
    AUTO_FREE size_t *ends = NULL;
    ALLOCATE(ends, run->hosts + 1);
    size_t size;
    FILE *stream = open_memstream(&texts, &size);
    REQUIRE(stream, "no memory for the results");
    for (int32_t host = 0; host < run->hosts; host++) {
        check_print_json(stream, run, host);
        fputc('\0', stream);
        check_print_metrics(stream, run, host);
        ends[host + 1] = ftell(stream);
    }
    fclose(stream);
    for (int32_t host = 0; host < run->hosts; host++)
        self->commands[run->leaders[host]] = (check_message){
            {COMMAND_WRITE_RESULTS}, {texts + ends[host], ends[host + 1] - ends[host]}};
    check_send_commands(self);
    for (int32_t host = 0; host < run->hosts; host++) {
        int32_t rank = run->leaders[host];
        if (self->replies[rank].head.failed && !run->lost[rank])
            fprintf(stderr, "comm: warning: on %s: %s\n", run->peer_info[rank].host_name,
                    self->replies[rank].head.text);
    }
    return PRIMUSCOMM_OK;
}

static primuscomm_status examine(check_coordinator *self)
{
    check_run *run = &self->run;
    ALLOCATE(self->commands, run->ranks);
    ALLOCATE(self->replies, run->ranks);
    ALLOCATE(self->addresses, run->ranks);
    TRY(check_run_begin(run));
    find_absent(run);
    TRY(collect_members(self));
    TRY(check_compare_members(run));
    if (!run->options->no_gpus)
        TRY(test_gpus(self));
    TRY(check_match_rails(run));
    for (int32_t rail = 0; rail < run->rail_count; rail++)
        open_rail(self, rail);
    TRY(check_measure_network(run));
    check_diagnose_network(run);
    if (check_results_folder(run->options))
        TRY(distribute_results(self));
    if (run->options->json)
        return check_print_json(stdout, run, -1), PRIMUSCOMM_OK;
    return check_print_text(run);
}

primuscomm_status check_coordinate(check_agent *agent, bool *passed)
{
    const primuscomm_group *group = agent->group;
    check_coordinator self = {agent,
                              {agent->options, group->size, .launch_size = group->launch_size,
                               group->peer_info, group->peers, .measure = measure_round, &self}};
    primuscomm_status status = examine(&self);
    if (status != PRIMUSCOMM_OK && agent->options->json)
        check_print_failure(group->launch_size, primuscomm_last_error());
    *passed = status == PRIMUSCOMM_OK && !self.run.suspects.count;
    /* srun may kill this rank as soon as another fails. */
    fflush(stdout);
    check_send_end(&self, *passed, status == PRIMUSCOMM_OK ? "" : primuscomm_last_error());
    for (int32_t rank = 0; self.addresses && rank < group->size; rank++) {
        free(self.replies[rank].body.data);
        for (int device = 0; device < MAX_RAILS; device++)
            free(self.addresses[rank][device].data);
    }
    free(self.commands);
    free(self.replies);
    free(self.addresses);
    check_run_free(&self.run);
    return status;
}
