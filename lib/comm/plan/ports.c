#include "ports.h"

/* Every rank has the whole plan, so it knows how many messages to wait for. */
static primuscomm_status count_messages(plan_ports *ports, int32_t sender)
{
    const plan_launch *launch = ports->launch;
    __attribute__((cleanup(plan_program_release))) plan_program program = {0};
    TRY(plan_unroll(launch->plan, sender, launch->geometry, &program));
    EACH (step, program.steps)
        ports->expected[sender] += step->port >= 0 && step->targets &&
                                   program.places.items[step->first_place + step->sources].rank ==
                                       launch->call.group->rank;
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_ports_open(plan_ports *ports, const plan_launch *launch)
{
    primuscomm_group *group = launch->call.group;
    size_t messages = group->size + launch->program->ends.count;
    ports->launch = launch;
    ALLOCATE(ports->expected, group->size);
    ALLOCATE(ports->messages, messages);
    ALLOCATE(ports->progress, 2 * messages);
    for (int32_t rank = 0; rank < group->size; rank++)
        if (group->peers[rank].local_rank < 0)
            TRY(count_messages(ports, rank));
    return PRIMUSCOMM_OK;
}

void plan_ports_close(plan_ports *ports, bool failed)
{
    if (!ports->launch)
        return;
    if (failed)
        ON_EACH_TRANSPORT(ports->launch->call.group, halt);
    free(ports->expected);
    free(ports->messages);
    free(ports->progress);
}

static primuscomm_status advance(const plan_ports *ports, size_t message, int part)
{
    const comm_call *call = &ports->launch->call;
    comm_progress *progress = &ports->progress[2 * message + part];
    progress->signature = call->signature + 1;
    return comm_advance(call->group, &ports->messages[message].parts[part], progress, &(bool){0});
}

/* Frees the message's entry for reuse, if its head and its data are both done. */
static bool recycle(const plan_ports *ports, size_t message)
{
    comm_progress *progress = &ports->progress[2 * message];
    bool done = progress[0].done && progress[1].done;
    if (done)
        progress[0] = progress[1] = (comm_progress){0};
    return done;
}

primuscomm_status plan_ports_send(plan_ports *ports, size_t block, const plan_step *step,
                                  bool *done)
{
    const plan_launch *launch = ports->launch;
    const plan_place *places = launch->program->places.items + step->first_place,
                     *target = places + step->sources;
    size_t index = launch->call.group->size + block;
    plan_message *message = &ports->messages[index];
    if (!ports->progress[2 * index].begun) {
        int64_t bytes = step->sources ? step->amount * (target->area == AREA_PACKETS ? 2 : 1) : 0;
        *message = (plan_message){
            {*target, bytes},
            {{&message->head, sizeof message->head, target->rank, true},
             {bytes ? plan_address(launch, *places) : NULL, bytes, target->rank, true}}};
    }
    TRY(advance(ports, index, 0));
    TRY(advance(ports, index, 1));
    *done = recycle(ports, index);
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_ports_receive(plan_ports *ports, bool *moved, bool *all_done)
{
    const plan_launch *launch = ports->launch;
    ports->is_busy = comm_poll(launch->call.group);
    for (int32_t rank = 0; rank < launch->call.group->size; rank++) {
        plan_message *message = &ports->messages[rank];
        if (!ports->expected[rank])
            continue;
        *all_done = false;
        message->parts[0] =
            (primuscomm_transfer){&message->head, sizeof message->head, rank, false};
        TRY(advance(ports, rank, 0));
        if (!ports->progress[2 * (size_t)rank].done)
            continue;
        char *place = plan_address(launch, message->head.place);
        message->parts[1] = (primuscomm_transfer){place, message->head.bytes, rank, false};
        TRY(advance(ports, rank, 1));
        if (!recycle(ports, rank))
            continue;
        if (message->head.place.area == AREA_COUNTERS)
            __atomic_fetch_add(&((plan_counter *)place)->posted, 1, __ATOMIC_RELEASE);
        ports->expected[rank]--;
        *moved = true;
    }
    return PRIMUSCOMM_OK;
}
