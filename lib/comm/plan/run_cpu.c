/* One thread runs all of a rank's blocks, each as far as it can go without a wait. */
#include "../src/reduce.h"
#include "ports.h"

enum { PIECE_BYTES = 4096 };

typedef struct {
    const plan_launch *launch;
    plan_ports ports;
} runner;

/* The last packet of a move is the likeliest to be missing, so the search starts there. */
static bool packets_have_come(const plan_launch *launch, const plan_step *step,
                              const plan_place *places)
{
    for (int32_t source = 0; source < step->sources; source++) {
        const uint64_t *packets = (const uint64_t *)plan_address(launch, places[source]);
        for (int64_t i = step->amount / PACKET_DATA; places[source].area == AREA_PACKETS && i--;)
            if (__atomic_load_n(&packets[i], __ATOMIC_ACQUIRE) >> 32 != launch->flag)
                return false;
    }
    return true;
}

static void unpack(char *to, const uint64_t *packets, size_t bytes)
{
    for (size_t i = 0; i < bytes / PACKET_DATA; i++)
        memcpy(to + i * PACKET_DATA,
               &(uint32_t){(uint32_t)__atomic_load_n(&packets[i], __ATOMIC_RELAXED)}, PACKET_DATA);
}

static void pack(uint64_t *packets, const char *from, size_t bytes, uint64_t flag)
{
    for (size_t i = 0; i < bytes / PACKET_DATA; i++) {
        uint32_t data;
        memcpy(&data, from + i * PACKET_DATA, PACKET_DATA);
        __atomic_store_n(&packets[i], flag << 32 | data, __ATOMIC_RELEASE);
    }
}

/* `room` has a piece for each source, and one more. */
static void move_piece(const plan_launch *launch, const plan_step *step, const plan_place *places,
                       size_t at, size_t bytes, char *room)
{
    const void *sources[MAX(step->sources, 1)];
    *sources = room;
    for (int32_t i = 0; i < step->sources; i++) {
        char *start = plan_address(launch, places[i]),
             *unpacked = room + (size_t)(i + 1) * PIECE_BYTES;
        if (places[i].area == AREA_PACKETS)
            unpack(unpacked, (const uint64_t *)(start + 2 * at), bytes);
        sources[i] = places[i].area == AREA_PACKETS ? unpacked : start + at;
    }
    if (step->sources > 1)
        comm_reduce((comm_reduction){launch->type, launch->op}, sources, step->sources, room, NULL,
                    bytes / primuscomm_type_size(launch->type));
    const char *result = step->sources > 1 ? room : sources[0];
    for (const plan_place *to = places + step->sources; to < places + step->sources + step->targets;
         to++)
        if (to->area == AREA_PACKETS)
            pack((uint64_t *)(plan_address(launch, *to) + 2 * at), result, bytes, launch->flag);
        else
            memmove(plan_address(launch, *to) + at, result, bytes);
}

static primuscomm_status move(const plan_launch *launch, const plan_step *step,
                              const plan_place *places)
{
    char *room;
    TRY(comm_scratch(launch->call.group, (size_t)(step->sources + 1) * PIECE_BYTES, &room));
    bool plain_copy = step->sources == 1 && step->targets == 1 && places[0].area != AREA_PACKETS &&
                      places[1].area != AREA_PACKETS;
    size_t bytes = step->amount, piece = plain_copy ? bytes : PIECE_BYTES;
    for (size_t at = 0; at < bytes; at += piece)
        move_piece(launch, step, places, at, MIN(piece, bytes - at), room);
    return PRIMUSCOMM_OK;
}

static bool use_counter(const plan_launch *launch, const plan_step *step, plan_place place)
{
    plan_counter *counter = (plan_counter *)plan_address(launch, place);
    if (step->kind == STEP_POST)
        return __atomic_fetch_add(&counter->posted, 1, __ATOMIC_RELEASE), true;
    uint64_t posted = __atomic_load_n(&counter->posted, __ATOMIC_ACQUIRE);
    if (step->kind == STEP_AWAIT)
        return posted >= (uint64_t)step->amount;
    return posted + step->amount > counter->taken && ++counter->taken;
}

static primuscomm_status try_step(runner *self, size_t block, bool *done)
{
    const plan_launch *launch = self->launch;
    const plan_step *step = &launch->program->steps.items[launch->next[block]];
    if ((*done = step->kind == STEP_FLUSH))
        return PRIMUSCOMM_OK;
    const plan_place *places = launch->program->places.items + step->first_place;
    if (!packets_have_come(launch, step, places))
        return PRIMUSCOMM_OK;
    if (step->port >= 0 && launch->call.group->peers[places[step->sources].rank].local_rank < 0)
        return plan_ports_send(&self->ports, block, step, done);
    *done = step->kind == STEP_MOVE || use_counter(launch, step, *places);
    return step->kind == STEP_MOVE ? move(launch, step, places) : PRIMUSCOMM_OK;
}

/* PRIMUSCOMM_PLAN_SHUFFLE holds blocks back at random, to bring out the schedules that are rare. */
static bool is_held_back(uint64_t *state, size_t block, uint32_t launch)
{
    if (!*state)
        return false;
    *state = *state * 6364136223846793005 + 1442695040888963407;
    if (*state >> 59 == 0)
        usleep(*state >> 32 & 0xff);
    bool is_slow = ((block + 1) * 0x9e3779b97f4a7c15 * (2 * launch + 1) +
                    (uintptr_t)getpid() * 0xbf58476d1ce4e5b9) >>
                       62 ==
                   0;
    return (*state >> 40 & 0xff) < (is_slow ? 240 : 64);
}

static primuscomm_status run_blocks(runner *self)
{
    const plan_launch *launch = self->launch;
    const plan_program *program = launch->program;
    uint64_t *shuffle = &launch->call.group->plans->shuffle;
    for (comm_waiter waiter = {0};;) {
        bool moved = false, all_done = true;
        for (size_t block = 0; block < program->ends.count; block++) {
            for (bool done = true; done && launch->next[block] < program->ends.items[block] &&
                                   !is_held_back(shuffle, block, launch->flag);) {
                TRY(try_step(self, block, &done));
                launch->next[block] += done;
                moved |= done;
            }
            all_done &= launch->next[block] == program->ends.items[block];
        }
        if (self->ports.launch)
            TRY(plan_ports_receive(&self->ports, &moved, &all_done));
        if (all_done)
            return PRIMUSCOMM_OK;
        waiter.is_busy = self->ports.is_busy;
        if (moved)
            waiter = (comm_waiter){0};
        else
            TRY(plan_pause(launch, &waiter));
    }
}

primuscomm_status plan_interpret(const plan_launch *launch)
{
    runner self = {launch};
    primuscomm_status status =
        launch->call.group->hosts > 1 ? plan_ports_open(&self.ports, launch) : PRIMUSCOMM_OK;
    status = status ?: run_blocks(&self);
    plan_ports_close(&self.ports, status != PRIMUSCOMM_OK);
    return status;
}
