/*
 * The proxy mirrors each channel. It copies a slot and then its flag to the peer, and copies the
 * peer's release of that slot back. A kernel posts only when the remote slot is free, so every
 * message has room on arrival, and no channel can block another.
 */
#include "proxy.h"

#include "../group/transport.h"
#include "mesh.h"
#include "watchdog.h"

#define YIELD_SECONDS 0.005
#define LONGEST_SLEEP_SECONDS 0.0002
#define DRAIN_SECONDS 10.0
#define LINGER_SECONDS 1.0

enum { MESSAGES_IN_FLIGHT = 8, HEAD = 0, BODY = 1 };

typedef struct {
    struct {
        uint64_t flag; /* 0 if the message only frees slots */
        uint64_t freed;
        uint32_t mesh;
        uint16_t channel, slot;
    } head;
    primuscomm_transfer parts[2];
    comm_progress progress[2];
} message;

/* The messages from `first` up to `end` are in flight. */
typedef struct {
    message messages[MESSAGES_IN_FLIGHT];
    uint64_t first, end;
} message_queue;

typedef struct {
    int32_t rank;
    message_queue outgoing, incoming;
    bool is_lost;
    bool holds_slots;     /* as of this sweep */
    int32_t next_channel; /* where the next scan starts, so that none is starved */
} proxy_peer;

typedef struct comm_proxy {
    comm_gpu_state *state;
    pthread_t thread;
    proxy_peer *_Atomic *peers; /* by rank */
    atomic_bool must_stop;
    atomic_uint_fast64_t quiet_sweeps; /* after which nothing was left to send */
    atomic_bool has_lent_slots;        /* that a peer has yet to free */
} comm_proxy;

static message *message_at(message_queue *queue, uint64_t number)
{
    return &queue->messages[number % MESSAGES_IN_FLIGHT];
}

static bool has_room(const message_queue *queue)
{
    return queue->end - queue->first < MESSAGES_IN_FLIGHT;
}

static message *add_message(message_queue *queue, int32_t peer, bool sends)
{
    message *added = message_at(queue, queue->end++);
    *added = (message){
        .parts = {{&added->head, sizeof added->head, peer, sends}, {NULL, 0, peer, sends}},
        .progress = {{LANE_PROXY}, {LANE_PROXY}}};
    return added;
}

static void set_body(message *one, const comm_mesh *mesh, char *slots)
{
    one->parts[BODY].data =
        slots + ((size_t)one->head.channel * SLOTS + one->head.slot) * mesh->view.slot_bytes;
    one->parts[BODY].bytes = FLAG_BYTES(one->head.flag);
    one->progress[BODY].done = !one->parts[BODY].bytes;
}

static void collect_channel(proxy_peer *peer, const comm_mesh *mesh, comm_remote_link *remote,
                            int32_t channel)
{
    channel_flags *flags_out = &remote->link.flags_out[channel];
    uint64_t number = remote->forwarded[channel];
    uint64_t flag = __atomic_load_n(&flags_out->filled[number % SLOTS], __ATOMIC_ACQUIRE);
    uint64_t freed = __atomic_load_n(&flags_out->freed, __ATOMIC_ACQUIRE);
    bool is_new = FLAG_ANNOUNCES(flag, number);
    peer->holds_slots |= remote->link.flags_in[channel].freed < number;
    if (!is_new && freed == remote->freed[channel])
        return;
    message *added = add_message(&peer->outgoing, peer->rank, true);
    added->head.flag = is_new ? flag : 0;
    added->head.freed = remote->freed[channel] = freed;
    added->head.mesh = mesh->number;
    added->head.channel = channel;
    added->head.slot = number % SLOTS;
    added->progress[BODY].from_gpu = remote->is_out_on_gpu;
    set_body(added, mesh, remote->link.out);
    remote->forwarded[channel] += is_new;
    peer->next_channel = channel + 1;
}

static void collect(proxy_peer *peer, const comm_mesh *mesh)
{
    comm_remote_link *remote = mesh->remote[peer->rank];
    int32_t channels = mesh->view.channels, start = peer->next_channel;
    for (int32_t i = 0; remote && i < channels && has_room(&peer->outgoing); i++)
        collect_channel(peer, mesh, remote, (start + i) % channels);
}

static bool is_done(const message *one)
{
    return one->progress[HEAD].done && one->progress[BODY].done;
}

static primuscomm_status send_messages(primuscomm_group *group, proxy_peer *peer, bool *moved)
{
    message_queue *queue = &peer->outgoing;
    bool overlaps = group->peers[peer->rank].transport->overlaps, may_go_on = true;
    for (uint64_t number = queue->first; number < queue->end; number++)
        for (int part = HEAD; part <= BODY && may_go_on; part++) {
            message *one = message_at(queue, number);
            TRY(comm_advance(group, &one->parts[part], &one->progress[part], moved));
            may_go_on = overlaps || one->progress[part].done;
        }
    while (queue->first < queue->end && is_done(message_at(queue, queue->first)))
        queue->first++;
    return PRIMUSCOMM_OK;
}

static primuscomm_status place_body(comm_gpu_state *state, message *one, int32_t peer)
{
    const comm_mesh *mesh = one->head.mesh < MESH_NUMBERS ? state->meshes[one->head.mesh] : NULL;
    const comm_remote_link *remote = mesh ? mesh->remote[peer] : NULL;
    bool fits =
        remote && one->head.channel < mesh->view.channels && one->head.slot < SLOTS &&
        FLAG_BYTES(one->head.flag) <= (remote->link.receives ? (uint32_t)mesh->view.slot_bytes : 0);
    if (!fits)
        return FAIL(PRIMUSCOMM_MISMATCH, "%s sends to a slot that does not exist",
                    comm_name_of(state->group, peer));
    set_body(one, mesh, remote->link.in);
    return PRIMUSCOMM_OK;
}

static void deliver(comm_gpu_state *state, const message *one, int32_t peer)
{
    const comm_mesh *mesh = state->meshes[one->head.mesh];
    channel_flags *flags_in = &mesh->remote[peer]->link.flags_in[one->head.channel];
    __atomic_store_n(&flags_in->freed, one->head.freed, __ATOMIC_RELEASE);
    if (one->head.flag)
        __atomic_store_n(&flags_in->filled[one->head.slot], one->head.flag, __ATOMIC_RELEASE);
}

static primuscomm_status receive_messages(comm_gpu_state *state, proxy_peer *peer, bool *moved)
{
    message_queue *queue = &peer->incoming;
    bool overlaps = state->group->peers[peer->rank].transport->overlaps;
    for (uint64_t number = queue->first; number < queue->end || has_room(queue); number++) {
        message *one =
            number < queue->end ? message_at(queue, number) : add_message(queue, peer->rank, false);
        TRY(comm_advance(state->group, &one->parts[HEAD], &one->progress[HEAD], moved));
        if (!one->progress[HEAD].done)
            break;
        if (!one->parts[BODY].data)
            TRY(place_body(state, one, peer->rank));
        TRY(comm_advance(state->group, &one->parts[BODY], &one->progress[BODY], moved));
        if (!overlaps && !is_done(one))
            break;
    }
    for (; queue->first < queue->end && is_done(message_at(queue, queue->first)); queue->first++)
        deliver(state, message_at(queue, queue->first), peer->rank);
    return PRIMUSCOMM_OK;
}

/* A peer that has received all it needs may leave before our sends complete. If it leaves too
 * early, the monitor notices, or a kernel that waits for it does. */
static primuscomm_status serve(comm_gpu_state *state, proxy_peer *peer, bool *moved)
{
    primuscomm_status status =
        peer->is_lost ? PRIMUSCOMM_OK : send_messages(state->group, peer, moved);
    peer->is_lost |= status == PRIMUSCOMM_PEER_FAILED;
    return status != PRIMUSCOMM_OK && !peer->is_lost ? status
                                                     : receive_messages(state, peer, moved);
}

static primuscomm_status sweep(comm_proxy *self, bool *moved)
{
    comm_gpu_state *state = self->state;
    const comm_mesh *meshes[MESH_NUMBERS];
    size_t count = 0;
    for (size_t i = 0; i < MESH_NUMBERS; i++)
        count += (meshes[count] = state->meshes[i]) != NULL;
    bool is_quiet = true, has_lent_slots = false;
    for (int32_t rank = 0; rank < state->group->size; rank++) {
        proxy_peer *peer = self->peers[rank];
        if (!peer)
            continue;
        peer->holds_slots = false;
        for (size_t i = 0; i < count; i++)
            collect(peer, meshes[i]);
        is_quiet &= peer->outgoing.first == peer->outgoing.end || peer->is_lost ||
                    state->group->peers[rank].has_left;
        has_lent_slots |= peer->holds_slots;
        TRY(serve(state, peer, moved));
    }
    self->has_lent_slots = has_lent_slots;
    self->quiet_sweeps += is_quiet;
    *moved |= comm_poll(state->group);
    return PRIMUSCOMM_OK;
}

/* The host is not told when a graph is launched, so the proxy can never sleep for long. */
static int poll_until_stopped(comm_proxy *self)
{
    for (double last_work = comm_now(); !self->must_stop;) {
        bool moved = false;
        primuscomm_status status = sweep(self, &moved);
        if (status != PRIMUSCOMM_OK)
            return comm_watchdog_fail(self->state, status), 0;
        double now = comm_now();
        last_work = moved ? now : last_work;
        if (now - last_work < YIELD_SECONDS)
            sched_yield();
        else
            usleep((useconds_t)(MIN((now - last_work) / 50, LONGEST_SLEEP_SECONDS) * 1e6));
    }
    return 0;
}

/* UCX needs the GPU to be current to use its memory. */
static void *run(void *context)
{
    comm_proxy *self = context;
    comm_gpu *gpu = self->state->gpu;
    primuscomm_status status =
        comm_gpu_check(gpu, "starting the proxy", ON_GPU(gpu, poll_until_stopped(self)));
    if (status != PRIMUSCOMM_OK)
        comm_watchdog_fail(self->state, status);
    return NULL;
}

static primuscomm_status start(comm_proxy *self, comm_gpu_state *state)
{
    self->state = state;
    ALLOCATE(self->peers, state->group->size);
    return comm_start_thread(&self->thread, run, self);
}

primuscomm_status comm_proxy_serve(comm_gpu_state *state, int32_t peer)
{
    if (!state->proxy) {
        comm_proxy *self;
        ALLOCATE(self, 1);
        primuscomm_status status = start(self, state);
        if (status != PRIMUSCOMM_OK)
            return comm_proxy_free(self), status;
        state->proxy = self;
    }
    if (state->proxy->peers[peer])
        return PRIMUSCOMM_OK;
    proxy_peer *added;
    ALLOCATE(added, 1);
    added->rank = peer;
    state->proxy->peers[peer] = added;
    return PRIMUSCOMM_OK;
}

static void cancel_messages(primuscomm_group *group, proxy_peer *peer, message_queue *queue)
{
    const comm_transport *transport = group->peers[peer->rank].transport;
    for (; transport->cancel && queue->first < queue->end; queue->first++)
        for (int part = HEAD; part <= BODY; part++)
            transport->cancel(group, &message_at(queue, queue->first)->progress[part]);
}

void comm_proxy_stop(comm_gpu_state *state, bool drains)
{
    comm_proxy *self = state->proxy;
    primuscomm_group *group = state->group;
    if (!self)
        return;
    /* The sweep that is under way may have passed a slot that was posted since. */
    uint64_t enough = self->quiet_sweeps + 2;
    for (double end = comm_now() + MIN(group->timeout, DRAIN_SECONDS);
         drains && self->quiet_sweeps < enough && !group->failed && comm_now() < end;)
        usleep(200);
    /* A release that reaches a closed socket resets the connection, and the peer loses its unread
     * messages. */
    for (double end = comm_now() + LINGER_SECONDS;
         drains && self->has_lent_slots && !group->failed && comm_now() < end;)
        usleep(200);
    self->must_stop = true;
    pthread_join(self->thread, NULL);
    /* Sends cannot be cancelled. They end when the transport closes, which is before their memory
     * is freed. */
    for (int32_t rank = 0; rank < group->size; rank++)
        if (self->peers[rank])
            cancel_messages(group, self->peers[rank], &self->peers[rank]->incoming);
}

void comm_proxy_free(comm_proxy *proxy)
{
    if (!proxy)
        return;
    for (int32_t rank = 0; proxy->peers && rank < proxy->state->group->size; rank++)
        free(proxy->peers[rank]);
    free(proxy->peers);
    free(proxy);
}
